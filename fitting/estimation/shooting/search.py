"""One fit in windows: loose joins first, then stiff ones, then a single run again if that can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import numpy as np

from ...experiments.trials import Trial
from ...solvers.gauss_newton import Tolerance
from ...solvers.horizon import useful_horizon
from ...solvers.identifiability import identify
from ...solvers.jacobians import Linearizer, Point
from ...solvers.likelihood import Likelihood
from ...solvers.noise import error_size, robust_sigma, spread, white_noise
from ...solvers.records import WINDOWS, LeastSquares, Options, Progress, Status
from ...solvers.search import Search, Solution
from ...solvers.solve import solve
from ...solvers.stages import without_offsets

if TYPE_CHECKING:
    from .problem import WindowedLinearizer

_STIFFNESSES = (0.03, 3.0, 300.0, 3e4)
_ROUGH, _FINE = Tolerance(0.5, 1e-3), Tolerance(0.01, 1e-6)
_MOST_STEPS = 40
_FAR = 0.25, 3.0  # a residual above this share of its signal and this multiple of its noise has slipped


def slipped(problem: LeastSquares, residuals: np.ndarray, loss: str) -> bool:
    """Whether a run that integrates is still far from its data."""
    integrates = [part.integrates for part in problem.parts for _ in part.blocks]
    return any(
        counts and not error_size(rows, loss) < max(_FAR[0] * spread(block), _FAR[1] * white_noise(block))
        for counts, block, rows in zip(integrates, problem.blocks, problem.split(residuals), strict=True)
    )


def _with_stated_noise(problem: LeastSquares, residuals: np.ndarray) -> LeastSquares:
    """Fixes the sensors' weights, since the joins' stiffness is set against them."""
    sizes = iter(map(robust_sigma, problem.split(residuals)))
    parts = []
    for part in problem.parts:
        noises = [max(white_noise(block), next(sizes) * (block.noise is None)) for block in part.blocks]
        pairs = zip(part.blocks, noises, strict=True)
        blocks = [replace(one, noise=noise, unfiltered=None) for one, noise in pairs]
        parts.append(replace(part, blocks=blocks))
    return replace(problem, parts=parts)


class WindowedFit:
    """`plain` is the fit in one piece that showed the need for windows, or None if they were asked for."""

    def __init__(
        self, trials: Sequence[Trial], problem: LeastSquares, options: Options, plain: Solution | None
    ) -> None:
        self.trials, self.problem, self.space = trials, problem, problem.space
        self.options, self.plain = options, plain
        self.whole = (plain and plain.linearizer) or Linearizer(problem)
        self.history = list(plain.history) if plain else []
        first = without_offsets(problem, self.whole.at(self.space.scaled_start))
        self.start, self.start_residuals = first.scaled, first.residuals
        self._rows = slice(len(first.residuals))  # the data's, without those of the joins
        if options.resume:
            saved = np.array([options.resume["values"][name] for name in self.space.names])
            self.start = self.space.clip(self.space.to_scaled(saved))
        self.search: Search | None = None

    def run(self, plans: Sequence[Sequence[int]]) -> Solution:
        """Tries each plan of window lengths in turn, until the windows are short enough."""
        if not np.isfinite(self.start_residuals).all():
            self.plain = self.plain or solve(self.problem, self.options)
            self.start = self.space.to_scaled(self.plain.values)
        try:
            for samples in plans:
                if (solution := self._attempt(samples, last=samples is plans[-1])) is not None:
                    return solution
        except KeyboardInterrupt:
            if jax.process_count() > 1 or not (self.search or self.plain):
                raise
            if self.search:
                return self._solution(self.search, "interrupted")
            return replace(self.plain, status="interrupted", jacobian=None)  # type: ignore[type-var,return-value]
        return self.plain or solve(self.problem, self.options)

    def _attempt(self, samples: Sequence[int], last: bool) -> Solution | None:
        from .problem import WindowedLinearizer  # most fits never need it, nor SciPy's sparse solvers

        windows = WindowedLinearizer(self.trials, self.problem, samples, self.start)
        if windows.runs_away(self.start):
            return None
        search, converged = self._descend(windows, persist=last or not self.plain)
        if not np.isfinite(search.leader()[1].value):
            return None
        if self._lost(search, windows) and (self.plain or not last):
            return None
        pairs = zip(self.trials, samples, strict=True)
        seconds = max(count * float(trial.rig.times[1]) for trial, count in pairs if count)
        found = self._solution(search, "converged" if converged else "not_converged")
        return self._in_one_piece(found, windows, seconds)

    def _lost(self, search: Search, windows: WindowedLinearizer) -> bool:
        return bool(windows.joined) and self._slipped(search.leader()[0])

    def _slipped(self, fit: Point | Solution) -> bool:
        return slipped(self.problem, fit.residuals[self._rows], self.options.loss)

    def _search(self, problem: LeastSquares, linearizer: Linearizer, stage: str) -> Search:
        """A search whose steps are reported and recorded under the name `stage`."""

        def advance(progress: Progress) -> None:
            self.history.append((stage, progress.loss))
            if self.options.on_progress:
                self.options.on_progress(replace(progress, stage=stage))

        search = Search(problem, replace(self.options, on_progress=advance))
        search.linearizer, search.explored = linearizer, True
        return search

    def _descend(self, windows: WindowedLinearizer, persist: bool) -> tuple[Search, bool]:
        """Unless it must `persist`, it gives up as soon as the windows miss their data."""
        from .joins import JoinedLikelihood

        scaled, residuals = self.start, np.zeros_like(self.start_residuals)
        for stiffness in _STIFFNESSES if windows.joined else _STIFFNESSES[-1:]:
            problem = _with_stated_noise(self.problem, residuals) if windows.joined else self.problem
            search = self._search(problem, windows, WINDOWS)
            search.likelihood = JoinedLikelihood(problem, self.options.loss)
            if stiffness == _STIFFNESSES[0]:
                windows.aim(search.likelihood, scaled)
            windows.tighten(search.likelihood, stiffness, scaled)
            first = search.lead_with(windows.at(scaled))
            if not np.isfinite(first.value) or (not persist and self._lost(search, windows)):
                return search, False
            if self.options.on_start and not (self.plain or self.search):
                jacobian = search.leader()[0].columns.T[self._rows]
                self.options.on_start(identify(self.problem, jacobian, first.curvature))
            self.search = search
            converged = search.finish(_FINE if stiffness == _STIFFNESSES[-1] else _ROUGH, _MOST_STEPS)
            scaled, residuals = search.leader()[0].scaled, search.leader()[0].residuals[self._rows]
        return search, converged

    def _in_one_piece(self, found: Solution, windows: WindowedLinearizer, seconds: float) -> Solution:
        """Finishes with a single run where that can be trusted, since its misfit can't hide in the joins."""
        point = self.whole.at(self.space.to_scaled(found.values))
        limit = useful_horizon(self.problem, point)
        if limit is None and windows.restarted and self.plain:
            # A run that is chaotic nearby may happen to pass here, and its gradients still follow the rattle.
            limit = self.plain.useful_horizon
        if limit is None and np.isfinite(point.residuals).all():
            search = self._search(self.problem, self.whole, "gauss-newton")
            search.lead_with(point)
            status: Status = "converged" if search.finish(_FINE, _MOST_STEPS) else "not_converged"
            single = self._solution(search, status)
            if not self._slipped(single) or self._slipped(found):
                return self._better_than_plain(single, seconds)
        cause = "A single run drifts away from the data"
        if limit is not None:
            cause = f"Gradients blow up after about {limit:.3g} s"
        warning = (
            f"{cause}, so the log was fitted in windows of {seconds:.3g} s, which give the values and "
            "intervals. The curves and errors are those of a single run of the written model, which may "
            "leave the data. result.json also has rms_in_windows."
        )
        if windows.restarted:
            warning += " Windows that restart from a plain run compare only what changes within them."
            level = windows.unjoined(point.scaled).residuals
            found = replace(found, residuals=np.where(level != 0, level, found.residuals))
        return replace(found, warnings=[warning], useful_horizon=limit)

    def _better_than_plain(self, single: Solution, seconds: float) -> Solution:
        if self.plain is None:
            return single
        if self.plain.useful_horizon is None:
            likelihood = Likelihood(self.problem, self.options.loss)
            likelihood.rescale(self._point(self.plain))
            if likelihood(self._point(single)).value > likelihood(self._point(self.plain)).value - 2:
                return self.plain
        news = f"The fit in one piece lost its way, so it was done again from windows of {seconds:.3g} s."
        return replace(single, warnings=[f"{news} [fit] shooting_window = {seconds:.3g} goes there at once."])

    def _point(self, solution: Solution) -> Point:
        columns = np.zeros((len(self.space), len(solution.residuals)))
        return Point(self.space.to_scaled(solution.values), np.inf, solution.residuals, columns)

    def _solution(self, search: Search, status: Status) -> Solution:
        solution = replace(search.solution(status, self.start_residuals), history=list(self.history))
        if search.linearizer is self.whole:
            return replace(solution, method=f"{WINDOWS} + gauss-newton")
        return replace(solution, method=WINDOWS, single_run=self.whole)
