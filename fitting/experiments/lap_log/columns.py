"""Reads and screens the columns of a lap log, as they were logged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import scipy  # loads a subpackage on first use

from jaxbeam.errors import InputError

from ...telemetry import Log, Series
from ...telemetry.clipping import piles_up
from ...telemetry.log import Use
from ...telemetry.lookup import named, same_values
from ...telemetry.noise import noise_of, runs_of
from ...telemetry.table import Channel
from ...telemetry.timing import find_gaps, merge_repeats
from ..screening import stage
from ..screening.clock import repeats
from ..screening.spikes import spikes
from .names import candidates, find_column, is_lettered, meanings
from .records import NEEDED, ROLES, TRAVELS, Choice, LapChannel, override
from .signals import shifted

_FEWEST = 10  # samples
_SPIKE = {"length": 0.02, "speed": 0.04}  # the smallest that counts, as a share of the range
_GLITCH = 2.0  # times its usual range: an acceleration may leap by less over a kerb
_NOISELESS = 5e-5  # of the range: a simulator, whose car may well hold its limit of grip
_STUCK = 1.0  # s for which no pot on a moving car keeps one value
_DROPOUT = 4, 4.0  # equal samples, reached and left by so many times the usual largest step
_MOVING = 0.2  # of the top speed
_MOST_LOST = 0.5  # of a pot's samples


@dataclass
class Logged:
    """A column, and what has been worked out about it so far."""

    series: Series  # in SI by its stated unit
    use: Use
    given: Choice
    column: str
    lettered: bool  # named only by the sensor's own x, y or z
    unit_given: bool
    sign: float = 1.0
    scale: float = 1.0  # true over logged
    offset: float = 0.0
    delay: float = 0.0
    reasons: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if gain := self.given.gain:
            self.sign, self.scale = float(np.sign(gain)), 1 / abs(gain)
            self.reasons.append("sign as given")
        self.delay = self.given.delay or 0.0

    @property
    def name(self) -> str:
        return self.use.channel.name

    @property
    def is_signed(self) -> bool:
        return self.given.gain is not None

    @property
    def is_scaled(self) -> bool:
        """Whether the user has settled the scale."""
        return self.unit_given or abs(self.given.gain or 1) != 1

    @property
    def true(self) -> Series:
        values = (self.series.values - self.offset) * (self.sign * self.scale)
        return shifted(replace(self.series, values=values), self.delay)

    def set_sign(self, sign: float, reason: str) -> None:
        if not self.is_signed:
            self.sign = 1.0 if sign > 0 else -1.0
            self.reasons.append(reason)

    def set_delay(self, delay: float, reason: str) -> None:
        if self.given.delay is None:
            self.delay = round(float(delay), 3) or 0.0
            self.reasons = [text for text in self.reasons if not text.startswith("delay")]
            self.reasons += [f"delay {reason}"] * bool(self.delay)

    def finished(self) -> LapChannel:
        gain, reason = self.sign / self.scale, "; ".join(self.reasons)
        return LapChannel(self.true, self.column, gain, self.offset, self.delay, reason, self.use.logged_unit)


def read_columns(
    log: Log, given: Mapping[str, Choice], time: str | int | None, rate: float | None
) -> tuple[dict[str, Logged], list[tuple[Channel, Series]]]:
    """The channels by role, and the columns that may mark the laps, the likeliest first."""
    found: dict[str, Logged] = {}
    for role, quantity in ROLES.items():
        choice = given.get(role, Choice())
        if role != "lap" and (spec := _spec(log, role, given)):
            series = log.series(spec, quantity, time, rate)
            use = log.used[quantity]
            lettered = choice.column is None and choice.gain is None and is_lettered(role, use.channel)
            unit_given = named(log.path, log.channels, spec)[1] is not None
            if len(series.times) >= _FEWEST and np.ptp(series.values) > 0:
                found[role] = Logged(series, use, choice, spec, lettered, unit_given)
            elif role in NEEDED:
                raise _dead(log, role, use.channel.name, "has too few samples that differ")
    for (role, one), (other_role, other) in combinations(found.items(), 2):
        if same_values(one.use.channel, other.use.channel):
            raise InputError(
                f"{role} ('{one.name}') and {other_role} ('{other.name}') hold the same samples. "
                f"Name the right column with {override(other_role)}",
                log.path,
            )
    markers = _markers(log, given.get("lap", Choice()).column)
    marks = _screen(log, found, [_as_logged(log, one, time, rate) for one in markers])
    for role in TRAVELS:
        _drop_stuck(log, role, found[role], found["speed"].series)
        if "wheel" in meanings(found[role].use.channel):
            log.warn(
                f"'{found[role].name}' is taken as the damper's travel, though its name says the wheel's"
            )
    return found, list(zip(markers, marks, strict=True))


def _is_none(column: str | None) -> bool:
    return (column or "").lower() == "none"


def _spec(log: Log, role: str, given: Mapping[str, Choice]) -> str | None:
    choice = given.get(role, Choice())
    if choice.gain == 0 or not np.isfinite([choice.gain or 1, choice.offset or 0, choice.delay or 0]).all():
        raise InputError(f"{role} needs a finite gain, offset and delay, and a gain other than 0", log.path)
    if _is_none(choice.column):
        if role in NEEDED:
            raise InputError(f"a lap can't be fitted without {role}", log.path)
        return None
    if choice.column is not None:
        return choice.column
    channel = find_column(log, role)
    if channel and role not in NEEDED:  # it may have been given another role
        specs = [one.column for one in given.values() if one.column and not _is_none(one.column)]
        if any(named(log.path, log.channels, spec)[0] is channel for spec in specs):
            return None
    return channel.label if channel else None


def _markers(log: Log, column: str | None) -> list[Channel]:
    if column is None:
        usable = (one for _, one in candidates(log, "lap") if not one.fault)
        return [one for one in usable if np.isfinite(one.values).any()]
    if _is_none(column):
        return []
    channel = named(log.path, log.channels, column)[0]
    if not np.isfinite(channel.values).any():
        raise channel.fault or InputError(f"column '{channel.name}' is empty. Choose another", log.path)
    return [channel]


def _as_logged(log: Log, channel: Channel, time: str | int | None, rate: float | None) -> Series:
    times = log.times_of(channel, time, rate)
    present = np.isfinite(times) & np.isfinite(channel.values)
    return Series(channel.label, *merge_repeats(times[present], channel.values[present]), np.empty((0, 2)))


def _screen(log: Log, found: dict[str, Logged], markers: list[Series]) -> list[Series]:
    """Only the clock is screened as on other rigs, whose search for small spikes takes a road for one."""
    logged = [*(one.series for one in found.values()), *markers]
    screened = stage.screen([stage.Channel(series, "dimensionless") for series in logged])
    for text in (text for result in screened for text in result.warnings):
        log.warn(text)
    for (role, one), result in zip(found.items(), screened, strict=False):
        one.series = result.series
        if (held := repeats(one.series.times, one.series.values)).any():
            times = one.series.times[~held]
            one.series = Series(one.series.label, times, one.series.values[~held], find_gaps(times))
            log.note(
                f"'{one.name}' holds each reading for {len(held) / len(times):.3g} samples. It counts once"
            )
        _fill_spikes(log, one, _SPIKE.get(ROLES[role], _GLITCH))
        if role != "speed":  # a top speed looks like clipping
            _drop_clipped(log, one)
    return [result.series for result in screened[len(found) :]]


def _fill_spikes(log: Log, one: Logged, smallest: float) -> None:
    times, values = one.series.times, one.series.values.copy()
    if np.abs(np.diff(values)).max() < 0.5 * smallest * np.ptp(np.quantile(values, [0.01, 0.99])):
        return
    if (bad := spikes(times, values, smallest)).any():
        log.warn(f"{bad.sum()} spike(s) in '{one.name}', first at {times[bad][0]:g} s, are smoothed over")
        values[bad] = scipy.interpolate.CubicSpline(times[~bad], values[~bad])(times[bad])
        one.series = replace(one.series, values=values)


def _drop_clipped(log: Log, one: Logged) -> None:
    """On a road, nothing but the end of a sensor's range holds a reading still at its highest or lowest."""
    values = one.series.values
    bad = np.isin(values, [limit for limit in (values.min(), values.max()) if piles_up(values, limit)])
    if bad.any() and (~bad).sum() >= _FEWEST and noise_of(values[~bad]) > _NOISELESS * np.ptp(values):
        log.warn(
            f"{bad.mean():.1%} of '{one.name}' is clipped, first at {one.series.times[bad][0]:g} s, and is "
            "left out. Check the sensor's range"
        )
        one.series = _without(one.series, bad)


def _without(series: Series, bad: np.ndarray) -> Series:
    return Series(series.label, series.times[~bad], series.values[~bad], stage.gaps_around(series, bad))


def _drop_stuck(log: Log, role: str, one: Logged, speed: Series) -> None:
    """A pot that fails holds its last value, or leaps to that of an open circuit."""
    times, values = one.series.times, one.series.values
    steps = np.abs(np.diff(values))
    starts, ends = runs_of(steps == 0)  # the first and last of the equal samples
    pace = np.abs(np.interp(times, speed.times, speed.values))
    moving = pace > _MOVING * np.quantile(pace, 0.99)
    leaps = np.r_[np.inf, steps, np.inf]
    leapt = np.minimum(leaps[starts], leaps[ends + 1]) > _DROPOUT[1] * np.quantile(steps, 0.99)
    lost = (times[ends] - times[starts] >= _STUCK) | (leapt & (ends - starts + 1 >= _DROPOUT[0]))
    bad = np.zeros(len(times), bool)
    for start, end in zip(starts[lost], ends[lost] + 1, strict=True):
        bad[start:end] = moving[start:end].mean() > 0.5
    if not bad.any():
        return
    if bad[moving].mean() > _MOST_LOST:
        raise _dead(log, role, one.name, f"is stuck for most of the driving, first at {times[bad][0]:g} s")
    log.warn(
        f"'{one.name}' drops out or sticks in {len(runs_of(bad)[0])} place(s), first at {times[bad][0]:g} s. "
        "Those are left out"
    )
    one.series = _without(one.series, bad)


def _dead(log: Log, role: str, name: str, problem: str) -> InputError:
    return InputError(
        f"'{name}' {problem}, so its sensor seems dead. A lap needs {role}: use another log, or another "
        f"column with {override(role)}",
        log.path,
    )
