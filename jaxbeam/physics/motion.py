"""How a node moves in one step: semi-implicit Euler, with contacts acting on the predicted velocity."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..engine import Vec
from ..records import record
from .geometry import raised
from .ground import Footing, ground_law
from .world import Node, Surroundings


@record
class Push:
    """What changes a node's velocity before any contact."""

    force: Vec
    per_mass: Array  # 0 for a fixed node
    viscosity: Array | None


@record
class Drive:
    """Prescribed motion."""

    driven: Any  # 1 along each axis where it holds
    placed: Any
    displacement: Any


def predicted_velocity(node: Node, push: Push, around: Surroundings) -> Vec:
    step, gravity = around.world.step, jnp.where(push.per_mass > 0, around.world.gravity, 0)
    velocity = node.velocity + step * raised(push.per_mass * push.force, -gravity)
    return (
        velocity
        if push.viscosity is None
        else velocity - step * push.viscosity * (velocity + around.frame.drift)
    )


def _origin_change(anchor: Vec, around: Surroundings) -> tuple[Vec, Vec]:
    """The travel and the velocity that the origin takes over from the nodes.

    Where the origin goes is a free choice, so neither needs a derivative.
    """
    drift = around.frame.drift
    return lax.stop_gradient((around.world.step * anchor, (drift + anchor) - drift))


def moved_frame(anchor: Vec, around: Surroundings) -> list[Vec]:
    """`anchor` is the relative velocity of the node that the origin follows."""
    frame, (shift, gain) = around.frame, _origin_change(anchor, around)
    move = around.world.step * frame.drift + shift - frame.error
    origin = frame.origin + move
    return [origin, (origin - frame.origin) - move, frame.drift + gain]


def node_law(
    node: Node,
    push: Push,
    collided: Vec | None,
    under: Footing | None,
    drive: Drive | None,
    anchor: Vec | None,
    works: list[Array],
    around: Surroundings,
) -> tuple[Node, Vec, Array, Array]:
    """The node one step later, its acceleration, its load on the ground, and the contacts' work in J."""
    step, frame = around.world.step, around.frame
    velocity = predicted_velocity(node, push, around)
    load = work = jnp.zeros_like(step)
    if collided is not None:
        velocity = velocity + collided
    if under is not None:
        moving = node.velocity + frame.drift, velocity + frame.drift
        change, load, work = ground_law(frame.in_world(node.position), *moving, under, around.world)
        velocity = velocity + change
    if drive is not None:
        wanted = (drive.placed - frame.in_world(node.position) + drive.displacement) / step - frame.drift
        velocity = jax.tree.map(
            lambda on, yes, no: jnp.where(on > 0, yes, no), drive.driven, wanted, velocity
        )
    acceleration, travel = (velocity - node.velocity) / step, step * velocity
    if anchor is not None:
        shift, gain = _origin_change(anchor, around)
        travel, velocity = travel - shift, velocity - gain
    return Node(node.position + travel, velocity), acceleration, load, sum(works, work)
