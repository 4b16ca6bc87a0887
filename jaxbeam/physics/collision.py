"""A node against a triangle: impulses that keep momentum."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..engine import Loop, Sum, Vec, at, each
from ..records import record
from .friction import (
    NodeFriction,
    SurfaceFriction,
    friction_coefficient,
    impact_energy,
    rigid_rebuff,
    slip_removed,
)
from .geometry import TINY, cross, dot, norm
from .world import World

THICKNESS = 0.025  # m on each side of a triangle
EDGE_TOLERANCE = 0.005  # m beyond a triangle's edges, so that nothing slips between two neighbours
FAR = 1e9


@record
class Pair:
    """A node and a triangle that may touch. Rows are floats, so that a state can be differentiated."""

    node: Array
    corners: Any  # three nodes
    triangle: Array  # -1 for an unused entry
    bias: Array  # the side that the node is pushed to: 1 front, -1 back, 0 its own


@record
class Body:
    """A node, as a contact sees it."""

    position: Any
    before: Any  # the velocity of the last step
    predicted: Any
    per_mass: Array


def project(xp: Any, point: Vec, corners: list[Vec]) -> tuple[Any, Vec, list[Any], Any]:
    """A point's signed height above a triangle's plane, the unit normal, the three barycentric weights, and
    how far the point lies outside the edges. `xp` is NumPy or jax.numpy."""
    first, second, to_point = corners[1] - corners[0], corners[2] - corners[0], point - corners[0]
    normal = cross(first, second)
    squared = dot(normal, normal) + 1e-18
    a, b, both = dot(first, first), dot(second, second), dot(first, second)
    along_first, along_second = dot(to_point, first), dot(to_point, second)
    u, v = (
        (b * along_first - both * along_second) / squared,
        (a * along_second - both * along_first) / squared,
    )
    shares = [1 - u - v, u, v]
    # A weight times the height over its opposite edge is the distance inside that edge.
    beyond = [
        -share * xp.sqrt(squared / (xp.abs(edge) + 1e-18))
        for share, edge in zip(shares, (a + b - 2 * both, b, a), strict=True)
    ]
    outside = xp.where(squared > 1e-14, xp.maximum(xp.maximum(beyond[0], beyond[1]), beyond[2]), FAR)
    normal = normal / xp.sqrt(squared)
    return dot(to_point, normal), normal, shares, outside


def _relative(weights: list[Array], velocities: list[Vec]) -> Vec:
    first, *others = (weight * velocity for weight, velocity in zip(weights, velocities, strict=True))
    return sum(others, first)


def _contact(bodies: list[Body], pair: Pair, intact: Array | None, world: World) -> tuple[list, Vec, Array]:
    """Each body's weight in the relative velocity, the normal towards the node, and the rebuff along it."""
    node, *corners = (body.position for body in bodies)
    height, normal, shares, outside = project(jnp, node, corners)
    side = jnp.where(
        (pair.bias != 0) & (jnp.abs(height) < 2 * THICKNESS), pair.bias, jnp.where(height < 0, -1.0, 1.0)
    )
    near = (pair.triangle >= 0) & (outside < EDGE_TOLERANCE)
    near = near if intact is None else near & (intact > 0)
    weights = [jnp.where(near, weight, 0) for weight in (1.0, *(-share for share in shares))]
    separating = dot(_relative(weights, [body.predicted for body in bodies]), side * normal)
    rebuff = rigid_rebuff(side * height - THICKNESS, separating, world.step, world.smoothing)
    return weights, side * normal, jnp.where(near, rebuff, 0)


def claim_law(bodies: list[Body], pair: Pair, intact: Array | None, world: World) -> list[Array]:
    """All contacts act at once, so each claims a share of its nodes' masses."""

    def listed() -> list[Array]:
        weights, _, rebuff = _contact(bodies, pair, intact, world)
        return [jnp.where(rebuff > 0, jnp.abs(weight), 0) for weight in weights]

    return lax.cond(pair.triangle >= 0, listed, lambda: [0.0] * len(bodies))


def impulse_law(
    bodies: list[Body],
    pair: Pair,
    intact: Array | None,
    world: World,
    claimed: list[Array],
    friction: NodeFriction,
    surface: SurfaceFriction,
) -> tuple[list[Vec], Array]:
    """Each body's change of velocity, and the energy in J that the contact takes."""

    def touching() -> tuple[list[Vec], Array]:
        weights, normal, rebuff = _contact(bodies, pair, intact, world)
        before, predicted = (
            _relative(weights, [getattr(one, key) for one in bodies]) for key in ("before", "predicted")
        )
        was_separating, slip = dot(before, normal), predicted - dot(predicted, normal) * normal
        was_slipping, slipping = norm(before - was_separating * normal), norm(slip)
        shares = zip(weights, claimed, bodies, strict=True)
        mobility = sum(jnp.abs(weight) * total * body.per_mass for weight, total, body in shares)
        mass = jnp.where(rebuff > 0, 1 / jnp.where(mobility > TINY, mobility, 1), 0)
        most = friction_coefficient(friction, surface, was_slipping, mass * rebuff / world.step) * rebuff
        removed = slip_removed(slipping, most, world.smoothing)
        impulse = mass * (rebuff * normal - removed * slip)
        work = mass * (removed * slipping * was_slipping + impact_energy(rebuff, was_separating))
        return [weight * body.per_mass * impulse for weight, body in zip(weights, bodies, strict=True)], work

    nothing = [Vec(0.0, 0.0, 0.0)] * len(bodies), 0.0
    return lax.cond((pair.triangle >= 0) & (claimed[0] > 0), touching, lambda: nothing)


def resolve_collisions(
    pairs: Pair,
    bodies: Body,
    intact: Array | None,
    friction: NodeFriction,
    surfaces: SurfaceFriction,
    world: World,
    elements: int,
) -> tuple[Array, Array]:
    """Each node's change of velocity, and the energy in J that its contacts take."""
    pair, count = at(pairs), len(bodies.per_mass)
    members = [pair.node, *pair.corners]
    reads = [at(bodies, one) for one in members], pair, at(intact, pair.triangle), world
    claimed = Sum(count)
    claimed = each([Loop(claim_law, reads, [at(claimed, one) for one in members])], claimed, elements)
    more = [at(claimed, one) for one in members], at(friction, pair.node), at(surfaces, pair.triangle)
    change, work = Sum(3, count), Sum(count)
    loop = Loop(impulse_law, reads + more, ([at(change, one) for one in members], at(work, pair.node)))
    return each([loop], (change, work), elements)
