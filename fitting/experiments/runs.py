"""What a trial gives at one set of values, as the records of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from jaxbeam.errors import SimulationError

from ..messages import Messages
from ..result import Estimate, Review, Run, Trace
from .rigs.rig import one_lane
from .trials import Trial


def review(trial: Trial, values: Mapping[str, float]) -> Review:
    try:
        return trial.review(values)
    except SimulationError as error:
        raise SimulationError(f'Experiment "{trial.experiment.name}": {error}') from None


def reviewed_run(
    trial: Trial, run: Run, values: Mapping[str, float], messages: Messages, finished: bool = True
) -> Run:
    """Adds the rig's review and the sensors that have no data."""
    seen = review(trial, values)
    if finished or not trial.rig.reviews_residual:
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
    trials: Sequence[Trial],
    values: Mapping[str, float],
    with_interval: Callable[[Trial, str, Estimate], Estimate] | None = None,
) -> dict[str, Estimate]:
    """The rigs' derived figures. One that differs between experiments is named after each further one."""
    estimates: dict[str, Estimate] = {}
    for trial in trials:
        for name, (lanes, unit) in trial.rig.derived(one_lane(trial.rig_values(values))).items():
            estimate = Estimate(float(np.asarray(lanes).ravel()[0]), unit)
            if name in estimates and np.isclose(estimate.value, estimates[name].value, rtol=1e-9, atol=0):
                continue
            label = f"{name} ({trial.experiment.name})" if name in estimates else name
            estimates[label] = with_interval(trial, name, estimate) if with_interval else estimate
    return estimates
