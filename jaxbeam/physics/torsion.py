"""Torsion bars: a spring on the angle between two levers about a shared axis."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..engine import Loop, Sum, Vec, at, each
from ..records import leaf, record
from .damage import YIELD_WIDTH, plastic_flow
from .geometry import SHORTEST, TINY, cross, dot, finite, norm
from .hydros import Actuation, commanded
from .world import Moment, Node, Surroundings


@record
class TorsionParams:
    spring: Array = leaf("spring")
    damp: Array = leaf("damp")
    reverse_spring: Array = leaf("spring2")
    reverse_damp: Array = leaf("damp2")
    deform: Array = leaf("deform")
    strength: Array = leaf("strength")
    preload_angle: Array = leaf("precompressionAngle")
    preload_time: Array = leaf("precompressionTime")
    actuation: Actuation | None = leaf()  # None if no bar is a torsion hydro


def _twist(points: list[Vec]) -> tuple[Array, Array, list[Vec]]:
    """For the four nodes: the angle's cosine and sine, unscaled, and its gradient by each node."""
    first, axis, last = (points[n + 1] - points[n] for n in range(3))
    near, far = cross(first, axis), cross(axis, last)
    length = norm(axis)
    by_first = length / (dot(near, near) + SHORTEST**2) * near
    by_last = length / (dot(far, far) + SHORTEST**2) * far
    by_axis = -dot(first, axis) / length**2 * by_first - dot(last, axis) / length**2 * by_last
    return (
        dot(near, far),
        length * dot(first, far),
        [-by_first, by_first - by_axis, by_axis - by_last, by_last],
    )


def _placed_twist(points: list[Vec]) -> tuple[Array, Array]:
    cosine, sine, _ = _twist(points)
    size = jnp.sqrt(cosine**2 + sine**2 + TINY**2)
    return cosine / size, sine / size


def torsion_law(
    nodes: list[Node],
    bar: TorsionParams,
    placed: tuple[Array, Array],
    state: tuple[Array, Array],
    command: Array | None,
    around: Surroundings,
) -> tuple[list[Vec], tuple[Array, Array]]:
    """The forces on a bar's nodes, and its permanent twist and intact flag one step later."""
    (placed_cosine, placed_sine), (permanent, intact) = placed, state
    cosine, sine, gradient = _twist([node.position for node in nodes])
    angle = jnp.arctan2(
        sine * placed_cosine - cosine * placed_sine, cosine * placed_cosine + sine * placed_sine + TINY
    )
    rate = sum(dot(by, node.velocity) for by, node in zip(gradient, nodes, strict=True))
    preload = jnp.where(around.time < bar.preload_time, around.time / (bar.preload_time + TINY), 1)
    angle = angle - bar.preload_angle * preload - permanent
    if bar.actuation is not None:
        angle = angle - commanded(bar.actuation, command, neutral=0.0)
    spring, deform = jnp.where(angle >= 0, bar.spring, bar.reverse_spring), finite(bar.deform)
    flow = plastic_flow(spring * angle, deform, YIELD_WIDTH * around.world.smoothing * deform, spring)
    torque = spring * (angle - flow) + jnp.where(angle >= 0, bar.damp, bar.reverse_damp) * rate
    intact = jnp.where(jnp.abs(torque) > bar.strength, 0, intact)
    return [-torque * intact * by for by in gradient], (permanent + flow, intact)


class TorsionBars:
    def __init__(
        self, nodes: np.ndarray, channels: np.ndarray, params: TorsionParams, placed: Array, elements: int
    ) -> None:
        self.nodes, self.channels, self.params = nodes, channels, params
        twist, points = (Sum(len(nodes)), Sum(len(nodes))), [at(placed, column) for column in nodes.T]
        self.placed = each([Loop(_placed_twist, (points,), at(twist))], twist, elements)

    def loop(self, now: Moment, state: tuple, force: Sum, later: tuple) -> Loop:
        own = at((self.params, self.placed, state))
        reads = now.nodes_at(self.nodes), *own, now.controls_at(self.channels), now.around
        return Loop(torsion_law, reads, ([at(force, column) for column in self.nodes.T], at(later)))
