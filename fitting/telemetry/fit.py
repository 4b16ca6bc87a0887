"""Garmin's FIT files, through the optional fitdecode: the numbers of each `record` message."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .records import track_channels
from .refusals import refusing_damage
from .table import Table

_NAMES = {
    "timestamp": "time",
    "position_lat": "latitude",
    "position_long": "longitude",
    "altitude": "elevation",
}
_DEGREES_PER_SEMICIRCLE = 180 / 2**31
_WIDER = "enhanced_"  # the same channel with more bits, as `speed` ends at 65.5 m/s


def read_fit(path: Path) -> Table:
    units: dict[str, str | None] = {}
    return Table(track_channels(path, _records(path, units), units))


def _records(path: Path, units: dict[str, str | None]) -> Iterator[dict[str, float]]:
    """Fills `units` as it meets the fields."""
    import fitdecode

    strict = {"check_crc": fitdecode.CrcCheck.RAISE, "error_handling": fitdecode.ErrorHandling.IGNORE}
    with path.open("rb") as file, refusing_damage(path, "a FIT file"):
        for frame in fitdecode.FitReader(file, processor=None, **strict):
            if frame.frame_type != fitdecode.FIT_FRAME_DATA or frame.name != "record":
                continue
            record: dict[str, float] = {}
            for field in sorted(frame.fields, key=_precedence):
                name = str(field.name).removeprefix(_WIDER)
                name = _NAMES.get(name, name)
                if isinstance(field.value, int | float) and name not in record:
                    is_angle = field.units == "semicircles"
                    record[name] = field.value * (_DEGREES_PER_SEMICIRCLE if is_angle else 1)
                    units[name] = "deg" if is_angle else field.units or None
            yield record


def _precedence(field: Any) -> tuple[bool, bool]:
    """Logged fields come before those that fitdecode derives from them, and wide before narrow."""
    return field.is_expanded, not str(field.name).startswith(_WIDER)
