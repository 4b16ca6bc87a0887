"""Reads an experiment's log and decides when its run starts and ends, and which samples are compared."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .. import telemetry
from ..messages import Messages
from ..result.units import Unit
from ..study.checks import MAX_SAMPLES, MAX_STEPS
from ..study.schema import Experiment, Input, Sensor, Study
from ..study.source import missing_file
from ..telemetry.timing import within
from .resampling import lowpass
from .rigs import rig_kinds
from .rigs.rig import Prepared, Series
from .screening.stage import Channel, Screened, screen
from .sensors import SENSORS, kind_of
from .unit_checks import check_column, is_tyre_pressure

DEFAULT_RATE = 200.0  # Hz


@dataclass(frozen=True)
class Measurements:
    """Times are seconds from the start of the run, which is `origin` seconds after the log's first sample."""

    origin: float
    duration: float
    rate: float
    times: np.ndarray  # when the sensors with no column are recorded
    inputs: dict[int, Series]  # with their gain and filter applied
    measured: dict[str, Series]  # as logged: only the samples to compare
    delay_reach: float  # s, the largest delay that a fit may find
    # By sensor, the times after the log's first sample and the values of what is logged but not compared.
    left_out: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    prepared: Prepared | None = None
    units: dict[str, Unit | None] = field(default_factory=dict)  # of each sensor's column


def unit_of(kind: str) -> str:
    unit = telemetry.SI_UNITS[SENSORS[kind].quantity]
    return "" if unit == "-" else unit


def read_measurements(study: Study, index: int, messages: Messages) -> Measurements:
    experiment = study.experiments[index]
    if isinstance(experiment.data, Path) and not experiment.data.exists():
        raise study.source.error(missing_file("data", experiment.data), "experiment", index, "data")
    if prepare := rig_kinds()[experiment.rig].prepare:
        with study.source.at("experiment", index, "data", about=f'Experiment "{experiment.name}"'):
            own = prepare(experiment, messages)
        times = max((series.time for series in own.measured.values()), key=len)
        return Measurements(
            0.0, float(times[-1]), _rate(times), times, {}, own.measured, 0.0, prepared=own, units=own.units
        )
    logged_inputs, logged_sensors, units = _read_columns(study, index, messages)
    with study.source.at("experiment", index, "data", about=f'Experiment "{experiment.name}"'):
        driving, sensors = _screened(experiment, logged_inputs, logged_sensors, messages)
    inputs = {number: one.series for number, one in driving.items()}
    logged = [one.series for one in (*driving.values(), *sensors.values())]
    with study.source.at("experiment", index, "window", about=f'Experiment "{experiment.name}"'):
        last = max((float(series.times[-1]) for series in logged), default=experiment.duration or 0.0)
        opens, closes = _window(experiment, last, bool(logged))
        if experiment.coasts and logged:
            opens = min(float(series.times[0]) for series in logged)
        # A driven run needs its whole history to be in the right state when the window opens.
        origin = opens if logged and not experiment.inputs else 0.0
        measured, left_out = {}, {}
        for name, one in sensors.items():
            times, values = _compared(name, one.series, list(inputs.values()), (opens, closes))
            restarts = tuple(time - origin for time in one.restarts)
            measured[name] = Series(np.maximum(times - origin, 0.0), values, restarts)
            lost = within(one.logged.times, *_asked(experiment)) & ~np.isin(one.logged.times, times)
            if lost.any():
                left_out[name] = one.logged.times[lost], one.logged.values[lost]
    _warn_of_gaps(experiment, driving, closes, messages)
    reach = min(1.0, 0.1 * (closes - opens))
    lead = max((reach if s.delay == "fit" else -s.delay for s in experiment.sensors), default=0.0)
    end = min(last, closes + max(lead, 0.0))
    clocks = [series.time for series in measured.values()] or [
        series.times[within(series.times, opens, closes)] for series in inputs.values()
    ]
    finest = max((clock for clock in clocks if len(clock) > 1), key=_rate, default=None)
    rate = (experiment.rate or DEFAULT_RATE) if finest is None else _rate(finest)
    with study.source.at("experiment", index, "duration", about=f'Experiment "{experiment.name}"'):
        _check_size(experiment, end - origin, rate, study.simulation.step)
    if finest is None:
        finest = np.arange(np.ceil(opens * rate - 1e-6), np.floor(closes * rate + 1e-6) + 1) / rate - origin
    drives = {number: _drive(experiment, number, series, end) for number, series in inputs.items()}
    return Measurements(origin, end - origin, rate, finest, drives, measured, reach, left_out, units=units)


def _read_columns(
    study: Study, index: int, messages: Messages
) -> tuple[dict[int, telemetry.Series], dict[str, telemetry.Series], dict[str, Unit | None]]:
    experiment = study.experiments[index]
    if experiment.data is None:
        return {}, {}, {}
    log = telemetry.read(experiment.data, experiment.sheet, experiment.where)
    # The rows of a force-velocity table have no time, so they are simply counted.
    rate = 1.0 if experiment.table and experiment.time is None and not experiment.rate else experiment.rate
    units: dict[str, Unit | None] = {}

    def series(table: str, number: int, user: Input | Sensor) -> telemetry.Series:
        try:
            if user.column is not None and is_tyre_pressure(study, user):
                log.take_as_gauge(user.column)
            found = log.series(user.column, kind_of(user).quantity, experiment.time, rate)
            if isinstance(user, Sensor):
                units[user.name] = log.used[kind_of(user).quantity].logged_unit
            check_column(log, experiment, user, found, rig_kinds()[experiment.rig].check_column)
            return found
        except InputError as error:
            if error.line is not None or study.source.file is None:
                raise
            message = f"{log.path.name}: {error.message}"
            raise study.source.error(message, "experiment", index, table, number, "column") from None

    inputs = {
        number: series("input", number, drive)
        for number, drive in enumerate(experiment.inputs)
        if drive.column is not None
    }
    sensors = {
        sensor.name: series("sensor", number, sensor)
        for number, sensor in enumerate(experiment.sensors)
        if sensor.column is not None
    }
    if not inputs and not sensors and experiment.duration is None:
        message = (
            f'Experiment "{experiment.name}" uses no column of its data. Give a sensor or input a column.'
        )
        raise study.source.error(message, "experiment", index, "data")
    messages.note(*log.notes)
    messages.warn(*log.warnings)
    return inputs, sensors, units


def _screened(
    experiment: Experiment,
    inputs: dict[int, telemetry.Series],
    sensors: dict[str, telemetry.Series],
    messages: Messages,
) -> tuple[dict[int, Screened], dict[str, Screened]]:
    users: list[Input | Sensor] = [experiment.inputs[number] for number in inputs]
    users += [sensor for sensor in experiment.sensors if sensor.name in sensors]
    channels = [
        # A table's rows have no neighbours in time to be judged by.
        Channel(series, kind_of(user).quantity, isinstance(user, Input), user.screen and not experiment.table)
        for user, series in zip(users, [*inputs.values(), *sensors.values()], strict=True)
    ]
    rig, about = rig_kinds()[experiment.rig], f'Experiment "{experiment.name}"'
    found = screen(
        channels, _asked(experiment), damper=rig.strokes_damper, coast=rig.coasts, coasts=experiment.coasts
    )
    for one in found:
        messages.warn(*(f"{about}: {text}" for text in one.warnings))
        messages.note(*(f"{about}: {text}" for text in one.notes))
    return dict(zip(inputs, found, strict=False)), dict(zip(sensors, found[len(inputs) :], strict=True))


def _asked(experiment: Experiment) -> tuple[float, float]:
    """The part of a log that the study asks for."""
    opens, closes = experiment.window or (0.0, np.inf)
    return opens, min(closes, opens + (experiment.duration or np.inf))


def _window(experiment: Experiment, last: float, logged: bool) -> tuple[float, float]:
    opens, closes = _asked(experiment) if logged else experiment.window or (0.0, last)
    if opens >= last:
        raise InputError(
            f"the {'log' if logged else 'run'} lasts {last:g} s, so nothing lies after {opens:g} s. "
            "A window is in seconds after the first sample."
        )
    return opens, min(closes, last)


def _compared(
    name: str, series: telemetry.Series, inputs: list[telemetry.Series], window: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    kept = within(series.times, *window)
    for drive in inputs:
        kept &= drive.covers(series.times)
    if kept.sum() < 2:
        driven = " while the inputs are logged" if inputs else ""
        raise InputError(
            f'sensor "{name}" has under two samples from {window[0]:g} to {window[1]:g} s{driven}.'
        )
    return series.times[kept], series.values[kept]


def _warn_of_gaps(
    experiment: Experiment, inputs: dict[int, Screened], closes: float, messages: Messages
) -> None:
    for one in inputs.values():
        if len(gaps := one.unknown[one.unknown[:, 0] < closes]):
            messages.warn(
                f'Experiment "{experiment.name}": the input "{one.series.label}" is unknown for '
                f"{np.diff(gaps).sum():g} s, first at {gaps[0, 0]:g} s. A straight line drives the run "
                "there and those samples are not compared, but the motion just after may be off."
            )


def _drive(experiment: Experiment, number: int, series: telemetry.Series, end: float) -> Series:
    drive = experiment.inputs[number]
    values = drive.gain * series.values
    if drive.lowpass:
        values = lowpass(series.times, drive.lowpass)(values[:, None])[:, 0]
    # A few samples past the end let a rig take slopes there from both sides.
    count = np.searchsorted(series.times, end) + 4
    return Series(series.times[:count], values[:count])


def _rate(times: np.ndarray) -> float:
    """Samples a second, leaving gaps out. A mean, because stamps are often rounded."""
    steps = np.diff(times)
    return float(f"{1 / steps[steps < 1.75 * np.median(steps)].mean():.6g}")


def _check_size(experiment: Experiment, duration: float, rate: float, step: float) -> None:
    if duration * rate > MAX_SAMPLES:
        raise InputError(f"{duration:g} s at {rate:g} Hz is past the limit of {MAX_SAMPLES:,} samples.")
    if rig_kinds()[experiment.rig].steps and duration / step > MAX_STEPS:
        raise InputError(f"{duration:g} s in steps of {step:g} s is past the limit of {MAX_STEPS:,} steps.")
