"""Rounds designs for the user's files, and sees that the rounded ones still meet every limit."""

from dataclasses import dataclass

import numpy as np

from ..notation import WRITTEN_DIGITS, as_written
from ..solvers.space import Space
from ..solvers.stability import Guard
from .merit import MARGIN, Merit
from .scenarios import Bench
from .search import Search

PLAIN_DIGITS = 4
_CORRECTIONS = 2


@dataclass(frozen=True)
class Rounded:
    """Designs as they are written, with their exact tables under the study's laws and the sharp ones."""

    values: np.ndarray  # (parameters, lanes)
    table: np.ndarray  # (criteria, scenarios, lanes)
    sharp: np.ndarray


def rounded(values: np.ndarray, space: Space, digits: int) -> np.ndarray:
    """To significant digits of the value or, for a position with a narrow range, of that range."""
    span = (space.upper - space.lower)[:, None]
    size = np.where(space.logarithmic[:, None] | np.isinf(span), np.minimum(np.abs(values), span), span)
    step = 10.0 ** (np.floor(np.log10(np.where(size > 0, size, 1.0))) + 1 - digits)
    on_bound = (values == space.lower[:, None]) | (values == space.upper[:, None])
    near = np.vectorize(as_written)(np.where(on_bound, values, np.round(values / step) * step))
    return np.clip(near, space.lower[:, None], space.upper[:, None])


@dataclass(frozen=True)
class Checker:
    bench: Bench
    sharp: Bench
    merit: Merit
    guard: Guard

    def measured(self, values: np.ndarray) -> Rounded:
        scaled = self.bench.space.to_scaled(values)
        table = self.bench.measure(scaled)[1]
        return Rounded(values, table, table if self.sharp is self.bench else self.sharp.measure(scaled)[1])

    def settle(self, search: Search, *, may_continue: bool) -> Rounded:
        """Where rounding or the sharp laws pass a limit, the search goes on with a tighter one."""
        designs = self._round(search)
        for _ in range(_CORRECTIONS if may_continue else 0):
            excess = np.maximum(self.merit.excess(designs.table), self.merit.excess(designs.sharp))
            excess = np.nan_to_num(excess) - self.merit.allowance
            worth = search.done & ~search.hopeless & (self.merit.allowance == 0)
            if not (further := np.where(worth & (excess > 0), excess + MARGIN, 0.0)).any():
                break
            search.tighten(further)
            search.run()
            designs = self._round(search)
        return designs

    def _round(self, search: Search) -> Rounded:
        space = self.bench.space
        values = space.to_values(search.best)
        designs = self.measured(rounded(values, space, PLAIN_DIGITS))
        spoilt = (self.merit.broken(designs.table) & ~self.merit.broken(search.best_table)).any(axis=0)
        spoilt |= [not self.guard.allows(point) for point in space.to_scaled(designs.values).T]
        if not spoilt.any():
            return designs
        return self.measured(np.where(spoilt, rounded(values, space, WRITTEN_DIGITS), designs.values))
