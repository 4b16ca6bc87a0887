"""A car's figures as a whole: its size, where its mass is, and what the air puts on each axle."""

from typing import Generic

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..engine import Sum, each
from ..model import Model
from ..records import record
from ..stepper import Stepper
from .kinematics import Linkage, Number
from .on_wheels import Stance

_AXLES = np.array([[1, 1, 0, 0], [0, 0, 1, 1]]) / 2  # each axle's middle, from the corners


@record
class Body(Generic[Number]):
    """In SI, at rest. The sprung mass is the car less each unsprung mass, taken as a point at its hub."""

    wheelbase: Number
    track_front: Number  # between the middles of the tyres
    track_rear: Number
    front_share: Number  # of the weight
    cg_height: Number  # the whole car's, above the ground
    sprung_mass: Number
    sprung_cg_height: Number
    roll_inertia: Number  # of the sprung mass, about its own centre
    pitch_inertia: Number
    downforce_area_front: Number  # at the tyres, so with the load that the drag moves
    downforce_area_rear: Number


def axle_centres(position: Array, stance: Stance) -> Array:
    """(2, 3): midway between the front wheels, and between the rear ones. `position` is (nodes, 3)."""
    return _AXLES @ _wheel_centres(position, stance)


def _wheel_centres(position: Array, stance: Stance) -> Array:
    return stance.wheels @ position / stance.wheels.sum(axis=1, keepdims=True)


def _level_forward(axles: Array) -> tuple[Array, Array]:
    """The unit vector, and the wheelbase."""
    span = (axles[0] - axles[1]) * np.array([1, 1, 0])
    return span / jnp.linalg.norm(span), jnp.linalg.norm(span)


def downforce_areas(model: Model, axles: Array) -> Array:
    """CzA in m² on the front and the rear axle, (2, lanes), of the shape as placed moving forwards.

    `axles` is (2, 3), as placed: where each is held up. The drag is held at the height of the rear one.
    """
    stepper = Stepper(model)
    placed = stepper.placed
    if stepper.surfaces is None or stepper.surfaces.plates is None:
        return jnp.zeros((2, stepper.lanes), placed.dtype)
    forward, wheelbase = _level_forward(axles)
    flying = stepper.initial_state(placed, jnp.zeros_like(placed) + forward[:, None, None])  # at 1 m/s
    total = Sum(3, placed.shape[1])
    loops = stepper.surfaces.loops(stepper.moment(flying), None, flying.intact, total)
    force = each(loops, total, model.structure.elements) / (stepper.world.air_density / 2)
    arm = placed - axles[1][:, None, None]
    ahead, push = (jnp.tensordot(forward, vectors, 1) for vectors in (arm, force))
    front = (arm[2] * push - ahead * force[2]).sum(axis=0) / wheelbase
    return jnp.stack([front, -force[2].sum(axis=0) - front])


@jax.jit
def body(model: Model, links: Linkage, stance: Stance) -> Body[Array]:
    """Needs no lanes and still air, as `linkage` does."""
    mass, position = model.params.nodes.mass, links.position
    wheels = _wheel_centres(position, stance)
    axles = _AXLES @ wheels
    forward, wheelbase = _level_forward(axles)
    axes = jnp.stack([forward, jnp.cross(np.array([0.0, 0, 1]), forward), np.array([0.0, 0, 1])], axis=1)
    tracks = (wheels[::2] - wheels[1::2]) @ axes[:, 1]
    ground = (stance.pads @ position[:, 2]).sum() / stance.pads.sum()

    unsprung = links.load / model.params.world.gravity - links.sprung_mass
    hubs = wheels.at[:, 2].set(stance.hubs @ position[:, 2])
    masses, points = jnp.concatenate([mass, -unsprung]), jnp.concatenate([position, hubs]) @ axes
    centre = masses @ points / masses.sum()
    along, across, up = masses @ (points - centre) ** 2

    placed = model.params.nodes.position
    sunk = mass @ (placed - position)[:, 2] / mass.sum()
    front, rear = downforce_areas(model, axle_centres(placed, stance).at[:, 2].set(ground + sunk))[:, 0]
    return Body(
        wheelbase=wheelbase,
        track_front=tracks[0],
        track_rear=tracks[1],
        front_share=links.load[:2].sum() / links.load.sum(),
        cg_height=mass @ position[:, 2] / mass.sum() - ground,
        sprung_mass=masses.sum(),
        sprung_cg_height=centre[2] - ground,
        roll_inertia=across + up,
        pitch_inertia=along + up,
        downforce_area_front=front,
        downforce_area_rear=rear,
    )
