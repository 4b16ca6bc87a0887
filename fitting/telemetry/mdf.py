"""ASAM MDF files, through the optional asammdf. Each channel group has its own time stamps."""

import gc
import io
import logging
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .refusals import damaged
from .table import Channel, Table
from .units import quantities_of

_TIME_MASTER = 1  # MDF's sync type; the others are angle, distance and index
_NO_VALUE = re.compile(rb"\bsna\b|\bn/a\b|not.?avail|unavail|invalid|error|fault|\binit", re.IGNORECASE)


def read_mdf(path: Path) -> Table:
    signals, masters = _load_quietly(path)
    clocks: dict[int, Channel] = {}
    channels = []
    for signal, values in signals:
        if values is None:
            continue
        clock = clocks.get(signal.group_index)
        if clock is None or not np.array_equal(clock.values, signal.timestamps):
            master, clock = _master(path, signal, masters.get(signal.group_index))
            clocks[signal.group_index] = clock
            channels.append(master)
        if signal.invalidation_bits is not None:
            values[np.asarray(signal.invalidation_bits, bool)] = np.nan
        channels.append(Channel(signal.name, signal.unit.strip() or None, values, clock=clock))
    return Table(channels)


def _load_quietly(path: Path) -> tuple[list[tuple[Any, np.ndarray | None]], dict[int, str]]:
    """Signals with their values, and each group's master unit. asammdf prints pages about a damaged file."""
    from asammdf import MDF

    logging.getLogger("asammdf").setLevel(logging.CRITICAL)
    with path.open("rb") as file, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            with MDF(file) as recording:
                signals = [(signal, _values(signal)) for signal in recording.iter_channels(raw=True)]
                return signals, {
                    group: recording.get_channel_unit(group=group, index=index).strip()
                    for group, index in recording.masters_db.items()
                }
        except Exception as error:  # it has no one type for a damaged file
            cause = str(error) or type(error).__name__
        gc.collect()  # a half-opened file prints a traceback as it is freed, so that must happen here
    raise damaged(path, "an MDF file", cause)


def _values(signal: Any) -> np.ndarray | None:
    """A signal's numbers. Its conversion may name some codes: states such as gears, or "not available"."""
    if signal.samples.ndim != 1 or signal.samples.dtype.kind not in "fiub":
        return None
    if not signal.conversion:
        return signal.samples.astype(float)
    codes, places = np.unique(signal.samples, return_inverse=True)
    values = signal.conversion.convert(codes)
    if values.dtype.kind not in "fiub":
        unnamed = (b"", signal.conversion.referenced_blocks.get("default_addr"))
        # A signal with a unit measures something, so there a named code is no measurement.
        is_missing = [
            isinstance(text, bytes) and text not in unnamed and bool(signal.unit or _NO_VALUE.search(text))
            for text in values.tolist()
        ]
        numbers = signal.conversion.convert(codes, ignore_value2text_conversions=True)
        values = np.where(is_missing, np.nan, numbers if numbers.dtype.kind in "fiub" else codes)
    return values.astype(float)[places]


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
