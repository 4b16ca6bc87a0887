"""Torsion bars: a spring on the angle between two levers about a shared axis."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..records import leaf, record
from .damage import YIELD_WIDTH, plastic_flow
from .geometry import SHORTEST, TINY, clip, cross, dot, finite, join, norm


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
    control_factor: Array = leaf()  # rad for a full input; 0 unless it is a torsion hydro


def twist(span: Array) -> tuple[Array, Array, list[Array]]:
    """For the edges 1-2, 2-3 and 3-4: the angle's cosine and sine, unscaled, and its gradient by edge."""
    first, axis, last = jnp.split(span, 3, axis=1)
    near, far = cross(first, axis), cross(axis, last)
    length = norm(axis)
    by_first = length / (dot(near, near) + SHORTEST**2) * near
    by_last = length / (dot(far, far) + SHORTEST**2) * far
    by_axis = -dot(first, axis) / length**2 * by_first - dot(last, axis) / length**2 * by_last
    return dot(near, far), length * dot(first, far), [by_first, by_axis, by_last]


class TorsionBars:
    def __init__(self, channels: np.ndarray, params: TorsionParams, placed: Array, smoothing: Array) -> None:
        self.channels, self.params, self.smoothing = channels, params, smoothing
        cosine, sine, _ = twist(placed)
        size = jnp.sqrt(cosine**2 + sine**2 + TINY**2)
        self.cosine, self.sine = cosine / size, sine / size

    def __call__(
        self, span: Array, motion: Array, permanent: Array, intact: Array, time: Array, controls: Array | None
    ) -> tuple[Array, Array, Array]:
        """The edges' pulls, and the permanent twist and intact flags one step later."""
        params = self.params
        cosine, sine, gradient = twist(span)
        angle = jnp.arctan2(
            sine * self.cosine - cosine * self.sine, cosine * self.cosine + sine * self.sine + TINY
        )
        rate = sum(dot(by, edge) for by, edge in zip(gradient, jnp.split(motion, 3, axis=1), strict=True))
        preload = jnp.where(time < params.preload_time, time / (params.preload_time + TINY), 1)
        angle = angle - params.preload_angle * preload - permanent
        if controls is not None and len(controls):
            angle = angle - params.control_factor * clip(controls[self.channels], -1, 1)
        spring = jnp.where(angle >= 0, params.spring, params.reverse_spring)
        deform = finite(params.deform)
        flow = plastic_flow(spring * angle, deform, YIELD_WIDTH * self.smoothing * deform, spring)
        torque = spring * (angle - flow) + jnp.where(angle >= 0, params.damp, params.reverse_damp) * rate
        intact = jnp.where(jnp.abs(torque) > params.strength, 0, intact)
        return join([torque * intact * by for by in gradient]), permanent + flow, intact
