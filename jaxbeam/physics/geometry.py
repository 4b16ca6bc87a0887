"""Vector arithmetic and smooth switches that the laws share."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..kernels import component_sum

HUGE = 1e15  # stands for "no limit": inf would turn gradients into NaN
TINY = 1e-15
SHORTEST = 1e-9  # every norm is at least this, so that a zero vector has a finite gradient


def finite(value: ArrayLike) -> Array:
    return jnp.minimum(value, HUGE)


def dot(a: Array, b: Array) -> Array:
    return component_sum(a * b)


def norm(a: Array) -> Array:
    return jnp.sqrt(dot(a, a) + SHORTEST**2)


def cross(a: Array, b: Array) -> Array:
    return jnp.stack([a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))])


def upwards(like: Array) -> np.ndarray:
    return np.array([0, 0, 1], like.dtype)[:, None, None]


def transposed(vectors: Array) -> Array:
    """Between the caller's (rows, 3, ...) and the laws' (3, rows, ...)."""
    return jnp.swapaxes(vectors, 0, 1)


def join(parts: list[Array]) -> Array:
    """Concatenates rows, broadcasting the lanes."""
    lanes = max(part.shape[-1] for part in parts)
    return jnp.concatenate([jnp.broadcast_to(part, (*part.shape[:-1], lanes)) for part in parts], axis=-2)


def positive(x: Array) -> Array:
    """max(x, 0), whose derivative is cheaper than that of `maximum`. Keeps NaN."""
    return jnp.where(x < 0, 0, x)


def clip(x: Array, lower: ArrayLike, upper: ArrayLike) -> Array:
    return jnp.where(x < lower, lower, jnp.where(x > upper, upper, x))


def ramp(x: Array, width: ArrayLike) -> Array:
    """max(x, 0) with its slope blended over ±width. Exact outside that band, and for a width of 0."""
    inside = positive(-jnp.abs(x) + width)
    return positive(x) + inside * inside * (0.25 / (width + TINY))


def switch(x: Array, width: ArrayLike) -> Array:
    """0 below -width and 1 above +width, with a continuous slope between."""
    half_width = width + TINY
    share = 0.5 + 0.5 * clip(x, -half_width, half_width) / half_width
    return share * share * (3 - 2 * share)
