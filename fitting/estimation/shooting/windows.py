"""A stepping rig's run cut into windows, so that no derivative has to cross more than one of them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import keystr
from scipy import sparse

from jaxbeam.model import State, in_world

from ...devices import precise
from ...experiments.least_squares import differences
from ...experiments.rigs.rig import Rig
from ...experiments.rigs.stepping.rig import SteppingRig
from ...experiments.trials import Trial

MOST_JOINED_NODES = 12  # free ones; each adds six derivatives to every window
_STILL = 1e-9  # m; a coordinate that moves less needs no unknown
# The fields of a state that are the nodes' motion, or counts and switches. Any other is a memory to join.
_NOT_MEMORIES = {"steps_taken", "frame", "relative_position", "relative_velocity", "intact", "candidates"}


def can_join(rig: SteppingRig) -> bool:
    """Whether the state is small, and the laws don't depend on the time since the start."""
    structure, beams = rig.assembly.structure, rig.assembly.model.params.beams
    small = (~structure.fixed).sum() <= MOST_JOINED_NODES
    return bool(small and structure.fire is None and beams.precompression_time is None)


class RestartedRig(Rig):
    """Gives the plain run's signals, but each window takes the state that it starts from as given."""

    def __init__(self, rig: SteppingRig, samples: int) -> None:
        self.times, self.unknowns, self.cost = rig.times, rig.unknowns, rig.cost
        self.samples, self.count = samples, -(-len(rig.times) // samples)
        self.seconds = samples * float(rig.times[1])
        self.whole = copy(rig)
        self.whole.block = samples  # so that a record ends exactly where the next window begins

    def in_turn(self, values: Mapping[str, Array]) -> tuple[State, Array]:
        """Each window's last state and its signals, with the windows as the first axis."""
        model, state, _, zeros = self.whole.begin(values)

        def window(before: State, first: Array) -> tuple[State, tuple[State, Array]]:
            after, signals = self.whole.record(model, before, self.samples, first)
            return lax.stop_gradient(after), (after, signals - zeros)

        return lax.scan(window, state, self.samples * jnp.arange(self.count))[1]

    def by_sensor(self, signals: Array) -> dict[str, Array]:
        """Joins (windows, samples, sensors, lanes) end to end."""
        joined = signals.reshape(-1, *signals.shape[2:])[: len(self.times)]
        return {name: joined[:, number] for number, name in enumerate(self.whole.instruments)}

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        return self.by_sensor(self.in_turn(values)[1])


def _memories(state: State) -> dict[str, Array]:
    """What the laws remember, such as a plastic set, each (rows, lanes), by its path in the state."""
    return {
        keystr(path): value
        for path, value in jax.tree.leaves_with_path(state)
        if _NOT_MEMORIES.isdisjoint(field.name for field in path)
    }


def _coordinates(state: State) -> Array:
    """All that changes smoothly, as (coordinates, lanes): six for each node, then the memories."""
    motion = jnp.concatenate(in_world(state)).swapaxes(0, 1)
    return jnp.concatenate([motion.reshape(-1, motion.shape[-1]), *_memories(state).values()])


def _moved(state: State, change: Array) -> State:
    memories, (_, nodes, lanes) = _memories(state), state.relative_position.shape
    motion, *rest = jnp.split(change, np.cumsum([6 * nodes, *map(len, memories.values())])[:-1])
    moved = {name: value + more for (name, value), more in zip(memories.items(), rest, strict=True)}
    position, velocity = motion.reshape(nodes, 2, 3, lanes).transpose(1, 2, 0, 3)
    return replace(
        jax.tree.map_with_path(lambda path, value: moved.get(keystr(path), value), state),
        relative_position=state.relative_position + position,
        relative_velocity=state.relative_velocity + velocity,
    )


def _untimed(state: State) -> State:
    """Without the step count, which all lanes share."""
    return replace(state, steps_taken=None)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Shot:
    """All windows, linearized. The rows are the sensors', then the jump at each join in each coordinate."""

    starts: np.ndarray  # (joins * coordinates,) the states that the windows after the first start from
    residuals: np.ndarray  # (rows,)
    by_values: np.ndarray  # (rows, values)
    by_starts: sparse.csr_array  # (rows, starts); a row touches two neighbouring windows at most


class Windows:
    """Runs all windows at once, as lanes, each from a state of its own.

    Those states' coordinates are lengths: a speed counts as the distance that it covers in one window.
    """

    def __init__(
        self, trial: Trial, rig: RestartedRig, values: Mapping[str, float], direct: np.ndarray
    ) -> None:
        self.trial, self.rig, self.names, self._simulated = trial, rig, list(values), np.flatnonzero(~direct)
        self._dtype = jnp.result_type(float)
        self._template, seen = jax.jit(precise(self._plain_run))(trial.rig_lanes(values))
        memories = _memories(self._template)
        spans = [np.tile([1, 1, 1, *[rig.seconds] * 3], len(rig.whole.start.held))]
        spans += [np.full(len(x), rig.seconds if "rate" in name else 1.0) for name, x in memories.items()]
        path = np.asarray(seen, float) * np.concatenate(spans)[:, None]
        moves = np.ptp(path, axis=1) > _STILL
        free = ~rig.whole.assembly.structure.fixed[:, None] & ~rig.whole.start.held
        axes = free & moves[: 2 * free.size].reshape(-1, 2, 3).any(axis=1)
        moves[: 2 * free.size] = np.tile(axes if axes.any() else free, 2).ravel()
        self._moving, self._spans = np.flatnonzero(moves), np.concatenate(spans)[moves, None]
        self.size = len(self._moving)
        self.first_starts = path[moves, 1:].T.ravel()
        self._compiled = jax.jit(precise(self._differentiate))

    def _plain_run(self, values: Mapping[str, Array]) -> tuple[State, Array]:
        """The state at each join, as lanes, and the coordinates at the start and at each join."""
        ends = _untimed(self.rig.in_turn(values)[0])
        joins = jax.tree.map(lambda leaf: jnp.moveaxis(leaf[:-1, ..., 0], 0, -1), ends)
        first = self.rig.whole.begin(values)[1]
        return joins, jnp.concatenate([_coordinates(first), _coordinates(joins)], axis=1)

    def _named(self, values: Array) -> dict[str, Array]:
        return dict(zip(self.names, values[:, None], strict=True))

    def _run(self, values: Array, starts: Array, template: State) -> tuple[Array, Array]:
        """The signals, (windows, samples, sensors, 1), and where all windows but the last end."""
        rig, spans = self.rig, self._spans.astype(self._dtype)
        model, first, _, zeros = rig.whole.begin(self.trial.rig_lanes(self._named(values)))
        known = _coordinates(template)
        change = jnp.zeros_like(known).at[self._moving].set(starts / spans - known[self._moving])
        later = _moved(template, change)
        state = jax.tree.map(lambda *lanes: jnp.concatenate(lanes, axis=-1), _untimed(first), later)
        state = replace(state, steps_taken=first.steps_taken)
        end, signals = rig.whole.record(model, state, rig.samples, rig.samples * jnp.arange(rig.count))
        return jnp.moveaxis(signals - zeros, -1, 0)[..., None], spans * _coordinates(end)[self._moving, :-1]

    def _compare(self, values: Array, signals: Array) -> Array:
        readings = self.trial.logged(self.rig.by_sensor(signals), self._named(values))
        return differences(self.trial, readings, np.inf, (1,))[:, 0]

    def _differentiate(self, values: Array, starts: Array, template: State) -> tuple[Array, ...]:
        """One derivative serves the same coordinate in every window, since they don't affect each other."""
        simulated, units = len(self._simulated), jnp.eye(len(values), dtype=values.dtype)

        def along(direction: Array) -> tuple:
            of_values = direction[:simulated] @ units[self._simulated]
            of_starts = jnp.broadcast_to(direction[simulated:, None], starts.shape)
            return jax.jvp(partial(self._run, template=template), (values, starts), (of_values, of_starts))

        directions = jnp.eye(simulated + self.size, dtype=values.dtype)
        (signals, ends), (tangents, end_tangents) = jax.vmap(along, out_axes=(None, 0))(directions)
        residuals, linear = jax.linearize(self._compare, values, signals)
        by_values = jnp.zeros((len(values), *signals.shape), signals.dtype)
        by_values = by_values.at[self._simulated].set(tangents[:simulated])
        # A delay or a filter mixes neighbouring windows, so the even and the odd ones are compared apart.
        odd = (jnp.arange(len(signals)) % 2 == 1)[:, None, None, None]
        columns = jnp.concatenate(
            [by_values, jnp.where(odd, 0, tangents[simulated:]), jnp.where(odd, tangents[simulated:], 0)]
        )
        moves = jnp.pad(units, ((0, 2 * self.size), (0, 0)))
        return residuals, jax.vmap(linear)(moves, columns), ends, end_tangents

    def clock(self, values: np.ndarray) -> np.ndarray:
        """The simulated time that each sensor row reads, counted in windows."""
        trial, named = self.trial, dict(zip(self.names, values, strict=True))
        sensors = [one for one in trial.experiment.sensors if one.name in trial.measurements.measured]
        times = np.concatenate([trial.times(one) - trial.setting(one, "delay", named) for one in sensors])
        return np.clip(times / self.rig.seconds + 1e-9, 0, self.rig.count)

    def _nearest_windows(self, values: np.ndarray) -> np.ndarray:
        """For each sensor row, the nearest even window and the nearest odd one."""
        middle = self.clock(values)[:, None] - 0.5
        return (2 * np.round((middle - [0, 1]) / 2) + [0, 1]).astype(int)

    def shoot(self, values: np.ndarray, starts: np.ndarray) -> Shot:
        size, joins, count, simulated = self.size, self.rig.count - 1, len(values), len(self._simulated)
        given = values.astype(self._dtype), starts.reshape(joins, size).T.astype(self._dtype)
        residuals, columns, ends, end_tangents = (
            np.asarray(x, float) for x in self._compiled(*given, self._template)
        )
        end_tangents = end_tangents.T  # (joins, coordinates, directions)
        jumps_by_values = np.zeros((len(starts), count))
        jumps_by_values[:, self._simulated] = end_tangents[..., :simulated].reshape(len(starts), simulated)
        # The jump at a join rises with the state of the window before it and falls with that of the next.
        jump_entries = np.concatenate(
            [end_tangents[..., simulated:], np.broadcast_to(-np.eye(size), (joins, size, size))], -1
        )
        entries = np.concatenate([columns[count:].T, jump_entries.reshape(-1, 2 * size)])
        windows = np.concatenate(
            [self._nearest_windows(values), np.arange(joins).repeat(size)[:, None] + [0, 1]]
        )
        # The first window has no unknown state, and its entries are zero, like those of one past the end.
        indices = size * (np.clip(windows, 1, joins) - 1)[..., None] + np.arange(size)
        by_starts = sparse.csr_array(
            (entries.ravel(), indices.ravel(), 2 * size * np.arange(len(entries) + 1)),
            (len(entries), len(starts)),
        )
        return Shot(
            starts,
            np.concatenate([residuals, ends.T.ravel() - starts]),
            np.concatenate([columns[:count].T, jumps_by_values]),
            by_starts,
        )
