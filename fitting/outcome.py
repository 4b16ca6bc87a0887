"""Turns a solver's numbers into the estimates and traces of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from jax import Array

from jaxbeam.errors import SimulationError

from .measurements import unit_of
from .messages import Messages
from .problem import build_problem
from .result import Estimate, Run, Trace
from .rigs.rig import Review
from .solvers.records import Options, Problem, Solution
from .solvers.solve import solve
from .trials import Trial
from .trust.intervals import Trust, assess


@dataclass(frozen=True)
class Solved:
    """A problem, its solution and how far that can be trusted."""

    problem: Problem
    solution: Solution
    trust: Trust

    @property
    def values(self) -> dict[str, float]:
        return self.problem.space.by_name(self.solution.values)

    def estimate(self, name: str, unit: str, target: str = "", reason: str = "") -> Estimate:
        """`reason` is a rig's own account of why the data can't determine this value."""
        index = self.problem.space.names.index(name)
        dimension, status = self.problem.space.dimensions[index], self.trust.status[name]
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


def solve_trials(
    trials: Sequence[Trial],
    problem: Problem,
    options: Options,
    held: Mapping[str, float],
    solver: Callable[[Problem, Options], Solution] = solve,
) -> Solved:
    try:
        solution = solver(problem, options)
    except SimulationError:
        start = {**held, **problem.space.by_name(problem.space.start)}
        for trial in trials:
            review(trial, start)  # raises an error that has the time, the node and the cause
        raise
    return Solved(problem, solution, assess(problem, solution))


def review(trial: Trial, values: Mapping[str, float]) -> Review:
    try:
        return trial.review(values)
    except SimulationError as error:
        raise SimulationError(f'Experiment "{trial.experiment.name}": {error}') from None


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
                rms=_rms(after),
                rms_before=_rms(before) if known else None,
                noise=fit.noise,
                chi_square=fit.chi_square,
            )
    squares = [
        (trace.chi_square, len(trace.time)) for trace in traces.values() if trace.chi_square is not None
    ]
    chi_square = (
        sum(value * count for value, count in squares) / sum(n for _, n in squares) if squares else None
    )
    unknowns = {one.name: solved.estimate(name, one.unit) for name, one in trial.unknowns.items()}
    return Run(trial.experiment.role, trial.experiment.rig, traces, chi_square, unknowns)


def held_run(trial: Trial, values: Mapping[str, float], options: Options, messages: Messages) -> Run:
    """Runs a trial with the study's parameters held, fitting only its own offsets and initial state."""
    run = Run(trial.experiment.role, trial.experiment.rig, {})
    if trial.measurements.measured:
        solved = solve_trials([trial], build_problem([trial], (), values), options, values)
        if solved.solution.status == "interrupted":
            raise KeyboardInterrupt
        messages.warn(*solved.solution.warnings, *solved.trust.warnings)
        run, values = compared_run(trial, solved, with_before=False), {**values, **solved.values}
    return reviewed_run(trial, run, values, messages)


def reviewed_run(trial: Trial, run: Run, values: Mapping[str, float], messages: Messages) -> Run:
    """Adds the rig's review and the sensors that have no data."""
    seen = review(trial, values)
    messages.warn(*seen.warnings)
    names = [sensor.name for sensor in trial.experiment.sensors]
    traces = run.traces if len(run.traces) == len(names) else trial.record(values) | run.traces
    if not all(np.isfinite(trace.after).all() for trace in traces.values()):
        raise SimulationError(f'Experiment "{trial.experiment.name}" diverged.')
    traces = {name: _with_axes(trial, traces[name], seen.axes.get(name, {})) for name in names}
    return replace(run, traces=traces, review=seen)


def _with_axes(trial: Trial, trace: Trace, axes: Mapping[str, tuple[np.ndarray, str]]) -> Trace:
    times = trace.time - trial.measurements.origin
    sampled = {label: (np.interp(times, trial.rig.times, axis), unit) for label, (axis, unit) in axes.items()}
    return replace(trace, axes=sampled)


def derived_estimates(
    trials: Sequence[Trial], values: Mapping[str, float], solved: Solved | None = None
) -> dict[str, Estimate]:
    """The rigs' derived figures. One that differs between experiments is named after each further one."""

    def figure(trial: Trial, name: str, names: Sequence[str], lanes: Sequence[Array]) -> Array:
        return trial.rig.derived(trial.rig_lanes(dict(zip(names, lanes, strict=True))))[name][0]

    estimates: dict[str, Estimate] = {}
    for trial in trials:
        for name, (lanes, unit) in trial.rig.derived(trial.rig_lanes(values)).items():
            value = float(np.asarray(lanes).ravel()[0])
            if name in estimates and np.isclose(value, estimates[name].value, rtol=1e-9, atol=0):
                continue
            estimate = Estimate(value, unit)
            if solved is not None and solved.solution.jacobian is not None:
                interval = solved.trust.derived_interval(
                    partial(figure, trial, name, solved.problem.space.names)
                )
                estimate = Estimate(value, unit, interval, "ok" if interval else "not_determined")
            estimates[f"{name} ({trial.experiment.name})" if name in estimates else name] = estimate
    return estimates


def _rms(residuals: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(residuals, dtype=float))))
