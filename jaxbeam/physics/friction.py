"""Static and sliding friction between a node and a surface."""

import jax.numpy as jnp
from jax import Array

from ..records import leaf, record
from .geometry import TINY, at_least, least, positive, ramp

SLIP_WIDTH = 0.01  # of the friction force
RECOVERY = 0.2  # the share of an overlap that rigid contact removes each step
FASTEST_RECOVERY = 1.0  # m/s, so that a node placed inside a surface is not shot out
TOUCH_WIDTH = 1e-7  # m

# Static and sliding friction, Stribeck speed in m/s, and friction gained per m/s of slip.
_UNLISTED = (1.0, 0.7, 6.0, 0.01)
GROUND_MODELS: dict[str, tuple[float, float, float, float]] = {
    "ASPHALT": (1.0, 0.68, 4.0, 0.0),
    "ASPHALT_WET": (0.8, 0.5, 3.0, 0.0),
    "ASPHALT_OLD": (0.93, 0.65, 5.0, 0.0),
    "ASPHALT_PREPPED": (1.5, 1.2, 6.0, 0.0),
    "RUMBLE_STRIP": (0.93, 0.65, 5.0, 0.0),
    "ROCK": (0.95, 0.65, 5.0, 0.0),
    "METAL": (0.85, 0.65, 0.2, 0.0),
    "WOOD": (0.95, 0.7, 3.0, 0.0),
    "PLASTIC": (0.8, 0.7, 3.0, 0.0),
    "DIRT": (0.75, 0.65, 3.0, 0.005),
    "DIRT_DUSTY": (0.75, 0.65, 2.0, 0.004),
    "GRAVEL": (0.7, 0.7, 1.0, 0.007),
    "GRASS": (0.7, 0.6, 3.0, 0.004),
    "MUD": (0.6, 0.4, 6.0, 0.01),
    "SAND": (0.8, 0.6, 6.0, 0.01),
    "SNOW": (0.65, 0.4, 3.0, 0.01),
    "ICE": (0.4, 0.2, 0.2, 0.0),
    "SLIPPERY": (0.6, 0.2, 2.0, 0.0),
    **dict.fromkeys(
        ("RUBBER", "GLASS", "CLOTH", "WATER", "FOLIAGE", "FOLIAGE_THIN", "COBBLESTONE"), _UNLISTED
    ),
    **dict.fromkeys(("SANDY_ROAD", "FIRESMALL", "FIREMEDIUM", "FIRELARGE", "STEAM"), _UNLISTED),
    **dict.fromkeys(("SMOKESMALLBLACK", "SMOKEMEDIUMBLACK"), _UNLISTED),
}


@record
class NodeFriction:
    static: Array = leaf("frictionCoef")
    sliding: Array = leaf("slidingFrictionCoef")
    stribeck_exponent: Array = leaf("stribeckExponent")
    stribeck_scale: Array = leaf("stribeckVelMult")
    no_load: Array = leaf("noLoadCoef")
    full_load: Array = leaf("fullLoadCoef")
    load_slope: Array = leaf("loadSensitivitySlope")


@record
class SurfaceFriction:
    """One row for the ground, or one for each triangle."""

    static: Array = leaf()
    sliding: Array = leaf()
    stribeck_speed: Array = leaf()
    hydrodynamic: Array = leaf()


def friction_coefficient(node: NodeFriction, surface: SurfaceFriction, slip: Array, load: Array) -> Array:
    """For a positive slip speed in m/s and a normal load in N."""
    static, sliding = node.static * surface.static, node.sliding * surface.sliding
    relative = slip / (surface.stribeck_speed * node.stribeck_scale + TINY)
    grip = jnp.exp(-jnp.exp(least(node.stribeck_exponent * jnp.log(relative), 4)))
    loaded = at_least(node.no_load - node.load_slope * load, node.full_load)
    return (sliding + (static - sliding) * grip + surface.hydrodynamic * slip) * loaded


def rigid_rebuff(gap: Array, separating: Array, step: Array, smoothing: Array) -> Array:
    """The speed to add along the normal, so that a gap just closes or an overlap starts to clear."""
    closing = at_least(jnp.where(gap > 0, gap, RECOVERY * gap) / step, -FASTEST_RECOVERY)
    return ramp(-separating - closing, TOUCH_WIDTH * smoothing / step)


def impact_energy(rebuff: Array, separating: Array) -> Array:
    """J/kg that a rebuff takes from a node's approach. The sum is the same however the steps divide it."""
    approach = positive(-separating)
    taken = least(rebuff, approach)
    return taken * (approach - 0.5 * taken)


def slip_removed(slip: Array, most: Array, smoothing: Array) -> Array:
    """The share of a slip speed that friction removes in one step: all of it when the node sticks."""
    left = ramp(slip - most, least(SLIP_WIDTH * smoothing, 0.5) * most)
    return jnp.where(left > 0, 1 - left / slip, 1)
