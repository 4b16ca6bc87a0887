"""What a log holds, for `jaxbeam inspect`: channels, units, rates, gaps and clipping."""

from typing import Any

import numpy as np

from jaxbeam.display import text_table
from jaxbeam.errors import InputError

from .clipping import clipped
from .log import Log
from .names import trailing_unit
from .table import Channel
from .timing import find_gaps
from .units import quantities_of

_MAX_GAPS_LISTED = 100


def summarize(log: Log) -> dict[str, Any]:
    """A log's contents as strict JSON. Values are in the file's own units."""
    channels = [_channel_summary(log, channel) for channel in log.channels]
    return {
        "channels": channels,
        "sheet": log.table.sheet,
        "sheets": log.table.sheets,
        "constants": {name: value for name, value in log.table.constants.items() if np.isfinite(value)},
        "notes": log.notes,
        "warnings": log.warnings,
    }


def _channel_summary(log: Log, channel: Channel) -> dict[str, Any]:
    if channel.fault and channel.text is None:
        log.warn(_without_file(channel.fault))
    if channel.warning:
        log.warn(channel.warning)
    present = np.isfinite(channel.values) & (channel.fault is None)
    values = channel.values[present]
    times = _sample_times(log, channel, present)
    gaps = find_gaps(times)
    covered = np.ptp(times) - np.diff(gaps).sum() if len(times) else 0.0
    ending = trailing_unit(channel.name) or ""
    return {
        "name": channel.name,
        "unit": channel.unit or (ending if len(ending) > 1 or ending in ("s", "m", "N") else ""),
        "samples": len(values),
        "min": float(values.min()) if len(values) else None,
        "max": float(values.max()) if len(values) else None,
        "rate": float(f"{(len(times) - 1 - len(gaps)) / covered:.6g}") if covered > 0 else None,
        "gaps": gaps[:_MAX_GAPS_LISTED].tolist(),
        "gap_count": len(gaps),
        "clipped": int(clipped(values, _measured(channel)).sum()),
    }


def _measured(channel: Channel) -> str | None:
    return next(iter(quantities_of(channel.unit)), None) if channel.unit else None


def _without_file(error: InputError) -> str:
    return f"line {error.line}: {error.message}" if error.line else error.message


def _sample_times(log: Log, channel: Channel, present: np.ndarray) -> np.ndarray:
    if not log.has_time():
        return np.empty(0)
    try:
        times = log.times_of(channel)[present]
    except InputError as error:
        log.warn(_without_file(error))
        return np.empty(0)
    times = times[np.isfinite(times)]
    return times[np.diff(times, prepend=-np.inf) > 0]


def describe(log: Log) -> str:
    """The summary as a plain-text table. Notes and warnings stay in the log."""
    summary = summarize(log)
    rows = [["#", "Channel", "Unit", "Samples", "Min", "Max", "Rate, Hz", "Gaps", "Clipped"]]
    for number, channel in enumerate(summary["channels"], 1):
        figures = ["" if channel[key] is None else f"{channel[key]:.6g}" for key in ("min", "max", "rate")]
        flaws = [str(channel[key] or "") for key in ("gap_count", "clipped")]
        rows.append(
            [str(number), channel["name"], channel["unit"], str(channel["samples"]), *figures, *flaws]
        )
    lines = text_table(rows, right=(0, *range(3, len(rows[0]))))
    gaps = sorted({tuple(gap) for channel in summary["channels"] for gap in channel["gaps"]})
    if gaps:
        listed = ", ".join(f"{start:g} to {end:g} s" for start, end in gaps[:10])
        lines.append(f"Gaps: {listed}{', ...' if len(gaps) > 10 else ''}")
    if summary["constants"]:
        lines.append("Constants: " + ", ".join(f"{k} = {v:.8g}" for k, v in summary["constants"].items()))
    if len(summary["sheets"]) > 1:
        lines.append(f"Sheet '{summary['sheet']}' of: {', '.join(summary['sheets'])}")
    return "\n".join(lines)
