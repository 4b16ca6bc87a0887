"""Logs with one reading a row, as OBD apps write them, turned into a channel for each name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .cells import judge_unread
from .clocks import clocks_among
from .names import split_unit, tidy, words
from .table import MAX_CHANNELS, Channel, Table

_NAME_WORDS = {"pid", "name", "channel", "signal", "sensor", "parameter", "variable", "key", "tag", "id"}
_VALUE_WORDS = {"value", "val", "reading", "wert", "messwert", "valeur", "valor"}
_UNIT_WORDS = {"unit", "units", "uom", "einheit", "unité", "unidad"}


def split_readings(path: Path, table: Table) -> None:
    """Leaves any other table as it is."""
    channels = table.channels
    if any(channel.clock or channel.lines is None for channel in channels):
        return
    values = [c for c in channels if _says(c, _VALUE_WORDS) and c.text is None]
    units = next((c for c in channels if _says(c, _UNIT_WORDS) and c.text is not None), None)
    if len(values) != 1 or len(clocks := clocks_among(channels)) != 1:
        return
    value, clock = values[0], clocks[0]
    key = _naming_column([c for c in channels if c not in (value, clock, units)], value)
    if key is None or clock.fault:
        return
    groups: dict[tuple[str, str], list[int]] = {}
    names, stated = _labels(key), units.text if units and units.text is not None else [""] * len(key.values)
    for row, heading in enumerate(zip(names, stated, strict=True)):
        groups.setdefault(heading, []).append(row)
    if len(groups) > MAX_CHANNELS:
        raise InputError(f"'{key.name}' names over {MAX_CHANNELS} channels. Export fewer", path)
    readings = [
        _reading(path, value, clock, tidy(name), tidy(unit), np.array(rows))
        for (name, unit), rows in groups.items()
        if name.strip() and np.isfinite(clock.values[rows]).any()
    ]
    # What is logged with every reading, such as a position, follows the rows in order of time.
    order = np.argsort(clock.values, kind="stable")
    shared = _rows_of(clock, order)
    others = [_rows_of(c, order) for c in channels if c not in (value, clock, key) and c.text is None]
    for channel in (shared, *others):
        channel.clock = shared
    table.channels = [shared, *readings, *(c for c in others if np.isfinite(c.values).any())]
    table.notes.append(f"each row is one reading, named in '{key.name}'")


def _says(channel: Channel, known: set[str]) -> bool:
    return bool(known.intersection(words(channel.name)[-1:]))


def _labels(channel: Channel) -> np.ndarray:
    if channel.text is not None:
        return channel.text
    return np.array([f"{channel.name} {code:g}" if code == code else "" for code in channel.values], object)


def _naming_column(candidates: list[Channel], value: Channel) -> Channel | None:
    """A column of names that recur: headed as such, or else of words that take turns."""
    for channel in sorted(candidates, key=lambda c: (c.text is None, not _says(c, _NAME_WORDS))):
        is_headed, is_worded = _says(channel, _NAME_WORDS), channel.text is not None
        if is_headed or is_worded:
            labels = _labels(channel)
            labels = labels[labels != ""]
            distinct = len(set(labels))
            take_turns = 2 * np.count_nonzero(labels[1:] != labels[:-1]) > len(value.values)
            if distinct > 1 and 2 * distinct <= len(labels) and (take_turns or (is_headed and is_worded)):
                return channel
    return None


def _rows_of(channel: Channel, rows: np.ndarray) -> Channel:
    lines = None if channel.lines is None else channel.lines[rows]
    return replace(channel, values=channel.values[rows], lines=lines)


def _reading(
    path: Path, value: Channel, clock: Channel, heading: str, unit: str, rows: np.ndarray
) -> Channel:
    channel = _rows_of(value, rows)
    name, own = split_unit(heading)
    channel.name = name if name and own and unit in ("", own) else heading
    channel.unit = unit or own or value.unit
    channel.clock = _rows_of(clock, rows)
    channel.clock.clock = channel.clock
    if value.unread:  # one reading's words, such as a fault code, are no flaw in the others
        channel.warning = None
        channel.fault = None if value.fault and value.fault.line in value.unread else value.fault
        lines = map(channel.line, range(len(rows)))
        channel.unread = {line: value.unread[line] for line in lines if line in value.unread}
        judge_unread(path, channel)
    return channel
