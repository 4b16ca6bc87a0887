"""From a path to a log: read its table, then settle names and time columns."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..frames import Frame, as_source
from .formats import read_table
from .frame import read_frame
from .game_log import add_game_units
from .log import Log
from .long_format import split_readings
from .lookup import named
from .names import folded, likeness
from .stamps import looks_packed, unpacked
from .table import Channel, Table


def is_telemetry(path: str | Path) -> bool:
    """Whether a path is data rather than a model."""
    return not Path(path).is_dir() and Path(path).suffix.lower() not in (".jbeam", ".pc", ".zip")


def read(data: Any, sheet: str | int | None = None, where: Mapping[str, float | str] | None = None) -> Log:
    """Read a file, a DataFrame or a dict of arrays. `where` keeps the rows with those values."""
    source = data if isinstance(data, Frame) else as_source(data, "data")
    path = source.path if isinstance(source, Frame) else source
    try:
        table = read_frame(source, sheet) if isinstance(source, Frame) else read_table(path, sheet)
    except OSError as error:
        raise InputError(f"can't read this file: {error.strerror or error}", path) from None
    if not any(channel.fault or np.isfinite(channel.values).any() for channel in table.channels):
        raise InputError("this holds no samples", path)
    add_game_units(table)
    _unpack_clock_times(table)
    _pair_time_columns(table.channels)
    _number_repeated_names(table.channels)
    for column, value in (where or {}).items():
        _keep_rows(path, table, column, value)
    split_readings(path, table)
    _number_repeated_names(table.channels)
    return Log(path, table)


def _unpack_clock_times(table: Table) -> None:
    for channel in table.channels:
        if not channel.stamped and likeness(channel.name, "time") > 0 and looks_packed(channel.values):
            channel.values, channel.unit, channel.stamped = unpacked(channel.values), "s", True
            table.notes.append(f"'{channel.name}' is read as hours, minutes and seconds, HHMMSS")


def _pair_time_columns(channels: list[Channel]) -> None:
    """Where time columns recur, as in LabVIEW's exports, each serves the channels to its right."""
    places = [index for index, channel in enumerate(channels) if likeness(channel.name, "time") > 0]
    if len(places) < 2 or places[0] or channels[0].lines is None or 1 in np.diff([*places, len(channels)]):
        return
    first = channels[0]
    stems = {re.sub(r"[\W\d_]", "", channels[index].name.casefold()) for index in places}
    alike = all((channels[i].stamped, channels[i].unit) == (first.stamped, first.unit) for i in places)
    if len(stems) == 1 or (alike and set(np.diff(places)) == {2} and len(channels) - places[-1] <= 3):
        for index, channel in enumerate(channels):
            channel.clock = channel if index in places else channels[index - 1].clock


def _number_repeated_names(channels: list[Channel]) -> None:
    firsts: dict[str, Channel] = {}
    counts: Counter[str] = Counter()
    for channel in channels:
        counts[channel.name] += 1
        if firsts.setdefault(channel.name, channel) is not channel:
            channel.repeats = firsts[channel.name]
            channel.name = f"{channel.name} #{counts[channel.name]}"


def _keep_rows(path: Path, table: Table, column: str, value: float | str) -> None:
    key = named(path, table.channels, column)[0]
    if key.text is not None:
        cells = np.array([folded(cell) for cell in key.text])
        keep = cells == folded(str(value))
    else:
        cells = key.values[np.isfinite(key.values)]
        keep = key.values == (float(value) if re.fullmatch(r"-?\d+\.?\d*", str(value)) else np.nan)
    if not keep.any():
        seen = ", ".join(str(cell).removesuffix(".0") for cell in np.unique(cells)[:10])
        raise InputError(f"no row has {value} in column '{key.name}', which holds {seen}", path)
    if key.rate or (key.clock and any(len(channel.values) != len(keep) for channel in table.channels)):
        _keep_times(table, key, keep)
        return
    for channel in table.channels:
        if len(channel.values) == len(keep):
            channel.values = channel.values[keep]
            channel.lines = None if channel.lines is None else channel.lines[keep]
            channel.text = None if channel.text is None else channel.text[keep]


def _keep_times(table: Table, key: Channel, keep: np.ndarray) -> None:
    """Where channels have rates of their own, each of the key's samples holds until its next."""
    starts = _own_times(key)
    for channel in table.channels:
        if channel.clock is not channel and (channel.rate or channel.clock):
            latest = np.searchsorted(starts, _own_times(channel), side="right") - 1
            channel.values = np.where(keep[latest] & (latest >= 0), channel.values, np.nan)


def _own_times(channel: Channel) -> np.ndarray:
    return channel.clock.values if channel.clock else np.arange(len(channel.values)) / (channel.rate or 1)
