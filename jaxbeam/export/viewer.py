"""A replay as HTML that needs neither a network nor WebGL."""

import base64
import zlib
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from .replay import Replay

MAX_FRAMES = 600
MAX_VALUES = 6_000_000  # coordinates and forces in one page; a large model gets fewer frames
RESOLUTION = 2e-5  # of the model's size: 0.1 mm on a car
FORCE_LEVELS = 10  # colours on each side of zero, as in viewer.js
TEMPERATURE_STEP = 0.1  # K

_templates = Environment(
    loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined
)


def replay_page(replay: Replay, title: str = "Replay") -> str:
    """A whole page that holds only the viewer."""
    page = _templates.get_template("page.html")
    return page.render(title=title, viewer=viewer_element(replay), assets=viewer_assets())


def viewer_element(replay: Replay) -> Markup:
    """One viewer with its data. The page must also hold `viewer_assets()`, once, after the last of them."""
    return Markup(
        _templates.get_template("viewer.html").render(scene=_scene(replay), warnings=replay.warnings)
    )


def viewer_assets() -> Markup:
    """The style and the script that bring every viewer on a page to life."""
    style, script = (
        (files(__package__) / "assets" / name).read_text("utf-8") for name in ("viewer.css", "viewer.js")
    )
    return Markup(f"<style>{style}</style><script>{script}</script>")


def _scene(replay: Replay) -> dict[str, Any]:
    frames = _chosen_frames(replay)
    positions = np.asarray(replay.positions)[frames].astype(float)
    beams = np.asarray(replay.beams, dtype=int).reshape(-1, 2)
    size = float(np.linalg.norm(np.ptp(positions[0], axis=0))) or 1.0
    focus, reach = _camera_track(positions, size)
    step = size * RESOLUTION
    scene = {
        "times": np.asarray(replay.times, dtype=float)[frames].tolist(),
        "names": [str(name) for name in replay.node_names],
        "beams": beams.ravel().tolist(),
        "triangles": np.asarray(replay.triangles, dtype=int).ravel().tolist(),
        "ground": bool(replay.ground),
        "blend": _blends_well(positions, beams),
        "focus": focus.tolist(),
        "reach": reach,
        "step": step,
        "positions": _pack((positions - focus[:, None]) / step),
        "force": _force_levels(np.asarray(replay.beam_force)[frames]) if len(beams) else None,
        "temperature": None,
    }
    if replay.temperature is not None:
        temperature = np.nan_to_num(np.asarray(replay.temperature, dtype=float)[frames], posinf=0, neginf=0)
        scene["temperature"] = {
            "low": float(temperature.min()),
            "high": max(float(temperature.max()), float(temperature.min()) + 1.0),
            "step": TEMPERATURE_STEP,
            "values": _pack(temperature / TEMPERATURE_STEP),
        }
    return scene


def _chosen_frames(replay: Replay) -> np.ndarray:
    """Evenly spread frames that fit the page, up to the last one before a run diverged."""
    finite = np.isfinite(replay.positions).all(axis=(1, 2))
    count = len(finite) if finite.all() else int(finite.argmin())
    if count == 0:
        raise ValueError("a replay needs a first frame with finite positions")
    per_frame = 4 * len(replay.node_names) + len(replay.beams)
    kept = min(count, MAX_FRAMES, max(2, MAX_VALUES // per_frame))
    return np.linspace(0, count - 1, kept).round().astype(int)


def _camera_track(positions: np.ndarray, size: float) -> tuple[np.ndarray, float]:
    """Where the camera looks in each frame, and the radius it must take in.

    It follows only along axes on which the model really travels, so that heave on a rig or a short drop
    stays visible. The median ignores parts that fly off.
    """
    moved = np.median(positions - positions[0], axis=1)
    travel = np.ptp(moved, axis=0)
    follows = travel > 0.5 * size
    middle = (positions[0].min(axis=0) + positions[0].max(axis=0)) / 2
    focus = middle + np.where(follows, moved, (moved.min(axis=0) + moved.max(axis=0)) / 2)
    return focus, (size + float(np.linalg.norm(travel[~follows]))) / 2


def _blends_well(positions: np.ndarray, beams: np.ndarray) -> bool:
    """False when parts turn so far between frames that a straight blend would shrink them, as wheels do."""
    if len(positions) < 2 or len(beams) == 0:
        return True
    first = np.unique(np.linspace(0, len(positions) - 2, 12).astype(int))
    early, late = (positions[at][:, beams[:, 0]] - positions[at][:, beams[:, 1]] for at in (first, first + 1))
    lengths = np.linalg.norm(early, axis=2) + np.linalg.norm(late, axis=2)
    shrunk = np.linalg.norm(early + late, axis=2) < 0.95 * lengths
    return bool(shrunk.mean(axis=1).max() < 0.02)


def _force_levels(force: np.ndarray) -> dict[str, Any]:
    """Levels on a square-root scale, which ends early so that a few extreme beams can't wash it out."""
    force = np.nan_to_num(force.astype(float))
    peaks = np.abs(force).max(axis=0)
    limit = float(np.quantile(peaks, 0.98, method="higher")) or float(peaks.max()) or 1.0
    levels = np.sign(force) * np.sqrt(np.minimum(np.abs(force), limit) / limit) * FORCE_LEVELS
    return {"limit": limit, "values": _pack(levels)}


def _pack(values: np.ndarray) -> str:
    """Rounds (frames, ...) to 32-bit integers and compresses them for `unpack` in viewer.js.

    Changes between frames are small, so after zigzag coding and sorting by byte nearly all of it is zeros.
    """
    whole = np.rint(np.clip(values, -(2**29), 2**29)).astype("<i4")
    change = np.diff(whole, axis=0, prepend=np.zeros_like(whole[:1])).ravel()
    planes = ((change << 1) ^ (change >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 2)).decode()
