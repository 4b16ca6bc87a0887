"""A whole log for Python users: every channel by name, in SI units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..messages import logger
from ..table import Table
from .log import Log, Spec
from .lookup import named
from .names import likeness, trailing_unit
from .reading import read
from .table import Channel
from .timing import merge_repeats
from .units import SI_UNITS, Quantity, conversion, quantities_of

_PRINTED_CHANNELS = 20


@dataclass(frozen=True, eq=False)
class LoggedChannel:
    """Missing samples are left out, except in a table with no time, whose rows must stay aligned."""

    time: np.ndarray | None  # s after the log's first sample
    values: np.ndarray
    unit: str  # of `values`: SI, or the file's own where that is unknown, or empty where it states none


class Channels(Mapping[str, LoggedChannel]):
    """Also takes a column as a study spells it: in any letter case, by number, or with its unit."""

    def __init__(self, log: Log, time: Spec, rate: float | None) -> None:
        self._log, self._time, self._rate = log, time, rate
        self.notes, self.warnings = log.notes, log.warnings
        self._channels = {}
        refusals = []
        for channel in log.channels:
            fault = channel.fault
            if fault is None and np.isfinite(channel.values).any():
                try:
                    self._channels[channel.name] = self._in_si(channel)
                except InputError as error:
                    refusals.append(fault := error)
            if fault and channel.text is None:
                log.warn(f"'{channel.name}' is left out: {fault}")
        if refusals and len(refusals) >= len(self._channels):  # then the log is at fault, not a channel
            raise refusals[0]

    def __getitem__(self, column: str | int) -> LoggedChannel:
        if column in self._channels:
            return self._channels[str(column)]
        try:
            channel, unit = named(self._log.path, self._log.channels, column)
        except InputError as error:
            raise KeyError(str(error)) from None
        if unit is None and channel.name not in self._channels:
            raise KeyError(str(channel.fault or f"column '{channel.name}' holds no numbers"))
        return self._in_si(channel, unit) if unit else self._channels[channel.name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)

    def __repr__(self) -> str:
        return "\n".join(self._table().head(_PRINTED_CHANNELS).lines())

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        rows: list[list[Any]] = [
            [name, one.unit, len(one.values), float(np.nanmin(one.values)), float(np.nanmax(one.values))]
            for name, one in self.items()
            if len(one.values)
        ]
        return Table(["Channel", "Unit", "Samples", "Min", "Max"], rows)

    def _in_si(self, channel: Channel, given: str | None = None) -> LoggedChannel:
        log = self._log
        if quantity := _quantity_of(channel, given):
            values, unit = log.in_si(channel, given, quantity), SI_UNITS[quantity]
        elif given:
            raise InputError(f"'{given}' is not a known unit", log.path)
        else:
            values, unit = channel.values, channel.unit or ""
        if self._time is None and self._rate is None and not log.has_time():
            return LoggedChannel(None, values, unit)
        times = log.times_of(channel, self._time, self._rate)
        present = np.isfinite(times) & np.isfinite(values)
        return LoggedChannel(*merge_repeats(times[present], values[present]), unit)


def read_log(
    data: Any,
    *,
    time: Spec = None,
    rate: float | None = None,
    sheet: str | int | None = None,
    where: Mapping[str, float | str] | None = None,
) -> Channels:
    """Reads a telemetry file, a DataFrame or a dict of arrays. The keywords are an experiment's keys."""
    channels = Channels(read(data, sheet, where), time, rate)
    for warning in channels.warnings:
        logger.warning("%s", warning)
    return channels


def _quantity_of(channel: Channel, given: str | None) -> Quantity | None:
    """By its unit. The name decides what `g`, `kg` and `lb` measure, and whether it ends in a unit at all."""
    if channel.stamped:
        return "time"
    if given:
        measures = [quantity for quantity in SI_UNITS if conversion(given, quantity)]
    elif channel.unit:
        measures = quantities_of(channel.unit)
    else:
        ending = trailing_unit(channel.name) or ""
        measures = ["time", "speed"] if ending.lower() == "ms" else quantities_of(ending)
        measures = [quantity for quantity in measures if ending and likeness(channel.name, quantity) > 0]
    return max(measures, key=lambda one: (likeness(channel.name, one), one != "force"), default=None)
