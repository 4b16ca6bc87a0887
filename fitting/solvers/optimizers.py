"""Steps L-BFGS, or any Optax optimizer, for many lanes: compiled once however their number changes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxbeam.errors import InputError

from ..devices import padded_batches, precise
from .lbfgs import Lbfgs

_BATCH = 32  # lanes updated in one call
_NO_GAIN = 1e-5  # in a frame whose bowl is about one deep


class LbfgsSteps:
    """Optax's own line search would compile the simulation again, so this one runs on the host."""

    stalled = False

    def begin(self, parameters: int, lanes: int, context: Any) -> np.ndarray:
        self._lanes: list[Lbfgs] = []
        return np.zeros((parameters, lanes))

    def step(self, y: np.ndarray, value: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        for index, outcome in enumerate(zip(value, gradient.T, strict=True)):
            if index == len(self._lanes):
                everywhere, newton = np.full(len(y), np.inf), np.abs(outcome[1]).max()
                self._lanes.append(Lbfgs(y[:, index], (-everywhere, everywhere), first_step=newton))
                self._lanes[index].begin(*outcome, _NO_GAIN)
            elif not self._lanes[index].stalled:
                self._lanes[index].tell(*outcome)
        self.stalled = all(lane.stalled for lane in self._lanes)
        return np.stack([lane.point if lane.stalled else lane.trial for lane in self._lanes], -1)


class OptaxSteps:
    """Holds each lane's state. `value_fn(y, context)` is only traced for optimizers that ask for it."""

    stalled = False

    def __init__(
        self, chosen: optax.GradientTransformation | None, value_fn: Callable[[Array, Any], Array]
    ) -> None:
        if chosen is not None and not (hasattr(chosen, "init") and hasattr(chosen, "update")):
            raise InputError("optimizer must be an Optax optimizer, such as optax.adam(0.05).")
        optimizer = optax.adam(0.15, b1=0.7, b2=0.95) if chosen is None else _on_plain_arrays(chosen)
        self._optax, self._value_fn = optax.with_extra_args_support(optimizer), value_fn
        # The user's optimizer may search a line, and lanes in one call would all wait for the slowest.
        self._batch, each = (_BATCH, jax.vmap) if chosen is None else (1, _single)
        self._init = jax.jit(each(_explained(self._optax.init)))
        self._update = jax.jit(precise(each(_explained(self._update_one))))

    def _update_one(
        self, state: Any, y: Array, value: Array, gradient: Array, use: Array, context: Any
    ) -> tuple:
        def objective(trial: Array) -> Array:
            return self._value_fn(trial, context)

        usual = {"value": value, "grad": gradient, "value_fn": objective}
        # An optimizer doesn't declare its keywords. Sophia and SAM want their own, and SAM takes no others.
        others: list[dict] = [
            usual | {"obj_fn": objective},
            {"grad_fn": lambda trial, _: jax.grad(objective)(trial)},
            {},
        ]
        failures = []
        for keywords in (usual, *others):
            try:
                step, after = self._optax.update(gradient, state, y, **keywords)
                break
            except (TypeError, ValueError) as error:
                failures.append(error)
        else:
            raise failures[0]
        if jnp.shape(step) != y.shape:  # type: ignore[arg-type]
            raise ValueError(
                "it gives no step for each value, as when it expects a gradient for each example"
            )
        return step, jax.tree.map(lambda new, old: jnp.where(use, new, old), after, state)

    def begin(self, parameters: int, lanes: int, context: Any) -> np.ndarray:
        """Starts every lane afresh at zero. The last axis of each array in `context` is the lanes."""
        self._shares = padded_batches(lanes, self._batch)
        self._contexts = [self._share_of(context, share) for share in self._shares]
        self._base = np.zeros((parameters, lanes), jnp.result_type(float))
        self._states = [self._init(self._share_of(self._base, self._shares[0]))] * len(self._shares)
        return self._base

    @staticmethod
    def _share_of(arrays: Any, share: np.ndarray) -> Any:
        return jax.tree.map(lambda leaf: np.moveaxis(np.asarray(leaf)[..., share], -1, 0), arrays)

    def step(self, y: np.ndarray, value: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The next (parameters, lanes) point. A lane that diverged backs off towards its last sound one."""
        use = np.isfinite(value) & np.isfinite(gradient).all(0)
        given = (y, *(np.where(use, one, 0.0).astype(y.dtype) for one in (value, gradient)), use)
        steps = []
        for index, (share, context) in enumerate(zip(self._shares, self._contexts, strict=True)):
            step, self._states[index] = self._update(
                self._states[index], *self._share_of(given, share), context
            )
            steps.append(step)
        moved = y + np.concatenate(steps).T[:, : len(value)]
        self._base = np.where(use, y, self._base)
        retreat = self._base + (y - self._base) / 3
        return np.where(use & np.isfinite(moved).all(0), moved, retreat).astype(y.dtype)


def _single(function: Callable[..., Any]) -> Callable[..., Any]:
    """`vmap` for a batch of one, which keeps a line search's branches as branches."""
    return lambda *args: jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], args)))


def _explained(function: Callable[..., Any]) -> Callable[..., Any]:
    """An optimizer that needs what a fit doesn't have fails as it is traced, in words of its own."""

    def traced(*args: Any) -> Any:
        try:
            return function(*args)
        except (AttributeError, KeyError, NotImplementedError, TypeError, ValueError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"this optimizer can't run in a fit or a design study: {reason}. "
                "It is given one flat array of values, with the objective and its gradient. "
                "Choose another, such as optax.adam(0.05), or write your own loop around fitting.problem."
            ) from error

    return traced


def _on_plain_arrays(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Lookahead takes fast and slow parameters. The fast are searched, and the slow join its state."""
    paired = optax.LookaheadParams.init_synced
    with suppress(Exception):  # any other optimizer may refuse the pair
        if isinstance(jax.eval_shape(optimizer.init, paired(jnp.zeros(2))), optax.LookaheadState):

            def update(gradient: Any, state: Any, fast: Any = None) -> tuple:
                steps: Any
                steps, after = optimizer.update(gradient, state[1], optax.LookaheadParams(fast, state[0]))
                return steps.fast, (state[0] + steps.slow, after)

            return optax.GradientTransformation(lambda y: (y, optimizer.init(paired(y))), update)  # type: ignore[arg-type]
    return optimizer
