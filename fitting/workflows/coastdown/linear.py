"""The road load as a linear regression, which tells before the fit what the runs can show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from jaxbeam.build import Settings

from ...experiments.rigs.rig import Series
from ...study.schema import Experiment

_POINTS_IN_A_COAST = 24  # means of neighbouring samples, whose errors are nearly independent
_FEWEST_SPARE_RUNS = 2  # with one, the scatter between runs is known only to a factor of twelve


@dataclass(frozen=True)
class Rows:
    """One run's share of the regression. The `headwind` coefficient is the wind times the drag area."""

    response: np.ndarray
    terms: dict[str, np.ndarray]
    absorbed: int = 0  # unknowns of its own, which were taken out of both


def _forces(run: Experiment, speed: np.ndarray, mass: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The slowing from one unit of each unknown, and from what is stated."""
    air, way, inertia = speed + run.headwind, -1.0 if run.reverse else 1.0, mass + run.rotating_mass
    forces = {
        "drag_area": run.air_density / 2 * air * np.abs(air),
        "rolling_force": np.ones(len(speed)),
        "f1": speed,
        "grade": np.full(len(speed), way * mass * Settings.gravity),
        "headwind": way * run.air_density * np.abs(air),
        "wind_squared": run.air_density / 2 * np.sign(air),
    }
    stated = run.f1 * speed + mass * Settings.gravity * run.grade
    return {key: force / inertia for key, force in forces.items()}, stated / inertia


def bin_rows(run: Experiment, speed: np.ndarray, slowing: np.ndarray, mass: float) -> Rows:
    terms, stated = _forces(run, speed, mass)
    return Rows(slowing - stated, terms)


def coast_rows(run: Experiment, coast: Series, mass: float) -> Rows:
    """The speed that is lost is the slowing's integral, so no noisy derivative is needed."""
    terms, stated = _forces(run, coast.values, mass)
    rates, pieces = np.column_stack([stated, *terms.values()]), []
    for rows in np.split(np.arange(len(coast.time)), np.searchsorted(coast.time, coast.restarts)):
        if len(rows):
            steps = np.diff(coast.time[rows])[:, None] * (rates[rows[1:]] + rates[rows[:-1]]) / 2
            lost = np.cumsum(np.vstack([np.zeros(rates.shape[1]), steps]), 0)
            lost[:, 0] = -coast.values[rows] - lost[:, 0]
            parts = np.array_split(lost, min(_POINTS_IN_A_COAST, len(rows)))
            means = np.array([part.mean(0) for part in parts])
            pieces.append(means - means.mean(0))
    response, *columns = np.vstack(pieces).T
    return Rows(response, dict(zip(terms, columns, strict=True)), len(pieces))


class Regression:
    def __init__(self, runs: Sequence[Rows], names: Sequence[str]) -> None:
        self._runs, self._names = runs, list(names)
        self._basis = np.column_stack([self._term(name) for name in names])
        self._response = np.concatenate([run.response for run in runs])
        self._inverse = np.linalg.pinv(self._basis)
        self._found = self._inverse @ self._response
        self.values: dict[str, float] = dict(zip(names, self._found.tolist(), strict=True))
        self._residuals = self._response - self._basis @ self._found
        self._freedom = len(self._response) - len(names) - sum(run.absorbed for run in runs)
        self._is_determined = self._freedom > 0 and np.linalg.matrix_rank(self._basis) == len(names)
        self._gains = np.linalg.norm(self._inverse, axis=1)  # each value's deviation for a noise of 1

    @property
    def misfit(self) -> float:
        """The residuals' size, as a share of the response's."""
        return float(np.linalg.norm(self._residuals) / np.linalg.norm(self._response))

    def _term(self, name: str) -> np.ndarray:
        return np.concatenate([run.terms[name] for run in self._runs])

    def moves(self, held: str) -> dict[str, float]:
        """How each value would change if one unit of a term that is left out were allowed for."""
        return dict(zip(self._names, (-self._inverse @ self._term(held)).tolist(), strict=True))

    def reach(self, name: str, kinds: int) -> float:
        """Half of a value's 95% interval. `kinds` counts the sets of runs that repeat each other."""
        return float(self._reaches(kinds)[self._names.index(name)])

    def equivalent_noise(self, kinds: int) -> float:
        """The white noise, if it were known exactly, under which no interval would be too narrow."""
        return float(np.max(self._reaches(kinds) / self._gains) / special.ndtri(0.975))

    def has_repeats(self, kinds: int) -> bool:
        return len(self._runs) - kinds >= _FEWEST_SPARE_RUNS

    def _reaches(self, kinds: int) -> np.ndarray:
        """The wider of what the scatter within runs gives, and what leaving out each run in turn does.

        A gust or a warming tyre moves a whole run, so its points are not independent.
        """
        if not self._is_determined:
            return np.full(len(self._names), np.inf)
        misses, squares = self._residuals, max(float(self._residuals @ self._residuals), 1e-300)
        if self.has_repeats(kinds):
            owner = np.repeat(np.arange(len(self._runs)), [len(run.response) for run in self._runs])
            others = (owner != run for run in range(len(self._runs)))
            shifts = np.array([np.linalg.lstsq(self._basis[kept], misses[kept])[0] for kept in others])
            spread = np.sqrt((len(shifts) - 1) * shifts.var(0))
            between, alike = special.stdtrit(len(self._runs) - kinds, 0.975) * spread, 0.0
        else:
            between, alike = 0.0, float(np.clip(misses[1:] @ misses[:-1] / squares, 0.0, 0.95))
        worth = (1 - alike) / (1 + alike)  # of a point whose neighbours err alike
        quantile = special.stdtrit(max(self._freedom * worth, 1), 0.975)
        return np.maximum(quantile * np.sqrt(squares / self._freedom / worth) * self._gains, between)
