"""How hard a fit searches. It is planned from stated costs, never a clock, so a seed gives one fit."""

import numpy as np

from .gauss_newton import Tolerance
from .horizon import duration
from .jacobians import jacobian_seconds
from .records import LeastSquares, Options

# Planned seconds of one core.
EXPLORING = 4.0
CHECKING = 2.0  # for further starts after a single one has come close
RESCUE = 30.0  # for a second, wider search when the first ends far from the data
WAKING = 0.5  # for other starts of values that have no effect

_JACOBIANS_PER_START, _MOST_STARTS = 50, 16
_EXPENSIVE = 0.25  # s for a Jacobian, from which each one counts
_SHORT_LOG = 5.0  # s; an expensive simulation this short is first fitted whole
# Simulated values in one experiment. From the first, a gradient costs far less than a Jacobian. From the
# second, it makes up for the many more iterations that L-BFGS needs than Gauss-Newton.
_MANY_FOR_OPTAX, MANY_VALUES = 24, 200
# What the Jacobian of so many values may take: planned seconds, entries, and columns, whose cube is the work.
_MOST_SECONDS, MOST_ENTRIES, MOST_COLUMNS = 600.0, 2**25, 2000


def uses_reverse_mode(problem: LeastSquares, options: Options) -> bool:
    """Whether the search runs on gradients alone."""
    simulated = ~problem.space.direct
    most = max((simulated if one.uses is None else simulated[list(one.uses)]).sum() for one in problem.parts)
    return bool(
        most >= _MANY_FOR_OPTAX if options.by_optax else options.method == "auto" and most >= MANY_VALUES
    )


def affords_jacobian(problem: LeastSquares) -> bool:
    values, rows = len(problem.space), sum(len(block.times) for block in problem.blocks)
    fits = values * rows <= MOST_ENTRIES and values <= MOST_COLUMNS
    return values < MANY_VALUES or (fits and jacobian_seconds(problem) <= _MOST_SECONDS)


class Effort:
    def __init__(self, problem: LeastSquares, options: Options) -> None:
        self.seconds = jacobian_seconds(problem)
        self._duration, self._starts = duration(problem), options.starts
        expensive = self.seconds > _EXPENSIVE
        self.whole_log_first = expensive and self._duration <= _SHORT_LOG
        # A simulation in time is costly to start many times, and one start usually does.
        self.one_start = self._duration > 0 and options.starts is None
        # The more a Jacobian costs, the larger the share of a standard error that is left untaken.
        gain = float(np.clip(2 * self.seconds**2, 1e-4, 0.1))
        self.tolerance = Tolerance(gain, 1e-5 if expensive else 1e-7)
        self.iterations = 30 if expensive else 200  # of Gauss-Newton's last descent

    def jacobians(self, budget: float, horizon: float = np.inf) -> float:
        """How many fit into a budget of seconds."""
        share = min(1.0, 0.01 + horizon / self._duration) if horizon < np.inf else 1.0
        return budget / (self.seconds * share)

    def starts(self, budget: float, horizons: list[float]) -> int:
        affordable = self.jacobians(budget, *horizons[:1]) / _JACOBIANS_PER_START
        return self._starts or int(np.clip(affordable, 1, _MOST_STARTS))
