"""Drag, lift and skin drag on triangles, each on its own and on either face."""

import jax.numpy as jnp
from jax import Array, lax

from ..kernels import spread, stored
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


class Aero:
    def __init__(self, params: AeroParams, plate_coefficient: Array, smoothing: Array) -> None:
        per_percent = plate_coefficient / 200  # with the half of the dynamic pressure
        self.drag, self.lift = per_percent * params.drag, per_percent * params.lift
        self.skin_drag = per_percent * params.skin_drag
        stall = jnp.minimum(params.stall_angle, jnp.pi / 2 - 0.01)
        self.stall_sine = jnp.sin(stall)
        self.stall_width = jnp.minimum(STALL_WIDTH * smoothing * jnp.cos(stall), self.stall_sine)

    def __call__(self, area: Array, flow: Array, density: Array) -> Array:
        """The force on each triangle, for its area vector and the fluid's velocity relative to it."""
        size, speed = norm(area), norm(flow)
        flux = dot(area, flow)
        facing = jnp.abs(flux)
        per_product = 1 / (size * speed)
        sine = stored(facing * per_product)
        lifting = sine - ramp(sine - self.stall_sine, self.stall_width)
        # sin·cos peaks at 45°; this keeps lift rising up to a stall angle set beyond that.
        beyond = lifting * lifting > 0.5
        boost = lax.rsqrt(jnp.where(beyond, 2 - 2 * lifting * lifting, 1))
        lift = stored(self.lift * lifting * boost)
        along_flow = (self.drag - lift) * facing + self.skin_drag * size * speed
        along_normal = (
            (jnp.where(flux < 0, -lift, lift) - self.skin_drag * flux * per_product) * speed * speed
        )
        return spread(stored(density * along_flow)) * flow + spread(stored(density * along_normal)) * area
