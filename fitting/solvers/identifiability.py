"""Which parameters a Jacobian can tell apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from .noise import spread
from .records import Identifiability

if TYPE_CHECKING:
    from .records import Problem

_TRADE_OFF = 0.95  # correlation


@dataclass(frozen=True)
class Inverse:
    """A curvature matrix inverted in the directions that the data sees."""

    matrix: np.ndarray
    silent: np.ndarray  # (parameters,) with no effect at all
    blind: np.ndarray  # (parameters, directions) orthonormal in units of `norms`: combinations with no effect
    norms: np.ndarray

    @property
    def tangled(self) -> np.ndarray:
        """The parameters whose effect others can cancel exactly."""
        return np.linalg.norm(self.blind, axis=1) > 0.01

    def reasons(self, names: tuple[str, ...]) -> dict[str, str]:
        found = {names[i]: "it has no effect on any sensor" for i in np.flatnonzero(self.silent)}
        links = np.abs(self.blind @ self.blind.T)
        for i in np.flatnonzero(self.tangled):
            others = [names[j] for j in np.flatnonzero(links[i] > 0.01 * links[i, i]) if j != i]
            found[names[i]] = (
                f"a change in it can be cancelled exactly by {', '.join(others) or 'the others'}"
            )
        return found


def silent_columns(problem: Problem, jacobian: np.ndarray) -> np.ndarray:
    """The parameters with no prior whose columns of a (rows, parameters) Jacobian hold only rounding."""
    effect = np.zeros(len(problem.space))
    for block, rows in zip(problem.blocks, problem.split(jacobian), strict=True):
        effect = np.maximum(
            effect, np.sqrt(np.einsum("ri,ri->i", rows, rows) / max(len(rows), 1)) / spread(block)
        )
    rounding = max(1e-10, 10 * float(jnp.finfo(jnp.result_type(float)).eps))
    return (effect < rounding) & np.array([one.prior is None for one in problem.space.dimensions], bool)


def invert(curvature: np.ndarray, silent: np.ndarray) -> Inverse:
    norms = np.where(silent, 1.0, np.sqrt(np.maximum(np.diag(curvature), np.finfo(float).tiny)))
    unit = np.where(silent | silent[:, None], np.eye(len(norms)), curvature / np.outer(norms, norms))
    strengths, directions = np.linalg.eigh(unit)
    seen = strengths > max(1e-12, (300 * float(jnp.finfo(jnp.result_type(float)).eps)) ** 2)
    matrix = (directions[:, seen] / strengths[seen]) @ directions[:, seen].T / np.outer(norms, norms)
    return Inverse(np.where(silent | silent[:, None], 0.0, matrix), silent, directions[:, ~seen], norms)


def correlation_of(covariance: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """NaN in the rows and columns of the unknown parameters."""
    sigmas = np.sqrt(np.where(unknown | (np.diag(covariance) <= 0), np.nan, np.diag(covariance)))
    return np.clip(covariance / np.outer(sigmas, sigmas), -1, 1)


def trade_offs(
    names: tuple[str, ...], inverse: Inverse, covariance: np.ndarray
) -> list[tuple[str, str, float]]:
    """The pairs that can stand in for each other, the closest first."""
    exact = correlation_of(inverse.blind @ inverse.blind.T, ~inverse.tangled)
    correlation = np.where(
        np.isnan(exact), correlation_of(covariance, inverse.silent | inverse.tangled), exact
    )
    pairs = np.argwhere(np.triu(np.abs(correlation) > _TRADE_OFF, 1))
    return sorted(
        ((names[i], names[j], float(correlation[i, j])) for i, j in pairs), key=lambda p: -abs(p[2])
    )


def identify(problem: Problem, jacobian: np.ndarray, curvature: np.ndarray) -> Identifiability:
    """What the data can't determine at any noise level, which is all that can be said before the fit."""
    names = problem.space.names
    inverse = invert(curvature, silent_columns(problem, jacobian))
    return Identifiability(inverse.reasons(names), trade_offs(names, inverse, inverse.matrix))
