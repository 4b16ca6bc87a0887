"""Keeps a search on the stable side of the time step's limit."""

from collections.abc import Callable

import numpy as np

from .gauss_newton import Box
from .space import Space

_BISECTIONS = 12
_MOST_STRETCHED = 8  # coordinates; each costs a bisection
_NO_WORSE = 1.01  # leaves room for values that have a slight part in an unstable start's mode


class Guard:
    """Judges scaled points. From a start that is unstable, it allows what is no worse."""

    def __init__(self, space: Space, stability: Callable[[np.ndarray], float] | None) -> None:
        self._space, self._stability = space, stability
        self._known: dict[bytes, float] = {}

    def _number(self, scaled: np.ndarray) -> float:
        key = scaled.tobytes()
        if key not in self._known and self._stability:
            self._known[key] = float(self._stability(self._space.to_values(scaled)))
        return self._known.get(key, 0.0)

    def allows(self, scaled: np.ndarray) -> bool:
        if (number := self._number(scaled)) < 1:
            return True
        start = self._number(self._space.scaled_start)
        return not start < 1 and not number > _NO_WORSE * start

    def last_allowed(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """The furthest stable point on the line from a stable one towards an unstable one."""
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.allows(middle) else (inside, middle)
        return inside

    def fence(self, inside: np.ndarray, outside: np.ndarray, box: Box) -> tuple[Box, np.ndarray]:
        """Narrows a box to stop the coordinates that drive a step over the limit, and marks them."""
        edge = self.last_allowed(inside, outside)
        rises = np.array([self._number(edge + move) for move in np.diag(outside - edge)]) - self._number(edge)
        rises = np.nan_to_num(rises, nan=1e9, posinf=1e9)
        guilty = rises >= 0.1 * rises.max()
        # Only the steepest of a damper's slopes counts, so the others may have room left at the edge.
        for index in np.flatnonzero(guilty) if 1 < guilty.sum() <= _MOST_STRETCHED else ():
            edge = self.last_allowed(edge, np.where(np.arange(len(edge)) == index, outside, edge))
        low = np.where(guilty & (outside < inside), edge, box[0])
        return (low, np.where(guilty & (outside > inside), edge, box[1])), guilty
