"""Meets targets with the least change to a design, by Gauss-Newton steps within a region of trust.

A miss counts by its size, not its square, so a target that is out of reach leaves the others met.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..solvers.gauss_newton import Box
from ..solvers.records import Options, Progress
from ..solvers.space import Space
from ..solvers.stability import Guard
from .merit import Merit
from .scenarios import Bench
from .search import Search
from .targets import TOLERANCE, Gauge
from .trust_region import search_on

_CLOSE = TOLERANCE / 10  # a miss at which the search ends
_KNEE = TOLERANCE / 2  # below this a miss does count by its square
_ANCHOR = 3e-4  # the miss that is worth a change of one scaled unit, squared
_WEAK = 0.15  # of a target's strongest slope. Stronger values move alike, so they keep their proportions
_FIRST_RADIUS, _LARGEST_RADIUS, _LEAST_RADIUS = 0.7, 1.5, 2e-3  # scaled units, in any one coordinate
_LEAST_GAIN = 1e-3  # of the cost
_POOR, _GOOD = 0.25, 0.7  # shares of the promised gain
_REWEIGHTINGS, _FENCES, _LEAPS = 40, 3, 2
_MOST_STEPS = 100
_STAGE = "targets"
_BY_RATIO = ("mass", "ride_frequency", "damping_ratio")  # nearly powers of the values that set them


@dataclass(frozen=True)
class _Misses:
    """Of one design, in a unit in which every target's tolerance is `TOLERANCE`."""

    point: np.ndarray
    sizes: np.ndarray  # (targets,)
    slopes: np.ndarray  # (targets, parameters), by scaled coordinate
    fault: str
    predicted: bool = False  # from a design with other dampers, and not read


def _misses_at(gauge: Gauge, space: Space, point: np.ndarray) -> _Misses:
    reading = gauge.read(space.to_values(point))
    wanted, units = np.array([(one.value, one.size) for one in gauge.wanted]).T
    by_ratio = np.array([one.quantity in _BY_RATIO for one in gauge.wanted])
    by_ratio &= gauge.start.values > TOLERANCE * wanted
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = np.where(by_ratio, wanted * np.log(reading.values / wanted), reading.values - wanted)
        rates = np.where(by_ratio, wanted / reading.values, 1.0) / units
    return _Misses(
        point, sizes / units, rates[:, None] * reading.slopes * space.derivatives(point), reading.fault
    )


class _Descent:
    def __init__(self, gauge: Gauge, space: Space, guard: Guard, start: np.ndarray) -> None:
        self._gauge, self._space, self._guard = gauge, space, guard
        self._start, self.done = start, False
        self._walls = self._box = space.scaled_lower, space.scaled_upper
        self._stiffness = np.ones(len(start))
        self._damping = np.array([one.quantity == "damping_ratio" for one in gauge.wanted])
        self._sprung = any(one.quantity in ("ride_frequency", "ride_height") for one in gauge.wanted)

    def run(self, steps: int, report: Callable[[np.ndarray, float], None]) -> None:
        """`report` is given the best design and its largest miss, after each step."""
        here, radius, fenced_at = self._at(self._start), np.full(len(self._start), _FIRST_RADIUS), np.inf
        leapt = False
        if here.fault:
            self.done = True
            return
        shares = np.abs(here.slopes) / np.maximum(np.abs(here.slopes).max(axis=1, keepdims=True), _ANCHOR)
        self._stiffness = _ANCHOR * np.maximum(shares.max(axis=0), _WEAK)
        for step in range(steps + 1):
            worst, cost = float(np.abs(here.sizes).max()), self._cost(here.point, here.sizes)
            report(here.point, worst)
            trial = here.point if worst < _CLOSE else self._stable_step(here, radius)
            promised = cost - self._cost(trial, here.sizes + here.slopes @ (trial - here.point))
            stalled = not promised > _LEAST_GAIN * cost
            if stalled and here.predicted:
                here = self._at(here.point)
                continue
            held_back = worst > TOLERANCE and radius.min() < (_FIRST_RADIUS if stalled else _FIRST_RADIUS / 4)
            if held_back and step < steps and (stalled or not leapt):
                beyond, leapt = self._leap(here, cost), True
                if beyond is not None:
                    here, radius, leapt = beyond, np.full_like(radius, _FIRST_RADIUS), False
                    continue
            if stalled:
                self.done = worst < _CLOSE or self._box is self._walls or cost > 0.9 * fenced_at
                if self.done:
                    return
                self._box, fenced_at = self._walls, cost  # other values may have made room
            elif step < steps:
                there, lengths = self._at(trial), np.abs(trial - here.point)
                if cost - self._cost(trial, there.sizes) < _POOR * promised:
                    there = self._redamped(there)
                share = (cost - self._cost(there.point, there.sizes)) / promised
                if not share > _POOR:
                    radius = np.where(self._to_blame(here, there), lengths / 3, radius)
                    radius[radius < _LEAST_RADIUS] = 0
                elif share > _GOOD:
                    radius = np.minimum(np.maximum(radius, 2 * lengths), _LARGEST_RADIUS)
                here = there if share > 0 else here

    def _redamped(self, there: _Misses) -> _Misses:
        """With dampers to suit its springs, so that a step isn't turned down for a miss that they mend."""
        # Only a figure that springs set tells the dampers from them.
        reach = _FIRST_RADIUS * (self._sprung & ~there.slopes[~self._damping].any(axis=0))
        if there.fault or not reach.any() or np.abs(there.sizes[self._damping]).sum() < TOLERANCE:
            return there
        # The ratio goes with the dampers, so this needs no reading of its own unless the search ends there.
        point = self._stable_step(there, reach)
        sizes = there.sizes + there.slopes @ (point - there.point)
        return replace(there, point=point, sizes=sizes, predicted=True)

    def _leap(self, here: _Misses, cost: float) -> _Misses | None:
        """Full steps, even uphill: figures jump where a tyre or a stop makes contact, and may fall beyond."""
        for _ in range(_LEAPS):
            here = self._at(self._stable_step(here, np.full(len(here.point), _FIRST_RADIUS)))
            if here.fault:
                break
            if self._cost(here.point, here.sizes) < 0.9 * cost:
                return here
        return None

    def _to_blame(self, here: _Misses, there: _Misses) -> np.ndarray:
        """The values behind the worst surprise of a step. So a bump stop holds back one spring, not all."""
        move = there.point - here.point
        parts, surprises = np.abs(here.slopes * move), np.abs(there.sizes - here.sizes - here.slopes @ move)
        # A damping ratio follows any surprise in the springs, and dampers never bring a car down.
        others = ~self._damping & parts.any(axis=1)
        suspects = others & ~(surprises < np.nan_to_num(surprises).max() / 4)
        ranked = np.lexsort([surprises, suspects])
        parts = parts[suspects if there.fault and suspects.any() else ranked[-1:]]
        blamed = (parts > _WEAK * parts.max(axis=1, keepdims=True)).any(axis=0)
        return blamed if blamed.any() else move != 0

    def _at(self, point: np.ndarray) -> _Misses:
        return _misses_at(self._gauge, self._space, point)

    def _cost(self, point: np.ndarray, sizes: np.ndarray) -> float:
        huber = np.where(np.abs(sizes) < _KNEE, sizes**2 / (2 * _KNEE), np.abs(sizes) - _KNEE / 2)
        return float(huber.sum() + self._stiffness @ (point - self._start) ** 2 / 2)

    def _stable_step(self, here: _Misses, radius: np.ndarray) -> np.ndarray:
        for _ in range(_FENCES):
            low, high = (
                np.maximum(self._box[0], here.point - radius),
                np.minimum(self._box[1], here.point + radius),
            )
            trial = self._best_within(here, (np.minimum(low, here.point), np.maximum(high, here.point)))
            if self._guard.allows(trial):
                return trial
            self._box, _ = self._guard.fence(here.point, trial, self._box)
        return self._guard.last_allowed(here.point, trial)

    def _best_within(self, here: _Misses, box: Box) -> np.ndarray:
        """The least cost of the linearized misses, by reweighted least squares."""
        from scipy.optimize import lsq_linear

        point, free = (
            here.point.copy(),
            (box[0] < box[1]) & (here.slopes.any(axis=0) | (here.point != self._start)),
        )
        if not free.any():
            return point
        slopes, anchor, sizes = here.slopes[:, free], np.sqrt(self._stiffness[free]), here.sizes
        low, high, home = ((one - here.point)[free] for one in (*box, self._start))
        for _ in range(_REWEIGHTINGS):
            weights = np.maximum(np.abs(sizes), _KNEE) ** -0.5
            matrix = np.vstack([weights[:, None] * slopes, np.diag(anchor)])
            move = lsq_linear(matrix, np.r_[-weights * here.sizes, anchor * home], (low, high), "bvls").x
            before, sizes = sizes, here.sizes + slopes @ move
            if np.abs(sizes - before).max() < _CLOSE / 10:
                break
        point[free] += move
        for wall in box:
            point = np.where(np.abs(point - wall) < 1e-12, wall, point)
        return point


class TargetSearch(Search):
    """Brings each lane to the targets, and heeds nothing else. Lanes with one start share the work."""

    def run(self) -> None:
        bench, self.method = self._bench, "gauss-newton"
        assert bench.gauge is not None
        for lane in np.flatnonzero(~self.done).tolist():
            if self.done[lane]:
                continue
            alike = (self.best == self.best[:, [lane]]).all(axis=0)
            descent = _Descent(bench.gauge, bench.space, self._guard, self.best[:, lane].copy())
            descent.run(self._options.iterations or _MOST_STEPS, partial(self._keep, alike))
            self.done[alike] = descent.done
        self.hopeless = self.done.copy()  # a tighter limit would change nothing
        self.best_table = bench.measure(self.best)[1]

    @property
    def meets_targets(self) -> bool:
        """In any lane."""
        rows = [self._merit.criteria[limit.criterion].target is not None for limit in self._merit.limits]
        return not self._merit.broken(self.best_table)[rows].any(axis=0).all()

    def _keep(self, lanes: np.ndarray, point: np.ndarray, miss: float) -> None:
        self.best[:, lanes] = point[:, None]
        self.history.append((_STAGE, miss))
        if listener := self._options.on_progress:
            values, fraction = self._bench.space.to_values(point), 1 - 0.75 ** len(self.history)
            listener(Progress(_STAGE, miss, fraction, values, {"values": self._bench.space.by_name(values)}))


def searches(
    bench: Bench, merit: Merit, guard: Guard, starts: np.ndarray, weights: np.ndarray, options: Options
) -> Iterator[Search]:
    """Each is to be run before the next is asked for. One on the runs begins where the targets are met."""
    if bench.gauge:
        yield (first := TargetSearch(bench, merit, guard, starts, weights, options))
        if not (bench.scenarios and first.meets_targets):
            return
        starts = first.best
    yield search_on(bench, merit, guard, starts, weights, options)
