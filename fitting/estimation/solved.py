"""Turns a solver's numbers into the estimates and traces of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from jaxbeam.errors import SimulationError

from ..experiments.least_squares import least_squares
from ..experiments.measurements import unit_of
from ..experiments.runs import review, reviewed_run
from ..experiments.steady_speeds import few_speeds, flatten, steady_speeds
from ..experiments.trials import Trial
from ..messages import Messages
from ..result import Estimate, Run, Trace
from ..solvers.noise import rms
from ..solvers.records import LeastSquares, Options
from ..solvers.search import Solution
from ..solvers.solve import solve
from .trust.intervals import Trust, assess


@dataclass(frozen=True)
class Solved:
    """A problem, its solution and how far that can be trusted."""

    problem: LeastSquares
    solution: Solution
    trust: Trust
    few_speeds: str = ""  # set if dyno runs hold too few speeds to tell some values apart

    @property
    def values(self) -> dict[str, float]:
        return self.problem.space.by_name(self.solution.values)

    def estimate(self, name: str, unit: str, target: str = "", reason: str = "") -> Estimate:
        """`reason` is a rig's own account of why the data can't determine this value."""
        index = self.problem.space.names.index(name)
        dimension, status = self.problem.space.dimensions[index], self.trust.status[name]
        if self.few_speeds and self.trust.spread and self.trust.spread.inverse.tangled[index]:
            reason = self.few_speeds
        return Estimate(
            float(self.solution.values[index]),
            unit,
            self.trust.intervals[name],
            status,
            start=dimension.start,
            bounds=(dimension.lower, dimension.upper),
            reason=reason if reason and status == "not_determined" else self.trust.reasons.get(name, ""),
            target=target,
        )

    def derived(self, trial: Trial, name: str, estimate: Estimate) -> Estimate:
        """A rig's derived figure, with the interval that the fitted values give it."""
        if name in self.values and estimate.same_as(own := self.estimate(name, estimate.unit)):
            return replace(own, start=None, bounds=None)

        def figure(lanes: Sequence[Array]) -> Array:
            values = dict(zip(self.problem.space.names, lanes, strict=True))
            return trial.rig.derived(trial.rig_lanes(values))[name][0]

        verdict = self.trust.derived(figure)
        return replace(estimate, interval=verdict.interval, status=verdict.status, reason=verdict.reason)


def solve_trials(
    trials: Sequence[Trial],
    problem: LeastSquares,
    options: Options,
    held: Mapping[str, float],
    solver: Callable[[LeastSquares, Options], Solution] = solve,
) -> Solved:
    try:
        solution = solver(problem, options)
    except SimulationError:
        start = {**held, **problem.space.by_name(problem.space.start)}
        for trial in trials:
            review(trial, start)  # raises an error that has the time, the node and the cause
        raise
    try:
        return _assessed(trials, problem, solution, held)
    except KeyboardInterrupt:
        if jax.process_count() > 1:  # the other hosts would wait for this one's next evaluation
            raise
        stopped = replace(solution, status="interrupted", jacobian=None)
        return Solved(problem, stopped, assess(problem, stopped))


def _assessed(
    trials: Sequence[Trial], problem: LeastSquares, solution: Solution, held: Mapping[str, float]
) -> Solved:
    """A dyno run at a few steady speeds counts only for what it shows at those."""
    informative, speeds = None, []
    values = {**held, **problem.space.by_name(solution.values)}
    for trial in trials:
        if solution.jacobian is None:
            break
        velocities = trial.rig.damper_velocities(trial.rig_values(values))
        for index, block in enumerate(problem.blocks):
            if block.experiment == trial.experiment.name and block.sensor in velocities:
                rate = np.interp(block.times, trial.rig.times, velocities[block.sensor])
                if len(steady := steady_speeds(rate)):
                    informative = solution.jacobian.copy() if informative is None else informative
                    flatten(problem.split(informative)[index], rate, steady)
                    speeds += steady.tolist()
    return Solved(problem, solution, assess(problem, solution, informative), few_speeds(speeds))


def compared_run(trial: Trial, solved: Solved, with_before: bool) -> Run:
    """A trial that was part of the problem: its sensors that have data, and its own unknowns."""
    problem, solution = solved.problem, solved.solution
    kinds = {sensor.name: sensor.kind for sensor in trial.experiment.sensors}
    residuals = zip(problem.split(solution.residuals), problem.split(solution.start_residuals), strict=True)
    traces = {}
    for block, fit, (after, before) in zip(problem.blocks, solved.trust.blocks, residuals, strict=True):
        if block.experiment == trial.experiment.name:
            known = with_before and np.isfinite(before).all()
            traces[block.sensor] = Trace(
                unit_of(kinds[block.sensor]),
                block.times + trial.measurements.origin,
                after=block.measured + after,
                before=block.measured + before if known else None,
                measured=block.measured,
                rms=rms(after.astype(float)),
                rms_before=rms(before.astype(float)) if known else None,
                noise=fit.noise,
                chi_square=fit.chi_square,
                left_out=trial.measurements.left_out.get(block.sensor),
                logged_unit=trial.measurements.units.get(block.sensor),
            )
    unknowns = {one.name: solved.estimate(name, one.unit) for name, one in trial.unknowns.items()}
    return Run(trial.experiment.role, trial.experiment.rig, traces, chi_square_of(traces), unknowns)


def chi_square_of(traces: Mapping[str, Trace]) -> float | None:
    """Per sample, over all the sensors that have data."""
    squares = [(one.chi_square, len(one.time)) for one in traces.values() if one.chi_square is not None]
    return sum(value * count for value, count in squares) / sum(n for _, n in squares) if squares else None


def held_run(
    trial: Trial, values: Mapping[str, float], options: Options, messages: Messages, finished: bool = True
) -> Run:
    """Runs a trial with the study's parameters held, fitting only its own offsets and initial state.

    Unless the search for the parameters `finished`, nothing can be judged with them.
    """
    run = Run(trial.experiment.role, trial.experiment.rig, {})
    if trial.measurements.measured:
        solved = solve_trials([trial], least_squares([trial], (), values), options, values)
        if solved.solution.status == "interrupted":
            raise KeyboardInterrupt
        if not finished:
            stopped = replace(solved.solution, status="not_converged")
            solved = Solved(solved.problem, stopped, assess(solved.problem, stopped))
        messages.warn(*solved.solution.warnings, *solved.trust.warnings)
        run, values = compared_run(trial, solved, with_before=False), {**values, **solved.values}
    return reviewed_run(trial, run, values, messages, finished)
