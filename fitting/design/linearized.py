"""For costly runs with few values: one forward-mode pass gives every signal's slope by every value.

The criteria of nearby designs are then taken from those signals, with no further run. Unlike a gradient, that
knows how an RMS curves and which other peak will take over.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import over_lanes, precise
from ..solvers.space import Space
from .criteria import Criterion
from .scenarios import Batch, Bench, Scenario, is_expensive

_MOST_VALUES = 32  # beyond these, a pass costs as much as many gradients from reverse mode
_MOST_SLOPES = 2**24  # of all samples by all values: 134 MB, of which a search holds a few copies
_COSTLY = 0.03  # of real time for a run. The smallest whole cars, as from `jaxbeam car`, take 0.05
Signals = dict[str, Array]


def is_worth_linearizing(scenarios: Sequence[Scenario], space: Space) -> bool:
    trials = [run.trial for run in scenarios if not run.unseen]
    samples = sum(len(trial.rig.times) * len(trial.experiment.sensors) for trial in trials)
    small = len(space) <= _MOST_VALUES and samples * len(space) <= _MOST_SLOPES
    return small and any(trial.rig.integrates for trial in trials) and is_expensive(scenarios, _COSTLY)


def _with_slopes(batch: Batch, design: Array, member: Array, directions: Array) -> tuple[Signals, Signals]:
    def along(direction: Array) -> tuple[Signals, Signals]:
        def simulate(point: Array) -> Signals:
            true = batch.simulate(point, member)
            return {name: jnp.broadcast_to(one, (len(one), len(member))) for name, one in true.items()}

        return jax.jvp(simulate, (design,), (direction,))

    return jax.vmap(along, out_axes=(None, 0))(directions)


def _judged(batch: Batch, run: tuple, step: Array, softness: Array) -> tuple[Array, Array, Array]:
    """The smooth and the exact values, (criteria, members), and the smooth ones' slopes by the step."""
    members, signals, slopes = run
    true = {name: signals[name] + jnp.tensordot(step, slopes[name], 1) for name in signals}
    softness, nothing = jnp.full(len(members), softness), jnp.zeros(len(members))

    def of(criterion: Criterion | None) -> tuple[Array, Array, Array]:
        if criterion is None:
            return nothing, nothing, jnp.outer(nothing, step)
        # Each has its own way back, through its own sensor alone. That is far quicker than one Jacobian.
        used = {name: true[name] for name in true if criterion.table.sensor in (name, None)}
        soft, pull, exact = jax.vjp(
            lambda own: criterion.of(batch.trial, partial(batch.read, true | own, len(members)), softness),
            used,
            has_aux=True,
        )
        (weights,) = pull(jnp.ones_like(soft))
        parts = [jnp.einsum("tm,vtm->mv", weights[name], slopes[name]) for name in used]
        return soft, exact, jnp.stack(parts).sum(axis=0)

    soft, exact, jacobian = map(jnp.stack, zip(*map(of, batch.criteria), strict=True))
    return soft, exact, jacobian


class _Columns:
    """One batch's slopes. Its runs, and groups of values where devices are left, are the lanes."""

    def __init__(self, batch: Batch, members: np.ndarray, values: int) -> None:
        self.runs, self._members = batch.members[members], members.astype(float)
        self._width = -(-values // -(-jax.device_count() // len(members)))
        self._groups = -(-values // self._width)
        self._simulate = over_lanes(partial(_with_slopes, batch), self._groups * len(members))
        self.judge = jax.jit(precise(partial(_judged, batch)))

    def at(self, values: np.ndarray, derivatives: np.ndarray) -> tuple:
        """The members, their signals (times, members), and those signals' slopes (values, times, members)."""
        count, members, groups = len(values), len(self._members), self._groups
        units = np.eye(groups * self._width, count) * derivatives
        directions = np.moveaxis(units.reshape(groups, self._width, count), 0, -1).repeat(members, axis=-1)
        design = values[:, None].repeat(groups * members, axis=1)
        signals, slopes = self._simulate(design, np.tile(self._members, groups), directions)
        return jax.device_put(
            (
                self._members,
                {name: one[:, :members] for name, one in signals.items()},
                {
                    name: np.concatenate(np.split(one, groups, axis=-1))[:count]
                    for name, one in slopes.items()
                },
            )
        )


@dataclass(frozen=True)
class Linearized:
    """The runs that count, about one scaled design."""

    centre: np.ndarray
    counts: np.ndarray
    columns: Sequence[_Columns]
    runs: Sequence[tuple]
    at_rest: tuple[np.ndarray, np.ndarray]  # the targets and their slopes

    def tables(self, step: np.ndarray, softness: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A step away: the smooth and the exact table of one lane, and the first's slopes in its place."""
        soft, exact, slopes = (np.zeros((*self.counts.shape, size)) for size in (1, 1, len(step)))
        for columns, run in zip(self.columns, self.runs, strict=True):
            own = columns.runs
            soft[:, own, 0], exact[:, own, 0], slopes[:, own] = columns.judge(run, step, softness)
        for table in (soft, exact):
            table[:, 0, 0] += self.at_rest[0] + self.at_rest[1] @ step
        slopes[:, 0] += self.at_rest[1]
        counts = self.counts[..., None]
        return np.where(counts, soft, 0.0), np.where(counts, exact, 0.0), np.where(counts, slopes, 0.0)

    def with_slopes_of(self, other: "Linearized") -> "Linearized":
        runs = [(*own[:2], theirs[2]) for own, theirs in zip(self.runs, other.runs, strict=True)]
        return replace(self, runs=runs, at_rest=(self.at_rest[0], other.at_rest[1]))


class LinearizingBench(Bench):
    """Takes every gradient from the signals' slopes, so that reverse mode is never compiled."""

    def __init__(
        self, scenarios: Sequence[Scenario], criteria: Sequence[Criterion], space: Space, lanes: int
    ) -> None:
        super().__init__(scenarios, criteria, space, 1)  # designs take turns, each on all the devices
        self.lanes = lanes
        used = [(batch, np.flatnonzero(self._used[batch.members])) for batch in self.batches]
        self._columns = [_Columns(batch, members, len(space)) for batch, members in used if len(members)]
        self._latest: tuple[bytes, list[tuple]] = b"", []

    def about(self, scaled: np.ndarray) -> Linearized:
        design = np.stack([self.space.to_values(scaled), self.space.derivatives(scaled)])
        if design.tobytes() != self._latest[0]:
            self._latest = design.tobytes(), [columns.at(*design) for columns in self._columns]
        return Linearized(scaled.copy(), self.counts, self._columns, self._latest[1], self.at_rest(scaled))

    def pull_back(self, scaled: np.ndarray, softness: np.ndarray, weights: np.ndarray) -> np.ndarray:
        gradient = np.zeros(scaled.shape)
        for lane in np.flatnonzero(weights.any(axis=(0, 1))):
            slopes = self.about(scaled[:, lane]).tables(np.zeros(len(scaled)), float(softness[lane]))[2]
            wanted = weights[..., lane] != 0
            gradient[:, lane] = weights[wanted, lane] @ slopes[wanted]
        return gradient
