"""For formats that store records of named fields, or groups of channels, in place of one table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .lookup import best_for
from .refusals import check_channel_count
from .table import Channel

# Records that each bring new names would fill memory with empty cells.
_FREE_CELLS = 2**22
_MOST_CELLS_PER_VALUE = 200


def columns_of(path: Path, records: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Each field's cells as objects, with NaN for the records that lack it."""
    fields: dict[str, tuple[list[int], list[Any]]] = {}
    count = 0
    for record in records:
        for name, value in record.items():
            if value is not None:
                rows, values = fields.setdefault(name, ([], []))
                rows.append(count)
                values.append(value)
        count += 1
        check_channel_count(path, len(fields))
    filled = sum(len(rows) for rows, _ in fields.values())
    if count * len(fields) > max(_FREE_CELLS, _MOST_CELLS_PER_VALUE * filled):
        raise InputError("the records have too few names in common. Give every sample the same names", path)
    columns = {name: np.full(count, np.nan, object) for name in fields}
    for name, (rows, values) in fields.items():
        columns[name][rows] = values
    return columns


def track_channels(
    path: Path, points: Iterable[Mapping[str, float | None]], units: Mapping[str, str | None]
) -> list[Channel]:
    """The channels of a GPS track, whose `time` is a date in seconds."""
    channels = []
    for name, cells in columns_of(path, points).items():
        is_time = name == "time"
        unit = "s" if is_time else units.get(name)
        channels.append(Channel(name, unit, cells.astype(float), stamped=is_time, is_master=is_time))
    return channels


def share_clock(group: list[Channel]) -> None:
    """A group's one time channel serves the group's channels of its length."""
    if len(clocks := best_for(group, "time")) == 1:
        for channel in group:
            if channel.clock is None and len(channel.values) == len(clocks[0].values):
                channel.clock = clocks[0]
