"""Finds the windows' starting states for given values, so that the solvers see those values alone.

This is variable projection. A window meets only its neighbours, so the states' normal equations are block
tridiagonal, and time and memory grow in step with the log.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...solvers.jacobians import Point
from ...solvers.likelihood import Likelihood, Quadratic, softened_squares, weights_and_bends
from .windows import Shot, Windows

_MOST_STEPS = 4  # for one set of values; the next set goes on from there
_FIRST_SHARES, _AIMING_STIFFNESS = (0.2, 0.5), 1e-4
_SETTLED = 1e-3  # of the cost; a step that promises less is taken on trust
_LEAST_DAMPING = 1e-13
_LEAST_WEIGHT = 1e-4  # of the heaviest, for a coordinate that no sensor sees


class JoinedLikelihood(Likelihood):
    """Adds the squares of the rows that follow the sensors': the jumps, already weighted."""

    @np.errstate(all="ignore")
    def __call__(self, point: Point) -> Quadratic:
        data, rows = super().__call__(point), slice(sum(self.counts(np.inf)), None)
        jumps, columns = point.residuals[rows], point.columns[:, rows]
        if not np.isfinite(data.value):
            return data
        return replace(
            data,
            value=data.value + jumps @ jumps / 2,
            gradient=data.gradient + columns @ jumps,
            curvature=data.curvature + columns @ columns.T,
        )


@dataclass(frozen=True)
class _Weighed:
    shot: Shot
    cost: float  # infinite if a window diverged
    weights: np.ndarray  # (rows,)

    def absorber(self, damping: float = 0.0) -> Callable[[np.ndarray], np.ndarray]:
        """A function that gives the change of the starts that best cancels a change of the rows."""
        jacobian = self.shot.by_starts
        weighted = (sparse.diags_array(self.weights) @ jacobian).T
        normal = weighted @ jacobian
        normal = normal + sparse.diags_array((damping + _LEAST_DAMPING) * normal.diagonal())
        factors = splu(normal.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0.0)
        return lambda rows: -factors.solve(weighted @ rows)


@dataclass(frozen=True)
class _Path:
    """The best starts for some values, and how they follow those values."""

    values: np.ndarray
    starts: np.ndarray
    jacobian: np.ndarray
    cost: float


class Joins:
    """One experiment's windows, pulled together with a given stiffness."""

    def __init__(self, windows: Windows, blocks: Sequence[int], values: np.ndarray) -> None:
        self._windows, self._blocks = windows, blocks
        starts = windows.first_starts
        self._best = _Path(values, starts, np.zeros((len(starts), len(values))), np.inf)

    def aim(self, likelihood: Likelihood, values: np.ndarray) -> None:
        """Brings the starts near the data from each window's first samples, which depend on them simply."""
        for share in _FIRST_SHARES:
            self.tighten(likelihood, _AIMING_STIFFNESS, values, share)
            self.linearize(values)

    def tighten(self, likelihood: Likelihood, stiffness: float, values: np.ndarray, share: float = 1) -> None:
        """At a stiffness of 1, a jump costs as much as the misfit that it would cause in a typical window.

        Only the first `share` of each window is compared.
        """
        self._likelihood, self._best = likelihood, replace(self._best, cost=np.inf)
        sizes = [len(likelihood.blocks[block].times) for block in self._blocks]
        self._edges = np.cumsum(sizes)
        self._variances = np.repeat(likelihood.noises[self._blocks] ** 2, sizes)
        self._variances[self._windows.clock(values) % 1 > share] = np.inf
        jacobian = self._windows.shoot(values, self._guess(values)).by_starts[: self._edges[-1]]
        seen = np.nan_to_num(jacobian.power(2).T @ (1 / self._variances)).reshape(-1, self._windows.size)
        typical = np.median(seen, axis=0)
        typical = np.maximum(typical, _LEAST_WEIGHT * typical.max() or 1 / self._variances.min())
        self._stiffness = np.tile(stiffness * typical, len(seen))

    def _guess(self, values: np.ndarray) -> np.ndarray:
        return self._best.starts + self._best.jacobian @ (values - self._best.values)

    @np.errstate(all="ignore")
    def _weigh(self, values: np.ndarray, starts: np.ndarray) -> _Weighed:
        shot, loss = self._windows.shoot(values, starts), self._likelihood.loss
        *pieces, jumps = np.split(shot.residuals, self._edges)
        pairs = list(zip(pieces, self._likelihood.knees[self._blocks], strict=True))
        squares = np.concatenate([softened_squares(loss, *pair) for pair in pairs])
        trust = np.concatenate([weights_and_bends(loss, *pair)[0] for pair in pairs])
        cost = (squares @ (1 / self._variances) + jumps**2 @ self._stiffness) / 2
        sound = np.isfinite(cost + np.square(shot.by_starts.data).sum() + np.square(shot.by_values).sum())
        weights = np.concatenate([trust / self._variances, self._stiffness])
        return _Weighed(shot, cost if sound else np.inf, weights)

    def _stepped(self, values: np.ndarray, here: _Weighed, damping: float) -> _Weighed:
        return self._weigh(values, here.shot.starts + here.absorber(damping)(here.shot.residuals))

    def _settle(self, values: np.ndarray, here: _Weighed) -> tuple[_Weighed, np.ndarray]:
        """Levenberg-Marquardt on the starts. Also returns a last step that is too short to need a run."""
        damping = 0.0
        for _ in range(_MOST_STEPS):
            step = here.absorber()(here.shot.residuals)
            if (here.shot.by_starts @ step) ** 2 @ here.weights / 2 < _SETTLED * here.cost:
                return here, step
            trial = self._stepped(values, here, damping)
            if here.cost <= trial.cost < np.inf:  # a good step may open stiff joins, which the next closes
                trial = self._stepped(values, trial, damping)
            if trial.cost < here.cost:
                here, damping = trial, damping / 10
            else:
                damping = max(30 * damping, 1e-4)
        return here, np.zeros_like(here.shot.starts)

    def linearize(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sensors' rows and the weighted jumps, and their Jacobian by the values as the starts follow."""
        here = self._weigh(values, self._guess(values))
        if here.cost == np.inf:
            return np.full_like(here.shot.residuals, np.nan), np.zeros_like(here.shot.by_values)
        here, step = self._settle(values, here)
        shot = here.shot
        jacobian = here.absorber()(shot.by_values)
        if here.cost < self._best.cost:
            self._best = _Path(values, shot.starts + step, jacobian, here.cost)
        scales = np.concatenate([np.ones(self._edges[-1]), np.sqrt(self._stiffness)])
        residuals = shot.residuals + shot.by_starts @ step
        columns = shot.by_values + shot.by_starts @ jacobian
        return scales * residuals, scales[:, None] * columns
