"""ASAM MDF files, through the optional asammdf. Each channel group has its own time stamps."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .table import Channel, Table
from .units import quantities_of

_TIME_MASTER = 1  # MDF's sync type; the others are angle, distance and index


def read_mdf(path: Path) -> Table:
    try:
        from asammdf import MDF
    except ImportError:
        raise InputError("MDF files need an extra: run pip install '.[mdf]' in a clone", path) from None
    try:
        with path.open("rb") as file, MDF(file) as recording:
            signals = list(recording.iter_channels())
            masters = {
                group: recording.get_channel_unit(group=group, index=index).strip()
                for group, index in recording.masters_db.items()
            }
    except Exception as error:  # asammdf has no one type for a damaged file
        raise InputError(f"can't read this as an MDF file ({error}). Export it as CSV", path) from None
    clocks: dict[int, Channel] = {}
    channels = []
    for signal in signals:
        if signal.samples.ndim != 1 or signal.samples.dtype.kind not in "fiub":
            continue
        clock = clocks.get(signal.group_index)
        if clock is None or not np.array_equal(clock.values, signal.timestamps):
            master, clock = _master(path, signal, masters.get(signal.group_index))
            clocks[signal.group_index] = clock
            channels.append(master)
        values = signal.samples.astype(float)
        if signal.invalidation_bits is not None:
            values[np.asarray(signal.invalidation_bits, bool)] = np.nan
        channels.append(Channel(signal.name, signal.unit.strip() or None, values, clock=clock))
    return Table(channels)


def _master(path: Path, signal: Any, unit: str | None) -> tuple[Channel, Channel]:
    """A group's master channel, and its clock. `unit` is None for a group without a master."""
    name, kind = signal.master_metadata or ("sample", None)
    values = signal.timestamps.astype(float)
    measures = quantities_of(unit or "")
    if unit is not None and ("time" in measures or (kind == _TIME_MASTER and not measures)):
        clock = Channel("time", unit if measures else "s", values)
        clock.clock = clock
        return clock, clock
    master = Channel(name if unit is not None else "sample", unit or None, values)
    message = (
        f"'{signal.name}' is logged against '{master.label}', not time. Give the time column or the rate"
    )
    return master, Channel(master.name, master.unit, values, fault=InputError(message, path))
