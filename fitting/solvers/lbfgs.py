"""Optax's L-BFGS inside a box, with a line search that asks only for values. Lanes step together."""

from collections import deque
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ..devices import precise
from .gauss_newton import Box
from .stability import Guard

_LEAST_MEMORY, _MOST_MEMORY = 24, 128  # steps; between these, one for each value
_FIRST_STEP, _LONGEST_STEP, _SHORTEST_STEP = 0.3, 1.0, 1e-5  # scaled units, in any one coordinate
_SUFFICIENT = 1e-4  # of the promised fall, for a step to be accepted (Armijo)
_BACKTRACKS = 5
_WINDOW = 8  # steps over which progress is judged


@jax.jit
@precise
def _preconditioned(gradient: Array, steps: Array, changes: Array) -> Array:
    """The gradient times the inverse Hessian that (memory, parameters) steps and changes of gradient show."""
    products = (steps * changes).sum(1)
    weights = jnp.where(products > 0, 1 / products, 0.0)
    state = optax.ScaleByLBFGSState(
        jnp.asarray(len(steps)), -steps[-1], gradient - changes[-1], steps, changes, weights
    )
    return optax.scale_by_lbfgs(len(steps)).update(gradient, state, jnp.zeros_like(gradient))[0]  # type: ignore[return-value]


class Lbfgs:
    """One descent: it offers a `trial`, and is told the outcome. Its memory outlives a change of function."""

    def __init__(
        self, point: np.ndarray, box: Box, guard: Guard | None = None, first_step: float = _FIRST_STEP
    ) -> None:
        self.point, self._walls, self._guard, self._first_step = point, box, guard, first_step
        self._memory = min(max(len(point), _LEAST_MEMORY), _MOST_MEMORY)
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=self._memory)
        self.trial, self.stalled = point, True

    def begin(self, value: float, gradient: np.ndarray, tolerance: float) -> None:
        """Starts on a new function. Gains below `tolerance` are not worth a step."""
        self._value, self._gradient, self._tolerance = value, gradient, tolerance
        self._box = self._walls
        self._values, self._was_pointless = deque([value], maxlen=_WINDOW + 1), False
        self.stalled = not (np.isfinite(value) and np.isfinite(gradient).all())
        if not self.stalled:
            self._choose_direction()

    def accepts(self, value: float) -> bool:
        """Whether the trial point is clearly lower."""
        return not self.stalled and value < self._value + _SUFFICIENT * self._slope()

    def tell(self, value: float, gradient: np.ndarray) -> None:
        """The outcome at the trial point. The gradient is read only if the value is accepted."""
        if not self.accepts(value):
            self._retreat(value)
        elif np.isfinite(gradient).all():
            self._advance(value, gradient)
        else:
            self._retreat(np.inf)

    def _advance(self, value: float, gradient: np.ndarray) -> None:
        step, change = self.trial - self.point, gradient - self._gradient
        # Where the function is flat or concave, assume a fifth of the curvature: the next step is longer.
        least = -0.2 * self._length * self._slope()
        change = change + max(least - step @ change, 0.0) / (step @ step) * step
        self._pairs.append((step, change))
        self._first_step = min(2 * np.abs(step).max(), _FIRST_STEP)
        self.point, self._value, self._gradient = self.trial, value, gradient
        self._values.append(value)
        if len(self._values) > _WINDOW and self._values[0] - value < 10 * self._tolerance:
            self.stalled = True
        else:
            self._choose_direction()

    def _retreat(self, value: float) -> None:
        """Tries a shorter step, then the plain gradient, then gives up."""
        slope = self._slope()
        rise = value - self._value - slope
        self._length *= float(np.clip(-slope / (2 * rise), 0.1, 0.5)) if 0 < rise < np.inf else 0.25
        self._backtracks += 1
        if self._backtracks <= _BACKTRACKS and self._propose():
            return
        self.stalled = not self._pairs
        self._pairs.clear()
        if not self.stalled:
            self._choose_direction()

    def _slope(self) -> float:
        return float(self._gradient @ (self.trial - self.point))

    def _choose_direction(self) -> None:
        low, high = self._box
        free = np.where(self._gradient > 0, self.point > low, self.point < high)
        gradient = self._gradient * free
        pairs = np.reshape(self._pairs, (-1, 2, len(free))) * free
        pairs = pairs[np.einsum("mi,mi->m", pairs[:, 0], pairs[:, 1]) > 0]
        if not gradient.any():
            self.stalled = True
            return
        if len(pairs):
            memory = np.zeros((2, self._memory, len(free)))
            memory[:, -len(pairs) :] = np.swapaxes(pairs, 0, 1)
            direction = -np.asarray(_preconditioned(gradient, *memory), float)
        else:
            direction = -gradient * self._first_step / np.abs(gradient).max()
        longest = np.abs(direction).max()
        self._direction, self._length, self._backtracks = direction, min(1.0, _LONGEST_STEP / longest), 0
        trifle = self._tolerance / 10
        pointless = len(pairs) > 0 and -gradient @ direction < trifle and longest < self._tolerance**0.5
        # The curvature across a narrow valley also shortens the steps along it, until one has been taken.
        arrived = pointless and (gradient @ gradient < trifle or self._was_pointless)
        self._was_pointless, self.stalled = pointless, arrived or not self._propose()

    def _propose(self) -> bool:
        """Sets a trial point that is downhill, inside the box and stable, if there is one."""
        while self._length * np.abs(self._direction).max() > _SHORTEST_STEP:
            self.trial = np.clip(self.point + self._length * self._direction, *self._box)
            if self._guard and not self._guard.allows(self.trial):
                self._box, _ = self._guard.fence(self.point, self.trial, self._box)
                self.trial = np.clip(self.trial, *self._box)
            if self._slope() < 0 and (not self._guard or self._guard.allows(self.trial)):
                return True
            self._length /= 2
        return False


def descend_together(
    lanes: Sequence[Lbfgs],
    value_at: Callable[[np.ndarray], np.ndarray],
    gradient_there: Callable[[np.ndarray], np.ndarray],
    moving: np.ndarray,
    tolerances: np.ndarray,
    steps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the points and which lanes stalled. `gradient_there` takes a mask of lanes."""
    values, gradients = value_at(np.stack([lane.point for lane in lanes], axis=1)), gradient_there(moving)
    for index in np.flatnonzero(moving).tolist():
        lanes[index].begin(values[index], gradients[:, index], tolerances[index])
    for _ in range(steps):
        active = moving & [not lane.stalled for lane in lanes]
        if not active.any():
            break
        values = value_at(
            np.stack([one.trial if on else one.point for one, on in zip(lanes, active, strict=True)], axis=1)
        )
        gradients = gradient_there(
            active & [one.accepts(value) for one, value in zip(lanes, values, strict=True)]
        )
        for index in np.flatnonzero(active).tolist():
            lanes[index].tell(values[index], gradients[:, index])
    return np.stack([lane.point for lane in lanes], axis=1), np.array([lane.stalled for lane in lanes])
