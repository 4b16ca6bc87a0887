"""BOUNDED beams: the four-slope damper, and the blend into the limit spring past a bound."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ..records import leaf, record
from .geometry import TINY, at_least, finite, least, positive, ramp

REST_WIDTH = 2e-4  # m/s on each side of zero speed
KNEE_WIDTH = 0.01  # of the split speed, since real splits span three decades
BOUND_WIDTH = 1e-4  # m at each end of the bound zone
NARROWEST_ZONE = 1e-6  # m
FRICTION_SPLIT = 1e-3  # m/s; a slow slope that ends by here stands for dry friction


@record
class BoundedParams:
    """A bound's free travel is its ratio times the placed length, plus its range."""

    damp_rebound: Array = leaf("beamDampRebound")
    damp_fast: Array = leaf("beamDampFast")
    damp_rebound_fast: Array = leaf("beamDampReboundFast")
    split: Array = leaf("beamDampVelocitySplit")
    split_rebound: Array = leaf("beamDampVelocitySplitRebound")
    limit_spring: Array = leaf("beamLimitSpring")
    limit_damp: Array = leaf("beamLimitDamp")
    limit_damp_rebound: Array = leaf("beamLimitDampRebound")
    zone: Array = leaf("boundZone")
    long_ratio: Array = leaf()
    long_range: Array = leaf()
    short_ratio: Array = leaf()
    short_range: Array = leaf()

    def free_travel(self, placed: Any) -> tuple[Any, Any]:
        """In m, to the long bound and to the short one. Negative for a beam that is placed beyond it."""
        return self.long_ratio * placed + self.long_range, self.short_ratio * placed + self.short_range


def damper_force(
    rate: Array,
    bump: ArrayLike,
    rebound: ArrayLike,
    bump_fast: ArrayLike,
    rebound_fast: ArrayLike,
    bump_split: ArrayLike,
    rebound_split: ArrayLike,
    smoothing: ArrayLike,
) -> Array:
    """Tension in N for an extension rate in m/s. Zero at rest, and never falling as speed rises."""
    extending = rate >= 0
    speed = jnp.abs(rate)
    slow = jnp.where(extending, rebound, bump)
    fast = jnp.where(extending, rebound_fast, bump_fast)
    split = jnp.where(extending, finite(rebound_split), finite(bump_split))
    knee = ramp(speed - split, least(KNEE_WIDTH * smoothing, 0.5) * split)
    # Both sides meet at the harmonic mean of their slopes. That keeps the curve monotonic, and the cubic
    # leaves no offset beyond the band, where the law is exactly the sharp one.
    slope_at_rest = 2 * bump * rebound / (bump + rebound + TINY)
    nearness = positive(1 - speed / (least(REST_WIDTH * smoothing, 0.5 * split) + TINY))
    nearness = jnp.where(jnp.asarray(smoothing) > 0, nearness, 0)
    force = (slow + (slope_at_rest - slow) * nearness * nearness) * speed + (fast - slow) * knee
    return jnp.where(extending, force, -force)


def bounded_law(
    params: BoundedParams,
    spring: Array,
    damp: Array,
    placed: Array,
    travel: Array,
    rate: Array,
    smoothing: Array,
) -> tuple[Array, Array]:
    """The blended stiffness and the damping force, for a travel in m from the placed length."""
    zone = at_least(finite(params.zone), NARROWEST_ZONE)
    width = smoothing * least(0.02 * zone, BOUND_WIDTH)
    long_travel, short_travel = params.free_travel(placed)
    stretched, squashed = travel - finite(long_travel), -travel - finite(short_travel)
    overshoot = jnp.where(stretched >= squashed, stretched, squashed)
    into_zone = ramp(overshoot, width) - ramp(overshoot - zone, width)
    blend = jnp.where(overshoot > zone + width, 1, into_zone / zone)
    damper = damper_force(
        rate,
        damp,
        params.damp_rebound,
        params.damp_fast,
        params.damp_rebound_fast,
        params.split,
        params.split_rebound,
        smoothing,
    )
    limit = params.limit_damp, params.limit_damp_rebound
    limit_damper = damper_force(rate, *limit, *limit, 1.0, 1.0, smoothing)
    return spring + blend * (params.limit_spring - spring), damper + blend * (limit_damper - damper)
