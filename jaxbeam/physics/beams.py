"""Beams of every type: from the vectors between their ends to the pull on those ends."""

from dataclasses import dataclass, replace
from itertools import accumulate

import jax.numpy as jnp
from jax import Array

from ..keys import ATMOSPHERE
from ..records import leaf, record
from .bounded import BoundedParams, bounded_law
from .damage import YieldParams, plastic_set
from .geometry import SHORTEST, TINY, clip, dot, finite, join, norm, positive, scaled
from .hydros import HydroParams, hydro_ratio

# The order of the rows, so that each feature is one slice. The filter serves "filtered" to "bounded".
FAMILIES = ("plain", "filtered", "lbeam", "bounded", "one_sided", "hydro", "pressured")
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
    lbeam: ExpansionParams | None = leaf()
    bounded: BoundedParams | None = leaf()
    one_sided: ExpansionParams | None = leaf()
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

    def __init__(self, layout: BeamLayout, params: BeamParams, placed: Array, step: Array, smoothing: Array):  # noqa: ANN204
        self.layout, self.params, self.step, self.smoothing = layout, params, step, smoothing
        self.count = len(layout.order)
        lengths = norm(placed)
        self.placed = lengths[: self.count]
        self.rest = positive(params.precompression * self.placed + params.precompression_range)
        if params.cutoff is not None:
            self.weight = filter_weight(params.cutoff, step)
        if params.lbeam is not None:
            first, second = jnp.split(lengths[self.count :], 2)
            self.cosine = dot(*jnp.split(placed[self.count :], 2)) / (first * second)
        if params.yielding is not None:
            self.yielding = plastic_set(params.yielding, self.rest, smoothing)

    def initial_state(self, lanes: int) -> BeamState:
        def like(feature: Array | None, value: float) -> Array | None:
            return None if feature is None else jnp.full((len(feature), lanes), value, self.rest.dtype)

        params = self.params
        return BeamState(
            filtered_rate=like(params.cutoff, 0),
            plastic_set=like(params.yielding and params.spring, 0),
            intact=like(params.strength, 1),
            hydro_ratio=like(params.hydro and params.hydro.in_rate, 1),
        )

    def __call__(
        self, edges: Array, state: BeamState, time: Array, controls: Array | None
    ) -> tuple[Array, Array, BeamState]:
        """From each edge's span and its rate, (edges, 6, lanes): the edges' pulls and the beams' tensions."""
        span = edges[:, :3]
        length = norm(span)
        per_length = 1 / length
        rate = dot(span, edges[:, 3:]) * per_length
        if self.params.hydro is not None and controls is not None and state.hydro_ratio is not None:
            command = controls[jnp.array(self.layout.hydro_channels)]
            ratio = hydro_ratio(self.params.hydro, state.hydro_ratio, command, self.step)
            state = replace(state, hydro_ratio=ratio)
        rest, beam_rate, levers = self._rest_lengths(length, rate, state, time)
        if state.filtered_rate is not None:
            rows = self.layout.rows("filtered", "bounded")
            filtered = state.filtered_rate + self.weight * (beam_rate[rows] - state.filtered_rate)
            beam_rate, state = _splice(beam_rate, rows, filtered), replace(state, filtered_rate=filtered)
        tension, state = self._tension(length[: self.count], rest, beam_rate, state)
        along = join([tension, *(-lever * tension[self.layout.rows("lbeam")] for lever in levers)])
        return scaled(along * per_length, span), tension, state

    def _rest_lengths(
        self, length: Array, rate: Array, state: BeamState, time: Array
    ) -> tuple[Array, Array, list[Array]]:
        """Rest lengths before any set, the rates of stretch, and how L-beams' rest lengths follow their arms."""
        rest, beam_rate, levers = self.rest, rate[: self.count], []
        if (duration := self.params.precompression_time) is not None:
            rest = jnp.where(
                time < duration, self.placed + (rest - self.placed) * time / (duration + TINY), rest
            )
        if state.hydro_ratio is not None:
            rows = self.layout.rows("hydro")
            rest = _splice(rest, rows, rest[rows] * state.hydro_ratio)
        if self.params.lbeam is not None:
            rows = self.layout.rows("lbeam")
            a, b = jnp.split(length[self.count :], 2)
            a_rate, b_rate = jnp.split(rate[self.count :], 2)
            chord = jnp.sqrt(positive(a * a + b * b - 2 * a * b * self.cosine) + SHORTEST**2)
            ratio = rest[rows] / self.placed[rows]
            levers = [ratio * (a - b * self.cosine) / chord, ratio * (b - a * self.cosine) / chord]
            beam_rate = _splice(beam_rate, rows, beam_rate[rows] - levers[0] * a_rate - levers[1] * b_rate)
            rest = _splice(rest, rows, ratio * chord)
        return rest, beam_rate, levers

    def _tension(self, length: Array, rest: Array, rate: Array, state: BeamState) -> tuple[Array, BeamState]:
        unset = length if state.plastic_set is None else length - state.plastic_set
        stretch = unset - rest
        spring, other = self.stiffness_and_damping(length, stretch, unset - self.placed, rate)
        if state.plastic_set is not None:
            new_set = self.yielding(state.plastic_set, spring, stretch)
            stretch, state = stretch + (state.plastic_set - new_set), replace(state, plastic_set=new_set)
        tension = spring * stretch + other
        if state.intact is None:
            return tension, state
        intact = jnp.where(self._fails(length, tension, state), 0, state.intact)
        return tension * intact, replace(state, intact=intact)

    def stiffness_and_damping(
        self, length: Array, stretch: Array, travel: Array, rate: Array
    ) -> tuple[Array, Array]:
        """Tension is the first result times the stretch, plus the second. Travel is from the placed length."""
        params = self.params
        spring, other = params.spring, params.damp * rate
        for family, expansion in (("lbeam", params.lbeam), ("one_sided", params.one_sided)):
            if expansion is not None:
                rows = self.layout.rows(family)
                zone = expansion.transition * self.placed[rows]
                width = jnp.where(zone > 0, 0, SLACK_WIDTH * self.smoothing)
                share = clip(stretch[rows] + width, 0, zone + 2 * width + TINY) / (zone + 2 * width + TINY)
                k, c = params.spring[rows], params.damp[rows]
                spring = _splice(spring, rows, k + share * (expansion.spring - k))
                other = _splice(other, rows, (c + share * (expansion.damp - c)) * rate[rows])
        if params.bounded is not None:
            rows = self.layout.rows("bounded")
            k, c, placed = params.spring[rows], params.damp[rows], self.placed[rows]
            k, damping = bounded_law(params.bounded, k, c, placed, travel[rows], rate[rows], self.smoothing)
            spring, other = _splice(spring, rows, k), _splice(other, rows, damping)
        if (gas := params.pressured) is not None:
            rows = self.layout.rows("pressured")
            pressure = jnp.minimum(self._gas_pressure(gas, length[rows]), finite(gas.pressure_limit))
            other = _splice(other, rows, other[rows] - gas.surface * (pressure - ATMOSPHERE))
        return spring, other

    def _gas_pressure(self, gas: PressuredParams, length: Array) -> Array:
        placed = self.placed[self.layout.rows("pressured")]
        return gas.pressure / jnp.maximum(1 - gas.volume_coefficient * (1 - length / placed), 1e-3)

    def _fails(self, length: Array, tension: Array, state: BeamState) -> Array:
        params = self.params
        load = jnp.abs(tension)
        if state.plastic_set is not None:  # stretching uses up strength; crushing does not
            load = load + params.spring * positive(state.plastic_set)
        fails = load > params.strength
        if params.snap_ratio is not None:
            rows = self.layout.rows("one_sided")
            snaps = length[rows] > (1 + params.snap_ratio) * self.placed[rows] + params.snap_range
            fails = _splice(fails, rows, fails[rows] | snaps)
        if (gas := params.pressured) is not None:
            rows = self.layout.rows("pressured")
            fails = _splice(
                fails, rows, fails[rows] | (self._gas_pressure(gas, length[rows]) > gas.burst_pressure)
            )
        return fails


def _splice(whole: Array, rows: slice, part: Array) -> Array:
    return join([piece for piece in (whole[: rows.start], part, whole[rows.stop :]) if len(piece)])
