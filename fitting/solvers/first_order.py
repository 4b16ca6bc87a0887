"""Any Optax optimizer over a bounded space, with starts as lanes.

The optimizer sees no bounds: its coordinates are mapped into them. It works in rounds, each starting at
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

from .optimizers import LbfgsSteps, OptaxSteps
from .records import Options
from .space import Space

Evaluate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_PATIENCE = {"adam": 10, "lbfgs": 8, "optax": 15}  # iterations with no clear gain that end a round
_CLEAR_GAIN = 1e-3  # of what the round has gained so far


class BoundTransform:
    """Maps any coordinate into the bounds: unchanged inside, turning on a parabola at each bound."""

    def __init__(self, space: Space) -> None:
        # Far stand-ins keep infinities out of the arithmetic.
        self._low = np.maximum(space.scaled_lower, -1e30)[:, None]
        self._high = np.minimum(space.scaled_upper, 1e30)[:, None]
        self.margin = np.clip((self._high - self._low) / 8, 1e-12, 0.05)

    def __call__(self, free: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """The scaled point and its derivative, (parameters, lanes)."""
        low, high, margin = (one.astype(free.dtype) for one in (self._low, self._high, self.margin))
        below, above = free < low - margin, free > high + margin
        free = xp.where(below, 2 * (low - margin) - free, xp.where(above, 2 * (high + margin) - free, free))
        from_low = xp.clip((free - low + margin) / (2 * margin), 0, 1)
        from_high = xp.clip((high + margin - free) / (2 * margin), 0, 1)
        scaled = xp.where(from_low < 1, low + margin * from_low**2, free)
        scaled = xp.where(from_high < 1, high - margin * from_high**2, scaled)
        return scaled, from_low * from_high * (1 - 2 * (below | above).astype(free.dtype))

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        """A free coordinate for a scaled point, just off the turn, where the derivative would be zero."""
        from_low = np.sqrt(np.clip((scaled - self._low) / self.margin, 1e-6, 1))
        from_high = np.sqrt(np.clip((self._high - scaled) / self.margin, 1e-6, 1))
        free = np.where(from_low < 1, self._low + self.margin * (2 * from_low - 1), scaled)
        return np.where(from_high < 1, self._high - self.margin * (2 * from_high - 1), free)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Frame:
    """The optimizer minimizes `gain * (objective - floor)` over y, at the coordinates `origin + axes @ y`."""

    origin: np.ndarray  # (parameters, lanes)
    axes: np.ndarray  # (parameters, parameters, lanes), or their diagonals
    gain: np.ndarray  # (lanes,)
    floor: np.ndarray  # (lanes,) a guess at the minimum, which Polyak's step sizes take to be zero

    @staticmethod
    def upright(origin: np.ndarray, size: float, gain: np.ndarray) -> Frame:
        return Frame(origin, np.full(origin.shape, size), gain, np.zeros_like(gain))

    def place(self, y: Any) -> Any:
        return self.origin + (self.axes * y if self.axes.ndim == y.ndim else (self.axes * y).sum(1))

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        return self.gain * np.einsum(
            "il,il->il" if self.axes.ndim == 2 else "ijl,il->jl", self.axes, gradient
        )


@dataclass
class Round:
    """The best that each lane reached in one round."""

    scaled: np.ndarray  # (parameters, lanes)
    objectives: np.ndarray  # (lanes,)
    stalled: bool = False  # every lane had stopped improving


class Descent:
    """Minimizes `objective(values, *args)`, which maps a list of (lanes,) arrays to (lanes,).

    Lanes are independent, and the last axis of every argument. New values never recompile.
    """

    def __init__(self, objective: Callable[..., Array], space: Space, options: Options) -> None:
        self.space, self.bounds = space, BoundTransform(space)
        self._objective = objective
        self.name = "optax" if options.optimizer else "lbfgs" if options.method == "lbfgs" else "adam"
        self._steps = (
            LbfgsSteps() if self.name == "lbfgs" else OptaxSteps(options.optimizer, self._value_in_frame)
        )

    def _value_in_frame(self, y: Array, context: tuple[Frame, tuple]) -> Array:
        frame, args = context
        values = self.space.traced_values(self.bounds(frame.place(y)[:, None], jnp)[0])
        objective = self._objective(list(values), *jax.tree.map(lambda leaf: leaf[..., None], args))[0]
        value = frame.gain * (objective - frame.floor)
        return jnp.where(jnp.isfinite(value), value, jnp.inf)

    @np.errstate(all="ignore")
    def round(self, frame: Frame, args: tuple, iterations: int, evaluate: Evaluate) -> Round:
        """Runs the optimizer afresh until every lane stalls. `evaluate` gives values and gradients."""
        y = self._steps.begin(len(self.space), len(frame.gain), (frame, args))
        best = Round(self.space.clip(self.bounds(frame.origin)[0]), np.full(len(frame.gain), np.inf))
        first, idle = None, np.zeros(len(frame.gain), int)
        for _ in range(iterations):
            scaled, derivative = self.bounds(frame.place(y))
            value, gradient = evaluate(scaled := self.space.clip(scaled))
            first = value if first is None else first
            better = np.isfinite(value) & np.isfinite(gradient).all(0) & (value < best.objectives)
            clearly = better & ~(best.objectives - value <= _CLEAR_GAIN * (first - value))
            idle = np.where(clearly, 0, idle + 1)
            best.scaled = np.where(better, scaled, best.scaled)
            best.objectives = np.where(better, value, best.objectives)
            y = self._steps.step(
                y, frame.gain * (value - frame.floor), frame.pull_back(gradient * derivative)
            )
            best.stalled = self._steps.stalled or bool((idle >= _PATIENCE[self.name]).all())
            if best.stalled:
                break
        return best
