"""Still water: exact integrals over the part of each triangle that lies below the surface."""

import jax.numpy as jnp
from jax import Array

WAVE_SPEED = 0.5  # m/s; adds drag linear in speed, without which a float would bob for ever


def submersion(depths: list[Array]) -> tuple[Array, list[Array]]:
    """From the depths of the three corners: the wet share of a triangle, and each corner's share of
    the mean depth. Corner shares put the lift at the true centre of pressure."""
    wet = [depth > 0 for depth in depths]
    mostly_wet = (wet[0] & wet[1]) | (wet[1] & wet[2]) | (wet[2] & wet[0])
    share = mostly_wet.astype(depths[0].dtype)
    loads = [jnp.where(mostly_wet, (depth + sum(depths)) / 12, 0) for depth in depths]
    # The waterline cuts off one corner: a wet one is added to nothing, a dry one corrects the whole.
    for tip, left, right in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        alone = wet[tip] != mostly_wet
        s, t = (depths[tip] / jnp.where(alone, depths[tip] - depths[end], 1) for end in (left, right))
        cut = jnp.where(alone, s * t, 0)
        share = share + jnp.where(mostly_wet, -cut, cut)
        load = cut * jnp.abs(depths[tip]) / 12
        loads[tip], loads[left], loads[right] = (
            loads[tip] + load * (4 - s - t),
            loads[left] + load * s,
            loads[right] + load * t,
        )
    return share, loads
