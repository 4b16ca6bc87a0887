"""A file's channels, handed out in SI units and along their time stamps."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from ..result.units import Unit
from .clocks import clocks_among
from .lookup import best_for, implied_unit, listing, named, same_values
from .names import is_gauge, words
from .table import STEADY_ROWS, Channel, Table
from .timing import (
    Series,
    find_gaps,
    merge_repeats,
    out_of_order,
    span_without_strays,
    spread_repeats,
    torn_stamps,
)
from .units import SI_UNITS, Conversion, Quantity, conversion, leaves_gauge_open, quantities_of

Spec = str | int | None
_COARSE_CLOCK = 0.1  # the share of repeated stamps from which the clock, not the logger, is to blame
_USUAL_UNITS: dict[Quantity, tuple[str, ...]] = {
    "length": ("mm", "in"),
    "speed": ("km/h", "mph", "m/s"),
    "force": ("N", "lbf"),
}
_DAMPER_SPEEDS = ("mm/s", "in/s", "m/s")


@dataclass(frozen=True)
class Column:
    """One channel in SI units, row by row, with NaN for a missing sample."""

    label: str
    values: np.ndarray


@dataclass(frozen=True)
class Use:
    """How a column was read."""

    channel: Channel
    unit: str | None  # None if nothing states it
    scale: float
    offset: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.channel.name} [{self.unit}]" if self.unit else self.channel.name

    @property
    def is_calibrated(self) -> bool:
        return bool(self.unit and self.unit[0].isdigit())

    @property
    def logged_unit(self) -> Unit | None:
        """The unit to show results in. Counts with a calibration are none."""
        return Unit(self.unit, self.scale, self.offset) if self.unit and not self.is_calibrated else None


class Log:
    """The channels of one file. `notes` and `warnings` grow as columns are used."""

    def __init__(self, path: Path, table: Table) -> None:
        self.path, self.table, self.channels = path, table, table.channels
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.used: dict[Quantity, Use] = {}  # the latest column of each quantity
        self.last_times: np.ndarray | None = None  # of the latest series, row by row
        self._gauged: set[Channel] = set()
        self._flags: Mapping[Quantity, str] = {}
        self._default_units: Mapping[Quantity, str] = {}
        self._clocks_among = functools.cache(lambda channels: clocks_among(list(channels)))
        self._clocks: dict[tuple[Channel, str | None], tuple[np.ndarray, bool]] = {}
        self._mended: dict[tuple[Channel, str | None, bytes], np.ndarray] = {}
        for note in table.notes:
            self.note(note)
        for warning in table.warnings:
            self.warn(warning)

    def note(self, text: str) -> None:
        if (line := f"{self.path.name}: {text}") not in self.notes:
            self.notes.append(line)

    def warn(self, text: str) -> None:
        if (line := f"{self.path.name}: {text}") not in self.warnings:
            self.warnings.append(line)

    def require_units(
        self, flags: Mapping[Quantity, str], defaults: Mapping[Quantity, str] | None = None
    ) -> None:
        """From now on a length, speed or force needs a unit: its own, or else one of `defaults`.

        `flags` are the options that take a column of each quantity, for a refusal to show.
        """
        self._flags, self._default_units = flags, defaults or {}

    def unit_fix(self, quantity: Quantity, unit: str) -> str:
        """What to write to give a unit to the latest column of a quantity."""
        spec = f'"{self.used[quantity].channel.name} [{unit}]"'
        if quantity in self._flags:
            return f"{self._flags[quantity]} {spec}"
        return f"{'time' if quantity == 'time' else 'column'} = {spec}"

    def unit_error(self, quantity: Quantity, problem: str, likely: str) -> InputError:
        fix = f"Give its true unit, as in {self.unit_fix(quantity, likely)}"
        return InputError(f"column '{self.used[quantity].label}' {problem}. {fix}", self.path)

    def take_as_gauge(self, spec: str | int) -> None:
        """For a pressure that is a tyre's though its name doesn't say so."""
        self._gauged.add(named(self.path, self.channels, spec)[0])

    def spec(self, given: str | None, quantity: Quantity) -> str:
        """What a study must say to read the latest column of a quantity as it was read here."""
        used = self.used[quantity]
        is_default = not used.channel.unit and used.unit is not None
        if is_default and used.unit == self._default_units.get(quantity):
            return used.label
        return given or used.channel.label

    def find(self, quantity: Quantity) -> str | None:
        """The column that the header gives for a quantity, as a column spec. A tie is an error."""
        channel = self._find(self.channels, quantity)
        return None if channel is None else channel.label

    def has_time(self) -> bool:
        return bool(self.table.rate or any(c.rate for c in self.channels) or best_for(self.channels, "time"))

    def has_unit(self, spec: str, quantity: Quantity) -> bool:
        channel, unit = named(self.path, self.channels, spec)
        return bool(unit or channel.unit or implied_unit(channel, quantity))

    def column(self, spec: Spec, quantity: Quantity) -> Column:
        channel, unit = self._choose(spec, quantity)
        return Column(channel.label, self.in_si(channel, unit, quantity))

    def series(self, spec: Spec, quantity: Quantity, time: Spec = None, rate: float | None = None) -> Series:
        """A column along its times, which come from the column `time`, `rate` (Hz) or the header."""
        channel, unit = self._choose(spec, quantity)
        values = self.in_si(channel, unit, quantity)
        times = self.last_times = self.times_of(channel, time, rate)
        present = np.isfinite(times) & np.isfinite(values)
        if not present.any():
            raise InputError(f"column '{channel.name}' has no samples with a time", self.path)
        first, last = span_without_strays(times[np.isfinite(times)])
        if not present[1:].all():  # a value worked out from two rows has none in the first
            self.note(f"'{channel.name}' has samples in {present.sum()} of {len(present)} rows")
        if not present.all():
            times, values = times[present], values[present]
        samples = len(times)
        times, values = merge_repeats(times, values)
        if merged := samples - len(times):
            self.note(f"averaged {merged} sample(s) of '{channel.name}' with others of the same time")
        gaps = find_gaps(times)
        # The interval up to a stray stamp is not a gap. Screening warns of that stamp.
        if len(lost := gaps[(gaps[:, 0] >= first) & (gaps[:, 1] <= last)]):
            start, end = lost[np.argmax(lost[:, 1] - lost[:, 0])]
            self.warn(f"'{channel.name}' has {len(lost)} gap(s), the longest from {start:g} to {end:g} s")
        return Series(channel.label, times.copy(), values, gaps)

    def _find(self, channels: list[Channel], quantity: Quantity) -> Channel | None:
        found = self._clocks_among(tuple(channels)) if quantity == "time" else best_for(channels, quantity)
        if len(found) > 1 and not (quantity == "time" and all(c.clock is c for c in found)):
            raise InputError(f"{quantity} could be any of {listing(found)}. Name the column", self.path)
        return found[0] if found else None

    def _choose(self, spec: Spec, quantity: Quantity) -> tuple[Channel, str | None]:
        if spec is not None:
            return named(self.path, self.channels, spec)
        channel = self._find(self.channels, quantity)
        if channel is None and len(self.channels) == 1:
            channel = self.channels[0]
        if channel is None:
            raise InputError(
                f"can't tell which column is the {quantity}. Give its name or number, as in "
                f"'{len(self.channels)} [{SI_UNITS[quantity]}]'. The columns are {listing(self.channels)}",
                self.path,
            )
        self.note(f"{quantity} is column '{channel.label}'")
        return channel, None

    def in_si(self, channel: Channel, unit: str | None, quantity: Quantity) -> np.ndarray:
        """A channel's values in SI. `unit`, the user's word, overrides the header."""
        scale, offset = self._conversion(channel, unit, quantity)
        self.used[quantity] = replace(self.used[quantity], offset=offset)
        values = channel.values * scale + offset
        values[np.isinf(values)] = np.nan
        return values

    def _conversion(self, channel: Channel, given: str | None, quantity: Quantity) -> Conversion:
        self._check_usable(channel)
        if channel.stamped and quantity == "time":
            self.used[quantity] = Use(channel, "s", 1.0)
            return Conversion(1.0)
        stated = channel.unit or implied_unit(channel, quantity)
        unit = given or stated or self._default_units.get(quantity)
        if unit is None:
            self.used[quantity] = Use(channel, None, 1.0)
            if quantity in self._flags and quantity in _USUAL_UNITS:
                raise self._no_unit(channel, quantity)
            if quantity != "dimensionless":
                self.note(f"'{channel.name}' has no unit, so it is taken as {SI_UNITS[quantity]}")
            return Conversion(1.0)
        found = conversion(unit, quantity)
        if found is None:
            measures = quantities_of(unit)
            problem = f"is a unit of {measures[0]}, not" if measures else "is not a known unit of"
            fix = f"Check the column, or give its unit as in '{channel.name} [{SI_UNITS[quantity]}]'"
            raise InputError(f"'{unit}' in column '{channel.name}' {problem} {quantity}. {fix}", self.path)
        self.used[quantity] = Use(channel, unit, found.scale)
        if given and stated and conversion(stated, quantity) != found:
            self.warn(f"'{channel.name}' is read in {given} as asked, but the file says {stated}")
        elif not given and not channel.unit and unit != channel.name:
            self.note(f"'{channel.name}' is taken as {unit}")
        if quantity == "pressure" and "gauge" in words(channel.name) and not found.offset:
            return conversion(f"{unit} gauge", quantity) or found
        if quantity == "pressure" and leaves_gauge_open(unit):
            if is_gauge(channel.name) or channel in self._gauged:
                self.note(
                    f"'{channel.name}' is taken as gauge; for absolute write '{channel.name} [{unit}a]'"
                )
                return conversion(f"{unit} gauge", quantity) or found
            self.note(f"'{channel.name}' is taken as absolute; for gauge write '{channel.name} [{unit}g]'")
        return found

    def _no_unit(self, channel: Channel, quantity: Quantity) -> InputError:
        is_dyno = self._flags.get("force") == "--force"
        units = _DAMPER_SPEEDS if is_dyno and quantity == "speed" else _USUAL_UNITS[quantity]
        fix = " or ".join(self.unit_fix(quantity, unit) for unit in units)
        if is_dyno:
            fix += (
                f", or the motion's and the force's with --units {'mm/s' if quantity == 'speed' else 'mm'} N"
            )
        return InputError(f"column '{channel.name}' has no unit. Give the true one, as in {fix}", self.path)

    def _check_usable(self, channel: Channel) -> None:
        if channel.fault:
            raise channel.fault
        if not np.isfinite(channel.values).any():
            raise InputError(f"column '{channel.name}' is empty. Choose another", self.path)
        if channel.warning:
            self.warn(channel.warning)
        for twin in self.channels if channel.clock is not channel else ():
            if twin.repeats is channel and twin.unit == channel.unit and not same_values(twin, channel):
                self.warn(f"'{channel.name}' is the first column of that name; the other is '{twin.name}'")

    def times_of(self, channel: Channel, time: Spec = None, rate: float | None = None) -> np.ndarray:
        """For each row of a channel, the seconds after the log's first sample."""
        if rate is not None and time is not None:
            raise InputError("give either a time column or a rate, not both", self.path)
        if rate is None and time is None:
            rate = channel.rate
        if rate is not None:
            return self._counted(channel, rate)
        clock, unit = (None, None) if time is None else named(self.path, self.channels, time)
        if channel.clock and (clock is None or clock.clock is clock):
            clock = channel.clock
        if clock is None:
            clock = self._find([c for c in self.channels if len(c.values) == len(channel.values)], "time")
        if clock is None and self.table.rate:
            self.note(f"time comes from the file's rate of {self.table.rate:g} Hz")
            return self._counted(channel, self.table.rate)
        if clock is None:
            message = f"no time column among {listing(self.channels)}. Give the time column or the rate"
            raise InputError(message, self.path)
        if len(clock.values) != len(channel.values):
            counts = f"'{clock.name}' has {len(clock.values)} samples, '{channel.name}' {len(channel.values)}"
            raise InputError(f"{counts}. Choose another time column, or give the rate", self.path)
        if time is None:
            self.note(f"time is column '{clock.label}'")
        if (clock, unit) not in self._clocks:
            self._clocks[clock, unit] = self._elapsed(clock, unit)
        times, always_rises = self._clocks[clock, unit]
        if always_rises:
            return times
        # Rows from several sources may share stamps or be out of order, while each source's are sound.
        own = np.isfinite(times) & np.isfinite(channel.values)
        if channel is clock and 2 * sum(np.isnan(c.values).any() for c in self.channels) > len(self.channels):
            own &= ~out_of_order(times)  # the sources take turns, so the column itself has no one order
        if (key := (clock, unit, np.packbits(own).tobytes())) not in self._mended:
            self._mended[key] = self._in_order(clock, times, np.flatnonzero(own))
        return self._mended[key]

    def _counted(self, channel: Channel, rate: float) -> np.ndarray:
        if not 0 < rate < math.inf:
            raise InputError(f"the rate must be above 0 Hz, not {rate}", self.path)
        if channel.lines is not None and len(jumps := np.flatnonzero(np.diff(channel.lines, 2))):
            line = channel.line(jumps[0] + 1)
            self.warn(f"rows without samples, as after line {line}, take no time; write nil for a lost one")
        return np.arange(len(channel.values)) / rate

    def _elapsed(self, clock: Channel, unit: str | None) -> tuple[np.ndarray, bool]:
        """Each row's stamp in seconds after the log's first sample, and whether each is a later one."""
        scale = self._conversion(clock, unit, "time").scale
        used, rows = self.used["time"], np.flatnonzero(np.isfinite(clock.values))
        # Time columns of one's own share an origin, so that the channels stay aligned.
        first = clock.values[rows[0]] * scale
        peers = [c for c in self.channels if clock.clock is clock and c.clock is c and c is not clock]
        starts = [
            np.nanmin(self.in_si(peer, unit, "time"))
            for peer in peers
            if peer.stamped == clock.stamped and not peer.fault and np.isfinite(peer.values).any()
        ]
        self.used["time"] = used
        stamps = (clock.values[rows] - clock.values[rows[0]]) * scale + (first - min([first, *starts]))
        stamps = np.round(stamps, 6 if abs(first) > 1e6 else 9)  # drops the rounding noise of a far origin
        times = np.full(len(clock.values), np.nan)
        times[rows] = stamps
        steps = np.diff(stamps)
        if (steps < 0).any() and not starts:
            times = np.round(times - self._earliest(times), 9)
        return times, bool((steps > 0).all())

    def _earliest(self, times: np.ndarray) -> float:
        """The first sound stamp of any channel."""
        firsts = []
        for channel in self.channels:
            if len(channel.values) == len(times):
                stamps = times[np.isfinite(times) & np.isfinite(channel.values)][: 2 * STEADY_ROWS]
                firsts += stamps[~torn_stamps(stamps)][:1].tolist()
        return min(firsts, default=0.0)

    def _in_order(self, clock: Channel, elapsed: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The times of these rows, judged by them alone, and NaN in the others."""
        torn = torn_stamps(elapsed[rows])
        lost, rows = rows[torn], rows[~torn]
        stamps = elapsed[rows]
        if len(back := np.flatnonzero(np.diff(stamps) < 0)):
            raise self._runs_backwards(clock, rows[back[0]], rows[back[0] + 1])
        if len(lost):
            place = f"sample {lost[0] + 1}" if clock.lines is None else f"line {clock.line(lost[0])}"
            self.warn(f"left out {len(lost)} row(s) whose '{clock.name}' is far out of order, from {place}")
        if self._is_coarse(clock, rows, stamps):
            if stamps[0] == stamps[-1]:
                raise InputError(f"the time in '{clock.name}' never changes. Give the rate", self.path)
            self.warn(f"'{clock.name}' ticks slower than the samples come, so they are spread evenly")
            spread = spread_repeats(stamps)
            stamps = spread - spread[0] + stamps[0]
        times = np.full(len(elapsed), np.nan)
        times[rows] = stamps
        return times

    def _is_coarse(self, clock: Channel, rows: np.ndarray, stamps: np.ndarray) -> bool:
        """Whether many rows share a stamp yet hold different samples."""
        repeats = np.flatnonzero(np.diff(stamps) == 0)
        differs = np.zeros(len(repeats), bool)
        for channel in self.channels:
            if len(channel.values) == len(clock.values) and channel.clock is clock.clock:
                differs |= np.abs(channel.values[rows[repeats + 1]] - channel.values[rows[repeats]]) > 0
        return differs.sum() > max(_COARSE_CLOCK * len(rows), 2)

    def _runs_backwards(self, clock: Channel, before: int, row: int) -> InputError:
        fix = "Sort the rows by time, or put each run in its own file"
        for other in self.channels:
            if len(other.values) == len(clock.values) and other is not clock:
                cells = other.values if other.text is None else other.text
                if row > 1 and cells[0] == cells[before] != cells[row] and len(set(cells[:row])) == 1:
                    value = f"{cells[0]:g}" if other.text is None else f'"{cells[0]}"'
                    fix += f', or pick one run in a study with where = {{ "{other.name}" = {value} }}'
                    break
        drop = clock.values[before] - clock.values[row]
        place = "" if clock.lines is not None else f" at sample {row + 1}"
        message = f"time runs backwards in '{clock.name}'{place}, by {drop:g} {clock.unit or 's'}. {fix}"
        return InputError(message, self.path, clock.line(row))
