"""What instruments read. Results have lanes as their last axis."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .model import Model, State
from .physics.geometry import TINY, cross, dot, norm, scaled
from .stepper import Stepper

DEFAULT_FORWARD = (0.0, -1.0, 0.0)


def centre(values: Array, mass: Array, nodes: Sequence[int]) -> Array:
    """The mass-weighted mean, (3, lanes), of one vector for each node."""
    if len(nodes) == 1:
        return values[nodes[0]]
    chosen = np.asarray(nodes)
    return scaled(mass[chosen], values[chosen]).sum(axis=0) / mass[chosen].sum(axis=0)


def body_axes(position: Array, references: Sequence[int]) -> Array:
    """The unit vectors left, back and up, (3, 3, lanes), from the nodes ref, back, left and up."""
    ref, back, left, up = (position[node][None] for node in references)
    back = scaled(1 / norm(back - ref), back - ref)
    left = left - ref - scaled(dot(left - ref, back), back)
    left = scaled(1 / norm(left), left)
    # Mods with their left node on the right are common; the up node settles which way is which.
    left = scaled(jnp.where(dot(cross(left, back), up - ref) < 0, -1, 1), left)
    return jnp.concatenate([left, back, cross(left, back)])


def angular_velocity(position: Array, velocity: Array, mass: Array, nodes: Sequence[int]) -> Array:
    """The rigid rotation, (3, lanes) in rad/s, that has the nodes' angular momentum."""
    chosen = np.asarray(nodes)
    arm = position[chosen] - centre(position, mass, nodes)
    weighted = scaled(mass[chosen], arm)
    momentum = cross(weighted, velocity[chosen]).sum(axis=0)
    spread = (weighted[:, :, None] * arm[:, None]).sum(axis=0)
    inertia = (spread[0, 0] + spread[1, 1] + spread[2, 2]) * np.eye(3, dtype=arm.dtype)[..., None] - spread
    cofactors = cross(inertia[np.array([1, 2, 0])], inertia[np.array([2, 0, 1])])
    return dot(cofactors, momentum[None]) / (dot(cofactors, inertia)[0] + TINY**2)


def aero_force(stepper: Stepper, state: State) -> Array:
    """Drag and lift on the whole model, (3, lanes) in N."""
    if stepper.surfaces is None:
        return jnp.zeros_like(state.frame[0])
    return stepper.surfaces(state.motion, state.frame[0] - state.frame[1], state.frame[2], state.intact)[
        1
    ].sum(axis=0)


def forward(model: Model) -> np.ndarray:
    """The way the vehicle faces as placed, level with the ground."""
    if not model.structure.body_axes:
        return np.array(DEFAULT_FORWARD)
    ref, back = np.asarray(model.params.nodes.position)[list(model.structure.body_axes[:2]), :2]
    size = np.linalg.norm(ref - back)
    return np.append((ref - back) / size, 0) if size > 1e-6 else np.array(DEFAULT_FORWARD)


def drag_area(model: Model, direction: ArrayLike | None = None) -> Array:
    """CdA in m², (lanes,), of the shape as placed moving along `direction`; by default forwards."""
    stepper = Stepper(model)
    placed = stepper.params.nodes.position
    if stepper.surfaces is None or stepper.surfaces.aero is None:
        return jnp.zeros(stepper.lanes, placed.dtype)
    if direction is not None:
        heading = jnp.asarray(direction, placed.dtype).reshape(1, 3, -1)
    elif references := model.structure.body_axes:
        heading = (placed[references[0]] - placed[references[1]])[None] * np.array([1, 1, 0], placed.dtype)[
            :, None
        ]
    else:
        heading = jnp.asarray(DEFAULT_FORWARD, placed.dtype)[None, :, None]
    flow = -scaled(1 / norm(heading), heading)
    # At 1 m/s and a density of 2 the dynamic pressure is 1 Pa.
    force = stepper.surfaces.aero(stepper.surfaces.areas(placed), flow, jnp.full((1, 1), 2, placed.dtype))
    return dot(force, flow).sum(axis=0)


def beam_tension(model: Model, length: Array, rate: Array) -> Array:
    """The step's own beam law for prescribed lengths and rates, without damping filter or damage.

    All three arrays are (beams, lanes), in the order of the vehicle's beams.
    """
    beams, order = Stepper(model).beams, np.array(model.structure.beams.order)
    length, rate = length[order], rate[order]
    stretch = length - beams.rest
    spring, other = beams.stiffness_and_damping(length, stretch, length - beams.placed, rate)
    return (spring * stretch + other)[np.argsort(order)]
