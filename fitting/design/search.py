"""The augmented Lagrangian method: rounds of unconstrained descent, with the multipliers updated between."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..solvers.first_order import Descent, Frame
from ..solvers.lbfgs import Lbfgs, descend_together
from ..solvers.records import Options, Progress
from ..solvers.stability import Guard
from ..study.schema import EXTREMES
from .front import space_evenly
from .merit import MARGIN, Aim, Merit
from .scenarios import Bench, is_expensive

# From the first round to the fourth and later ones: how far below a peak its gradient looks, in standard
# deviations; the least gain in merit worth a step; and the size of the frame for a fixed learning rate.
_SOFTNESS = (0.2, 0.07, 0.03, 0.015)
_TOLERANCE = (1e-3, 3e-4, 1e-4, 3e-5)
_FRAME = (1.0, 0.25, 0.06, 0.015)
_FINEST = len(_SOFTNESS) - 1
_EXPENSIVE_TOLERANCE = 2e-3  # a whole car's gradients are too rough for small gains
_ROUND_STEPS = 60
ITERATIONS = 1000
_FIRST_PENALTY, _PENALTY_GROWTH, _HOPELESS_PENALTY, _MOST_PENALTY = 20.0, 5.0, 1e4, 1e8
_GENTLE_PENALTY = 2.0  # to begin with, for optimizers that can't follow a narrow valley
_GAP = 3e-4  # between the best feasible merit and the Lagrangian's lower bound, at which a lane is done


class Search:
    """Minimizes each lane's objectives under the constraints, keeping the best design that each has seen."""

    def __init__(
        self,
        bench: Bench,
        merit: Merit,
        guard: Guard,
        starts: np.ndarray,
        weights: np.ndarray,
        options: Options,
    ) -> None:
        self._bench, self._merit, self._guard, self._options = bench, merit, guard, options
        lanes, limits = starts.shape[1], len(merit.limits)
        # The plain weights are divided by this, so that the merit can be moved by about one.
        self._scale = float(weights[:, 0] @ merit.scales[: merit.objective_count])
        weights = weights / (merit.scales[: merit.objective_count] @ weights)
        chosen = options.optimizer is not None or options.method == "adam"
        self.aim = Aim(
            weights=weights,
            front_weights=np.zeros_like(weights),
            levels=np.zeros_like(weights),
            blend=np.ones(lanes),
            multipliers=np.zeros((limits, lanes)),
            margins=np.zeros((limits, lanes)) + MARGIN - merit.allowance,
            penalty=np.full(lanes, _GENTLE_PENALTY if chosen else _FIRST_PENALTY),
            softness=np.zeros(lanes),
            offsets=np.zeros((*bench.counts.shape, lanes)),
        )
        self.is_front = bool(np.ptp(weights, axis=1).any())
        box = bench.space.scaled_lower, bench.space.scaled_upper
        self._lbfgs = [Lbfgs(start, box, guard) for start in starts.T]
        self._descent = Descent(self._traced_merit, bench.space, options) if chosen else None
        self.method = self._descent.name if self._descent else "lbfgs"
        self.method += ", augmented Lagrangian" if limits else ""
        soft = any(
            one.table.measure in EXTREMES or (one.worst and len(one.experiments) > 1)
            for one in merit.criteria
        )
        self._level = 0 if soft or limits or chosen or self.is_front else _FINEST
        self._points, self.best = starts.copy(), starts.copy()
        self.best_table = np.full((*bench.counts.shape, lanes), np.nan)
        self._last: tuple[np.ndarray, float, np.ndarray, np.ndarray] | None = None
        self._residuals = np.full(lanes, np.inf)
        self.done, self.hopeless = np.zeros(lanes, bool), np.zeros(lanes, bool)
        self.history: list[tuple[str, float]] = []
        self._rounds = 0

    def run(self) -> None:
        """Until every lane is done, or the iterations are spent."""
        most = self._options.iterations or ITERATIONS
        while not self.done.all() and (left := most - len(self.history)) > 1:
            self._rounds += 1
            self.aim.softness[:] = _SOFTNESS[self._level]
            soft, exact = self._measure(self._points)
            self.aim.offsets = np.nan_to_num(exact - soft)
            self._points, stalled = self._descend(exact, min(left - 1, _ROUND_STEPS))
            self._conclude_round(stalled)

    def tighten(self, further: np.ndarray) -> None:
        """Moves limits inwards by (limits, lanes), and reopens the lanes concerned."""
        self.aim.margins += further
        self.done &= ~further.any(axis=0)
        self._residuals[further.any(axis=0)] = np.inf

    def standing(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's violation and objective, to be compared in that order. Infinite if it diverged."""
        passed = np.maximum(self._merit.excess(table) + self.aim.margins - MARGIN / 2, 0.0)
        figures = np.stack([np.linalg.norm(passed, axis=0).round(9), self._merit.exact(table, self.aim)])
        violation, objective = np.where(np.isfinite(figures).all(axis=0), figures, np.inf)
        return violation, objective

    def _tolerance(self) -> float:
        return _EXPENSIVE_TOLERANCE if is_expensive(self._bench.scenarios) else _TOLERANCE[self._level]

    def _descend(self, exact: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        if self._descent is None:
            # An objective that has fallen far below its first scale is judged by what is left of it.
            left = np.abs(self.aim.weights * self._merit.signed(exact)).sum(axis=0)
            sizes = np.where(self.aim.front_weights.any(axis=0), 1.0, np.clip(np.nan_to_num(left), 1e-6, 1.0))
            tolerances = self._tolerance() * sizes
            return descend_together(
                self._lbfgs, self._value_at, self._gradient_there, ~self.done, tolerances, steps
            )
        size, lanes = _FRAME[self._level], len(self.done)
        frame = Frame.upright(self._descent.bounds.undo(self._points), size, np.full(lanes, 1 / size))
        before = np.asarray(self._merit.value(exact - self.aim.offsets, self.aim))
        found = self._descent.round(frame, (self.aim,), steps, self._value_and_gradient)
        # A fixed rate can rattle across a narrow valley and still be moving along it.
        stalled = found.stalled & ~(before - found.objectives > self._tolerance())
        return np.where(self.done, self._points, found.scaled), stalled

    def _conclude_round(self, stalled: np.ndarray) -> None:
        aim, (_, exact) = self.aim, self._measure(self._points)
        excess = np.nan_to_num(self._merit.excess(exact)) + aim.margins
        slack = np.maximum(excess, -aim.multipliers / aim.penalty)
        residuals = np.abs(slack).max(axis=0, initial=0.0)
        violation, objective = self.standing(self.best_table)
        pushed = np.maximum(aim.multipliers + aim.penalty * excess, 0.0)
        passed, reached = self.standing(exact)
        bound = reached + (pushed**2 - aim.multipliers**2).sum(axis=0) / (2 * aim.penalty)
        arrived = (residuals < MARGIN) & (passed == 0)  # just past a limit, it can't become the best design
        with np.errstate(invalid="ignore"):
            settled = (violation == 0) & (arrived | (objective - bound < _GAP))
        stuck = (aim.penalty >= _HOPELESS_PENALTY) & (residuals > 0.8 * self._residuals)
        self.hopeless |= stuck & (violation > 0)
        self.done |= (stalled & (settled | stuck) & (self._level == _FINEST)) | np.isinf(violation)
        slow = (residuals > 0.5 * self._residuals) & (residuals > MARGIN / 2) & ~self.done
        aim.multipliers = np.where(self.done, aim.multipliers, pushed)
        aim.penalty = np.minimum(np.where(slow, _PENALTY_GROWTH, 1.0) * aim.penalty, _MOST_PENALTY)
        self._residuals, self._level = residuals, min(self._level + 1, _FINEST)
        objectives = self._merit.signed(exact)
        if self.is_front and space_evenly(aim, objectives, self._merit.scales[:2]):
            self.done[2:-1] = False

    def _measure(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        softness = float(self.aim.softness[0])
        if self._last is None or softness != self._last[1] or not np.array_equal(scaled, self._last[0]):
            soft, exact = self._bench.measure(scaled, softness)
            self._last = (scaled.copy(), softness, soft, exact)
        soft, exact = self._last[2:]
        self._keep_best(scaled, exact)
        return soft, exact

    def _keep_best(self, scaled: np.ndarray, exact: np.ndarray) -> None:
        (violation, objective), (least, lowest) = self.standing(exact), self.standing(self.best_table)
        better = (violation < least) | ((violation == least) & (objective < lowest))
        for lane in np.flatnonzero(better):
            if self._guard.allows(scaled[:, lane]):
                self.best[:, lane], self.best_table[..., lane] = scaled[:, lane], exact[..., lane]

    def _value_at(self, scaled: np.ndarray) -> np.ndarray:
        soft, _ = self._measure(scaled)
        self._report()
        return np.asarray(self._merit.value(soft, self.aim), float)

    def _gradient_there(self, wanted: np.ndarray) -> np.ndarray:
        assert self._last is not None
        scaled, _, soft, _ = self._last
        weights = np.asarray(self._merit.weights(soft, self.aim))
        return self._bench.pull_back(scaled, self.aim.softness, np.where(wanted, weights, 0.0))

    def _value_and_gradient(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An unstable design reads as diverged, so the optimizer backs away from it."""
        values = self._value_at(scaled)
        sound = np.isfinite(values) & [self._guard.allows(point) for point in scaled.T]
        return np.where(sound, values, np.nan), self._gradient_there(sound)

    def _traced_merit(self, values: Sequence[Array], aim: Aim) -> Array:
        return self._merit.of(self._bench.traced(jnp.stack(values), jnp.asarray(aim.softness)), aim)

    def _report(self) -> None:
        """The history holds the study's own objective at the best design so far."""
        stage, space = f"round {self._rounds}", self._bench.space
        self.history.append((stage, self._scale * float(self.standing(self.best_table)[1][0])))
        if self._options.on_progress:
            values, fraction = space.to_values(self.best[:, 0]), 1 - 0.75 ** (self._rounds - 0.5)
            self._options.on_progress(
                Progress(stage, self.history[-1][1], fraction, values, {"values": space.by_name(values)})
            )
