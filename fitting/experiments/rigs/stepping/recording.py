"""The frames of a reviewed run as a replay, with its ground, its posts and what broke."""

import numpy as np

from jaxbeam.export import Post, Replay
from jaxbeam.jbeam import Vehicle, about_wheels
from jaxbeam.model import Model, State

from .drives import Drives


def _posts(drives: Drives, times: np.ndarray) -> list[Post]:
    """Inputs that lift the same nodes add up to one post."""
    if drives.post is None:
        return []
    rows = np.minimum(np.rint(times / drives.step).astype(int) + 1, len(drives.table) - 1)
    inputs = np.asarray(drives.table)[rows, :, 0]
    mixes, owners = np.unique(np.asarray(drives.post).T, axis=0, return_inverse=True)
    return [Post(np.flatnonzero(owners == n), inputs @ mix) for n, mix in enumerate(mixes) if mix.any()]


def _break_times(times: np.ndarray, intact: list) -> np.ndarray | None:
    """From each frame's (things, 1), which is None where nothing can break."""
    if intact[0] is None:
        return None
    broken = np.array(intact)[..., 0] == 0
    return np.where(broken.any(axis=0), times[broken.argmax(axis=0)], np.inf)


def replay_of(
    vehicle: Vehicle, model: Model, drives: Drives, frames: list[tuple[float, State, np.ndarray]]
) -> Replay:
    """Each frame is a time, a state and the beams' tensions."""
    structure, ground, temperature = model.structure, model.params.ground, None
    times, states = np.array([time for time, _, _ in frames]), [state for _, state, _ in frames]
    if structure.fire is not None:
        temperature = np.full(
            (len(frames), len(structure.node_names)), float(model.params.world.ambient_temperature)
        )
        temperature[:, structure.fire.nodes] = [
            state.fire.temperature[:, 0] for state in states if state.fire
        ]
    index = {name: number for number, name in enumerate(structure.node_names)}
    corners = [[index[row.values[key]] for key in ("id1", "id2", "id3")] for row in vehicle.triangles]
    return Replay(
        times=times,
        positions=np.array([state.position[..., 0] for state in states]),
        beams=structure.beam_nodes,
        triangles=np.array(corners, int).reshape(-1, 3),
        node_names=structure.node_names,
        beam_force=np.array([tension for _, _, tension in frames]),
        temperature=temperature,
        ground=ground is not None,
        warnings=about_wheels(vehicle.warnings),
        slope=None if ground is None or ground.slope is None else np.asarray(ground.slope),
        height_map=ground.height_map if ground else None,
        posts=_posts(drives, times),
        beam_breaks=_break_times(times, [state.beams.intact for state in states]),
        triangle_breaks=_break_times(times, [state.intact and state.intact.triangles for state in states]),
    )
