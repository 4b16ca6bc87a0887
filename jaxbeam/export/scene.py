"""A replay as the compact data that the viewer's script reads."""

import base64
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .framing import framing
from .replay import Replay
from .scenery import post_tops, seen_part

MAX_FRAMES = 600
MAX_VALUES = 6_000_000  # coordinates and forces in one page; a large model gets fewer frames
MAX_HEIGHTS = 200_000  # of the ground: 450 by 450, or some kilometres of road
MAX_STILL_HEIGHTS = 5000  # these are not compressed
RESOLUTION = 2e-5  # of the model's size: 0.1 mm on a car
FORCE_LEVELS = 10  # colours on each side of zero, as in colours.js
TEMPERATURE_STEP = 0.1  # K
GROUND_RADIUS = 2.5  # how far the ground is drawn, in radii of the model
POST_LENGTH = 0.08  # in sizes of the model


def scene_of(replay: Replay) -> dict[str, Any]:
    frames = _chosen_frames(replay)
    times, positions = np.asarray(replay.times, float)[frames], np.asarray(replay.positions, float)[frames]
    beams = np.asarray(replay.beams, dtype=int).reshape(-1, 2)
    beam_breaks, triangle_breaks = replay.break_times()
    whole = beams[np.isinf(beam_breaks)]
    view = framing(positions, whole)
    step, focus, box = view.size * RESOLUTION, view.focus, view.box
    tops = [post_tops(post, np.asarray(replay.positions))[frames, None] for post in replay.posts]
    offsets = np.concatenate([positions, *tops], axis=1) - focus[:, None]  # the posts follow the nodes
    if tops:
        box = box + POST_LENGTH * view.size
    reach = float(np.linalg.norm(box))
    limit, levels = _force_levels(np.asarray(replay.beam_force)[frames])
    heat = None
    if replay.temperature is not None:
        heat = np.nan_to_num(np.asarray(replay.temperature, dtype=float)[frames], posinf=0, neginf=0)

    def recording(shown: slice, encode: Callable[[np.ndarray], Any], most_heights: int) -> dict[str, Any]:
        terrain = None
        if replay.height_map is not None:
            terrain = seen_part(replay.height_map, focus[shown, :2], GROUND_RADIUS * reach, most_heights)
            terrain["heights"] = encode(terrain["heights"] / step)
        return {
            "times": times[shown].tolist(),
            "focus": focus[shown].tolist(),
            "positions": encode(offsets[shown] / step),
            "force": {"limit": limit, "values": encode(levels[shown])} if len(beams) else None,
            "temperature": None
            if heat is None
            else {**_temperature_scale(heat), "values": encode(heat[shown] / TEMPERATURE_STEP)},
            "terrain": terrain,
        }

    # The last frame shows what broke; otherwise the most loaded one tells most.
    still = len(frames) - 1 if len(whole) < len(beams) else int(np.square(levels).sum(axis=1).argmax())
    return {
        "names": [str(name) for name in replay.node_names],
        "beams": beams.ravel().tolist(),
        "triangles": np.asarray(replay.triangles, dtype=int).ravel().tolist(),
        "beamBreaks": _breaks(beam_breaks),
        "triangleBreaks": _breaks(triangle_breaks),
        "lost": np.flatnonzero(~view.framed).tolist(),
        "ground": bool(replay.ground),
        "groundRadius": GROUND_RADIUS * reach,
        "slope": [0, 0] if replay.slope is None else np.asarray(replay.slope, float).tolist(),
        "plates": [
            np.maximum(np.ptp(positions[0, post.nodes, :2], axis=0) / 2, POST_LENGTH * view.size / 2).tolist()
            for post in replay.posts
        ],
        "postLength": POST_LENGTH * view.size,
        "blend": _blends_well(positions, whole),
        "size": view.size,
        "box": box.tolist(),
        "reach": reach,
        "step": step,
        **recording(slice(None), _pack, MAX_HEIGHTS),
        # Not compressed, since a browser prints without waiting for anything to be unpacked.
        "still": recording(slice(still, still + 1), lambda v: _whole(v).ravel().tolist(), MAX_STILL_HEIGHTS),
    }


def _breaks(times: np.ndarray) -> list[tuple[int, float]]:
    return [(int(index), float(times[index])) for index in np.flatnonzero(np.isfinite(times))]


def _temperature_scale(heat: np.ndarray) -> dict[str, float]:
    low = float(heat.min())
    return {"low": low, "high": max(float(heat.max()), low + 1.0), "step": TEMPERATURE_STEP}


def _chosen_frames(replay: Replay) -> np.ndarray:
    """Evenly spread frames that fit the page, up to the last one before a run diverged."""
    finite = np.isfinite(replay.positions).all(axis=(1, 2))
    count = len(finite) if finite.all() else int(finite.argmin())
    if count == 0:
        raise ValueError("a replay needs a first frame with finite positions")
    per_frame = 4 * len(replay.node_names) + len(replay.beams)
    kept = min(count, MAX_FRAMES, max(2, MAX_VALUES // per_frame))
    return np.linspace(0, count - 1, kept).round().astype(int)


def _blends_well(positions: np.ndarray, beams: np.ndarray) -> bool:
    """False when parts turn so far between frames that a straight blend would shrink them, as wheels do."""
    if len(positions) < 2 or len(beams) == 0:
        return True
    first = np.unique(np.linspace(0, len(positions) - 2, 12).astype(int))
    early, late = (positions[at][:, beams[:, 0]] - positions[at][:, beams[:, 1]] for at in (first, first + 1))
    lengths = np.linalg.norm(early, axis=2) + np.linalg.norm(late, axis=2)
    shrunk = np.linalg.norm(early + late, axis=2) < 0.95 * lengths
    return bool(shrunk.mean(axis=1).max() < 0.02)


def _force_levels(force: np.ndarray) -> tuple[float, np.ndarray]:
    """The end of a square-root scale, set early so that a few extreme beams can't wash it out, and levels."""
    force = np.nan_to_num(force.astype(float))
    peaks = np.abs(force).max(axis=0) if force.size else np.zeros(1)
    limit = float(np.quantile(peaks, 0.98, method="higher")) or float(peaks.max()) or 1.0
    levels = np.sign(force) * np.sqrt(np.minimum(np.abs(force), limit) / limit) * FORCE_LEVELS
    return limit, levels


def _whole(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, -(2**29), 2**29)).astype("<i4")


def _pack(values: np.ndarray) -> str:
    """Rounds (frames, ...) to 32-bit integers and compresses them for `unpack` in pose.js.

    Changes between frames are small, so after zigzag coding and sorting by byte nearly all of it is zeros.
    """
    whole = _whole(values)
    change = np.diff(whole, axis=0, prepend=np.zeros_like(whole[:1])).ravel()
    planes = ((change << 1) ^ (change >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 2)).decode()
