"""Which parameters a Jacobian can tell apart."""

from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from .noise import spread
from .records import Identifiability, LeastSquares

_TRADE_OFF = 0.95  # correlation
_CLEAR_PART = 0.01  # of a direction
_LEAST_PART = 1e-3  # a value that moves by less than this while others move by a whole scaled unit stays put


@dataclass(frozen=True)
class Inverse:
    """A curvature matrix inverted in the directions that the data sees."""

    matrix: np.ndarray
    silent: np.ndarray  # (parameters,) with no effect at all
    blind: np.ndarray  # (parameters, directions) orthonormal in units of `norms`: combinations with no effect
    norms: np.ndarray

    @cached_property
    def valley(self) -> np.ndarray:
        """The same combinations, orthonormal in scaled coordinates."""
        return np.linalg.qr(self.blind / self.norms[:, None])[0]

    @cached_property
    def tangled(self) -> np.ndarray:
        """The parameters that have a part in a combination with no effect.

        One with a weak effect, as a light damper's is beside its spring's, has a small part by effect though
        it moves as far as the others. It counts if that part is well above what rounding could leave.
        """
        part = np.linalg.norm(self.blind, axis=1)
        rounding = np.sqrt(_least_strength() * np.maximum(np.diag(self.matrix), 0.0)) * self.norms
        moves = np.linalg.norm(self.valley, axis=1) > _LEAST_PART
        return (part > _CLEAR_PART) | (moves & (part > 10 * rounding) & ~self.silent)

    def sees(self, gradient: np.ndarray) -> bool:
        """Whether a figure with this gradient stays put wherever the data is blind, as a ratio may."""
        unit, valley = gradient / self.norms, self.valley * self.tangled[:, None]
        return not (
            gradient[self.silent].any()
            or np.linalg.norm(unit @ self.blind) > _CLEAR_PART * np.linalg.norm(unit)
            or np.linalg.norm(gradient @ valley) > _CLEAR_PART * np.linalg.norm(gradient)
        )

    def reasons(self, names: tuple[str, ...]) -> dict[str, str]:
        found = {names[i]: "it has no effect on any sensor" for i in np.flatnonzero(self.silent)}
        links = np.abs(self.valley @ self.valley.T) * self.tangled
        for i in np.flatnonzero(self.tangled):
            others = [names[j] for j in np.flatnonzero(links[i] > _CLEAR_PART * links[i, i]) if j != i]
            found[names[i]] = (
                f"a change in it can be cancelled exactly by {', '.join(others) or 'the others'}"
            )
        return found


def silent_columns(problem: LeastSquares, jacobian: np.ndarray) -> np.ndarray:
    """The parameters with no prior whose columns of a (rows, parameters) Jacobian hold only rounding."""
    effect = np.zeros(len(problem.space))
    for block, rows in zip(problem.blocks, problem.split(jacobian), strict=True):
        effect = np.maximum(
            effect, np.sqrt(np.einsum("ri,ri->i", rows, rows) / max(len(rows), 1)) / spread(block)
        )
    rounding = max(1e-10, 10 * float(jnp.finfo(jnp.result_type(float)).eps))
    return (effect < rounding) & np.array([one.prior is None for one in problem.space.dimensions], bool)


def _least_strength() -> float:
    """The least eigenvalue of a curvature with a unit diagonal that is more than rounding."""
    return max(1e-12, (300 * float(jnp.finfo(jnp.result_type(float)).eps)) ** 2)


def invert(curvature: np.ndarray, silent: np.ndarray) -> Inverse:
    norms = np.where(silent, 1.0, np.sqrt(np.maximum(np.diag(curvature), np.finfo(float).tiny)))
    unit = np.where(silent | silent[:, None], np.eye(len(norms)), curvature / np.outer(norms, norms))
    strengths, directions = np.linalg.eigh(unit)
    seen = strengths > _least_strength()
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


def identify(problem: LeastSquares, jacobian: np.ndarray, curvature: np.ndarray) -> Identifiability:
    """What the data can't determine at any noise level, which is all that can be said before the fit."""
    names = problem.space.names
    inverse = invert(curvature, silent_columns(problem, jacobian))
    return Identifiability(inverse.reasons(names), trade_offs(names, inverse, inverse.matrix))
