"""MoTeC's .ld logs: a linked list of channel records, each with its own rate, scaling and samples."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxbeam.errors import InputError

from .refusals import check_channel_count, damaged
from .table import Channel, Table
from .units import is_unit

_KIND = "a MoTeC log"
_HEADER = struct.Struct("<8xI")  # the offset of the first record
_RECORD = struct.Struct("<4x3I2x3H4h32s8s12s")
_FLOAT, _DOUBLE = 7, (8, 8)  # a kind; a kind and its size
_MOST_DECIMALS = 30
_MOST_G = 5.0  # a racing car stays below this in g, and passes it in m/s² at every corner


class _Record(NamedTuple):
    next: int
    start: int
    samples: int
    kind: int
    size: int  # bytes for each sample
    rate: int  # Hz
    shift: int
    multiplier: int
    scale: int
    decimals: int
    name: bytes
    short_name: bytes
    unit: bytes


def read_motec(path: Path) -> Table:
    data = path.read_bytes()
    records = list(_records(path, data))
    if any(record.samples and record.start + record.samples * record.size > len(data) for record in records):
        raise damaged(path, _KIND, "it ends before its samples do")
    if sum(record.samples * record.size for record in records) > len(data):
        raise damaged(path, _KIND, "its channels overlap")
    channels = [_channel(path, data, record, number) for number, record in enumerate(records, 1)]
    if channels and all(channel.fault for channel in channels):
        raise damaged(path, _KIND, "no channel has a known kind of sample")
    _relabel_g(channels)
    return Table(channels)


def _records(path: Path, data: bytes) -> Iterator[_Record]:
    if len(data) < _HEADER.size or not data.startswith(b"@\0\0\0"):
        raise damaged(path, _KIND, "it has no .ld header")
    (offset,) = _HEADER.unpack_from(data)
    seen: set[int] = set()
    while offset:
        if offset in seen:
            raise damaged(path, _KIND, "its list of channels runs in a circle")
        if offset + _RECORD.size > len(data):
            raise damaged(path, _KIND, "it ends before its list of channels does")
        seen.add(offset)
        check_channel_count(path, len(seen))
        yield (record := _Record(*_RECORD.unpack_from(data, offset)))
        offset = record.next


def _channel(path: Path, data: bytes, record: _Record, number: int) -> Channel:
    name, short_name, unit = map(_text, (record.name, record.short_name, record.unit))
    # Some writers put the unit in the short name, which is otherwise the start of the name.
    if not unit and is_unit(short_name) and short_name not in (name[:7].strip(), name[:8].strip()):
        unit = short_name
    channel = Channel(name or str(number), unit or None, np.empty(0), rate=record.rate or 1)
    is_float = record.kind == _FLOAT or (record.kind, record.size) == _DOUBLE
    is_scaled = record.scale and record.multiplier and abs(record.decimals) <= _MOST_DECIMALS
    if not (record.rate and is_scaled and record.size in ((2, 4, 8) if is_float else (1, 2, 4, 8))):
        message = f"'{channel.name}' has no usable rate, scale or sample size. Export it from i2 as CSV"
        channel.fault = InputError(message, path)
    elif record.samples:
        samples = np.frombuffer(
            data, f"<{'f' if is_float else 'i'}{record.size}", record.samples, record.start
        )
        with np.errstate(all="ignore"):  # stray bits read as floats may be NaN or overflow
            scaled = samples.astype(float) / record.scale / 10.0**record.decimals
            channel.values = (scaled + record.shift) * record.multiplier
    return channel


def _text(field: bytes) -> str:
    text = field.partition(b"\0")[0].decode("cp1252", errors="replace")
    return "".join(filter(str.isprintable, text)).strip()


def _relabel_g(channels: list[Channel]) -> None:
    """A racing simulator labels `G_LAT` and `G_LON` m/s2, but writes them in g."""
    suspects = [c for c in channels if re.fullmatch("G_(LAT|LON)", c.name) and c.unit == "m/s2"]
    if all((np.abs(channel.values) > _MOST_G).sum() <= 0.01 * len(channel.values) for channel in suspects):
        for channel in suspects:
            channel.unit = "g"
            channel.warning = f"'{channel.name}' is labelled m/s2, but by its name and size it is read in g"
