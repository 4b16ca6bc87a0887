"""Fits a problem: spreads starts where cheap, grows the horizon where needed, then converges."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxbeam.errors import SimulationError

from .gauss_newton import Tolerance
from .horizon import duration, growing_horizons, useful_horizon
from .identifiability import identify
from .jacobians import Point, jacobian_seconds
from .noise import rms, robust_sigma
from .records import LeastSquares, Options, Solution, Status
from .search import Search, distinct, places
from .space import Space
from .survey import ladder
from .unseen import other_starts, return_idle_values, slide_home, without_effect

if TYPE_CHECKING:
    from .likelihood import Quadratic
    from .optax_fit import OptaxFit

# Effort is planned from the problem's stated cost, never from a clock, so the same seed gives the same fit.
_EXPLORING_SECONDS = 4.0
_CHECKING_SECONDS = 2.0  # for further starts after a single one has come close
_RESCUE_SECONDS = 30.0  # for a second, wider search when the first ends far from the data
_WAKING_SECONDS = 0.5  # for other starts of values that have no effect
_JACOBIANS_PER_START = 50
_MOST_STARTS = 16
_DEAR = 0.25  # s for a Jacobian, from which each one counts
_SHORT_LOG = 5.0  # s; a dear simulation this short is first fitted whole
_AT_NOISE = 1.1  # residual over noise, below which no other minimum can be much better
_NEGLIGIBLE = 1e-3  # residual over signal
_NOISE_GAIN = 1.92  # in log-likelihood; what one free value stays below 95 times in 100
_CLEAR_GAIN = 7.0  # in log-likelihood; more than the best of many starts gains from noise alone
_SAME_FIT = 1.03  # of two misfits; about what a rough error varies by between neighbouring dips
_CLOSE = 0.25  # residual over signal, below which no cycle has slipped


def solve(problem: LeastSquares, options: Options | None = None) -> Solution:
    """The best values found. Ctrl-C ends the search early, with the status "interrupted"."""
    return _Fit(problem, options or Options()).run()


def _carried_over(space: Space, values: dict[str, float], base: np.ndarray) -> np.ndarray:
    """A scaled point that takes the named values, and `base` for the rest."""
    merged = space.by_name(space.to_values(base)) | values
    return space.clip(space.to_scaled(np.array([merged[name] for name in space.names])))


def without_offsets(problem: LeastSquares, point: Point) -> Point:
    """Solves for the sensors' offsets, which act linearly and may start very far off, with no new run."""
    space, scaled, residuals = problem.space, point.scaled.copy(), point.residuals.copy()
    for index in np.flatnonzero(space.direct & ~space.logarithmic):
        rows = point.columns[index] != 0
        slopes = point.columns[index, rows]
        if (
            len(slopes)
            and np.ptp(slopes) < 1e-5 * abs(slopes[0])
            and np.isfinite(mean := residuals[rows].mean())
        ):
            scaled[index] -= mean / slopes[0]
            scaled = space.clip(scaled)
            residuals[rows] += (scaled[index] - point.scaled[index]) * slopes[0]
    return replace(point, scaled=scaled, residuals=residuals)


class _Fit:
    def __init__(self, problem: LeastSquares, options: Options) -> None:
        self.problem, self.space, self.options = problem, problem.space, options
        self.seconds = jacobian_seconds(problem)
        self.dear = self.seconds > _DEAR
        self.by_optax = options.optimizer is not None or options.method in ("adam", "lbfgs")
        self.horizons = growing_horizons(problem)
        self.direct = self.dear and duration(problem) <= _SHORT_LOG
        self.search = Search(problem, options, self._start_count(_EXPLORING_SECONDS, []))
        self.warnings: list[str] = []
        self.generator = np.random.default_rng(options.seed)
        # Offsets, delays and initial states start near their answers, and a random one would only mislead.
        bounded = np.isfinite(self.space.lower) & np.isfinite(self.space.upper)
        self.roaming = (self.space.logarithmic | bounded) & ~self.space.direct

    @cached_property
    def optax(self) -> OptaxFit:
        from .optax_fit import OptaxFit  # importing Optax takes a while

        return OptaxFit(self.search)

    def _seconds_within(self, horizon: float) -> float:
        return (
            self.seconds * min(1.0, 0.01 + horizon / duration(self.problem))
            if horizon < np.inf
            else self.seconds
        )

    def _start_count(self, budget: float, horizons: list[float]) -> int:
        affordable = budget / (_JACOBIANS_PER_START * self._seconds_within([*horizons, np.inf][0]))
        return self.options.starts or int(np.clip(affordable, 1, _MOST_STARTS))

    def run(self) -> Solution:
        search = self.search
        self.first = without_offsets(self.problem, search.linearizer.at(self.space.scaled_start))
        start = search.lead_with(self.first)
        if self.options.on_start and np.isfinite(start.value):
            self.options.on_start(identify(self.problem, self.first.columns.T, start.curvature))
        self.start_effects = np.linalg.norm(self.first.columns, axis=1)
        self.idle_at_start = without_effect(search)
        # Only the residuals are needed later, and a long log's Jacobian is large.
        self.first = replace(self.first, columns=np.empty(0))
        try:
            converged = not len(self.space) or (
                self._search() and self._wake_idle_values() and self._undo_lucky_moves()
            )
            if len(self.space) and converged:
                slide_home(search, self.first.scaled)
            return_idle_values(search, self.first.scaled)
        except KeyboardInterrupt:
            if jax.process_count() > 1:  # the other hosts would wait for this one's next evaluation
                raise
            search.evaluate(search.furthest()[:, None])
            search.make_stable()
            return self._solution("interrupted")
        return self._solution("converged" if converged else "not_converged")

    def _search(self) -> bool:
        """A first descent, and a wider search if that leaves doubt."""
        if self.options.optimizer and not self.optax.moves():
            self.warnings.append("The optimizer's steps don't improve the fit. Check its learning rate.")
            return False
        # A simulation that integrates is dear to start many times, and one start usually does.
        lone = duration(self.problem) > 0 and self.options.starts is None
        if resume := self.options.resume:
            saved = [resume["values"], *([] if resume["explored"] else resume["lanes"])]
            starts = np.stack([_carried_over(self.space, one, self.first.scaled) for one in saved], -1)
            horizons = [horizon for horizon in self.horizons if horizon >= (resume["horizon"] or np.inf)]
        else:
            horizons = [] if self.direct or self._within(_CLOSE) else self.horizons
            count = 1 if lone else self._start_count(_EXPLORING_SECONDS, horizons)
            starts = self._starts(count, self.first.scaled)
        converged = self._finish(self._explore(starts, horizons, _EXPLORING_SECONDS))
        if self.direct and lone and not self._within(_CLOSE):
            converged = self._survey(converged)
        # Over a short log a moderate misfit is the model's, and not worth a dear second search.
        close = self.search.leader()[1].misfit < 2 * _CLOSE if self.direct else self._within(_CLOSE)
        lost = not (converged and close)
        if not lost and (not lone or self._beyond_doubt()):
            return True
        budget, again = (_RESCUE_SECONDS, self.horizons) if lost else (_CHECKING_SECONDS, [])
        count = 1 if self.direct and lone else self._start_count(budget, again)
        if count <= starts.shape[1] and again in (horizons, []):
            return converged
        self.search.explored, (before, first_end) = False, self.search.leader()
        starts = self._starts(count, self.first.scaled if lost else before.scaled)
        candidates = self._explore(starts, again, budget)
        if self.search.leader()[0] is before:
            return converged or self._confirmed_by(candidates)
        return self._finish(candidates) or self._confirmed_by([first_end])

    def _confirmed_by(self, ends: list[Quadratic]) -> bool:
        """Whether another descent came down to the same close fit.

        On a rough error, as stick and slip make it, the slopes promise more than any step gives even
        at the best point. Only a second way there shows that the search is done.
        """
        best = self.search.leader()[1]
        alike = any(best.misfit < one.misfit < _SAME_FIT * best.misfit for one in ends)
        return alike and not self.by_optax and self._within(_CLOSE)

    def _survey(self, converged: bool) -> bool:
        """Goes on from a point around the start, if one is better than the minimum that was found."""
        before, most = self.search.leader()[0], int(_RESCUE_SECONDS / 2 / self.seconds)
        tried = self.search.evaluate(ladder(self.space, self.first.scaled, self.roaming, most))
        return converged if self.search.leader()[0] is before else self._finish(tried)

    def _within(self, share: float, noises: float = 1.5) -> bool:
        """Whether every sensor's residual is below a share of its signal, or else a multiple of its noise."""
        likelihood, residuals = self.search.likelihood, self.search.leader()[0].residuals
        size = rms if self.options.loss == "squares" else robust_sigma
        limits = np.maximum(share * likelihood.spreads, noises * likelihood.noises)
        return all(size(residuals[rows]) < limits[index] for index, rows in likelihood.rows(np.inf))

    def _beyond_doubt(self) -> bool:
        """Whether only noise is left, with no value stranded on a bound or where it has no effect."""
        point = self.search.leader()[0]
        inside = (point.scaled > self.space.scaled_lower) & (point.scaled < self.space.scaled_upper)
        return self._within(1e-4, _AT_NOISE) and bool((inside & point.columns.any(1)).all())

    def _scattered(self, count: int) -> np.ndarray:
        return self.space.scatter(count, int(self.generator.integers(2**32)))

    def _starts(self, count: int, centre: np.ndarray) -> np.ndarray:
        """The centre and random points, half of them near the centre."""
        start = centre[:, None]
        scattered = self._scattered((count - 1) * bool(self.roaming.any()))
        near = self.space.clip(start + self.generator.uniform(-1.5, 1.5, scattered.shape))
        scattered[:, ::2] = near[:, ::2]
        return np.concatenate([start, np.where(self.roaming[:, None], scattered, start)], -1)

    def _explore(self, starts: np.ndarray, horizons: list[float], budget: float) -> list[Quadratic]:
        """Carries the starts through the horizons, keeping fewer as they get dearer."""
        search = self.search
        descend = self.optax.descend if self.by_optax else search.descend
        for stage, horizon in enumerate([*horizons, np.inf]):
            lanes = search.evaluate(starts, horizon)
            if len(lanes) == 1 and horizon == np.inf:
                break
            affordable = int(budget / self._seconds_within(horizon))  # Jacobians
            lanes = distinct(lanes, max(affordable // 15, 1 if stage else self.options.starts or 2))
            if stage == 0 and self._strides_first(len(lanes), affordable):
                lanes = self.optax.explore(lanes, horizon, 25 if self.by_optax else 8)
            lanes = descend(lanes, horizon, 16, 0.5)
            if horizon == np.inf and stage == 0 and len(starts.T) > 1 and affordable >= 100:
                lanes = self._hop(lanes, min(len(lanes), affordable // 25))
            least = min(one.misfit for one in lanes)
            lanes = [one for one in distinct(lanes, len(lanes)) if one.misfit <= 1.5 * least + 0.02]
            starts = places(lanes)
        return lanes

    def _strides_first(self, lanes: int, affordable: int) -> bool:
        return self.by_optax or (self.options.method == "auto" and lanes > 1 and affordable >= 30 * lanes)

    def _hop(self, lanes: list[Quadratic], count: int) -> list[Quadratic]:
        """Redraws a few coordinates of the best point at a time, for as long as that finds better minima.

        A local minimum often has only one or two values wrong, such as a split beyond the data.
        """
        search = self.search
        descend = self.optax.descend if self.by_optax else search.descend
        for _ in range(3 if self.roaming.any() else 0):
            best = search.lead_with(search.leader()[0])
            order = self.generator.permutation(np.flatnonzero(self.roaming))
            redrawn = self.generator.random((len(self.space), count)) < 1 / len(order)
            redrawn[np.resize(order, count), range(count)] = True
            hops = np.where(redrawn & self.roaming[:, None], self._scattered(count), best.scaled[:, None])
            hops[:, 0] = best.scaled if count > 1 else hops[:, 0]
            lanes = lanes + descend(search.evaluate(hops), np.inf, 16, 0.5)
            if best.value - search.leader()[1].value < 2 * best.excess:
                break
        return lanes

    def _finish(self, candidates: list[Quadratic]) -> bool:
        search = self.search
        if not np.isfinite(search.leader()[1].value):
            return False
        search.explored = True
        search.prefer_near(self.first.scaled, candidates)
        search.make_stable(candidates)
        # The dearer a Jacobian, the larger the share of a standard error that is left untaken.
        gain = float(np.clip(2 * self.seconds**2, 1e-4, 0.1))
        if self.by_optax:
            return self.optax.finish(max(gain, 0.005))
        return search.finish(Tolerance(gain, 1e-5 if self.dear else 1e-7), 30 if self.dear else 200)

    def _wake_idle_values(self) -> bool:
        """While the misfit is large, tries values with no effect elsewhere. Returns whether it converged.

        No slope leads such a value anywhere, as with a stall angle that starts beyond every angle logged.
        """
        search = self.search
        descend = self.optax.descend if self.by_optax else search.descend
        for _ in range(len(self.space)):
            if self._within(_NEGLIGIBLE) or not (idle := without_effect(search)).any():
                break
            point, best = search.leader()
            count = max(2, int(_WAKING_SECONDS / self.seconds))
            tried = search.evaluate(other_starts(self.space, point.scaled, idle, count))
            woken = [one for one in tried if best.excess < abs(one.value - best.value) < np.inf]
            lanes = descend(distinct(woken, max(1, count // 30)), np.inf, 16, 0.5) if woken else []
            if best.value - search.leader()[1].value < _CLEAR_GAIN * best.excess * best.redundancy:
                search.lead_with(point)
                break
            if not self._finish([*lanes, best]):
                return False
        return True

    def _undo_lucky_moves(self) -> bool:
        """Puts back a value that had no effect at its start and has only found a dip in the noise since.

        Returns whether the others converged again.
        """
        search, home, undone = self.search, self.first.scaled, False
        for index in np.flatnonzero(self.idle_at_start & ~without_effect(search)):
            point, best = search.leader()
            scaled = np.where(np.arange(len(home)) == index, home, point.scaled)
            if point.scaled[index] != home[index] and search.guard.allows(scaled):
                there = search.likelihood(trial := search.linearizer.at(scaled))
                idle = there.curvature[index, index] < there.excess
                if idle and there.value - best.value < _NOISE_GAIN * best.excess:
                    search.lead_with(trial)
                    undone = True
        return not undone or self._finish([])

    def _solution(self, status: Status) -> Solution:
        point, best = self.search.leader()
        if not np.isfinite(point.residuals).all():
            raise SimulationError("the simulation diverged from every start. Try other starting values.")
        usable = status != "interrupted" and np.isfinite(best.value)
        limit = useful_horizon(self.problem, point)
        if limit is not None:
            self.warnings.append(
                f"Gradients blow up after about {limit:.3g} s, so the values can't be trusted. "
                "Fit shorter windows, or use compliant contact."
            )
        used = dict.fromkeys(stage.partition(",")[0] for stage, _ in self.search.history)
        return Solution(
            status=status,
            values=self.space.to_values(point.scaled),
            residuals=point.residuals,
            start_residuals=self.first.residuals,
            jacobian=point.columns.T if usable else None,
            loss=self.options.loss,
            method=" + ".join(used) or self.options.method,
            history=self.search.history,
            warnings=self.warnings,
            useful_horizon=limit,
            held_by_stability=tuple(np.array(self.space.names)[self.search.limited].tolist()),
            start_effects=self.start_effects,
            linearizer=self.search.linearizer,
        )
