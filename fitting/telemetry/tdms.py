"""NI's TDMS files, through the optional npTDMS. Time is a group's time channel, or a waveform's step."""

import logging
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .records import share_clock
from .refusals import check_channel_count, damaged, refusing_damage
from .table import Channel, Table
from .units import conversion

_KIND = "a TDMS file"
_LEAD_IN_BYTES = 28
_BIG_ENDIAN = 1 << 6  # in a segment's flags
_LEFT_OPEN = 2**64 - 1  # the length of a segment whose writer never closed the file
_EPOCH = np.datetime64("1970-01-01")
_NO_START = np.datetime64("1905-01-01")  # LabVIEW counts from 1904, so an earlier start is a relative one


def read_tdms(path: Path) -> Table:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # it prints its warnings itself
    table = Table([])
    with path.open("rb") as file, refusing_damage(path, _KIND):
        if _is_left_open(path, file):
            table.warnings.append("the logger never closed this file, so its last samples may be missing")
        file.seek(0)
        groups = [group for group in TdmsFile.read(file).groups() if any(map(_is_numeric, group.channels()))]
        check_channel_count(path, sum(len(group.channels()) for group in groups))
        waveforms = []
        for group in groups:
            sources = list(filter(_is_numeric, group.channels()))
            channels = [_channel(source) for source in sources]
            share_clock(channels)
            for channel, source in zip(channels, sources, strict=True):
                channel.name = f"{group.name}.{channel.name}" if len(groups) > 1 else channel.name
                if channel.clock is None and "wf_increment" in source.properties:
                    waveforms.append((channel, source.properties))
            table.channels += channels
        table.channels += _waveform_clocks(waveforms)
    return table


def _is_left_open(path: Path, file: BinaryIO) -> bool:
    """Walks the segments, because npTDMS reads a file that is cut off as if it were a shorter one."""
    size, offset = path.stat().st_size, 0
    while offset < size:
        file.seek(offset)
        lead_in = file.read(_LEAD_IN_BYTES)
        if len(lead_in) < _LEAD_IN_BYTES or not lead_in.startswith(b"TDSm"):
            raise damaged(path, _KIND, f"no segment starts at byte {offset}")
        (length,) = struct.unpack_from(">Q" if lead_in[4] & _BIG_ENDIAN else "<Q", lead_in, 12)
        if length == _LEFT_OPEN:
            return True
        offset += _LEAD_IN_BYTES + length
    if offset > size:
        raise damaged(path, _KIND, "it ends before its samples do")
    return False


def _is_numeric(source: Any) -> bool:
    return len(source) > 0 and source.dtype.kind in "fiubM"


def _channel(source: Any) -> Channel:
    if source.dtype.kind == "M":
        return Channel(source.name, "s", (source[:] - _EPOCH) / np.timedelta64(1, "s"), stamped=True)
    unit = source.properties.get("unit_string") or source.properties.get("NI_UnitDescription") or ""
    return Channel(source.name, str(unit).strip() or None, source[:].astype(float))


def _waveform_clocks(waveforms: list[tuple[Channel, dict[str, Any]]]) -> list[Channel]:
    """Gives each waveform a clock, which those of the same start, step and length share."""
    dates = [properties.get("wf_start_time", _NO_START) for _, properties in waveforms]
    origin = min((date for date in dates if date > _NO_START), default=_NO_START)
    clocks: dict[tuple[float, float, int], Channel] = {}
    for (channel, properties), date in zip(waveforms, dates, strict=True):
        seconds = conversion(properties.get("wf_xunit_string") or "s", "time")
        if seconds is None or not 0 < properties["wf_increment"] < np.inf:  # such as a spectrum
            continue
        start = (max(date, origin) - origin) / np.timedelta64(1, "s")
        start += properties.get("wf_start_offset", 0.0) * seconds.scale
        step, count = properties["wf_increment"] * seconds.scale, len(channel.values)
        if (start, step, count) not in clocks:
            clock = clocks[start, step, count] = Channel("time", "s", start + step * np.arange(count))
            clock.clock = clock
        channel.clock = clocks[start, step, count]
    return list(clocks.values())
