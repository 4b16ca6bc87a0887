"""The one objective that every method minimizes: the negative log-likelihood, with robust losses and priors.

A sensor with stated noise adds half its chi-square. One without adds n/2 log(mean square), which is the same
with the noise set to its own best estimate, so sensors in different units need no weights from the user.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from .jacobians import Point
from .noise import robust_sigma, spread, white_noise
from .records import LeastSquares

# Where each loss leaves the square, in sigmas, so that it keeps 95% efficiency on Gaussian noise.
KNEES = {"squares": np.inf, "huber": 1.345, "soft_l1": 1.287, "cauchy": 2.385}
_TETHER = 1.0  # scaled units; holds what a short horizon can't yet see near its start


def check_loss(loss: str) -> None:
    if loss not in KNEES:
        raise InputError(f"unknown loss {loss!r}.{suggest(loss, list(KNEES))} Use {', '.join(KNEES)}.")


def softened_squares(loss: str, residuals: Any, knee: Any, xp: ModuleType = np) -> Any:
    """The squared residuals, growing more slowly beyond the knee."""
    if loss == "squares":
        return residuals**2
    if loss == "huber":
        inner = xp.minimum(xp.abs(residuals), knee)
        return inner * (2 * xp.abs(residuals) - inner)
    square = (residuals / knee) ** 2
    return knee**2 * (xp.log1p(square) if loss == "cauchy" else 2 * square / (xp.sqrt(1 + square) + 1))


def weights_and_bends(loss: str, residuals: np.ndarray, knee: float) -> tuple[np.ndarray, np.ndarray]:
    """Half the softened square's slope over the residual, and half its second derivative."""
    square = (residuals / knee) ** 2
    if loss == "huber":
        return 1 / np.sqrt(np.maximum(square, 1.0)), (square <= 1).astype(float)
    if loss == "cauchy":
        return 1 / (1 + square), (1 - square) / (1 + square) ** 2
    weights = 1 / np.sqrt(1 + square)
    return weights, weights**3


@dataclass(frozen=True)
class Quadratic:
    """The objective near one point. Its value is infinite if the simulation or its Jacobian diverged."""

    scaled: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: np.ndarray  # Gauss-Newton's
    misfit: float = np.inf  # RMS residual as a share of the signal's spread; a geometric mean over blocks
    excess: float = 1.0  # chi-square per sample, if above 1
    rows: int = 0
    redundancy: float = 1.0  # how many neighbouring samples count as one, their residuals being alike

    def gain(self, step: np.ndarray) -> float:
        """The fall in value that a step promises."""
        return -float(self.gradient @ step + step @ self.curvature @ step / 2)


class Likelihood:
    def __init__(self, problem: LeastSquares, loss: str = "squares") -> None:
        check_loss(loss)
        self.problem, self.space, self.loss = problem, problem.space, loss
        self.blocks = problem.blocks
        self.spreads = np.array([spread(block) for block in self.blocks])
        self.noises = np.array([white_noise(block) for block in self.blocks])
        self.knees = KNEES[loss] * self.spreads
        self._curvature = np.zeros((0, 0))
        self.tether = self.space.scaled_start
        self._held = self.noises**2 * [block.noise is not None for block in self.blocks]  # variances, or 0
        sizes = np.array([len(block.times) for block in self.blocks])
        self._firsts = np.cumsum(sizes) - sizes
        self._clocks = [
            np.maximum.accumulate(block.times) if part.integrates else None
            for part in problem.parts
            for block in part.blocks
        ]
        # Keeps a block that could be fitted exactly from outweighing all others, or from giving log(0).
        free_share = np.minimum(1.0, len(self.space) / np.maximum(sizes, 1)) * (len(sizes) > 1)
        rounding = max(1e-7, 100 * float(jnp.finfo(jnp.result_type(float)).eps))
        self._floors = free_share * self.noises**2 + (rounding * self.spreads) ** 2
        priors = [one.prior or (0.0, np.inf) for one in self.space.dimensions]
        self._prior_means, self._prior_sigmas = np.array(priors, float).reshape(-1, 2).T

    def counts(self, horizon: float) -> list[int]:
        """How many rows of each block lie within a horizon."""
        return [
            len(block.times) if clock is None else int(np.searchsorted(clock, horizon, "right"))
            for block, clock in zip(self.blocks, self._clocks, strict=True)
        ]

    def rows(self, horizon: float) -> Iterator[tuple[int, slice]]:
        """Each block that has rows within a horizon, with those rows."""
        for index, count in enumerate(self.counts(horizon)):
            if count:
                yield index, slice(self._firsts[index], self._firsts[index] + count)

    def rescale(self, point: Point) -> float:
        """Sets the robust loss's knees from a point's residuals. Returns their largest relative change."""
        if self.loss == "squares":
            return 0.0
        before = self.knees.copy()
        for index, rows in self.rows(point.horizon):
            least = self.noises[index] if self.blocks[index].noise else 1e-6 * self.spreads[index]
            if np.isfinite(sigma := robust_sigma(point.residuals[rows])):
                self.knees[index] = KNEES[self.loss] * max(sigma, least)
        return float(np.abs(np.log(self.knees / before)).max())

    def term(self, index: Any, count: Any, total: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """A block's share of the objective and the variance that weighs it, from its sum of squares.

        `index` may be an array of blocks that all have a stated noise, or all have none.
        """
        if self._held[index].all():
            return total / self._held[index] / 2, self._held[index]
        variance = total / xp.maximum(count, 1) + self._floors[index]
        return count / 2 * xp.log(variance / self.noises[index] ** 2), variance

    def variance(self, index: int, residuals: np.ndarray) -> float:
        """What a block's squares are divided by."""
        total = softened_squares(self.loss, residuals, self.knees[index]).sum()
        return float(self.term(index, len(residuals), total)[1])

    def hold_weights(self, point: Point) -> None:
        """Takes each block's variance at a point as stated, which makes the objective half a chi-square."""
        for index, rows in self.rows(point.horizon):
            self._held[index] = self.variance(index, point.residuals[rows])

    def prior(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each prior's residual in sigmas, and its derivative by scaled coordinate."""
        misses = (self.space.to_values(scaled) - self._prior_means) / self._prior_sigmas
        return misses, self.space.derivatives(scaled) / self._prior_sigmas

    @np.errstate(all="ignore")
    def __call__(self, point: Point) -> Quadratic:
        """A point that has only a gradient is given the curvature of the last Jacobian, if there was one."""
        misses, derivatives = self.prior(point.scaled)
        known = slice(len(point.columns))
        value, gradient, curvature = (
            misses @ misses / 2,
            (misses * derivatives)[known],
            np.diag(derivatives[known] ** 2),
        )
        samples, chi_square, misfit, alike = 0, 0.0, 0.0, 0.0
        for index, rows in self.rows(point.horizon):
            residuals, columns = point.residuals[rows], point.columns[:, rows]
            if self.loss == "squares":
                total, weighted = residuals @ residuals, columns
            else:
                total = softened_squares(self.loss, residuals, self.knees[index]).sum()
                weighted = columns * weights_and_bends(self.loss, residuals, self.knees[index])[0]
            term, variance = self.term(index, len(residuals), total)
            value += term
            gradient += weighted @ residuals / variance
            curvature += weighted @ columns.T / variance
            samples += len(residuals)
            chi_square += total / variance
            misfit += len(residuals) * np.log(max(total / len(residuals) / self.spreads[index] ** 2, 1e-16))
            alike += len(residuals) * (residuals[1:] @ residuals[:-1]) / (residuals @ residuals or 1.0)
        if point.horizon < np.inf:
            stretch = (point.scaled - self.tether) * self.space.logarithmic / _TETHER
            value += stretch @ stretch / 2
            gradient += stretch[known] / _TETHER
            curvature += np.diag(self.space.logarithmic[known] / _TETHER**2)
        gradient = gradient if point.gradient is None else point.gradient
        if not (np.isfinite(value) and np.isfinite(curvature).all() and np.isfinite(gradient).all()):
            return Quadratic(point.scaled, np.inf, np.zeros_like(gradient), np.eye(len(curvature)))
        self._curvature = curvature = curvature if len(curvature) else self._curvature
        samples = max(samples, 1)
        misfit, excess = np.exp(misfit / samples / 2), max(1.0, chi_square / samples)
        redundancy = max(1.0, min((samples + alike) / max(samples - alike, 1.0), samples / 50, 100.0))
        return Quadratic(point.scaled, value, gradient, curvature, misfit, excess, samples, redundancy)

    def arguments(self, horizon: float, lanes: int) -> tuple[np.ndarray, ...]:
        """What `traced` takes after the values. They change between runs without a new compilation."""
        settings = (horizon, self.counts(horizon), self.knees, self.tether)
        return tuple(np.repeat(np.asarray(one, float)[..., None], lanes, -1) for one in settings)

    def traced(
        self, values: Array | Sequence[Array], horizon: Array, counts: Array, knees: Array, tether: Array
    ) -> tuple[Array, Array]:
        """The same value for compiled code, (lanes,), and the residuals, (rows, lanes)."""
        stacked = jnp.asarray(values)
        each = jnp.unstack(stacked)  # indexing would compile a kernel for each value's gradient
        parts = (part.residuals(each, horizon[0]) for part in self.problem.parts)
        residuals = jnp.concatenate([jnp.broadcast_to(rows, (len(rows), len(horizon))) for rows in parts])
        value, sizes = jnp.zeros_like(horizon), self.counts(np.inf)
        # Sensors that are alike go through together, so that many of them compile as quickly as one.
        for (size, _), alike in groupby(
            range(len(sizes)), lambda index: (sizes[index], self._held[index] > 0)
        ):
            blocks = np.array(list(alike))
            rows = residuals[self._firsts[blocks[0]] :][: len(blocks) * size].reshape(
                len(blocks), size, len(horizon)
            )
            within = jnp.where(jnp.arange(size)[:, None] < counts[blocks, None], rows, 0.0)
            totals = softened_squares(self.loss, within, knees[blocks, None], jnp).sum(1)
            value += self.term(blocks[:, None], counts[blocks], totals, jnp)[0].sum(0)
        logarithmic = self.space.logarithmic[:, None]
        misses = (stacked - self._prior_means[:, None]) / self._prior_sigmas[:, None]
        logarithms = jnp.log(jnp.where(logarithmic, stacked + self.space.shift[:, None], 1.0))
        stretch = jnp.where(logarithmic & (horizon < np.inf), (logarithms - tether) / _TETHER, 0.0)
        return value + (misses**2 + stretch**2).sum(0) / 2, residuals.astype(value.dtype)
