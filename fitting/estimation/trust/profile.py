"""Profile likelihood: the best fit that the other parameters can reach while one is held."""

import numpy as np

from ...solvers.gauss_newton import Lane, Tolerance
from ...solvers.jacobians import Linearizer
from ...solvers.likelihood import Likelihood, Quadratic
from ...solvers.records import LeastSquares
from ...solvers.search import Solution
from .ends import AT_95_PERCENT
from .intervals import Trust

_STOPS = np.array([0.35, 0.7, 1.0, 1.4, 2.0])  # in half-widths of the interval
_UNKNOWN_REACH = 1.0  # scaled units, for a parameter with no interval


def _refit(likelihood: Likelihood, linearizer: Linearizer, start: np.ndarray, held: int) -> Quadratic:
    lane = Lane(likelihood.space, likelihood(linearizer.at(start)), held=np.arange(len(start)) == held)
    for _ in range(20):
        if (trial := lane.propose(Tolerance(0.01, 1e-7))) is None:
            break
        lane.consider(likelihood(linearizer.at(trial)))
    return lane.here


def profile(
    problem: LeastSquares, solution: Solution, trust: Trust, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Rising values of one parameter, and how far chi-square rises at each.

    The rise allows for correlated residuals as the intervals do, so 3.84 marks 95%.
    """
    space, spread, index = problem.space, trust.spread, problem.space.names.index(name)
    if spread is None or solution.jacobian is None:
        return solution.values[[index]], np.zeros(1)
    likelihood, point = solution.optimum(problem)
    best, linearizer = likelihood(point), solution.linearizer or Linearizer(problem)
    reach, weight, valley = _UNKNOWN_REACH, 1 / best.excess, np.eye(len(space))[index]
    if trust.status[name] in ("ok", "at_bound") and spread.reach[index] > 0:
        reach, plain = spread.reach[index], spread.inverse.matrix[index]
        weight, valley = AT_95_PERCENT * plain[index] / reach**2, plain / plain[index]
    found = {best.scaled[index]: 0.0}
    for side in (-1, 1):
        here = best
        for target in best.scaled[index] + side * reach * _STOPS:
            move = np.clip(valley * (target - here.scaled[index]), -1.0, 1.0)
            start = here.scaled + move
            start[index] = target
            if (start := space.clip(start))[index] in found:
                break
            here = _refit(likelihood, linearizer, start, index)
            if not np.isfinite(here.value):
                break
            found[start[index]] = 2 * weight * (here.value - best.value)
    scaled = np.repeat(best.scaled[:, None], len(found), 1)
    scaled[index] = sorted(found)
    return space.to_values(scaled)[index], np.array([found[stop] for stop in sorted(found)])
