"""Logs with one reading a row, as OBD apps write them, turned into a channel for each name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .cells import judge_unread
from .clocks import clocks_among
from .names import folded, names_a_quantity, split_unit, tidy, words
from .table import MAX_CHANNELS, Channel, Table

_NAME_WORDS = {"pid", "name", "channel", "signal", "sensor", "parameter", "variable", "key", "tag", "id"}
_VALUE_WORDS = {"value", "val", "reading", "data", "wert", "messwert", "valeur", "valor"}
_UNIT_WORDS = {"unit", "units", "uom", "einheit", "unité", "unidad"}
_FEWEST_TURNS = 0.5  # changes of name a row; fewer may be the stages of one run


def split_readings(path: Path, table: Table) -> None:
    """Leaves any other table as it is."""
    channels = table.channels
    if any(channel.clock or channel.lines is None for channel in channels):
        return
    values = [
        c for c in channels if _says(c, _VALUE_WORDS) and c.text is None and not names_a_quantity(c.name)
    ]
    units = next((c for c in channels if _says(c, _UNIT_WORDS) and c.text is not None), None)
    key = _naming_column([c for c in channels if c is not units and c not in values], len(values) == 1)
    if key is None or len(clocks := clocks_among(channels)) != 1 or clocks[0].fault or clocks[0] is key:
        return
    clock = clocks[0]
    others = [c for c in channels if c not in (clock, key) and c.text is None]
    values = values if len(values) == 1 else others  # as in `time, sensor, x, y, z`
    groups: dict[tuple[str, str], list[int]] = {}
    stated = units.text if units and units.text is not None else [""] * len(key.values)
    for row, (name, unit) in enumerate(zip(_spelt_alike(_labels(key)), _spelt_alike(stated), strict=True)):
        if name.strip() and np.isfinite(clock.values[row]):
            groups.setdefault((name, unit), []).append(row)
    if len(groups) * len(values) > MAX_CHANNELS:
        raise InputError(f"'{key.name}' names over {MAX_CHANNELS} channels. Export fewer", path)
    table.notes.append(f"each row is one reading, named in '{key.name}'")
    if len(groups) == len(values) == 1:  # nothing to split, so the columns keep their numbers and headings
        values[0].heading = values[0].name
        values[0].name, values[0].unit = _name_and_unit(values[0], *next(iter(groups)))
        return
    readings = []
    for (name, unit), rows in groups.items():
        for value in values:
            reading = _reading(path, value, clock, np.array(rows))
            heading = name if len(values) == 1 and _says(value, _VALUE_WORDS) else f"{name} {value.name}"
            reading.name, reading.unit = _name_and_unit(value, heading, unit)
            readings.append(reading)
    # What is logged with every reading, such as a position, keeps the rows' own times.
    shared = [c for c in others if c not in values and np.isfinite(c.values).any()]
    for channel in (clock, *shared):
        channel.clock = clock
    listed = _rows_of(clock, np.argsort(clock.values))
    listed.clock = listed
    table.channels = [listed, *readings, *shared]


def _spelt_alike(cells: np.ndarray | list[str]) -> list[str]:
    """Each cell in its first spelling, whatever its spaces and letter case."""
    firsts: dict[str, str] = {}
    spelling = {cell: firsts.setdefault(folded(cell).rstrip("."), cell) for cell in dict.fromkeys(cells)}
    return [spelling[cell] for cell in cells]


def _name_and_unit(value: Channel, heading: str, stated: str) -> tuple[str, str | None]:
    name, own = split_unit(heading := tidy(heading))
    unit = tidy(stated)
    return name if name and own and unit in ("", own) else heading, unit or own or value.unit


def _says(channel: Channel, known: set[str]) -> bool:
    return bool(known.intersection(words(channel.name)[-1:]))


def _labels(channel: Channel) -> np.ndarray:
    if channel.text is not None:
        return channel.text
    return np.array([f"{channel.name} {code:g}" if code == code else "" for code in channel.values], object)


def _naming_column(candidates: list[Channel], has_value: bool) -> Channel | None:
    """A column whose names recur, and which shows three of these four signs."""
    for channel in sorted(candidates, key=lambda c: (c.text is None, not _says(c, _NAME_WORDS))):
        signs = has_value + _says(channel, _NAME_WORDS) + (channel.text is not None)
        if signs >= 2:
            labels = _labels(channel)
            labels = labels[labels != ""]
            take_turns = np.count_nonzero(labels[1:] != labels[:-1]) > _FEWEST_TURNS * len(channel.values)
            if 0 < 2 * len(set(labels)) <= len(labels) and signs + take_turns >= 3:
                return channel
    return None


def _rows_of(channel: Channel, rows: np.ndarray) -> Channel:
    lines = None if channel.lines is None else channel.lines[rows]
    return replace(channel, values=channel.values[rows], lines=lines)


def _reading(path: Path, value: Channel, clock: Channel, rows: np.ndarray) -> Channel:
    channel = _rows_of(value, rows)
    channel.clock = _rows_of(clock, rows)
    channel.clock.clock = channel.clock
    if value.unread:  # one reading's words, such as a fault code, are no flaw in the others
        channel.warning = None
        channel.fault = None if value.fault and value.fault.line in value.unread else value.fault
        lines = map(channel.line, range(len(rows)))
        channel.unread = {line: value.unread[line] for line in lines if line in value.unread}
        judge_unread(path, channel)
    return channel
