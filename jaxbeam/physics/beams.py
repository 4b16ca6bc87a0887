"""Beams of every type: from the vectors between their ends to the pull on those ends."""

from dataclasses import dataclass, replace
from itertools import accumulate

import jax.numpy as jnp
from jax import Array

from ..kernels import splice, spread, stored
from ..keys import ATMOSPHERE
from ..records import leaf, record
from .bounded import BoundedParams, bounded_law
from .damage import YieldParams, plastic_set
from .geometry import SHORTEST, TINY, clip, dot, finite, join, norm, positive
from .hydros import HydroParams, hydro_ratio

# The order of the rows, so that each feature is one slice. The filter serves "filtered" to "lbeam".
FAMILIES = ("plain", "filtered", "bounded", "lbeam", "one_sided", "hydro", "pressured")
SLACK_WIDTH = 1e-5  # m on each side of the rest length, for beams that have no transition zone


@record
class ExpansionParams:
    spring: Array = leaf("springExpansion")
    damp: Array = leaf("dampExpansion")
    transition: Array = leaf("transitionZone")


@record
class PressuredParams:
    """Pressures are absolute, in Pa."""

    surface: Array = leaf("surface")
    volume_coefficient: Array = leaf("volumeCoef")
    pressure: Array = leaf()
    burst_pressure: Array = leaf()
    pressure_limit: Array = leaf()


@record
class BeamParams:
    """Rows are in the order of `FAMILIES`. A feature that no beam uses is None."""

    spring: Array = leaf("beamSpring")
    damp: Array = leaf("beamDamp")
    precompression: Array = leaf()  # rest length = precompression * placed length + range
    precompression_range: Array = leaf()
    precompression_time: Array | None = leaf()
    cutoff: Array | None = leaf()  # Hz; 0 is off
    strength: Array | None = leaf()
    snap_ratio: Array | None = leaf()  # one-sided beams break when stretched by ratio * placed + range
    snap_range: Array | None = leaf()
    yielding: YieldParams | None = leaf()
    bounded: BoundedParams | None = leaf()
    expansion: ExpansionParams | None = leaf()  # of L-beams, then one-sided beams
    hydro: HydroParams | None = leaf()
    pressured: PressuredParams | None = leaf()


@record
class BeamState:
    filtered_rate: Array | None  # m/s
    plastic_set: Array | None  # m added to the rest length
    intact: Array | None  # 1 or 0
    hydro_ratio: Array | None


@dataclass(frozen=True)
class BeamLayout:
    counts: tuple[int, ...]  # by family
    order: tuple[int, ...]  # each row's position among the vehicle's beams
    hydro_channels: tuple[int, ...]
    widened_friction: tuple[int, ...] = ()  # rows of dry friction whose split the damper cap has widened

    def rows(self, first: str, last: str | None = None) -> slice:
        ends = [0, *accumulate(self.counts)]
        return slice(ends[FAMILIES.index(first)], ends[FAMILIES.index(last or first) + 1])

    @property
    def edge_count(self) -> int:
        """Every beam is an edge, and each L-beam's two arms follow."""
        return len(self.order) + 2 * self.counts[FAMILIES.index("lbeam")]


def filter_weight(cutoff: Array, step: Array | float) -> Array:
    """The weight of a new rate in the damping filter. Real tyres blow up with 1 - exp(-w)."""
    angle = 2 * jnp.pi * finite(cutoff) * step
    return jnp.where(cutoff > 0, angle / (1 + angle), 1)


class Beams:
    """The beam laws, with everything that stays the same from step to step worked out once."""

    def __init__(
        self, layout: BeamLayout, params: BeamParams, placed: Array, step: Array, smoothing: Array
    ) -> None:
        self.layout, self.params, self.step, self.smoothing = layout, params, step, smoothing
        self.count, self.has_lbeams = len(layout.order), layout.edge_count > len(layout.order)
        lengths = norm(placed)
        self.placed = lengths[: self.count]
        self.rest = positive(params.precompression * self.placed + params.precompression_range)
        if params.cutoff is not None:
            self.weight = filter_weight(params.cutoff, step)
        if self.has_lbeams:
            first, second = jnp.split(lengths[self.count : layout.edge_count], 2)
            self.cosine = dot(*jnp.split(placed[:, self.count : layout.edge_count], 2, axis=1)) / (
                first * second
            )
        if params.yielding is not None:
            self.yielding = plastic_set(params.yielding, self.rest, smoothing)
        if params.snap_ratio is not None and params.snap_range is not None:
            rows = layout.rows("one_sided")
            longest = (1 + params.snap_ratio) * self.placed[rows] + params.snap_range
            self.longest = splice(jnp.full_like(self.placed, jnp.inf), rows.start, longest)

    def initial_state(self, lanes: int) -> BeamState:
        def like(feature: Array | None, value: float) -> Array | None:
            return None if feature is None else jnp.full((len(feature), lanes), value, self.rest.dtype)

        params = self.params
        return BeamState(
            filtered_rate=like(params.cutoff, 0),
            plastic_set=like(params.spring if params.yielding else None, 0),
            intact=like(params.strength, 1),
            hydro_ratio=like(params.hydro.in_rate if params.hydro else None, 1),
        )

    def __call__(
        self, span: Array, motion: Array, state: BeamState, time: Array, controls: Array | None
    ) -> tuple[Array, Array, BeamState]:
        """From every edge's span and its rate of change: the edges' pulls, and the beams' tensions."""
        length = stored(norm(span))
        per_length = 1 / length
        rate = stored(dot(span, motion) * per_length)
        if self.params.hydro is not None and controls is not None and state.hydro_ratio is not None:
            command = controls[jnp.array(self.layout.hydro_channels)]
            state = replace(
                state, hydro_ratio=hydro_ratio(self.params.hydro, state.hydro_ratio, command, self.step)
            )
        rest, rate, levers = self._rest_lengths(length, rate, state, time)
        if state.filtered_rate is not None:
            rows = self.layout.rows("filtered", "lbeam")
            filtered = stored(state.filtered_rate + self.weight * (rate[rows] - state.filtered_rate))
            rate, state = splice(rate, rows.start, filtered), replace(state, filtered_rate=filtered)
        tension, state = self._tension(length[: self.count], rest, rate[: self.count], state)
        along = jnp.pad(tension, ((0, len(length) - self.count), (0, 0)))
        if levers:
            along = splice(
                along, self.count, join([-lever * tension[self.layout.rows("lbeam")] for lever in levers])
            )
        return spread(stored(along * per_length)) * span, tension, state

    def _rest_lengths(
        self, length: Array, rate: Array, state: BeamState, time: Array
    ) -> tuple[Array, Array, list[Array]]:
        """Rest lengths before any set, rates of stretch, and how an L-beam's rest length follows its arms."""
        rest, levers = self.rest, []
        if (duration := self.params.precompression_time) is not None:
            rest = jnp.where(
                time < duration, self.placed + (rest - self.placed) * time / (duration + TINY), rest
            )
        unbent = rest
        if state.hydro_ratio is not None:
            rows = self.layout.rows("hydro")
            rest = splice(rest, rows.start, unbent[rows] * state.hydro_ratio)
        if self.has_lbeams:
            rows, arms = self.layout.rows("lbeam"), slice(self.count, self.layout.edge_count)
            (a, b), (a_rate, b_rate) = jnp.split(length[arms], 2), jnp.split(rate[arms], 2)
            chord = jnp.sqrt(positive(a * a + b * b - 2 * a * b * self.cosine) + SHORTEST**2)
            ratio = unbent[rows] / self.placed[rows]
            levers = [ratio / chord * (a - b * self.cosine), ratio / chord * (b - a * self.cosine)]
            rate = splice(rate, rows.start, stored(rate[rows] - levers[0] * a_rate - levers[1] * b_rate))
            rest = splice(rest, rows.start, ratio * chord)
        return rest, rate, levers

    def _tension(self, length: Array, rest: Array, rate: Array, state: BeamState) -> tuple[Array, BeamState]:
        unset = length if state.plastic_set is None else length - state.plastic_set
        stretch = unset - rest
        spring, other = self.stiffness_and_damping(length, stretch, unset - self.placed, rate)
        if state.plastic_set is not None:
            new_set = stored(self.yielding(state.plastic_set, spring, stretch))
            stretch, state = length - new_set - rest, replace(state, plastic_set=new_set)
        tension = spring * stretch + other
        if state.intact is None:
            return tension, state
        tension = stored(tension)
        intact = stored(jnp.where(self._fails(length, tension, state), 0, state.intact))
        return tension * intact, replace(state, intact=intact)

    def stiffness_and_damping(
        self, length: Array, stretch: Array, travel: Array, rate: Array
    ) -> tuple[Array, Array]:
        """Tension is the first result times the stretch, plus the second. Travel is from as placed."""
        params = self.params
        spring, other = params.spring, params.damp * rate
        if params.bounded is not None:
            rows = self.layout.rows("bounded")
            k, c, placed = params.spring[rows], params.damp[rows], self.placed[rows]
            k, damping = bounded_law(params.bounded, k, c, placed, travel[rows], rate[rows], self.smoothing)
            spring, other = splice(spring, rows.start, k), splice(other, rows.start, damping)
        if (expansion := params.expansion) is not None:
            rows = self.layout.rows("lbeam", "one_sided")
            zone = expansion.transition * self.placed[rows]
            width = jnp.where(zone > 0, 0, SLACK_WIDTH * self.smoothing)
            share = clip(stretch[rows] + width, 0, zone + 2 * width + TINY) / (zone + 2 * width + TINY)
            k, c = params.spring[rows], params.damp[rows]
            spring = splice(spring, rows.start, k + share * (expansion.spring - k))
            other = splice(other, rows.start, (c + share * (expansion.damp - c)) * rate[rows])
        if (gas := params.pressured) is not None:
            rows = self.layout.rows("pressured")
            pressure = jnp.minimum(self._gas_pressure(gas, length[rows]), finite(gas.pressure_limit))
            other = splice(
                other, rows.start, params.damp[rows] * rate[rows] - gas.surface * (pressure - ATMOSPHERE)
            )
        return spring, other

    def _gas_pressure(self, gas: PressuredParams, length: Array) -> Array:
        placed = self.placed[self.layout.rows("pressured")]
        return gas.pressure / jnp.maximum(1 - gas.volume_coefficient * (1 - length / placed), 1e-3)

    def _fails(self, length: Array, tension: Array, state: BeamState) -> Array:
        params = self.params
        assert params.strength is not None
        load = jnp.abs(tension)
        if state.plastic_set is not None:  # stretching uses up strength; crushing does not
            load = load + params.spring * positive(state.plastic_set)
        fails = load > params.strength
        if params.snap_ratio is not None:
            fails = fails | (length > self.longest)
        if (gas := params.pressured) is not None:
            rows = self.layout.rows("pressured")
            bursts = self._gas_pressure(gas, length[rows]) > gas.burst_pressure
            fails = fails | jnp.pad(bursts, ((rows.start, 0), (0, 0)))
        return fails
