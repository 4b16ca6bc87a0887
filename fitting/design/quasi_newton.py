"""Optax's L-BFGS inside a box, with a line search that asks only for values. Lanes step together."""

from collections import deque
from collections.abc import Callable

import jax
import numpy as np
import optax
from jax import Array

from ..devices import precise
from ..solvers.space import Space
from ..solvers.stability import Guard

_MEMORY = 24
_FIRST_STEP, _LONGEST_STEP, _SHORTEST_STEP = 0.3, 1.0, 1e-5  # scaled units, in any one coordinate
_BACKTRACKS = 5
_WINDOW = 8  # steps over which progress is judged


@jax.jit
@precise
def _preconditioned(points: Array, gradients: Array) -> Array:
    """The last gradient times the inverse curvature that the path of (steps, parameters) shows."""
    lbfgs = optax.scale_by_lbfgs(_MEMORY)

    def visit(state: optax.OptState, place: tuple[Array, Array]) -> tuple[optax.OptState, optax.Updates]:
        direction, state = lbfgs.update(place[1], state, place[0])
        return state, direction

    return jax.lax.scan(visit, lbfgs.init(points[0]), (points, gradients))[1][-1]  # type: ignore[index,return-value]


class Lane:
    """One design's descent. What it has learnt of the curvature outlives a change of multipliers."""

    def __init__(self, point: np.ndarray, space: Space, guard: Guard) -> None:
        self.point, self._space, self._guard = point, space, guard
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
        self._first_step = _FIRST_STEP
        self.trial, self.stalled = point, True

    def begin(self, value: float, gradient: np.ndarray, tolerance: float) -> None:
        """Starts on a new function. Gains below `tolerance` are not worth a step."""
        self._value, self._gradient, self._tolerance = value, gradient, tolerance
        self._box = (self._space.scaled_lower, self._space.scaled_upper)
        self._values, self._was_pointless = deque([value], maxlen=_WINDOW + 1), False
        self.stalled = not (np.isfinite(value) and np.isfinite(gradient).all())
        if not self.stalled:
            self._choose_direction()

    def accepts(self, value: float) -> bool:
        """Whether the trial point is clearly lower."""
        return not self.stalled and value < self._value + 1e-4 * self._slope()

    def advance(self, value: float, gradient: np.ndarray) -> None:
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

    def retreat(self, value: float) -> None:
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
        pairs = [(step * free, change * free) for step, change in self._pairs if (step * free) @ change > 0]
        if not gradient.any():
            self.stalled = True
            return
        if pairs:
            path = np.zeros((2, _MEMORY + 1, len(free)))
            path[:, -len(pairs) - 1 : -1] = np.swapaxes(pairs, 0, 1)
            behind = np.cumsum(path[:, ::-1], axis=1)[:, ::-1]
            direction = -np.asarray(_preconditioned(-behind[0], gradient - behind[1]), float)
        else:
            direction = -gradient * self._first_step / np.abs(gradient).max()
        longest = np.abs(direction).max()
        self._direction, self._length, self._backtracks = direction, min(1.0, _LONGEST_STEP / longest), 0
        trifle = self._tolerance / 10
        pointless = bool(pairs) and -gradient @ direction < trifle and longest < self._tolerance**0.5
        # The curvature across a narrow valley also shortens the steps along it, until one has been taken.
        arrived = pointless and (gradient @ gradient < trifle or self._was_pointless)
        self._was_pointless, self.stalled = pointless, arrived or not self._propose()

    def _propose(self) -> bool:
        """Sets a trial point that is downhill, inside the box and stable, if there is one."""
        while self._length * np.abs(self._direction).max() > _SHORTEST_STEP:
            self.trial = np.clip(self.point + self._length * self._direction, *self._box)
            if not self._guard.allows(self.trial):
                self._box, _ = self._guard.fence(self.point, self.trial, self._box)
                self.trial = np.clip(self.trial, *self._box)
            if self._slope() < 0 and self._guard.allows(self.trial):
                return True
            self._length /= 2
        return False


class QuasiNewton:
    def __init__(self, starts: np.ndarray, space: Space, guard: Guard) -> None:
        self._lanes = [Lane(point, space, guard) for point in starts.T]

    def descend(
        self,
        value_at: Callable[[np.ndarray], np.ndarray],
        gradient_there: Callable[[np.ndarray], np.ndarray],
        moving: np.ndarray,
        tolerances: np.ndarray,
        steps: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the points and which lanes stalled. `gradient_there` takes a mask of lanes."""
        values = value_at(np.stack([lane.point for lane in self._lanes], axis=1))
        gradients = gradient_there(moving)
        for index in np.flatnonzero(moving):
            self._lanes[index].begin(values[index], gradients[:, index], tolerances[index])
        for _ in range(steps):
            active = moving & ~self._stalled()
            if not active.any():
                break
            trials = [lane.trial if on else lane.point for lane, on in zip(self._lanes, active, strict=True)]
            values = value_at(np.stack(trials, axis=1))
            lower = np.array(
                [on and lane.accepts(v) for lane, on, v in zip(self._lanes, active, values, strict=True)]
            )
            gradients = gradient_there(lower)
            for index in np.flatnonzero(active):
                if lower[index] and np.isfinite(gradients[:, index]).all():
                    self._lanes[index].advance(values[index], gradients[:, index])
                else:
                    self._lanes[index].retreat(np.inf if lower[index] else values[index])
        return np.stack([lane.point for lane in self._lanes], axis=1), self._stalled()

    def _stalled(self) -> np.ndarray:
        return np.array([lane.stalled for lane in self._lanes])
