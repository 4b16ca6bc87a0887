"""Bounded parameters, scaled so that a step of 1 is a large change in any of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

# A value that may reach zero is scaled by log(value + this share of its start).
_ZERO_SHIFT = 0.1
# Random starts lie within this many scaled units of the start on a side with no bound.
_OPEN_REACH = 2.0


@dataclass(frozen=True)
class Unknown:
    """One number to find. Its scale is logarithmic if it can't be negative and starts above zero."""

    name: str
    start: float
    lower: float = -np.inf
    upper: float = np.inf
    typical: float | None = None  # the size of a change that matters, on a linear scale
    prior: tuple[float, float] | None = None  # mean and sigma, in the value's unit
    direct: bool = False  # acts only after the simulation, as a sensor's offset, gain and delay do
    unit: str = ""

    @property
    def shift(self) -> float | None:
        """What is added before taking the logarithm, or None on a linear scale."""
        if self.lower > 0:
            return 0.0
        return _ZERO_SHIFT * self.start if self.lower == 0 and self.start > 0 else None

    @property
    def scale(self) -> float:
        """The change in value for one scaled unit, on a linear scale."""
        span = self.upper - self.lower
        return self.typical or (span / 4 if 0 < span < np.inf else abs(self.start) or 1.0)


class Space:
    """Maps values to scaled coordinates and back. Parameters are the first axis of every array."""

    def __init__(self, dimensions: Sequence[Unknown]) -> None:
        self.dimensions = tuple(dimensions)
        self.names = tuple(one.name for one in dimensions)
        self.start = np.array([one.start for one in dimensions], float)
        self.lower = np.array([one.lower for one in dimensions], float)
        self.upper = np.array([one.upper for one in dimensions], float)
        self.logarithmic = np.array([one.shift is not None for one in dimensions], bool)
        self.direct = np.array([one.direct for one in dimensions], bool)
        self.shift = np.array([one.shift or 0.0 for one in dimensions], float)
        self._scale = np.array([one.scale for one in dimensions], float)
        self.scaled_lower, self.scaled_upper = self.to_scaled(self.lower), self.to_scaled(self.upper)
        self.scaled_start = self.clip(self.to_scaled(self.start))

    def __len__(self) -> int:
        return len(self.dimensions)

    def to_scaled(self, values: np.ndarray) -> np.ndarray:
        across = np.asarray(values, float).T
        positive = np.where(self.logarithmic, np.maximum(across + self.shift, np.finfo(float).tiny), 1.0)
        return np.where(self.logarithmic, np.log(positive), across / self._scale).T

    def to_values(self, scaled: np.ndarray) -> np.ndarray:
        """On the host, in float64. A coordinate on its bound gives that bound exactly."""
        across = np.asarray(scaled, float).T
        with np.errstate(over="ignore"):
            values = np.where(self.logarithmic, np.exp(across) - self.shift, across * self._scale)
        values = np.where(across <= self.scaled_lower, self.lower, values)
        return np.where(across >= self.scaled_upper, self.upper, values).T

    def traced_values(self, scaled: Array) -> Array:
        """`to_values` for compiled code, with no clipping, so that derivatives survive on a bound."""
        across = scaled.T
        grown = jnp.exp(jnp.where(self.logarithmic, across, 0.0)) - self.shift.astype(scaled.dtype)
        return jnp.where(self.logarithmic, grown, across * self._scale.astype(scaled.dtype)).T

    def derivatives(self, scaled: np.ndarray) -> np.ndarray:
        """The change in each value for one scaled unit."""
        across = np.asarray(scaled, float).T
        return np.where(self.logarithmic, np.exp(np.where(self.logarithmic, across, 0.0)), self._scale).T

    def clip(self, scaled: np.ndarray) -> np.ndarray:
        return np.clip(np.asarray(scaled, float).T, self.scaled_lower, self.scaled_upper).T

    def scatter(self, count: int, seed: int) -> np.ndarray:
        """A Latin hypercube of scaled points, (parameters, count), within the bounds."""
        generator = np.random.default_rng(seed)
        strata = generator.permuted(np.tile(np.arange(count), (len(self), 1)), axis=1)
        shares = (strata + generator.random(strata.shape)) / max(count, 1)
        low = np.where(np.isfinite(self.scaled_lower), self.scaled_lower, self.scaled_start - _OPEN_REACH)
        high = np.where(np.isfinite(self.scaled_upper), self.scaled_upper, self.scaled_start + _OPEN_REACH)
        return low[:, None] + shares * (high - low)[:, None]

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        return {name: float(value) for name, value in zip(self.names, values, strict=True)}
