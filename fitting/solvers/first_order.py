"""Any Optax optimizer over a bounded space, with starts as lanes.

The optimizer sees no bounds: its coordinates are folded back into them. It works in rounds, each starting at
zero in a frame centred on the best point so far, so that a fixed learning rate still settles precisely.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import over_lanes
from .optimizers import Optimizer
from .records import Options
from .space import Space

Evaluate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_PATIENCE = {"adam": 10, "lbfgs": 5, "optax": 15}  # iterations with no clear gain that end a round


class BoundTransform:
    """Maps any coordinate into the bounds: unchanged inside, turning on a parabola at each bound."""

    def __init__(self, space: Space) -> None:
        # Far stand-ins keep infinities out of the arithmetic.
        self._low = np.maximum(space.scaled_lower, -1e30)[:, None]
        self._high = np.minimum(space.scaled_upper, 1e30)[:, None]
        self.margin = np.clip((self._high - self._low) / 8, 1e-12, 0.05)

    def __call__(self, free: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """The scaled point and its slope, (parameters, lanes)."""
        low, high, margin = (one.astype(free.dtype) for one in (self._low, self._high, self.margin))
        below, above = free < low - margin, free > high + margin
        free = xp.where(below, 2 * (low - margin) - free, xp.where(above, 2 * (high + margin) - free, free))
        from_low = xp.clip((free - low + margin) / (2 * margin), 0, 1)
        from_high = xp.clip((high + margin - free) / (2 * margin), 0, 1)
        scaled = xp.where(from_low < 1, low + margin * from_low**2, free)
        scaled = xp.where(from_high < 1, high - margin * from_high**2, scaled)
        return scaled, from_low * from_high * (1 - 2 * (below | above).astype(free.dtype))

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        """A free coordinate for a scaled point, just off the turn, where the slope would be zero."""
        from_low = np.sqrt(np.clip((scaled - self._low) / self.margin, 1e-6, 1))
        from_high = np.sqrt(np.clip((self._high - scaled) / self.margin, 1e-6, 1))
        free = np.where(from_low < 1, self._low + self.margin * (2 * from_low - 1), scaled)
        return np.where(from_high < 1, self._high - self.margin * (2 * from_high - 1), free)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Frame:
    """The optimizer minimizes `gain * objective` over y, at the free coordinates `origin + axes @ y`."""

    origin: np.ndarray  # (parameters, lanes)
    axes: np.ndarray  # (parameters, parameters, lanes)
    gain: np.ndarray  # (lanes,)

    @staticmethod
    def upright(origin: np.ndarray, size: np.ndarray | float, gain: np.ndarray) -> Frame:
        return Frame(origin, np.eye(len(origin))[..., None] * (size * np.ones_like(gain)), gain)


@dataclass
class Round:
    """The best that each lane reached in one round."""

    scaled: np.ndarray  # (parameters, lanes)
    objectives: np.ndarray  # (lanes,)
    iterations: int = 0
    stalled: bool = False  # every lane had stopped improving


class Descent:
    """Minimizes `objective(values, *args)`, which maps a list of (lanes,) arrays to (lanes,).

    Lanes are independent, and the last axis of every argument. New values never recompile.
    """

    def __init__(self, objective: Callable[..., Array], space: Space, options: Options) -> None:
        self.space, self.bounds = space, BoundTransform(space)
        self._objective = objective
        self._optimizer = Optimizer(options, self._value_in_frame)
        self.name = self._optimizer.name
        self._value_and_gradient = over_lanes(self._differentiate, 1)

    def _at(self, scaled: Array, args: tuple) -> Array:
        return self._objective(list(self.space.traced_values(scaled)), *args)

    def _differentiate(self, scaled: Array, args: tuple) -> tuple[Array, Array]:
        value, pull_back = jax.vjp(lambda point: self._at(point, args), scaled)
        return value, pull_back(jnp.ones_like(value))[0]

    def _value_in_frame(self, y: Array, context: tuple[Frame, tuple]) -> Array:
        frame, args = context
        scaled, _ = self.bounds((frame.origin + frame.axes @ y)[:, None], jnp)
        value = frame.gain * self._at(scaled, jax.tree.map(lambda leaf: leaf[..., None], args))[0]
        return jnp.where(jnp.isfinite(value), value, jnp.inf)

    @np.errstate(all="ignore")
    def round(
        self,
        frame: Frame,
        args: tuple,
        iterations: int,
        evaluate: Evaluate | None = None,
        report: Callable[[Round], None] = lambda _: None,
    ) -> Round:
        """Runs the optimizer afresh until every lane stalls. `evaluate` may supply values and gradients."""
        dtype = jnp.result_type(float)
        evaluate = evaluate or (lambda scaled: self._value_and_gradient(scaled.astype(dtype), args))
        y = self._optimizer.begin(len(self.space), len(frame.gain), (frame, args))
        best = Round(self.space.clip(self.bounds(frame.origin)[0]), np.full(len(frame.gain), np.inf))
        first, idle = None, np.zeros(len(frame.gain), int)
        while best.iterations < iterations and not best.stalled:
            scaled, slope = self.bounds(frame.origin + np.einsum("ijl,jl->il", frame.axes, y))
            scaled = self.space.clip(scaled)
            value, gradient = evaluate(scaled)
            sound = np.isfinite(value) & np.isfinite(gradient).all(0)
            first = value if first is None else first
            better = sound & (value < best.objectives)
            clearly = better & ~(best.objectives - value <= 1e-3 * (first - value))
            idle = np.where(clearly, 0, idle + 1)
            best.scaled = np.where(better, scaled, best.scaled)
            best.objectives = np.where(better, value, best.objectives)
            best.iterations, best.stalled = best.iterations + 1, bool((idle >= _PATIENCE[self.name]).all())
            report(best)
            pull = np.einsum("ijl,il->jl", frame.axes, gradient * slope) * frame.gain
            y = self._optimizer.step(y, value * frame.gain, pull)
        return best
