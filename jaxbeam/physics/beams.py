"""The force of one beam, of any type."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine import Loop, Sum, Vec, at, each
from ..keys import ATMOSPHERE
from ..records import leaf, record
from .bounded import BoundedParams, bounded_law
from .damage import YieldLimits, YieldParams, plastic_set, yield_limits
from .geometry import SHORTEST, TINY, at_least, clip, dot, finite, least, norm, positive
from .hydros import HydroParams, hydro_ratio
from .world import Moment, Node, Surroundings, World

# The order of the rows, so that each feature is one slice. The filter serves "filtered" to "lbeam".
FAMILIES = ("plain", "filtered", "bounded", "lbeam", "one_sided", "hydro", "pressured")
# The families from the first to the last that have each feature. All have those that are not listed.
_HOLDERS = {
    **dict.fromkeys(("cutoff", "filter_weight", "filtered_rate"), ("filtered", "lbeam")),
    **dict.fromkeys(("hydro", "hydro_ratio"), ("hydro", "hydro")),
    "expansion": ("lbeam", "one_sided"),
    **dict.fromkeys(("snap_ratio", "snap_range", "longest"), ("one_sided", "one_sided")),
    "bounded": ("bounded", "bounded"),
    "pressured": ("pressured", "pressured"),
    "cosine": ("lbeam", "lbeam"),
}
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
class BeamRows:
    counts: tuple[int, ...]  # by family
    order: tuple[int, ...]  # each row's position among the vehicle's beams
    hydro_channels: tuple[int, ...]
    widened_friction: tuple[int, ...] = ()  # rows of dry friction whose split the damper cap has widened

    def rows(self, first: str, last: str | None = None) -> slice:
        ends = [0, *accumulate(self.counts)]
        return slice(ends[FAMILIES.index(first)], ends[FAMILIES.index(last or first) + 1])

    def holding(self, feature: str) -> slice:
        """The rows that a feature's arrays span."""
        return self.rows(*_HOLDERS.get(feature, (FAMILIES[0], FAMILIES[-1])))

    @property
    def edge_count(self) -> int:
        """Every beam is an edge, and each L-beam's two arms follow."""
        return len(self.order) + 2 * self.counts[FAMILIES.index("lbeam")]


def filter_weight(cutoff: Array, step: Array | float) -> Array:
    """The weight of a new rate in the damping filter. Real tyres blow up with 1 - exp(-w)."""
    angle = 2 * jnp.pi * finite(cutoff) * step
    return jnp.where(cutoff > 0, angle / (1 + angle), 1)


@record
class Beam:
    """What stays the same about a beam. A feature that it lacks is None."""

    spring: Array
    damp: Array
    placed: Array  # m, its length as placed
    rest: Array  # m, with precompression
    precompression_time: Array | None
    filter_weight: Array | None
    yielding: YieldLimits | None
    strength: Array | None
    longest: Array | None  # m
    bounded: BoundedParams | None
    expansion: ExpansionParams | None
    hydro: HydroParams | None
    pressured: PressuredParams | None
    cosine: Array | None  # of an L-beam's angle as placed


def beam_law(
    nodes: list[Node], beam: Beam, state: BeamState, command: Array | None, around: Surroundings
) -> tuple[list[Vec], Array, BeamState]:
    """The forces on a beam's two ends and an L-beam's corner, its tension, and its state one step later."""
    first, second, *corner = nodes
    length, rate, direction = _line(first, second)
    rest = beam.rest
    if (duration := beam.precompression_time) is not None:
        growing = beam.placed + (rest - beam.placed) * around.time / (duration + TINY)
        rest = jnp.where(around.time < duration, growing, rest)
    if beam.hydro is not None and state.hydro_ratio is not None:
        ratio = hydro_ratio(beam.hydro, state.hydro_ratio, command, around.world.step)
        rest, state = rest * ratio, replace(state, hydro_ratio=ratio)
    if corner:
        rest, rest_rate, levers = _chord(beam, rest, *nodes)
        rate = rate - rest_rate
    if beam.filter_weight is not None and state.filtered_rate is not None:
        rate = state.filtered_rate + beam.filter_weight * (rate - state.filtered_rate)
        state = replace(state, filtered_rate=rate)

    unset = length if state.plastic_set is None else length - state.plastic_set
    spring, other = stiffness_and_damping(beam, length, unset, rest, rate, around.world.smoothing)
    if beam.yielding is not None and state.plastic_set is not None:
        new_set = plastic_set(beam.yielding, state.plastic_set, spring, unset - rest)
        unset, state = length - new_set, replace(state, plastic_set=new_set)
    tension = spring * (unset - rest) + other
    if state.intact is not None:
        intact = jnp.where(_fails(beam, length, tension, state.plastic_set), 0, state.intact)
        tension, state = tension * intact, replace(state, intact=intact)

    pull = tension * direction
    if not corner:
        return [pull, -pull], tension, state
    on_first, on_second = (tension * lever for lever in levers)
    return [on_first + pull, on_second - pull, -(on_first + on_second)], tension, state


def _line(start: Node, end: Node) -> tuple[Array, Array, Vec]:
    """The distance, its rate of change and its direction."""
    span = end.position - start.position
    length = norm(span)
    direction = span / length
    return length, dot(direction, end.velocity - start.velocity), direction


def _chord(
    beam: Beam, rest: Array, first: Node, second: Node, corner: Node
) -> tuple[Array, Array, list[Vec]]:
    """An L-beam's rest length for its present arms, that length's rate, and its gradient by each end."""
    assert beam.cosine is not None
    (a, a_rate, along_a), (b, b_rate, along_b) = _line(corner, first), _line(corner, second)
    chord = jnp.sqrt(positive(a * a + b * b - 2 * a * b * beam.cosine) + SHORTEST**2)
    ratio = rest / beam.placed
    by_a, by_b = ratio / chord * (a - b * beam.cosine), ratio / chord * (b - a * beam.cosine)
    return ratio * chord, by_a * a_rate + by_b * b_rate, [by_a * along_a, by_b * along_b]


def stiffness_and_damping(
    beam: Beam, length: Array, unset: Array, rest: Array, rate: Array, smoothing: Array
) -> tuple[Array, Array]:
    """Tension is the first result times `unset - rest`, plus the second. `unset` is length less set."""
    k, c = beam.spring, beam.damp
    if beam.bounded is not None:
        return bounded_law(beam.bounded, k, c, beam.placed, unset - beam.placed, rate, smoothing)
    if (expansion := beam.expansion) is not None:
        zone = expansion.transition * beam.placed
        width = jnp.where(zone > 0, 0, SLACK_WIDTH * smoothing)
        share = clip(unset - rest + width, 0, zone + 2 * width + TINY) / (zone + 2 * width + TINY)
        return k + share * (expansion.spring - k), (c + share * (expansion.damp - c)) * rate
    if (gas := beam.pressured) is not None:
        pressure = least(_gas_pressure(gas, length / beam.placed), finite(gas.pressure_limit))
        return k, c * rate - gas.surface * (pressure - ATMOSPHERE)
    return k, c * rate


def _gas_pressure(gas: PressuredParams, length_ratio: Array) -> Array:
    return gas.pressure / at_least(1 - gas.volume_coefficient * (1 - length_ratio), 1e-3)


def _fails(beam: Beam, length: Array, tension: Array, permanent: Array | None) -> Array:
    assert beam.strength is not None
    load = jnp.abs(tension)
    if permanent is not None:  # stretching uses up strength; crushing does not
        load = load + beam.spring * positive(permanent)
    fails = load > beam.strength
    if beam.longest is not None:
        fails = fails | (length > beam.longest)
    if (gas := beam.pressured) is not None:
        fails = fails | (_gas_pressure(gas, length / beam.placed) > gas.burst_pressure)
    return fails


def _length(first: Vec, second: Vec) -> Array:
    return norm(second - first)


def _cosine(first: Vec, second: Vec, corner: Vec) -> Array:
    return dot(first - corner, second - corner) / (norm(first - corner) * norm(second - corner))


class Beams:
    """All of a model's beams. `edges` has the ends of each, then from its corner each L-beam's first end."""

    def __init__(
        self,
        rows: BeamRows,
        edges: np.ndarray,
        params: BeamParams,
        placed: Array,
        world: World,
        elements: int,
    ) -> None:
        count, corners = len(rows.order), len(edges[rows.rows("lbeam")])
        self.rows, self.nodes = rows, {family: edges[rows.rows(family)] for family in FAMILIES}
        self.nodes["lbeam"] = np.c_[self.nodes["lbeam"], edges[count : count + corners, 0]]
        length, cosine = Sum(count), Sum(corners)
        loops = [
            Loop(law, tuple(at(placed, column) for column in nodes.T), at(result))
            for law, nodes, result in (
                (_length, edges[:count], length),
                (_cosine, self.nodes["lbeam"], cosine),
            )
        ]
        length, cosine = each(loops, (length, cosine if corners else None), elements)
        rest, longest = positive(params.precompression * length + params.precompression_range), None
        if params.snap_ratio is not None and params.snap_range is not None:
            longest = (1 + params.snap_ratio) * length[rows.rows("one_sided")] + params.snap_range
        self.all = Beam(
            spring=params.spring,
            damp=params.damp,
            placed=length,
            rest=rest,
            precompression_time=params.precompression_time,
            filter_weight=None if params.cutoff is None else filter_weight(params.cutoff, world.step),
            yielding=yield_limits(params.yielding, rest, world.smoothing) if params.yielding else None,
            strength=params.strength,
            longest=longest,
            bounded=params.bounded,
            expansion=params.expansion,
            hydro=params.hydro,
            pressured=params.pressured,
            cosine=cosine,
        )
        self.families = [family for family in FAMILIES if len(self.nodes[family])]
        self.constants = dict.fromkeys(self.families, self.all)

    def hold(self, moving: np.ndarray) -> None:
        """Spares the derivatives of the families that have none of the `moving` beams."""
        held = lax.stop_gradient(self.all)
        self.constants |= {
            family: held for family in self.families if not moving[self.rows.rows(family)].any()
        }

    def initial_state(self) -> BeamState:
        def like(feature: Array | None, value: float) -> Array | None:
            return None if feature is None else jnp.full((len(feature), 1), value, feature.dtype)

        beams = self.all
        return BeamState(
            filtered_rate=like(beams.filter_weight, 0),
            plastic_set=like(beams.spring if beams.yielding else None, 0),
            intact=like(beams.strength, 1),
            hydro_ratio=like(beams.hydro.in_rate if beams.hydro else None, 1),
        )

    def of_family(self, family: str, features: Any, pick: Any = at) -> Any:
        """A family's rows of a `Beam` or `BeamState`, whose arrays span only the families with a use."""
        own, picked = self.rows.rows(family), {}
        for name, arrays in vars(features).items():
            span = self.rows.holding(name)
            has = span.start <= own.start < span.stop
            picked[name] = pick(arrays, slice(own.start - span.start, own.stop - span.start)) if has else None
        return type(features)(**picked)

    def loops(self, now: Moment, state: BeamState, force: Sum, tension: Sum, later: BeamState) -> list[Loop]:
        return [
            Loop(
                beam_law,
                (
                    now.nodes_at(self.nodes[family]),
                    self.of_family(family, self.constants[family]),
                    self.of_family(family, state),
                    now.controls_at(self.rows.hydro_channels) if family == "hydro" else None,
                    now.around,
                ),
                (
                    [at(force, column) for column in self.nodes[family].T],
                    at(tension, self.rows.rows(family)),
                    self.of_family(family, later),
                ),
            )
            for family in self.families
        ]

    def tension(self, length: Array, rate: Array, smoothing: Array) -> Array:
        """For each beam's prescribed length and rate, without damping filter or damage."""
        parts = []
        for family in self.families:
            beam = self.of_family(family, self.all, lambda tree, rows: jax.tree.map(lambda x: x[rows], tree))
            own, moving = length[self.rows.rows(family)], rate[self.rows.rows(family)]
            spring, other = stiffness_and_damping(beam, own, own, beam.rest, moving, smoothing)
            parts.append(spring * (own - beam.rest) + other)
        widest = max(part.shape[1] for part in parts)
        return jnp.concatenate([jnp.broadcast_to(part, (len(part), widest)) for part in parts])
