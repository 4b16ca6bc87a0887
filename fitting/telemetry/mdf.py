"""ASAM MDF files, through the optional asammdf. Each channel group has its own time stamps."""

from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .table import Channel, Table


def read_mdf(path: Path) -> Table:
    try:
        from asammdf import MDF
    except ImportError:
        raise InputError("MDF files need an extra: run pip install '.[mdf]' in a clone", path) from None
    try:
        with path.open("rb") as file, MDF(file) as recording:
            signals = list(recording.iter_channels())
    except Exception as error:  # asammdf has no one type for a damaged file
        raise InputError(f"can't read this as an MDF file ({error}). Export it as CSV", path) from None
    clocks: dict[int, Channel] = {}
    channels = []
    for signal in signals:
        if signal.samples.ndim != 1 or signal.samples.dtype.kind not in "fiub":
            continue
        clock = clocks.get(signal.group_index)
        if clock is None or not np.array_equal(clock.values, signal.timestamps):
            clock = clocks[signal.group_index] = Channel("time", "s", signal.timestamps.astype(float))
            clock.clock = clock
            channels.append(clock)
        values = signal.samples.astype(float)
        if signal.invalidation_bits is not None:
            values[np.asarray(signal.invalidation_bits, bool)] = np.nan
        channels.append(Channel(signal.name, signal.unit.strip() or None, values, clock=clock))
    return Table(channels)
