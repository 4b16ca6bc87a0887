"""Rao's score test: what freeing one more value would do to a finished fit, with no further search."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...solvers.identifiability import invert, silent_columns
from ...solvers.likelihood import weights_and_bends
from ...solvers.records import LeastSquares
from ...solvers.search import Solution
from ..trust.residuals import score_covariance

Column = Mapping[int, np.ndarray]  # a change in the residuals, by block; blocks left out don't change

_ABSORBED = 1e-8  # of a column's square; what the fitted values leave below this is rounding


@dataclass(frozen=True)
class Score:
    """The outcome for one held value."""

    change: float  # in the held value, to fit best
    explained: float  # the share of the squared residual that goes, in the block that gains most
    gain: float  # the fall in chi-square, over all blocks
    block: int


class ScoreTest:
    """The fit, linearized at its optimum. Values on a bound stay there."""

    def __init__(self, problem: LeastSquares, solution: Solution, pinned: np.ndarray) -> None:
        likelihood, point = solution.optimum(problem)
        self._space, self._values, self._scaled = problem.space, solution.values, point.scaled
        self._jacobians, self.residuals = problem.split(point.columns.T), problem.split(point.residuals)
        self._weights: list[np.ndarray] = []
        misses, derivatives = likelihood.prior(self._scaled)
        curvature, self._prior_gradient = np.diag(derivatives**2), misses * derivatives
        for index, (jacobian, residuals) in enumerate(zip(self._jacobians, self.residuals, strict=True)):
            robust = weights_and_bends(solution.loss, residuals, likelihood.knees[index])[0]
            self._weights.append(robust / likelihood.variance(index, residuals))
            curvature += (jacobian.T * self._weights[-1]) @ jacobian
        self._inverse = invert(curvature, silent_columns(problem, point.columns.T) | pinned).matrix
        self._gradient = self._prior_gradient + self._overlap(dict(enumerate(self.residuals)))

    def response(self, column: Column) -> np.ndarray:
        """How far each fitted value moves to make up for a change in the residuals, in its own unit."""
        return -self._space.derivatives(self._scaled) * (self._inverse @ self._overlap(column))

    def effects(self, block: int) -> np.ndarray:
        """The deviation that doubling each value would add to a block, to first order."""
        return self._jacobians[block].std(0) * np.abs(self._values) / self._space.derivatives(self._scaled)

    def refitted(self, column: Column, change: float = 1.0) -> np.ndarray:
        """The fitted values after `change` times that, within their bounds."""
        return np.clip(self._values + change * self.response(column), self._space.lower, self._space.upper)

    def allow_for(self, column: Column) -> np.ndarray:
        """Takes a known change out of the residuals, if that helps. Gives the share that goes, by block."""
        left = self._projected(column)
        changed = [old + more for old, more in zip(self.residuals, left, strict=True)]
        before, after = self._squares(self.residuals), self._squares(changed)
        if after.sum() >= before.sum():
            return np.zeros(len(before))
        self.residuals = changed
        self._gradient = self._prior_gradient + self._overlap(dict(enumerate(changed)))
        return 1 - after / np.maximum(before, 1e-300)

    def score(self, column: Column, level: float) -> Score | None:
        """None if noise alone would favour this column as much, in the share `level` of all logs."""
        overlap = self._overlap(column)
        whole = sum(float(self._weights[index] @ rows**2) for index, rows in column.items())
        information = whole - overlap @ self._inverse @ overlap
        score = sum(self._weights[index] @ (rows * self.residuals[index]) for index, rows in column.items())
        score -= overlap @ self._inverse @ self._gradient
        if not information > _ABSORBED * whole:
            return None
        before = self._squares(self.residuals)
        counts = np.array([len(rows) for rows in self.residuals])
        least_noise = min(before[index] / counts[index] for index in column)
        if score**2 < information * least_noise * special.ndtri(level / 2) ** 2 / 2:
            return None  # plainly nothing, which spares a clean log the spectrum
        change, projected = -score / information, self._projected(column)
        left = [old + change * more for old, more in zip(self.residuals, projected, strict=True)]
        if self._chance(score, projected, left) > level:
            return None
        gains = before - self._squares(left)
        block = int(np.argmax(gains))
        return Score(float(change), float(gains[block] / before[block]), float(gains.sum()), block)

    def _chance(self, score: float, projected: list[np.ndarray], left: list[np.ndarray]) -> float:
        """That noise gives such a score, if it is correlated and uneven as what would be left is."""
        correlated = uneven = white = 0.0
        for weights, rows, residuals in zip(self._weights, projected, left, strict=True):
            pulls = weights * residuals
            correlated += float(score_covariance(rows[None], pulls)[0, 0])
            uneven += float(rows**2 @ pulls**2)
            white += float(rows @ rows * np.mean(pulls**2))
        if not white:
            return 0.0
        spare = sum(map(len, left)) - len(self._space) - 1
        # Correlated samples count as fewer, and the fit has taken its share of the slowest noise.
        inflation = max(correlated / white, 1.0)
        freedom = max(spare / inflation / min(inflation, 2.0), min(spare, 4))
        if freedom < 1:
            return 1.0
        variance = max(correlated, white) * max(uneven / white, 1.0) * sum(map(len, left)) / spare
        return float(2 * special.stdtr(freedom, -abs(score) / np.sqrt(variance)))

    def _overlap(self, column: Column) -> np.ndarray:
        terms = ((self._weights[index] * rows) @ self._jacobians[index] for index, rows in column.items())
        return sum(terms, np.zeros(len(self._space)))

    def _projected(self, column: Column) -> list[np.ndarray]:
        """The part of a column that no fitted value can make up for."""
        step = self._inverse @ self._overlap(column)
        return [column.get(index, 0.0) - jacobian @ step for index, jacobian in enumerate(self._jacobians)]

    def _squares(self, residuals: list[np.ndarray]) -> np.ndarray:
        return np.array([weights @ rows**2 for weights, rows in zip(self._weights, residuals, strict=True)])
