"""What instruments read. Results have lanes as their last axis."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .engine import Sum, each
from .model import Model, State
from .physics.geometry import TINY, cross, dot, norm, upwards
from .stepper import Stepper

DEFAULT_FORWARD = (0.0, -1.0, 0.0)


def centre(values: Array, mass: Array, nodes: Sequence[int]) -> Array:
    """The mass-weighted mean, (3, lanes), of one vector for each node."""
    if len(nodes) == 1:
        return values[:, nodes[0]]
    chosen = np.asarray(nodes)
    return (mass[chosen] * values[:, chosen]).sum(axis=1) / mass[chosen].sum(axis=0)


def body_axes(position: Array, references: Sequence[int]) -> tuple[Array, Array, Array]:
    """The unit vectors left, back and up, each (3, lanes), from the nodes ref, back, left and up."""
    ref, back, left, up = (position[:, node] for node in references)
    back = (back - ref) / norm(back - ref)
    left = left - ref - dot(left - ref, back) * back
    left = left / norm(left)
    # Some mods have their left node on the right; the up node settles which way is which.
    left = jnp.where(dot(cross(left, back), up - ref) < 0, -left, left)
    return left, back, cross(left, back)


def angular_velocity(position: Array, velocity: Array, mass: Array, nodes: Sequence[int]) -> Array:
    """The rigid rotation, (3, lanes) in rad/s, that has the nodes' angular momentum."""
    chosen = np.asarray(nodes)
    arm = position[:, chosen] - centre(position, mass, nodes)[:, None]
    momentum = cross(mass[chosen] * arm, velocity[:, chosen]).sum(axis=1)
    spread = (mass[chosen] * arm[:, None] * arm).sum(axis=2)
    inertia = (spread[0, 0] + spread[1, 1] + spread[2, 2]) * np.eye(3, dtype=arm.dtype)[..., None] - spread
    cofactors = cross(inertia[:, np.array([1, 2, 0])], inertia[:, np.array([2, 0, 1])])
    return dot(cofactors, momentum[:, None]) / (dot(cofactors, inertia)[0] + TINY**2)


def aero_force(stepper: Stepper, state: State) -> Array:
    """Drag and lift on the whole model, (3, lanes) in N."""
    if stepper.surfaces is None or stepper.surfaces.plates is None:
        return jnp.zeros_like(state.frame[0])
    drag = Sum(3)
    loops = stepper.surfaces.loops(stepper.moment(state), None, state.intact, None, drag)
    return each(loops, drag, stepper.structure.elements)


def drag_area(model: Model, direction: ArrayLike | None = None) -> Array:
    """CdA in m², (lanes,), of the shape as placed moving along `direction`; by default forwards."""
    stepper = Stepper(model)
    placed = stepper.placed
    if stepper.surfaces is None or stepper.surfaces.plates is None:
        return jnp.zeros(stepper.lanes, placed.dtype)
    if direction is not None:
        heading = jnp.asarray(direction, placed.dtype).reshape(3, 1, -1)
    elif references := model.structure.body_axes:
        heading = (placed[:, references[0]] - placed[:, references[1]])[:, None] * (1 - upwards(placed))
    else:
        heading = jnp.asarray(DEFAULT_FORWARD, placed.dtype)[:, None, None]
    return stepper.surfaces.drag_area(-(heading / norm(heading))[:, 0])


def beam_tension(model: Model, length: Array, rate: Array) -> Array:
    """The step's own beam law for prescribed lengths and rates, without damping filter or damage.

    All three arrays are (beams, lanes), in the order of the vehicle's beams.
    """
    stepper, order = Stepper(model), np.array(model.structure.beams.order)
    return stepper.beams.tension(length[order], rate[order], stepper.world.smoothing)[np.argsort(order)]
