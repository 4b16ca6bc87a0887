"""Steps an Optax optimizer for many lanes, compiled once however their number changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxbeam.errors import InputError

from ..devices import precise

if TYPE_CHECKING:
    from .records import Options

_BATCH = 32  # lanes updated in one call
_SUFFICIENT = 1e-4  # of the promised fall, for a line search to accept a step


class Optimizer:
    """Holds each lane's state. `value_fn(y, context)` is only traced for optimizers that ask for it."""

    def __init__(self, options: Options, value_fn: Callable[[Array, Any], Array]) -> None:
        self.name = "optax" if options.optimizer else "lbfgs" if options.method == "lbfgs" else "adam"
        if options.optimizer is None:
            # Optax's own line search would compile the simulation again, so this one runs on the host.
            chosen = (
                optax.lbfgs(linesearch=None) if self.name == "lbfgs" else optax.adam(0.15, b1=0.7, b2=0.95)
            )
        elif hasattr(options.optimizer, "init") and hasattr(options.optimizer, "update"):
            chosen = options.optimizer
        else:
            raise InputError("optimizer must be an Optax optimizer, such as optax.adam(0.05).")
        self._optax, self._value_fn = optax.with_extra_args_support(chosen), value_fn
        # The user's optimizer may search a line, and lanes in one call would all wait for the slowest.
        self._batch = 1 if options.optimizer else _BATCH
        each = _single if options.optimizer else jax.vmap
        self._init = jax.jit(each(self._optax.init))
        self._update = jax.jit(precise(each(self._update_one)))

    def _update_one(
        self, state: Any, y: Array, value: Array, gradient: Array, use: Array, context: Any
    ) -> tuple:
        step, after = self._optax.update(
            gradient,
            state,
            y,
            value=value,
            grad=gradient,
            value_fn=lambda trial: self._value_fn(trial, context),
        )
        if self.name == "lbfgs":  # a memory that points uphill is dropped
            fresh = -gradient, self._optax.init(y)
            step, after = _either(step @ gradient < 0, (step, after), fresh)
            step /= jnp.maximum(1.0, jnp.abs(step).max())
        return step, _either(use, after, state)

    def begin(self, parameters: int, lanes: int, context: Any) -> np.ndarray:
        """Starts every lane afresh at zero. The last axis of each array in `context` is the lanes."""
        self._shares = (np.arange(-(-lanes // self._batch) * self._batch) % lanes).reshape(-1, self._batch)
        self._contexts = [self._share_of(context, share) for share in self._shares]
        self._base = np.zeros((parameters, lanes), jnp.result_type(float))
        self._base_value, self._base_gradient = np.full(lanes, np.inf), np.zeros_like(self._base)
        self._states = [self._init(self._share_of(self._base, self._shares[0]))] * len(self._shares)
        return self._base

    @staticmethod
    def _share_of(arrays: Any, share: np.ndarray) -> Any:
        return jax.tree.map(lambda leaf: np.moveaxis(np.asarray(leaf)[..., share], -1, 0), arrays)

    def step(self, y: np.ndarray, value: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The next (parameters, lanes) point. A lane that diverged backs off towards its last sound one."""
        use = np.isfinite(value) & np.isfinite(gradient).all(0)
        if self.name == "lbfgs":
            use &= value <= self._base_value + _SUFFICIENT * ((y - self._base) * self._base_gradient).sum(0)
        given = (y, *(np.where(use, one, 0.0).astype(y.dtype) for one in (value, gradient)), use)
        steps = []
        for index, (share, context) in enumerate(zip(self._shares, self._contexts, strict=True)):
            step, self._states[index] = self._update(
                self._states[index], *self._share_of(given, share), context
            )
            steps.append(step)
        moved = y + np.concatenate(steps).T[:, : len(value)]
        self._base, self._base_value = np.where(use, y, self._base), np.where(use, value, self._base_value)
        self._base_gradient = np.where(use, gradient, self._base_gradient)
        return np.where(use & np.isfinite(moved).all(0), moved, self._base + (y - self._base) / 3).astype(
            y.dtype
        )


def _single(function: Callable[..., Any]) -> Callable[..., Any]:
    """`vmap` for a batch of one, which keeps a line search's branches as branches."""
    return lambda *args: jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], args)))


def _either(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(lambda one, other: jnp.where(condition, one, other), chosen, otherwise)
