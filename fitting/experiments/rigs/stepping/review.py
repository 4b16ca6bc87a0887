"""One run watched from the host: whether it holds together, what its dampers did, and its replay."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np

from jaxbeam.analysis import Watchdog
from jaxbeam.jbeam import Vehicle
from jaxbeam.model import Model, State
from jaxbeam.stepper import Loads

from ....messages import Ticker
from ....result import Review
from ...strokes import Stroke, stroke_of, unexcited_parameters
from .drives import Drives
from .recording import replay_of
from .start import run_driven

MOST_LOOKS = 1000  # at the dampers' speeds
MOST_FRAMES = 250
MOST_HISTOGRAMS = 8


def _strokes(vehicle: Vehicle, model: Model, motions: np.ndarray) -> dict[str, Stroke]:
    """From (looks, nodes, 6): what each BOUNDED beam went through."""
    structure, beams, rows = model.structure, model.params.beams, model.structure.beams.rows("bounded")
    if beams.bounded is None:
        return {}
    first, second = structure.edge_nodes[rows].T
    edges = motions[:, second] - motions[:, first]
    length = np.linalg.norm(edges[..., :3], axis=2) + 1e-12
    rate = (edges[..., :3] * edges[..., 3:]).sum(axis=2) / length
    placed = np.linalg.norm(model.params.nodes.position[second] - model.params.nodes.position[first], axis=1)
    strokes: dict[str, Stroke] = {}
    for row, (name, number) in enumerate(
        zip(structure.beam_names[rows], structure.beams.order[rows], strict=True)
    ):
        motion = placed[row], length[:, row] - placed[row], rate[:, row]
        stroke = stroke_of(vehicle, vehicle.beams[number], beams.bounded, row, *motion)
        strokes[f"{name} #{row + 1}" if name in strokes else name] = stroke
    return strokes


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _damage(model: Model, end: State, fitted: bool) -> list[str]:
    warnings = []
    if end.beams.intact is not None and len(broken := np.flatnonzero(end.beams.intact[:, 0] == 0)):
        trust = (
            " A break is a jump that gradients can't see, so treat the values with care." if fitted else ""
        )
        warnings.append(
            f"a beam broke during the run: {_some([model.structure.beam_names[i] for i in broken])}.{trust}"
        )
    if end.candidates is not None and (demand := float(end.candidates.demand.max())) > 1:
        warnings.append(
            f"the list of collision candidates overflowed {demand:.2g}-fold, so some contacts were missed. "
            f"Multiply collision_capacity by {2 * demand:.2g}."
        )
    return warnings


def review_run(
    vehicle: Vehicle,
    model: Model,
    state: State,
    drives: Drives,
    steps: int,
    held: np.ndarray,
    free: set[str],
    tick: Ticker,
) -> Review:
    """Raises `SimulationError` if the run diverges."""
    step, watchdog = drives.step, Watchdog(model, held=held)
    count = -(-steps // (MOST_FRAMES if model.params.beams.bounded is None else MOST_LOOKS))
    firsts = range(0, steps, count)
    frame_every = -(-len(firsts) // MOST_FRAMES)
    motions, frames = [], []

    def stretch(first: int, now: State, done: int, more: int) -> tuple[State, Loads]:
        return run_driven(model, now, drives, first + done, more, 0.0)

    lengths = [min(count, steps - first) for first in firsts]
    end = stretch(0, state, 0, lengths[0])
    for look, first in enumerate(firsts):
        # The next stretch computes while this one is looked at.
        coming = stretch(first + count, end[0], 0, lengths[look + 1]) if first != firsts[-1] else end
        state, loads = watchdog.run(partial(stretch, first), state, first * step, lengths[look], end)
        end = coming
        tick((first + count) * step)
        motions.append(
            np.concatenate([state.relative_position, state.relative_velocity])[..., 0].T
            if model.params.beams.bounded is not None
            else ()
        )
        if look % frame_every == 0 or first == firsts[-1]:
            frames.append(
                (min(first + count, steps) * step, jax.device_get(state), np.asarray(loads.tension)[:, 0])
            )
    model = jax.device_get(model)
    strokes = _strokes(vehicle, model, np.array(motions))
    fitted = {
        name: stroke
        for name, stroke in strokes.items()
        if any(free & names for names in stroke.owners.values())
    }
    shown = list((fitted or {n: s for n, s in strokes.items() if np.isfinite(s.splits).any()}).items())[
        :MOST_HISTOGRAMS
    ]
    return Review(
        warnings=_damage(model, frames[-1][1], bool(free)),
        reasons=unexcited_parameters(list(strokes.values())),
        damper_speeds={name: stroke.rate for name, stroke in shown},
        damper_splits={name: stroke.splits for name, stroke in shown},
        replay=replay_of(vehicle, model, drives, frames),
    )
