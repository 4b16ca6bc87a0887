"""Clock times and dates as seconds. Only differences matter, so the origin is arbitrary."""

import re
import warnings

import numpy as np

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
    r"|\d\d-[^\s\d.:,-]{3,5}\.?-\d{4}"  # a phone names the month in its own language
    rf"|(?:[a-z]{{3,9}},? )?(?:\d{{1,2}}[- ]{_MONTH}[- ]|{_MONTH} \d{{1,2}},? )\d{{2,4}}"
)
_STAMP = re.compile(
    rf"(?:(?P<date>{_DATE})(?:,? +|[T_]|$))?"
    r"(?:(?:0 days )?(?P<first>\d{1,3}):(?P<second>\d\d?)(?::(?P<third>\d\d?))?"
    r"(?:[.,](?P<part>\d+)|:(?P<milli>\d{3}))?"
    r"\s?(?P<half>[ap]\.?m\.?)? ?(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]T)?(?P<zone>[-+]\d\d:?(?:\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_ISO_CLOCK = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+][\d:]+)?")
DAY, _HOUR = 86400.0, 3600.0
_LONGEST_TICK = 5.0  # s; milliseconds in steps of 50 also skip from 59 to 100, by what reads as 10 s


def is_stamp(cell: str) -> bool:
    return bool(cell) and _STAMP.fullmatch(cell) is not None


def unwrapped(seconds: np.ndarray, period: float) -> np.ndarray:
    """Clock readings carried on past midnight, or past the hour for a clock that shows only minutes."""
    present = np.flatnonzero(np.isfinite(seconds))
    readings = seconds[present]
    wraps = (np.diff(readings) < -0.75 * period) & (readings[:-1] <= period)
    seconds = seconds.copy()
    seconds[present[1:]] += period * np.cumsum(wraps)
    return seconds


def unpacked(readings: np.ndarray) -> np.ndarray:
    """Seconds from clock times written as the number HHMMSS.ss, as GPS loggers do."""
    hours, rest = np.divmod(readings % 1e6, 10000)
    minutes, seconds = np.divmod(rest, 100)
    return unwrapped(np.round(_HOUR * hours + 60 * minutes + seconds, 6) % DAY, DAY)


def looks_packed(readings: np.ndarray) -> bool:
    """Whether times skip from 59 to 100, and run evenly once they are read as HHMMSS.

    A logger that rounds its seconds may write 60 for the start of the next minute.
    """
    readings = readings[np.isfinite(readings)][:100_000]
    if len(readings) < 3 or readings.min() < 0 or (readings % 100 >= 61).any():
        return False
    steps = np.diff(unpacked(readings))
    at_minutes = steps[np.diff(readings // 100) != 0]
    if not len(at_minutes) or at_minutes.min() < 0:
        return False
    return bool(max(np.median(at_minutes), np.median(steps)) <= _LONGEST_TICK)


def seconds_of(cells: np.ndarray) -> np.ndarray:
    """Seconds for each cell, NaN where it is no stamp. Raises ValueError if the dates can't be told apart."""
    iso = _iso_seconds(cells)
    if iso is not None:
        return iso
    matches = [_STAMP.fullmatch(cell.strip()) if cell.strip() else None for cell in cells]
    seconds = np.array([_time_of_day(match) if match else np.nan for match in matches])
    dates = [match["date"] if match else None for match in matches]
    if any(dates):
        days = _days([date for date in dict.fromkeys(dates) if date])
        return seconds + DAY * np.array([days[date] if date else np.nan for date in dates])
    has_hours = any(match["third"] or match["half"] for match in matches if match)
    return unwrapped(seconds, DAY if has_hours else _HOUR)


def _iso_seconds(cells: np.ndarray) -> np.ndarray | None:
    """The two spellings that long logs use, read at the speed of compiled code."""
    import pandas as pd

    clock = _ISO_CLOCK.fullmatch(cells[0])
    if not clock and not _ISO_DATE.fullmatch(cells[0]):
        return None
    stamps = pd.to_datetime(
        "1970-01-01T" + cells if clock else cells, format="ISO8601", utc=True, errors="coerce", cache=False
    )
    if stamps.hasnans:
        return None
    seconds = np.asarray((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1))
    return unwrapped(seconds, DAY) if clock else seconds


def _time_of_day(match: re.Match[str]) -> float:
    if match["first"] is None:
        return 0.0
    fraction = float(f"0.{match['part'] or match['milli'] or 0}")
    hours, minutes = int(match["first"]), int(match["second"])
    if not (match["third"] or match["date"] or match["half"]):
        return 60 * hours + minutes + fraction  # a stopwatch's minutes and seconds
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"][0] in "pP")
    seconds = _HOUR * hours + 60 * minutes + int(match["third"] or 0) + fraction
    if zone := (match["zone"] or "").replace(":", ""):
        seconds -= int(zone[0] + "1") * (_HOUR * int(zone[1:3]) + 60 * int(zone[3:] or 0))
    return seconds


def _days(dates: list[str]) -> dict[str, float]:
    """Days after the first date. Of day-first and month-first, a log follows the one without a leap."""
    import pandas as pd

    if len(dates) == 1:
        return {dates[0]: 0.0}
    readings = set()
    for order in ({"dayfirst": False}, {"dayfirst": True}, {"yearfirst": True}):
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(dates, format="mixed", errors="coerce", **order)
        if not parsed.hasnans:
            readings.add(tuple((parsed - parsed[0]).days))
    ranked = sorted(readings, key=lambda days: np.abs(np.diff(days)).sum())
    if not ranked or (len(ranked) > 1 and np.abs(np.diff(ranked[0])).max() > 7):
        raise ValueError(f"can't tell the days from '{dates[0]}' to '{dates[1]}'; write dates as YYYY-MM-DD")
    return dict(zip(dates, map(float, ranked[0]), strict=True))
