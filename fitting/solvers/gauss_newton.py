"""Levenberg-Marquardt steps within bounds. Each lane proposes one, and the caller evaluates them together."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .likelihood import Quadratic
from .space import Space

Box = tuple[np.ndarray, np.ndarray]

_FIRST_REACH, _MOST_REACH = 0.7, 1.4  # the longest step in a logarithm
_LEAST_DAMPING = 1e-10


@dataclass(frozen=True)
class Tolerance:
    """A step is not worth taking if it promises or moves less than this."""

    gain: float  # in log-likelihood; 0.5 is a move of one standard error
    step: float  # in scaled units


def bounded_step(
    gradient: np.ndarray, curvature: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The minimum of a convex quadratic in a box around zero, by the active-set method.

    SciPy's `lsq_linear` takes 1.6 times as long on a damper's steps, and refuses a value that is held.
    """
    norms = np.sqrt(np.diag(curvature))
    gradient, curvature = gradient / norms, curvature / np.outer(norms, norms)
    low, high = low * norms, high * norms
    step = np.zeros_like(gradient)
    held = ((low >= 0) & (gradient >= 0)) | ((high <= 0) & (gradient <= 0))
    for _ in range(4 * len(step)):
        free, move = ~held, np.zeros_like(step)
        move[free] = -np.linalg.solve(curvature[np.ix_(free, free)], (gradient + curvature @ step)[free])
        walls = np.where(move > 0, high, low)
        room = np.divide(walls - step, move, out=np.full_like(step, np.inf), where=move != 0)
        first = int(np.argmin(room))
        if room[first] < 1:
            step += room[first] * move
            step[first], held[first] = walls[first], True
            continue
        step += move
        pull = (gradient + curvature @ step) * np.where(step >= high, 1, -1) * (held & (low < high))
        if pull.max() <= 0:
            break
        held[np.argmax(pull)] = False
    return step / norms


class Lane:
    """One start on its way to a minimum. The values that the mask `held` marks stay where they are."""

    def __init__(self, space: Space, here: Quadratic, held: np.ndarray | bool = False) -> None:
        self.space, self.here = space, here
        low, high = (np.where(held, here.scaled, wall) for wall in (space.scaled_lower, space.scaled_upper))
        self.box = low, high
        self.state: Literal["moving", "converged", "stalled"] = "moving"
        self._damping, self._growth, self._reach = 1e-4, 4.0, _FIRST_REACH

    def _step(self, damping: float, box: Box) -> np.ndarray:
        here, logarithmic = self.here, self.space.logarithmic
        travelled = np.abs(here.scaled - self.space.scaled_start)
        reach = self._reach * np.where(
            logarithmic, 1.0, np.where(self.space.direct, np.inf, 4 + 4 * travelled)
        )
        # Logarithms are damped more alike than their curvatures, so that one the data barely sees stays put.
        own = np.diag(here.curvature)
        strongest = own[logarithmic].max(initial=0.0)
        brakes = damping * np.where(logarithmic, np.sqrt(own * strongest), own) + 1e-6
        low = np.minimum(np.maximum(box[0] - here.scaled, -reach), 0.0)
        high = np.maximum(np.minimum(box[1] - here.scaled, reach), 0.0)
        return bounded_step(here.gradient, here.curvature + np.diag(brakes), low, high)

    def _worthwhile(self, step: np.ndarray, tolerance: Tolerance) -> bool:
        gain = self.here.gain(step) / self.here.excess / self.here.redundancy
        # The scale of a linear dimension is only a guess, so there a short step may still matter.
        least = tolerance.step * np.where(self.space.logarithmic, 1.0, 0.01)
        return gain > tolerance.gain and bool((np.abs(step) > least).any())

    def promise(self) -> float:
        """The gain that an undamped step promises, in log-likelihood against the residual's own size."""
        return self.here.gain(self._step(_LEAST_DAMPING, self.box)) / self.here.excess

    def nearly_optimal(self) -> bool:
        """On a kink the gradient of one side promises a little that the other side takes away."""
        return self.promise() < max(2.0 * len(self.space), 0.02 * self.here.rows) or self.here.misfit < 1e-4

    def propose(self, tolerance: Tolerance, box: Box | None = None) -> np.ndarray | None:
        """The next point to try, or None once the lane has come to rest."""
        box = box or self.box
        if not np.isfinite(self.here.value):
            self.state = "stalled"
        elif not self._worthwhile(step := self._step(_LEAST_DAMPING, box), tolerance):
            self.state = "converged"
        elif self._worthwhile(damped := self._step(self._damping, box), tolerance):
            step = damped
        elif self._growth > 4.0:  # the last step failed, and a shorter one is pointless
            self.state = "converged" if self.nearly_optimal() else "stalled"
        if self.state != "moving":
            return None
        trial = self.here.scaled + step
        for wall in box:  # so that rounding leaves no value just short of its bound
            trial = np.where(np.abs(trial - wall) < 1e-12, wall, trial)
        return trial

    def consider(self, trial: Quadratic) -> None:
        """Moves to the trial if it is better, and adapts the next step to how well it was foreseen."""
        step = trial.scaled - self.here.scaled
        length = float(np.abs(step[self.space.logarithmic]).max(initial=0.0))
        promised = self.here.gain(step)
        ratio = (self.here.value - trial.value) / promised if promised > 0 else -1.0
        if ratio > 0:
            self.here, self._growth = trial, 4.0
            self._damping = max(self._damping * max(0.1, 1 - (2 * min(ratio, 1) - 1) ** 3), _LEAST_DAMPING)
            if ratio > 0.6:
                self._reach = min(2 * self._reach, _MOST_REACH)
            return
        self._growth *= 2
        # A failed trial costs a whole Jacobian, so damp until the next one is really shorter.
        failed = np.linalg.norm(step)
        while self._damping < 1e12:
            self._damping = max(self._damping * 3, 1e-8)
            if np.linalg.norm(self._step(self._damping, self.box)) <= failed * 4 / self._growth:
                break
        self._reach = min(self._reach, max(length, 0.1))
