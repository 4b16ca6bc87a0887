"""Reads the logs of `jaxbeam coastdown` as experiments, each with the parts in which the vehicle coasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from jaxbeam.errors import InputError

from ... import telemetry
from ...experiments.rigs.rig import Series
from ...experiments.screening.stage import Channel, screen
from ...frames import as_source
from ...messages import Messages
from ...study.schema import Experiment, Sensor
from ...telemetry import plausibility
from ...telemetry.noise import deviation
from ..logs import Logs, check_above_zero
from .controls import Controls, read_controls
from .outing import NoCoastError, Span, coasts_in_outing, excess_loss
from .road_speed import worked_out_speed
from .stretches import is_one_coast, slowings, steady_stretches

_STOPPED = 0.01  # of the top speed
_CLEAR_CHANGE = 0.03  # of the top speed
_UNDULATION = 0.15  # of the speed lost: what a dip in the road may give back
_LARGEST_WHEEL = 2.5  # m of radius; a larger number is in another unit
_WORKED_OUT = "speed [m/s]"


@dataclass(frozen=True)
class Coast:
    """One run: all the coasts of a file that go the same way. `series.restarts` divides them."""

    experiment: Experiment
    series: Series
    file: int  # its place in `Logs.sources`


def read_coasts(
    logs: Logs,
    keys: Sequence[Mapping[str, Any]],
    speed: str | None,
    messages: Messages,
    wheel_radius: float | None = None,
    two_way: bool = False,
) -> list[Coast]:
    """`keys` are each file's conditions. With `two_way`, the coasts in a file alternate in direction."""
    check_above_zero("--wheel-radius", wheel_radius)
    if wheel_radius and wheel_radius > _LARGEST_WHEEL:
        raise InputError(f"--wheel-radius is in metres, and no wheel's is {wheel_radius:g}.")
    coasts = []
    for index, (experiment, log) in enumerate(logs.runs("coastdown", messages)):
        experiment = experiment.model_copy(update=keys[index])
        experiment, series, source = _with_speed(experiment, log, logs, speed, wheel_radius)
        # The fit screens it again, and says what it left out. Braking shows only once the coast is found.
        logged = logs.within(screen([Channel(series, "speed")])[0].series, log.path)
        controls = read_controls(log, logs, logged)
        for run in _runs(experiment, source, logged, controls, two_way):
            (cut,) = screen([Channel(series, "speed")], run.window, coast=True, coasts=run.coasts)
            kept = replace(logs, window=run.window).within(cut.series, log.path)
            coasts.append(Coast(run, Series(kept.time, kept.values, tuple(cut.restarts)), index))
        if (experiment.headwind or experiment.grade) and not two_way:
            wind = f"{abs(experiment.headwind):g} m/s {'tail' if experiment.headwind < 0 else 'head'}wind"
            log.note(
                f"{wind}, {100 * abs(experiment.grade):g}% {'down' if experiment.grade < 0 else 'up'}hill"
            )
    return coasts


def _with_speed(
    experiment: Experiment, log: telemetry.Log, logs: Logs, speed: str | None, wheel_radius: float | None
) -> tuple[Experiment, telemetry.Series, telemetry.Log]:
    """The experiment with its sensor, that sensor's samples, and the log that holds them."""
    update: dict[str, Any] = {}
    if (samples := worked_out_speed(log, logs, speed, wheel_radius)) is None:
        try:
            source, series = log, log.series(speed, "speed", logs.time, logs.rate)
        except InputError as error:
            if "which column is the speed" not in error.message:
                raise
            hint = 'For a sheet of seconds in speed bins, add --bins "95:70:5 km/h" with your own speeds'
            raise InputError(f"{error.message}. {hint}", error.file) from None
    else:
        times, speeds = samples
        if times[0] > 0:  # an empty first row keeps the log's own origin of time
            times, speeds = np.r_[0.0, times], np.r_[np.nan, speeds]
        data = as_source({"time [s]": times, _WORKED_OUT: speeds}, f"speed of {experiment.name}")
        update, speed = {"data": data, "time": "time [s]", "rate": None, "sheet": None}, _WORKED_OUT
        source = telemetry.read(data)
        series = source.series(speed, "speed", "time [s]")
        source.path, source.notes, source.warnings = log.path, log.notes, log.warnings
    update["sensors"] = [Sensor(name="speed", kind="velocity", column=speed or series.label)]
    return experiment.model_copy(update=update), series, source


def _runs(
    experiment: Experiment, log: telemetry.Log, speed: Series, controls: Controls, two_way: bool
) -> list[Experiment]:
    """A log of one coast is used as it is, within a window. Any other is searched."""
    may_gain = two_way or experiment.grade < 0 or experiment.headwind < 0
    outline = _Outline.of(log, speed, may_gain, keep_start=experiment.window is not None)
    coast = outline.coast
    if not outline.speeds_up_at:
        plausibility.check_coast(log, coast.time, outline.trend)
    excess = excess_loss(coast, experiment.grade)
    if not outline.is_whole_story(controls) or (excess and outline.rows.start):
        try:
            spans = coasts_in_outing(log, speed, controls, experiment.grade, two_way)
            return _by_direction(experiment, spans) if two_way else [_with_coasts(experiment, spans)]
        except NoCoastError as error:
            if experiment.window is None:
                raise InputError(
                    f"{error}. If it does coast, choose that part with --window", log.path
                ) from None
            log.warn(f"{error}. The window is fitted all the same")
    outline.tell(log, may_gain)
    if excess:
        log.warn(
            f"the loss that isn't drag is {excess:.1%} of the weight, more than tyres have on a road. "
            "Was the vehicle in gear, braking or going uphill?"
        )
    if len(coast.time) == len(speed.time):
        return [experiment]
    return [experiment.model_copy(update={"window": (float(coast.time[0]), float(coast.time[-1]))})]


def _with_coasts(experiment: Experiment, spans: Sequence[Span], suffix: str = "") -> Experiment:
    coasts = [(round(start, 3), round(end, 3)) for start, end in spans]
    return experiment.model_copy(update={"coasts": coasts, "name": experiment.name + suffix})


def _by_direction(experiment: Experiment, spans: Sequence[Span]) -> list[Experiment]:
    if len(spans) < 2:
        return [_with_coasts(experiment, spans)]
    return [_with_coasts(experiment, spans[::2], "-out"), _with_coasts(experiment, spans[1::2], "-back")]


@dataclass(frozen=True)
class _Outline:
    """A log taken as one coast, without a run-up before the top speed or whatever follows a stop."""

    speed: Series
    rows: slice
    trend: np.ndarray  # the smoothed speed in those rows
    falls: bool
    gains: bool
    speeds_up_at: float | None  # s; a gain that no slope or tailwind explains

    @classmethod
    def of(cls, log: telemetry.Log, speed: Series, may_gain: bool, keep_start: bool) -> "_Outline":
        """With `may_gain`, a slope or a tailwind can speed the vehicle up."""
        width = max(len(speed.time) // 200, 1) * 2 + 1
        steady = median_filter(speed.values, min(max(width, 3), 51), mode="mirror")
        trend = uniform_filter1d(steady, width)
        noise = deviation(speed.values - trend) / np.sqrt(min(width, 9))
        top, first = float(trend.max()), 0
        _check_size(log, top, float(trend.min()))
        clear = max(_CLEAR_CHANGE * top, 8 * noise)
        peak = int(trend.argmax())
        if not keep_start and top - trend[0] > clear and top - trend[peak:].min() > clear:
            # A little way down from the top, since the throttle may have been held there.
            first = peak + int(np.argmax(trend[peak:] < top - max(0.01 * top, 4 * noise)))
        stopped = np.flatnonzero(trend[max(first, peak) :] < max(_STOPPED * top, 2 * noise))
        last = max(max(first, peak) + int(stopped[0]), first + 1) if len(stopped) else len(trend)
        coast = trend[first:last]
        gained = coast - np.minimum.accumulate(coast) > clear
        driven = not may_gain or np.ptp(coast) < np.abs(np.diff(coast[::width])).sum() / 2
        when = float(speed.time[first + int(np.argmax(gained))]) if gained.any() and driven else None
        falls = coast[-1] <= coast[0] - 2 * noise - 1e-9 * top
        return cls(speed, slice(first, last), coast, bool(falls), bool(gained.any()), when)

    @property
    def coast(self) -> Series:
        return Series(self.speed.time[self.rows], self.speed.values[self.rows])

    def is_whole_story(self, controls: Controls) -> bool:
        """Whether the vehicle coasts in all of those rows, and in no others."""
        free = controls.free(len(self.speed.time))
        regained = np.max(self.trend - np.minimum.accumulate(self.trend))
        if self.speeds_up_at and regained > _UNDULATION * np.ptp(self.trend):
            return False
        if not free[self.rows].all() or controls.in_gear(self.speed, self.rows):
            return False
        inside = np.zeros(len(free), bool)
        inside[self.rows] = True
        if any(map(steady_stretches, slowings(self.speed, free & ~inside))):
            return False
        runs_downhill = self.gains and not self.speeds_up_at
        return runs_downhill or all(map(is_one_coast, slowings(self.speed, inside)))

    def tell(self, log: telemetry.Log, may_gain: bool) -> None:
        time, first, last = self.speed.time, self.rows.start, self.rows.stop
        if last - first < 4:
            raise InputError(
                "this holds under four samples of coasting. Check the speed column and --window", log.path
            )
        if not self.falls and not may_gain:
            raise InputError(
                "the speed doesn't fall, so this is no coast-down. Check the column, or choose a --window",
                log.path,
            )
        if first:
            log.warn(
                f"the vehicle speeds up first, so the coast is taken from {time[first]:g} s; see --window"
            )
        if last < len(time) - 1:
            log.note(f"the vehicle stops at {time[last]:g} s, and what follows is left out")
        if self.speeds_up_at:
            log.warn(f"the vehicle speeds up at about {self.speeds_up_at:g} s. Choose another --window")


def _check_size(log: telemetry.Log, top: float, lowest: float) -> None:
    if top <= 0 or -lowest > top:
        raise InputError(
            "the speed is not above zero. Check the column, and that forward is positive", log.path
        )
    plausibility.check_siblings(log, "speed")
    plausibility.check_road_speed(log, top)
