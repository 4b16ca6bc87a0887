"""Drag, lift and skin drag on triangles, each on its own and on either face."""

import jax.numpy as jnp
from jax import Array, lax

from ..engine import Vec
from ..records import leaf, record
from .geometry import dot, norm, ramp

STALL_WIDTH = 0.02  # rad


@record
class AeroParams:
    """Coefficients are percentages of a flat plate's, as in JBeam."""

    drag: Array = leaf("dragCoef")
    lift: Array = leaf("liftCoef")
    skin_drag: Array = leaf("skinDragCoef")
    stall_angle: Array = leaf("stallAngle")


@record
class Plate:
    """A triangle's coefficients, each with the half of the dynamic pressure, and where it stalls."""

    drag: Array
    lift: Array
    skin_drag: Array
    stall_sine: Array
    stall_width: Array


def plate_of(params: AeroParams, plate_coefficient: Array, smoothing: Array) -> Plate:
    per_percent = plate_coefficient / 200
    stall = jnp.minimum(params.stall_angle, jnp.pi / 2 - 0.01)
    width = jnp.minimum(STALL_WIDTH * smoothing * jnp.cos(stall), jnp.sin(stall))
    coefficients = per_percent * params.drag, per_percent * params.lift, per_percent * params.skin_drag
    return Plate(*coefficients, jnp.sin(stall), width)


def fluid_force(plate: Plate, area: Vec, flow: Vec, density: Array | float) -> Vec:
    """The force on a triangle, for its area vector and the fluid's velocity relative to it."""
    size, speed, flux = norm(area), norm(flow), dot(area, flow)
    signed_sine = flux / (size * speed)  # of the angle of attack
    sine = jnp.abs(signed_sine)
    lifting = sine - ramp(sine - plate.stall_sine, plate.stall_width)
    # sin·cos peaks at 45°; this keeps lift rising up to a stall angle set beyond that.
    beyond = lifting * lifting > 0.5
    lift = plate.lift * lax.cond(
        beyond, lambda: lifting / jnp.sqrt(jnp.where(beyond, 2 - 2 * lifting * lifting, 1)), lambda: lifting
    )
    along_flow = (plate.drag - lift) * jnp.abs(flux) + plate.skin_drag * size * speed
    along_normal = (jnp.where(flux < 0, -lift, lift) - plate.skin_drag * signed_sine) * speed * speed
    return density * along_flow * flow + density * along_normal * area
