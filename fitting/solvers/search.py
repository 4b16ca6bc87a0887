"""The state of one fit: evaluates points, keeps the best, moves lanes downhill and reports progress."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .gauss_newton import Lane, Tolerance
from .identifiability import identify
from .jacobians import Linearizer, Point, jacobian_seconds
from .likelihood import Likelihood, Quadratic
from .records import WINDOWS, LeastSquares, Options, Progress, Status
from .stability import Guard

ROUGH = Tolerance(0.5, 1e-6)  # for a descent that only has to find its basin
_ROUGH_STEPS, _MOST_FENCES = 16, 3
_SAME_PLACE = 0.02  # scaled units
_SETTLED_KNEES = 0.02
_NEWS_SECONDS = 2.0  # of planned work between reports within one pass over many starts
_FEWEST_FOR_NEWS = 16  # starts


@dataclass(frozen=True)
class Solution:
    status: Status
    values: np.ndarray  # (parameters,)
    residuals: np.ndarray  # (rows,) unweighted, at `values`
    start_residuals: np.ndarray  # (rows,) at the space's start; NaN if that diverged
    jacobian: np.ndarray | None  # (rows, parameters) unweighted, by scaled coordinate, if formed
    loss: str = "squares"
    method: str = ""
    history: list[tuple[str, float]] = field(default_factory=list)  # stage and best loss, by iteration
    warnings: list[str] = field(default_factory=list)
    useful_horizon: float | None = None  # s; set if the Jacobian blows up beyond it
    held_by_stability: tuple[str, ...] = ()  # dimensions whose better values would be unstable
    start_effects: np.ndarray | None = None  # (parameters,) the size of each Jacobian column at the start
    linearizer: Linearizer | None = field(default=None, repr=False)  # already compiled, for profiles
    single_run: Linearizer | None = field(default=None, repr=False)  # for residuals, if `jacobian` can't say

    @property
    def in_windows(self) -> bool:
        return self.method == WINDOWS

    def optimum(self, problem: LeastSquares) -> tuple[Likelihood, Point]:
        """The likelihood, with outliers judged by these residuals, and the point where the search ended."""
        assert self.jacobian is not None
        point = Point(problem.space.to_scaled(self.values), np.inf, self.residuals, self.jacobian.T)
        likelihood = Likelihood(problem, self.loss)
        likelihood.rescale(point)
        return likelihood, point


def places(quadratics: Sequence[Quadratic]) -> np.ndarray:
    return np.stack([one.scaled for one in quadratics], -1)


def distinct(quadratics: Sequence[Quadratic], count: int) -> list[Quadratic]:
    """The best few that lie apart, best first. Those that diverged are dropped unless all did."""
    ranked = sorted(quadratics, key=lambda one: one.value)
    kept = ranked[:1]
    taken = np.array([one.scaled for one in ranked])  # its first rows become those of the kept
    for one in ranked[1:]:
        if len(kept) >= count or not np.isfinite(one.value):
            break
        if np.abs(taken[: len(kept)] - one.scaled).max(1).min() > _SAME_PLACE:
            taken[len(kept)] = one.scaled
            kept.append(one)
    return kept


class Search:
    def __init__(self, problem: LeastSquares, options: Options, starts: int = 1) -> None:
        self.problem, self.space, self.options = problem, problem.space, options
        self.likelihood = Likelihood(problem, options.loss)
        self.linearizer = Linearizer(problem, starts)
        self.guard = Guard(problem.space, problem.stability)
        self.history: list[tuple[str, float]] = []
        self.explored = False  # only the last descent remains
        self.limited = np.zeros(len(problem.space), bool)  # held back by the stability limit
        self._news_every = int(np.clip(_NEWS_SECONDS / jacobian_seconds(problem), _FEWEST_FOR_NEWS, 512))
        self._leaders: dict[float, tuple[Point, Quadratic]] = {}  # the best at each horizon

    def leader(self, horizon: float = np.inf) -> tuple[Point, Quadratic]:
        return self._leaders[horizon]

    def lead_with(self, point: Point) -> Quadratic:
        """Makes a point the best so far, and judges outliers by its residuals."""
        self.likelihood.rescale(point)
        self._leaders = {key: value for key, value in self._leaders.items() if key == np.inf}
        self._leaders[point.horizon] = point, self.likelihood(point)
        return self._leaders[point.horizon][1]

    def solution(self, status: Status, start_residuals: np.ndarray) -> Solution:
        """The best point, without any rows that follow the problem's own."""
        (point, best), rows = self.leader(), len(start_residuals)
        linearized = len(point.columns) == len(self.space) and status != "interrupted"
        return Solution(
            status,
            self.space.to_values(point.scaled),
            point.residuals[:rows],
            start_residuals,
            point.columns[:, :rows].T if linearized and np.isfinite(best.value) else None,
            self.options.loss,
            history=self.history,
            held_by_stability=tuple(np.array(self.space.names)[self.limited].tolist()),
            linearizer=self.linearizer,
        )

    def furthest(self) -> np.ndarray:
        """The best scaled point at the horizon in hand, which may not be the best overall."""
        return self._leaders[min(self._leaders)][0].scaled

    def idle(self) -> np.ndarray:
        """The values of which a whole scaled unit changes the best fit by less than a standard error."""
        best = self.leader()[1]
        return (np.diag(best.curvature) < best.excess) & ~self.space.direct

    def evaluate(self, scaled: np.ndarray, horizon: float = np.inf) -> list[Quadratic]:
        """The objective at (parameters, lanes) points. Only the best point's Jacobian is kept."""
        if min(self._leaders, default=horizon) != horizon:
            self._leaders = {key: value for key, value in self._leaders.items() if key in (horizon, np.inf)}
        known = self._leaders.get(horizon)
        fresh = [not known or not np.array_equal(column, known[0].scaled) for column in scaled.T]
        points, quadratics = self.linearizer(scaled[:, fresh], horizon), []
        for is_fresh in fresh:
            if known and not is_fresh:
                quadratics.append(known[1])
                continue
            quadratics.append(self.likelihood(point := next(points)))
            if horizon not in self._leaders or quadratics[-1].value < self._leaders[horizon][1].value:
                self._leaders[horizon] = point, quadratics[-1]
            if len(quadratics) % self._news_every == 0 and len(quadratics) < len(fresh):
                self._tell(f"start {len(quadratics):,} of {len(fresh):,}", horizon, scaled)
        return quadratics

    def report(self, method: str, horizon: float, lanes: np.ndarray) -> None:
        stage = method if horizon == np.inf else f"{method}, first {horizon:.3g} s"
        if np.isfinite(misfit := self._leaders[horizon][1].misfit):
            self.history.append((stage, float(misfit)))
            self._tell(stage, horizon, lanes)

    def _tell(self, stage: str, horizon: float, lanes: np.ndarray) -> None:
        best = self._leaders[horizon][1]
        if self.options.on_progress and np.isfinite(best.misfit):
            values = self.space.to_values(best.scaled)
            checkpoint = {
                "values": self.space.by_name(values),
                "lanes": [self.space.by_name(lane) for lane in self.space.to_values(lanes).T],
                "horizon": None if horizon == np.inf else horizon,
                "explored": self.explored,
            }
            steps = len(self.history)
            fraction = 0.5 + 0.5 * steps / (steps + 4) if self.explored else 0.5 * steps / (steps + 30)
            self.options.on_progress(Progress(stage, float(best.misfit), fraction, values, checkpoint))

    def descend(self, starts: list[Quadratic], horizon: float) -> list[Quadratic]:
        """Gauss-Newton from every start at once, giving up those that fall hopelessly behind."""
        lanes = moving = [Lane(self.space, start) for start in starts]
        for iteration in range(_ROUGH_STEPS):
            trials = [(lane, lane.propose(ROUGH)) for lane in moving]
            moving = [lane for lane, trial in trials if trial is not None]
            if not moving:
                break
            scaled = np.stack([trial for _, trial in trials if trial is not None], -1)
            for lane, quadratic in zip(moving, self.evaluate(scaled, horizon), strict=True):
                lane.consider(quadratic)
            self.report("gauss-newton", horizon, places([lane.here for lane in lanes]))
            if iteration >= 3 and len(lanes) > 1:
                moving = self._hopeful(moving, lanes)
        return [lane.here for lane in lanes]

    @staticmethod
    def _hopeful(moving: list[Lane], lanes: list[Lane]) -> list[Lane]:
        apart = {id(one) for one in distinct([lane.here for lane in lanes], len(lanes))}
        best = min(lane.here.value for lane in lanes)
        return [
            lane
            for lane in moving
            if id(lane.here) in apart and lane.here.value - 20 * lane.promise() * lane.here.excess <= best
        ]

    def prefer_near(self, start: np.ndarray, candidates: Sequence[Quadratic]) -> None:
        """Where the data leaves a valley of equal fits, leads with the one nearest the start."""
        point, best = self.leader()
        equals = [
            one for one in candidates if abs(one.value - best.value) < 0.5 * best.excess * best.redundancy
        ]
        nearest = min([best, *equals], key=lambda one: np.linalg.norm(one.scaled - start))
        if nearest is not best and identify(self.problem, point.columns.T, best.curvature).undetermined:
            self.lead_with(self.linearizer.at(nearest.scaled))

    def make_stable(self, candidates: Sequence[Quadratic] = ()) -> None:
        """If the best point is unstable, leads with a stable candidate or the limit on the way from it."""
        best = self.leader()[1]
        if self.guard.allows(best.scaled):
            return
        ranked = (one.scaled for one in distinct(candidates, 8) if np.isfinite(one.value))
        inside = next((scaled for scaled in ranked if self.guard.allows(scaled)), self.space.scaled_start)
        edge = self.guard.last_allowed(inside, best.scaled)
        self._leaders.clear()
        self.evaluate(np.stack([edge, inside], -1))

    def _stable_trial(self, lane: Lane, tolerance: Tolerance) -> np.ndarray | None:
        self.limited[:] = False
        box, fences = lane.box, 0
        while (trial := lane.propose(tolerance, box)) is not None and not self.guard.allows(trial):
            if (fences := fences + 1) > _MOST_FENCES:
                return self.guard.last_allowed(lane.here.scaled, trial)
            box, guilty = self.guard.fence(lane.here.scaled, trial, box)
            self.limited |= guilty
        return trial

    def finish(self, tolerance: Tolerance, iterations: int) -> bool:
        """Takes the best point to its minimum through stable values only. Returns whether it converged."""
        point = self.leader()[0]
        lane = Lane(self.space, self.lead_with(point))
        values: list[float] = []
        for _ in range(iterations):
            values.append(lane.here.value)
            crawl = 100 * tolerance.gain * lane.here.excess * lane.here.redundancy
            if len(values) > 10 and values[-11] - values[-1] < crawl:
                return lane.nearly_optimal()
            trial = self._stable_trial(lane, tolerance)
            if trial is None:
                return lane.state == "converged"
            lane.consider(self.evaluate(trial[:, None])[0])
            if self.leader()[0] is not point:
                point, knees = self.leader()[0], self.likelihood.knees.copy()
                if self.likelihood.rescale(point) > _SETTLED_KNEES:
                    lane.here, values = self.lead_with(point), []
                else:
                    self.likelihood.knees = knees
            self.report("gauss-newton", np.inf, lane.here.scaled[:, None])
        return lane.promise() < len(self.space)
