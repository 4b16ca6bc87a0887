"""What the stages of a fit share, and those stages that descend. `solve` lists them in order."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .effort import CHECKING, EXPLORING, RESCUE, Effort, uses_reverse_mode
from .gradients import Gradients
from .horizon import growing_horizons
from .identifiability import identify
from .jacobians import Linearizer, Point
from .likelihood import Quadratic
from .noise import error_size
from .records import LeastSquares, Options
from .search import Search, distinct, places
from .starts import Starts

if TYPE_CHECKING:
    from .optax_fit import OptaxFit

_AT_NOISE = 1.1  # residual over noise, below which no other minimum can be much better
_CLOSE, _EXACT = 0.25, 1e-4  # residual over signal: no cycle has slipped; only rounding is left
_SAME_FIT = 1.03  # of two misfits; about what a rough error varies by between neighbouring dips
_BEHIND = 1.5, 0.02  # a start is dropped once its misfit is past this multiple of the best, plus this much
# The Jacobians that one start needs: to descend, to hop, and to stride with Adam before it descends.
_TO_DESCEND, _TO_HOP, _TO_STRIDE = 15, 25, 30
_HOP_ROUNDS, _FEWEST_HOPS = 3, 4
_STRIDES, _OPTAX_STRIDES = 8, 25


def without_offsets(problem: LeastSquares, point: Point) -> Point:
    """Solves for the sensors' offsets, which act linearly and may start very far off, with no new run."""
    space, scaled, residuals = problem.space, point.scaled.copy(), point.residuals.copy()
    for index in np.flatnonzero(space.direct & ~space.logarithmic):
        rows = point.columns[index] != 0
        column = point.columns[index, rows]
        uniform = len(column) and np.ptp(column) < 1e-5 * abs(column[0])
        if uniform and np.isfinite(mean := residuals[rows].mean()):
            scaled[index] -= mean / column[0]
            scaled = space.clip(scaled)
            residuals[rows] += (scaled[index] - point.scaled[index]) * column[0]
    return replace(point, scaled=scaled, residuals=residuals)


class Fit:
    """One fit under way, evaluated at its start."""

    def __init__(self, problem: LeastSquares, options: Options) -> None:
        self.in_reverse_mode = uses_reverse_mode(problem, options)
        if self.in_reverse_mode and options.method == "auto":
            options = replace(options, method="lbfgs")
        self.problem, self.space, self.options = problem, problem.space, options
        self.effort, self.starts = Effort(problem, options), Starts(problem.space, options.seed)
        self.horizons = growing_horizons(problem)
        self.search = Search(problem, options, self.effort.starts(EXPLORING, []))
        self.converged = not len(self.space)
        self.warnings: list[str] = []
        self.tried: tuple[int, list[float]] = 0, []  # the first descent's number of starts, and its horizons
        self.start_effects: np.ndarray | None = None
        first = self._first_gradient() if self.in_reverse_mode else self._first_jacobian()
        self.home, self.start_residuals = first.scaled, first.residuals

    def _first_jacobian(self) -> Point:
        first = without_offsets(self.problem, self.search.linearizer.at(self.space.scaled_start))
        start = self.search.lead_with(first)
        if self.options.on_start and np.isfinite(start.value):
            self.options.on_start(identify(self.problem, first.columns.T, start.curvature))
        self.start_effects, self.idle_at_start = np.linalg.norm(first.columns, axis=1), self.search.idle()
        return first

    def _first_gradient(self) -> Point:
        scaled, direct = self.space.scaled_start, np.flatnonzero(self.space.direct).tolist()
        if direct:  # their columns need no derivative of the simulation
            parts = [
                replace(part, uses=[index for index in direct if part.uses is None or index in part.uses])
                for part in self.problem.parts
            ]
            point = Linearizer(LeastSquares(self.space, parts)).at(scaled)
            scaled = without_offsets(self.problem, point).scaled
        self.search.linearizer = Gradients(self.search.likelihood, self.effort.starts(EXPLORING, []))
        self.search.lead_with(first := self.search.linearizer.at(scaled))
        return first

    @cached_property
    def optax(self) -> OptaxFit:
        from .optax_fit import OptaxFit, ReverseFit  # importing Optax takes a while

        return (ReverseFit if self.in_reverse_mode else OptaxFit)(self.search)

    def within(self, share: float, noises: float = 1.5) -> bool:
        """Whether every sensor's residual is below a share of its signal, or else a multiple of its noise."""
        likelihood, residuals = self.search.likelihood, self.search.leader()[0].residuals
        limits = np.maximum(share * likelihood.spreads, noises * likelihood.noises)
        blocks = likelihood.rows(np.inf)
        return all(error_size(residuals[rows], likelihood.loss) < limits[index] for index, rows in blocks)

    def descend(self, lanes: list[Quadratic], horizon: float = np.inf) -> list[Quadratic]:
        """Takes each lane roughly to its minimum."""
        return (self.optax if self.options.by_optax else self.search).descend(lanes, horizon)

    def finish(self, candidates: list[Quadratic]) -> None:
        """Takes the best point precisely to its minimum."""
        search, tolerance, self.converged = self.search, self.effort.tolerance, False
        if not np.isfinite(search.leader()[1].value):
            return
        search.explored = True
        search.prefer_near(self.home, candidates)
        search.make_stable(candidates)
        if self.options.by_optax:
            self.converged = self.optax.finish(tolerance.gain)
        else:
            self.converged = search.finish(tolerance, self.effort.iterations)


def first_descent(fit: Fit) -> None:
    starts, horizons = _first_starts(fit)
    fit.tried = starts.shape[1], horizons
    fit.finish(_explore(fit, starts, horizons, EXPLORING))


def descent_by_gradients(fit: Fit) -> None:
    """For many values. Random hops and further starts would search too little of such a space to pay."""
    starts, horizons = _first_starts(fit)
    for horizon in [*horizons, np.inf]:
        lanes = fit.search.evaluate(starts, horizon)
        if len(lanes) > 1 or horizon < np.inf:
            starts = places(_front_runners(fit.descend(lanes, horizon)))
    fit.finish([])


def survey(fit: Fit) -> None:
    """Looks past the nearest minimum, where a run costs too much to descend from many starts."""
    if fit.effort.whole_log_first and fit.effort.one_start and not fit.within(_CLOSE):
        before = fit.search.leader()[0]
        tried = fit.search.evaluate(fit.starts.ladder(fit.home, int(fit.effort.jacobians(RESCUE / 2))))
        if fit.search.leader()[0] is not before:
            fit.finish(tried)


def second_search(fit: Fit) -> None:
    """A wide one if the first got lost, and a few further starts if a single one has left doubt."""
    search, effort = fit.search, fit.effort
    before, first_end = search.leader()
    # Over a short log a moderate misfit is the model's, and not worth an expensive second search.
    close = first_end.misfit < 2 * _CLOSE if effort.whole_log_first else fit.within(_CLOSE)
    if not (fit.converged and close):
        budget, centre, horizons = RESCUE, fit.home, fit.horizons
    elif effort.one_start and not _beyond_doubt(fit):
        budget, centre, horizons = CHECKING, before.scaled, []
    else:
        return
    count = 1 if effort.whole_log_first and effort.one_start else effort.starts(budget, horizons)
    if count <= fit.tried[0] and horizons in (fit.tried[1], []):
        return
    search.explored = False
    ends = _explore(fit, fit.starts.around(centre, count), horizons, budget)
    if search.leader()[0] is not before:
        fit.finish(ends)
        ends = [first_end]
    fit.converged = fit.converged or _confirmed_by(fit, ends)


def _first_starts(fit: Fit) -> tuple[np.ndarray, list[float]]:
    """The starts and the horizons to carry them through: the checkpoint's, if there is one."""
    space, effort = fit.space, fit.effort
    if resume := fit.options.resume:
        home = space.by_name(space.to_values(fit.home))
        saved = [resume["values"], *([] if resume["explored"] else resume["lanes"])]
        values = np.array([[lane.get(name, home[name]) for lane in saved] for name in space.names])
        left = [horizon for horizon in fit.horizons if horizon >= (resume["horizon"] or np.inf)]
        return space.clip(space.to_scaled(values)), left
    horizons = [] if effort.whole_log_first or fit.within(_CLOSE) else fit.horizons
    alone = effort.one_start or (fit.in_reverse_mode and fit.options.starts is None)
    return fit.starts.around(fit.home, 1 if alone else effort.starts(EXPLORING, horizons)), horizons


def _explore(fit: Fit, starts: np.ndarray, horizons: list[float], budget: float) -> list[Quadratic]:
    """Carries the starts through the horizons, keeping fewer as they cost more."""
    options = fit.options
    for step, horizon in enumerate([*horizons, np.inf]):
        lanes = fit.search.evaluate(starts, horizon)
        if len(lanes) == 1 and horizon == np.inf:
            break
        jacobians = int(fit.effort.jacobians(budget, horizon))
        lanes = distinct(lanes, max(jacobians // _TO_DESCEND, 1 if step else options.starts or 2))
        if step == 0 and options.by_optax:
            lanes = fit.optax.explore(lanes, horizon, _OPTAX_STRIDES)
        elif step == 0 and options.method == "auto" and 1 < len(lanes) <= jacobians / _TO_STRIDE:
            lanes = fit.optax.explore(lanes, horizon, _STRIDES)
        lanes = fit.descend(lanes, horizon)
        if not horizons and jacobians >= _FEWEST_HOPS * _TO_HOP:
            lanes = lanes + _hop(fit, min(len(lanes), jacobians // _TO_HOP))
        starts = places(lanes := _front_runners(lanes))
    return lanes


def _front_runners(lanes: list[Quadratic]) -> list[Quadratic]:
    limit = _BEHIND[0] * min(one.misfit for one in lanes) + _BEHIND[1]
    return [one for one in distinct(lanes, len(lanes)) if one.misfit <= limit]


def _hop(fit: Fit, count: int) -> list[Quadratic]:
    """Basin hopping, since a local minimum often has only one or two values wrong, such as a split."""
    search, ends = fit.search, []
    for _ in range(_HOP_ROUNDS if fit.starts.varied.any() else 0):
        best = search.lead_with(search.leader()[0])
        ends += fit.descend(search.evaluate(fit.starts.hops(best.scaled, count)))
        if best.value - search.leader()[1].value < 2 * best.excess:
            break
    return ends


def _beyond_doubt(fit: Fit) -> bool:
    """Whether only noise is left, with no value on a bound or where it has no effect."""
    point = fit.search.leader()[0]
    inside = (point.scaled > fit.space.scaled_lower) & (point.scaled < fit.space.scaled_upper)
    return fit.within(_EXACT, _AT_NOISE) and bool((inside & point.columns.any(1)).all())


def _confirmed_by(fit: Fit, ends: list[Quadratic]) -> bool:
    """Whether another descent came down to the same close fit.

    On a rough error, as stick and slip make it, the gradient promises more than any step gives even
    at the best point. Only a second way there shows that the search is done.
    """
    best = fit.search.leader()[1]
    alike = any(best.misfit < one.misfit < _SAME_FIT * best.misfit for one in ends)
    return alike and not fit.options.by_optax and fit.within(_CLOSE)
