"""How each objective and constraint responds to each design variable."""

from dataclasses import dataclass

import numpy as np

from ..study.schema import Constraint
from .scenarios import Bench

_SOFTNESS = 0.02
_LEAST_REACH = 0.05  # of a criterion's size, for one that starts near its own optimum


@dataclass(frozen=True)
class Sensitivity:
    """At one design."""

    values: np.ndarray  # (criteria,)
    jacobian: np.ndarray  # (parameters, criteria), by scaled coordinate


def sensitivity(bench: Bench, scaled: np.ndarray, table: np.ndarray) -> Sensitivity:
    """`table` is the exact one, (criteria, scenarios), of the design `scaled`."""
    count = len(bench.criteria)
    values, weights = np.zeros(count), np.zeros((*table.shape, count))
    for row, one in enumerate(bench.criteria):
        runs = np.flatnonzero(bench.counts[row])
        values[row] = one.over(table[row, runs])
        if one.worst:
            runs = runs[[np.argmin(np.abs(table[row, runs] - values[row]))]]
        weights[row, runs, row] = 1 / len(runs)
    jacobian = bench.pull_back(np.repeat(scaled[:, None], count, axis=1), np.full(count, _SOFTNESS), weights)
    return Sensitivity(values, jacobian)


def scales_of(bench: Bench, start: Sensitivity) -> np.ndarray:
    """How far each criterion can be moved. It makes the search the same in any units and about any offset."""
    reach = np.maximum(np.abs(start.jacobian).sum(axis=0), _LEAST_REACH * np.abs(start.values))
    for row, one in enumerate(bench.criteria):
        if one.target:
            reach[row] = one.target.size
        elif isinstance(one.table, Constraint):
            limits = np.array([limit for limit in (one.table.min, one.table.max) if limit is not None])
            nearest = limits[np.argmin(np.abs(limits - start.values[row]))]
            # A start far from the limit has a gradient that says little about that at the limit.
            reach[row] = np.clip(reach[row], _LEAST_REACH * abs(nearest), 2 * abs(nearest) or np.inf)
    return np.where(reach > 0, reach, 1.0)
