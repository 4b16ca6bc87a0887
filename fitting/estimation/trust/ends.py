"""Runs the model at the ends of each interval, to see whether the error really rises there.

An interval from the curvature holds only as far as the model is linear. Every run here uses the program that
the fit has already compiled.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...solvers.gauss_newton import Lane, Tolerance
from ...solvers.gradients import Gradients
from ...solvers.identifiability import Inverse, correlation_of, invert
from ...solvers.jacobians import Linearizer, jacobian_seconds
from ...solvers.likelihood import Quadratic
from ...solvers.records import LeastSquares
from ...solvers.search import Solution
from ...solvers.space import Space

AT_95_PERCENT = 3.841  # the rise in chi-square at an end
WIDEST = float(np.log(10.0))  # scaled units either way; a wider interval says nothing

# An end stands if the rise there, over what it should be, says that it is under 30% short or twice too far.
_STANDS = (0.6, 4.0)
_FLAT = 0.25  # of the rise that the curvature foretells
_BESIDE = 0.4  # of the way to an end; a bound as near as this leaves too little rise to judge
_FURTHEST = 2 * WIDEST  # with no rise in a factor of a hundred, there is no limit on that side
_QUICK = 0.15  # planned seconds that may go on runs which are not known to be needed
_FOR_MANY = 5.0  # planned seconds for the ends of a fit in reverse mode, or else those of its Jacobian
_FOR_LIMITS = 1.0  # planned seconds for the limits of values that have no interval
_STILL_FELT = 0.1  # of a value's effect at the optimum
_SAME_WIDTH = 1.3  # the ratio within which a corner's standard errors confirm the optimum's
_MOST_REFITS = 6
_MOST_BISECTIONS = 8


@dataclass(frozen=True)
class Spread:
    """The fit's uncertainty in scaled coordinates."""

    space: Space
    scaled: np.ndarray
    inverse: Inverse
    covariance: np.ndarray
    quantiles: np.ndarray  # sigmas to each end of a 95% interval

    @property
    def reach(self) -> np.ndarray:
        return self.quantiles * np.sqrt(np.maximum(np.diag(self.covariance), 0.0))


@dataclass(frozen=True)
class End:
    """One side of one value: the error has risen, or a bound came first, or nothing stops the value."""

    distance: float  # scaled units from the optimum
    kind: Literal["rises", "bound", "open"] = "rises"


class EndCheck:
    def __init__(
        self, problem: LeastSquares, solution: Solution, spread: Spread, linearizer: Linearizer
    ) -> None:
        self.space, self.spread, self.linearizer = problem.space, spread, linearizer
        self.likelihood, self.optimum = solution.optimum(problem)
        at_optimum = self.likelihood(self.optimum)
        self._plain_weight = 1 / (at_optimum.excess * at_optimum.redundancy)
        self.likelihood.hold_weights(self.optimum)
        self.best = self.likelihood(self.optimum)
        self._jacobian_seconds = jacobian_seconds(problem)
        self.seconds = linearizer.seconds if isinstance(linearizer, Gradients) else self._jacobian_seconds
        self.affordable = _QUICK / self.seconds  # runs
        # Where the search came from: it has run the model on that side, if each value had its effect there.
        self._came_from = np.zeros(len(self.space))
        if solution.start_effects is not None:
            felt = solution.start_effects > _STILL_FELT * np.linalg.norm(self.optimum.columns, axis=1)
            self._came_from = np.where(felt, self.space.scaled_start - self.best.scaled, 0.0)

    def ends(self, claims: dict[int, float]) -> dict[int, tuple[End, End]]:
        """The lower and upper ends of the values whose intervals claim to reach so far, by index."""
        if isinstance(self.linearizer, Gradients):
            return self._widest_ends(claims)
        return self._ends(self._in_doubt(claims) if 2 * len(claims) > self.affordable else claims)

    def _widest_ends(self, claims: dict[int, float]) -> dict[int, tuple[End, End]]:
        """Of many intervals, the widest: they are the likeliest to outreach the model's linear range."""
        last = self.linearizer.evaluations + max(_FOR_MANY, self._jacobian_seconds) / self.seconds
        found: dict[int, tuple[End, End]] = {}
        for index in sorted(claims, key=lambda index: -claims[index]):
            if self.linearizer.evaluations < last:
                found |= self._ends({index: claims[index]})
        return found

    def _ends(self, claims: dict[int, float]) -> dict[int, tuple[End, End]]:
        sides = [(index, side) for index in claims for side in (-1, 1)]
        tried = [(index, side) for index, side in sides if self._room(index, side) > _BESIDE * claims[index]]
        places = [self._along(self.best, index, side * claims[index]) for index, side in tried]
        points = self.linearizer(np.reshape(places, (len(tried), len(self.space))).T, np.inf)
        first = dict(zip(tried, map(self.likelihood, points), strict=True))
        found = {key: self._end(*key, claims[key[0]], first.get(key)) for key in sides}
        return {index: (found[index, -1], found[index, 1]) for index in claims}

    def limits(self, indices: list[int]) -> dict[int, tuple[End, End]]:
        """The same for values with no interval, which may still be limited on one side, if that is quick."""
        return {
            index: (self._end(index, -1, WIDEST, None, False), self._end(index, 1, WIDEST, None, False))
            for index in indices[: int(_FOR_LIMITS / self.seconds / _MOST_BISECTIONS)]
        }

    def _in_doubt(self, claims: dict[int, float]) -> dict[int, float]:
        """Runs all values at an end at once, then at the other. Those whose effect stays the same pass."""
        spread, wanted = self.spread, self.best.scaled[:, None] + self._corner_moves(claims)
        corners = self.space.clip(wanted)
        usual = np.diag(invert(self.best.curvature, spread.inverse.silent).matrix)
        doubted = (corners != wanted).any(1)
        for corner in map(self.likelihood, self.linearizer(corners, np.inf)):
            there = np.diag(invert(corner.curvature, spread.inverse.silent).matrix)
            doubted |= ~((there <= _SAME_WIDTH**2 * usual) & (usual <= _SAME_WIDTH**2 * there))
        return {index: reach for index, reach in claims.items() if doubted[index]}

    def _corner_moves(self, claims: dict[int, float]) -> np.ndarray:
        """(parameters, corners). A costly model is not run on the side that the search came from."""
        indices, move = list(claims), np.zeros(len(self.space))
        move[indices] = list(claims.values())
        # An offset's start is solved for, and like a gain it acts on the finished run.
        if self.affordable < 1 and (np.abs(self._came_from) > move)[(move > 0) & ~self.space.direct].all():
            return (np.where(self._came_from > 0, -1, 1) * move)[:, None]
        # The signs follow the strongest trade-off, so that the corners lie near the valley.
        plain = self.spread.inverse.matrix[np.ix_(indices, indices)]
        leading = np.linalg.eigh(correlation_of(plain, np.zeros(len(indices), bool)))[1][:, -1]
        move[indices] *= np.where(leading < 0, -1, 1)
        return np.outer(move, [-1, 1])

    def _room(self, index: int, side: int) -> float:
        wall = self.space.scaled_upper if side > 0 else self.space.scaled_lower
        return float(side * (wall[index] - self.best.scaled[index]))

    def _along(self, start: Quadratic, index: int, offset: float) -> np.ndarray:
        """One value at an offset from the optimum, the others following as the curvature says they would."""
        plain, target = self.spread.inverse.matrix[index], self.best.scaled[index] + offset
        target = np.clip(target, self.space.scaled_lower[index], self.space.scaled_upper[index])
        place = start.scaled.copy()
        if plain[index] > 0:
            follow = plain / plain[index] * (target - start.scaled[index])
            # A value that the data barely sees would be sent far beyond where the curvature holds.
            place += np.where(self.spread.reach > WIDEST, 0.0, np.clip(follow, -WIDEST, WIDEST))
        place[index] = target
        return self.space.clip(place)

    def _refitted(self, here: Quadratic, index: int, weight: float, enough: float) -> tuple[Quadratic, float]:
        """Fits the other values again, unless the rise is below `enough` already. Returns the rise too."""
        lane = Lane(self.space, here, held=np.arange(len(self.space)) == index)
        for _ in range(_MOST_REFITS):
            rise = weight * (lane.here.value - self.best.value)
            if not enough <= rise < np.inf or weight * lane.promise() * lane.here.excess < 0.1 * rise:
                break
            if (trial := lane.propose(Tolerance(1e-4, 1e-9))) is None:
                break
            lane.consider(self.likelihood(self.linearizer.at(trial)))
        return lane.here, weight * (lane.here.value - self.best.value)

    def _end(self, index: int, side: int, reach: float, first: Quadratic | None, claimed: bool = True) -> End:
        """Rises are in units of what an end should show."""
        room = self._room(index, side)
        if room <= _BESIDE * reach * claimed:
            return End(max(room, 0.0), "bound" if claimed else "open")
        weight = 2 * self._plain_weight / AT_95_PERCENT
        if claimed:  # allows for correlated residuals as the interval does
            weight = 2 * self.spread.inverse.matrix[index, index] / self.spread.reach[index] ** 2
        inside, near, distance = self.best, 0.0, min(reach, room)
        furthest = min(room, max(_FURTHEST, 4 * reach if claimed else 0.0))
        while True:
            foretold = min(distance / reach, 1.0) ** 2
            here, rise = self._refitted(
                first or self._run(inside, index, side * distance), index, weight, _FLAT * foretold
            )
            if first and (_STANDS[0] <= rise <= _STANDS[1] or rise == np.inf):
                return End(distance)
            if rise >= 1:
                return End(self._crossing(index, side, weight, inside, near, distance))
            if distance >= furthest:
                cut = claimed and distance == room and rise >= _FLAT * foretold
                return End(distance, "bound" if cut else "open")
            growth = np.clip(1.1 / np.sqrt(max(rise, 1e-4)), 1.5, 30.0 if distance < 0.1 else 4.0)
            inside, near, distance, first = here, distance, min(growth * distance, furthest), None

    def _run(self, start: Quadratic, index: int, offset: float) -> Quadratic:
        return self.likelihood(self.linearizer.at(self._along(start, index, offset)))

    def _crossing(
        self, index: int, side: int, weight: float, inside: Quadratic, near: float, far: float
    ) -> float:
        """The nearest distance found at which the error has risen in full."""
        for _ in range(_MOST_BISECTIONS if _MOST_BISECTIONS * self.seconds <= _FOR_LIMITS else 3):
            if far - near < 0.1 * far and far - near < 0.03:
                break
            middle = (near + far) / 2
            here, rise = self._refitted(self._run(inside, index, side * middle), index, weight, 1.0)
            inside, near, far = (here, middle, far) if rise < 1 else (inside, near, middle)
            if 1 <= rise < 1.3:
                break
        return far
