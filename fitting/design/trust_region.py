"""Sequential steps to the best design that the linearized signals promise, within a region of trust.

A limit that can't be met within the region enters as an exact penalty, so there always is a step.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from ..solvers.gauss_newton import Box
from ..solvers.records import Options
from ..solvers.stability import Guard
from .linearized import Linearized, LinearizingBench
from .merit import MARGIN, Merit
from .scenarios import Bench
from .search import ITERATIONS, Search

_FIRST_RADIUS, _LARGEST_RADIUS, _LEAST_RADIUS = 0.5, 1.0, 1e-3  # scaled units, in any one coordinate
_SOFTNESS = (0.05, 0.01, 0.01)  # of extremes, in turn; each solution corrects the blend for the next
_TOLERANCE = 1e-3  # the least gain in merit worth a step
_POOR, _GOOD = 0.25, 0.7  # shares of the promised gain
_FIRST_PENALTY, _PENALTY_GROWTH, _MOST_PENALTY = 1.0, 4.0, 1e3
_CORRECTIONS = 2  # further runs that bring a step back within the limits
_FENCES = 3  # tries at narrowing the box to the stable side, before a step is cut short
_MET = MARGIN / 4  # a violation this small still leaves room for rounding


@dataclass(frozen=True)
class _Step:
    point: np.ndarray
    table: np.ndarray  # the exact one that is expected there


def search_on(
    bench: Bench, merit: Merit, guard: Guard, starts: np.ndarray, weights: np.ndarray, options: Options
) -> Search:
    """The search that suits the bench."""
    suited = isinstance(bench, LinearizingBench) and options.optimizer is None
    return (TrustRegionSearch if suited else Search)(bench, merit, guard, starts, weights, options)


class TrustRegionSearch(Search):
    """Takes the lanes in turn. It keeps the best designs and reports as any search does."""

    _bench: LinearizingBench

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        space, lanes = self._bench.space, len(self.done)
        self.method, self._walls = "trust region", (space.scaled_lower, space.scaled_upper)
        # What the bending of the signals themselves adds to the curvature of their measures.
        self._curvatures = np.zeros((lanes, len(space), len(space)))

    def run(self) -> None:
        for lane in np.flatnonzero(~self.done).tolist():
            self._lane, self._curvature = lane, self._curvatures[lane]
            self._own = jax.tree.map(itemgetter((..., [lane])), self.aim)
            self._penalty, self._radius, self._box = _FIRST_PENALTY, _FIRST_RADIUS, self._walls
            self.done[lane] = self._converge(self._points[:, lane], self._options.iterations or ITERATIONS)
        self.hopeless = self.done & (self.standing(self.best_table)[0] > 0)

    def _converge(self, point: np.ndarray, most: int) -> bool:
        """Moves `point` in place. False if the runs are spent first."""
        if len(self.history) >= most:
            return False
        table, fenced_at = self._run_at(point), np.inf
        while len(self.history) < most and np.isfinite(table).all():
            self._rounds += 1
            local = self._bench.about(point)
            if (better := self._improve(local, table, most)) is not None:
                point[:], table = better.point, better.table
                self._learn_curvature(local, self._bench.about(point), table)
            elif self._box is not self._walls and self._cost(table) < fenced_at - _TOLERANCE:
                self._box, fenced_at = self._walls, self._cost(table)  # other values may have made room
            else:
                break
        return len(self.history) < most

    def _improve(self, local: Linearized, table: np.ndarray, most: int) -> _Step | None:
        """A better design with its true table, or None if there is none worth a run."""
        while self._radius > _LEAST_RADIUS and len(self.history) < most:
            step = self._steered(local, self._violation(table))
            before, move = self._cost(table), step.point - local.centre
            promised = before - self._cost(step.table) - move @ self._curvature @ move / 2
            if not promised > self._worth_a_run(table, step):
                return None
            found = self._corrected(local, step, promised, most)
            share, length = (before - self._cost(found.table)) / promised, np.abs(move).max()
            if not share > _POOR:
                self._radius = length / (2 if share > 0 else 3)
            elif share > _GOOD:
                self._radius = min(max(self._radius, 2 * length), _LARGEST_RADIUS)
            if share > 0:
                return found
        return None

    def _worth_a_run(self, table: np.ndarray, step: _Step) -> float:
        """The least gain in cost. The last step into the limits is taken however little it gains."""
        if self._violation(step.table) > _MET:
            return _TOLERANCE * self._penalty
        if self.standing(table)[0][self._lane] > 0:
            return 0.0
        # An objective that has fallen far below its first scale is judged by what is left of it.
        left = np.abs(self._own.weights * self._merit.signed(table)).sum()
        return _TOLERANCE * float(np.clip(left, 1e-6, 1.0))

    def _corrected(self, local: Linearized, step: _Step, promised: float, most: int) -> _Step:
        """Runs the step, and plans it again with the error where the limits bend away from it."""
        found, error = _Step(step.point, self._run_at(step.point)), np.zeros_like(step.table)
        for _ in range(min(_CORRECTIONS, most - len(self.history))):
            surprise = self._violation(found.table) - self._violation(step.table)
            if not (
                np.isfinite(found.table).all() and surprise > max(MARGIN / 2, 0.1 * promised / self._penalty)
            ):
                break
            error = error + found.table - step.table
            step = self._stable(local, error, step.point)
            again = _Step(step.point, self._run_at(step.point))
            if not self._cost(again.table) < self._cost(found.table):
                break
            found = again
        return found

    def _steered(self, local: Linearized, before: float) -> _Step:
        """Raises the penalty until the step meets the limits, or makes half the way to them that any can."""
        step = self._stable(local)
        while (left := self._violation(step.table)) > _MET and self._penalty < _MOST_PENALTY:
            least = self._violation(self._solve(local, 0.0, _MOST_PENALTY, step.point).table)
            if least > _MET and left < (before + least) / 2 + _MET:
                break
            self._penalty *= _PENALTY_GROWTH
            step = self._stable(local)
        return step

    def _stable(
        self, local: Linearized, error: np.ndarray | float = 0.0, near: np.ndarray | None = None
    ) -> _Step:
        for _ in range(_FENCES):
            step = self._solve(local, error, self._penalty, near)
            if self._guard.allows(step.point):
                return step
            self._box, _ = self._guard.fence(local.centre, step.point, self._box)
        point = self._guard.last_allowed(local.centre, step.point)
        return _Step(point, local.tables(point - local.centre, _SOFTNESS[-1])[1] + error)

    def _solve(
        self, local: Linearized, error: np.ndarray | float, penalty: float, near: np.ndarray | None = None
    ) -> _Step:
        """`error` is added to every table. `near` is the point that a like problem led to."""
        region = (
            np.minimum(np.maximum(self._box[0] - local.centre, -self._radius), 0.0),
            np.maximum(np.minimum(self._box[1] - local.centre, self._radius), 0.0),
        )
        move = np.zeros(len(local.centre)) if near is None else np.clip(near - local.centre, *region)
        for softness in _SOFTNESS if near is None else _SOFTNESS[-1:]:
            move = self._least(local, error, penalty, region, move, softness)
        point = local.centre + move
        for wall in self._walls:
            point = np.where(np.abs(point - wall) < 1e-9, wall, point)
        return _Step(np.clip(point, *self._walls), local.tables(move, _SOFTNESS[-1])[1] + error)

    def _least(
        self,
        local: Linearized,
        error: np.ndarray | float,
        penalty: float,
        region: Box,
        move: np.ndarray,
        softness: float,
    ) -> np.ndarray:
        """The unknowns are the move, and by how much each limit is passed."""
        from scipy.optimize import Bounds, minimize

        count, limits = len(move), len(self._merit.limits)
        soft, exact, _ = local.tables(move, softness)
        offsets, scale = exact - soft + error, np.sqrt(penalty)

        @lru_cache(1)
        def at(*point: float) -> tuple[np.ndarray, ...]:
            table, _, slopes = local.tables(np.array(point), softness)
            return self._with_slopes(table + offsets, slopes, softness)

        def cost(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            (value, gradient, *_), bend = at(*unknowns[:count]), self._curvature @ unknowns[:count]
            total = value + unknowns[:count] @ bend / 2 + penalty * unknowns[count:].sum()
            return total / scale, np.r_[gradient + bend, np.full(limits, penalty)] / scale

        room = {
            "type": "ineq",
            "fun": lambda unknowns: unknowns[count:] - at(*unknowns[:count])[2],
            "jac": lambda unknowns: np.c_[-at(*unknowns[:count])[3], np.eye(limits)],
        }
        if not all(np.isfinite(one).all() for one in at(*move)):
            return move
        found = minimize(
            cost,
            np.r_[move, np.maximum(at(*move)[2], 0.0)],
            jac=True,
            method="SLSQP",
            bounds=Bounds(np.r_[region[0], np.zeros(limits)], np.r_[region[1], np.full(limits, np.inf)]),
            constraints=[room] if limits else [],
            options={"ftol": _TOLERANCE / 300 / scale, "maxiter": 60},
        )
        return np.clip(found.x[:count], *region) if np.isfinite(found.x).all() else move

    def _with_slopes(self, table: np.ndarray, slopes: np.ndarray, softness: float) -> tuple[np.ndarray, ...]:
        """The objective and its gradient, then each limit's excess and its gradient."""
        # With every limit far away, the merit is the objective alone.
        aim = replace(self._own, margins=self._own.margins - 1e9, softness=np.full(1, softness))
        gradient = (np.asarray(self._merit.weights(table, aim)) * slopes).sum(axis=(0, 1))
        excess = self._merit.excess(table)
        value = np.asarray(self._merit.value(table, aim))[0]
        return (
            value,
            gradient,
            (excess + self._own.margins)[:, 0],
            self._merit.excess(table + slopes) - excess,
        )

    def _learn_curvature(self, before: Linearized, after: Linearized, table: np.ndarray) -> None:
        """A symmetric rank-one update, from how the change in the signals' slopes alters the Lagrangian's."""
        from scipy.optimize import nnls

        move, softness = after.centre - before.centre, _SOFTNESS[0]
        now, then = (
            self._with_slopes(table, one.tables(0 * move, softness)[2], softness)
            for one in (after, after.with_slopes_of(before))
        )
        if not np.isfinite(now[1]).all() or not np.isfinite(now[3]).all():
            return
        change, active = now[1] - then[1], now[2] > -10 * MARGIN
        free = (after.centre > self._box[0]) & (after.centre < self._box[1])
        if active.any() and free.any():
            multipliers = np.minimum(nnls(now[3][active][:, free].T, -now[1][free])[0], self._penalty)
            change = change + multipliers @ (now[3] - then[3])[active]
        missed = change - self._curvature @ move
        if abs(missed @ move) > 0.1 * np.linalg.norm(missed) * np.linalg.norm(move):
            # Curving down, it would send steps to the region's corners on the word of one rough slope.
            sizes, axes = np.linalg.eigh(self._curvature + np.outer(missed, missed) / (missed @ move))
            self._curvature[:] = axes * np.maximum(sizes, 0.0) @ axes.T

    def _run_at(self, point: np.ndarray) -> np.ndarray:
        table, own = self._bench.measure(point[:, None])[1], np.arange(len(self.done)) == self._lane
        self._keep_best(np.where(own, point[:, None], self.best), np.where(own, table, self.best_table))
        self._report()
        return table

    def _violation(self, table: np.ndarray) -> float:
        return float(np.maximum(self._merit.excess(table) + self._own.margins, 0.0).sum())

    def _cost(self, table: np.ndarray) -> float:
        return float(self._merit.exact(table, self._own)[0]) + self._penalty * self._violation(table)
