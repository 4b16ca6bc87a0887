"""Vector arithmetic and smooth switches that the laws share."""

from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..engine import Vec

Vectors = TypeVar("Vectors", Vec, Array)  # an array holds the three components along its first axis

HUGE = 1e15  # stands for "no limit": inf would turn gradients into NaN
TINY = 1e-15
SHORTEST = 1e-9  # every norm is at least this, so that a zero vector has a finite gradient


def finite(value: Any) -> Array:
    return least(value, HUGE)


def dot(a: Any, b: Any) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def norm(a: Vec | Array) -> Array:
    return jnp.sqrt(dot(a, a) + SHORTEST**2)


def cross(a: Vectors, b: Vectors) -> Vectors:
    components = [a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return Vec(*components) if isinstance(a, Vec) else jnp.stack(components)


def raised(vector: Vec, height: Any) -> Vec:
    return Vec(vector.x, vector.y, vector.z + height)


def upwards(like: Array) -> np.ndarray:
    return np.array([0, 0, 1], like.dtype)[:, None, None]


def transposed(vectors: Array) -> Array:
    """Between the caller's (rows, 3, ...) and the state's (3, rows, ...)."""
    return jnp.swapaxes(vectors, 0, 1)


def least(x: Any, ceiling: Any) -> Array:
    """min(x, ceiling), whose derivative is cheaper than that of `minimum`. Keeps a NaN in x."""
    return jnp.where(x > ceiling, ceiling, x)


def at_least(x: Any, floor: Any) -> Array:
    return jnp.where(x < floor, floor, x)


def positive(x: Any) -> Array:
    return at_least(x, 0)


def clip(x: Array, lower: ArrayLike, upper: ArrayLike) -> Array:
    return jnp.where(x < lower, lower, least(x, upper))


def ramp(x: Array, width: ArrayLike) -> Array:
    """max(x, 0) with its slope blended over ±width. Exact outside that band, and for a width of 0."""
    inside = positive(width - jnp.abs(x))
    return positive(x) + inside * inside * (0.25 / (width + TINY))


def switch(x: Array, width: ArrayLike) -> Array:
    """0 below -width and 1 above +width, with a continuous slope between."""
    half_width = width + TINY
    share = 0.5 + 0.5 * clip(x, -half_width, half_width) / half_width
    return share * share * (3 - 2 * share)
