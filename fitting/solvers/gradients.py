"""Residuals and the objective's gradient by reverse mode, at a cost that doesn't grow with the values."""

from collections.abc import Iterator
from functools import cache

import jax
import numpy as np
from jax import Array

from ..devices import over_lanes
from .jacobians import Linearizer, Point
from .likelihood import Likelihood

_RUNS = 5.0  # what a gradient costs, in simulations
_MOST_LANES = 64  # at once, since reverse mode stores the run of each
_PROBES = 8  # they give each value's scale to about a quarter


class Gradients(Linearizer):
    """Its points have a gradient in place of the Jacobian's columns."""

    def __init__(self, likelihood: Likelihood, starts: int = 1) -> None:
        self.space, self.evaluations, self._likelihood = likelihood.space, 0, likelihood
        self._rows, self._width = sum(likelihood.counts(np.inf)), min(starts, _MOST_LANES)
        self._program = cache(lambda width: over_lanes(self._pull_back, width))
        self.seconds = _RUNS * likelihood.problem.cost + 1e-3

    def _pull_back(self, scaled: Array, args: tuple, weights: tuple[Array, Array]) -> tuple[Array, Array]:
        """The residuals, and the gradient of a weighted sum of the objective and the residuals."""
        (_, residuals), pull_back = jax.vjp(
            lambda point: self._likelihood.traced(self.space.traced_values(point), *args), scaled
        )
        return residuals, pull_back(weights)[0]

    def __call__(self, scaled: np.ndarray, horizon: float = np.inf) -> Iterator[Point]:
        width = self._width if scaled.shape[1] > 1 else 1
        for first in range(0, scaled.shape[1], width):
            batch = scaled[:, first : first + width]
            lanes = batch.shape[1]
            self.evaluations += lanes
            weights = np.ones(lanes), np.zeros((self._rows, lanes))
            found = self._program(width)(batch, self._likelihood.arguments(horizon, lanes), weights)
            for column, residuals, gradient in zip(
                batch.T, *(one.T.astype(float) for one in found), strict=True
            ):
                yield Point(column.copy(), horizon, residuals, np.zeros((0, self._rows)), gradient)

    def diagonal(self, point: Point) -> np.ndarray:
        """Hutchinson's estimate of the curvature's diagonal: the mean of (Jᵀz)² over random signs z."""
        likelihood, generator = self._likelihood, np.random.default_rng(0)
        weights, squares = np.zeros((self._rows, 1)), np.zeros(len(self.space))
        for index, rows in likelihood.rows(point.horizon):
            weights[rows] = likelihood.variance(index, point.residuals[rows]) ** -0.5
        given = point.scaled[:, None], likelihood.arguments(point.horizon, 1)
        for _ in range(_PROBES):
            signs = generator.choice([-1.0, 1.0], weights.shape)
            squares += self._program(1)(*given, (np.zeros(1), signs * weights))[1][:, 0].astype(float) ** 2
        self.evaluations += _PROBES
        return squares / _PROBES + likelihood.prior(point.scaled)[1] ** 2
