"""GPX tracks: the time, position and elevation of each point, and the numbers in its extensions."""

import datetime
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..decoding import decode
from .records import track_channels
from .refusals import refusing_damage
from .table import Table
from .units import conversion

_UNITS = {"latitude": "deg", "longitude": "deg", "elevation": "m", "speed": "m/s", "course": "deg"}
# GPX means m/s, but an extension is free to differ and states no unit.
_SPEED_UNITS = ("m/s", "km/h", "mph", "knots")
_SLOWEST_JUDGED = 2.0  # m/s; below it the scatter of positions hides the motion
_FEWEST_JUDGED = 10
_SAME_SPEED = 0.07  # half the step from knots to mph


def read_gpx(path: Path) -> Table:
    import gpxpy

    text, _ = decode(path.read_bytes()) or ("", "")
    if "<!DOCTYPE" in text:  # the only place for entities, which can fill memory or read other files
        raise InputError("a GPX file has no use for <!DOCTYPE>, so it is not read. Delete that part", path)
    with refusing_damage(path, "a GPX file"):
        # The declaration goes, or the parser would decode the text a second time. Lines keep their numbers.
        text = re.sub(r"\A(\s*)<\?xml[^>]*>", r"\1", text)
        points = _points(gpxpy.parse(text))
        records = [_fields(point) for point in points]
        if "<speed>" in text and all(record["speed"] is None for record in records):
            # Phone apps write version 1.0's <speed> into version 1.1, where gpxpy doesn't look for it.
            for record, point in zip(records, _points(gpxpy.parse(text, "1.0")), strict=True):
                record["speed"] = point.speed
    if not any(point.time for point in points):
        message = "no track points with a time such as 2024-03-01T14:26:19Z. Export the recorded track"
        raise InputError(f"{message}, not a route", path)
    speed_unit = _speed_unit(points, records)
    table = Table(track_channels(path, records, _UNITS | {"speed": speed_unit}))
    if speed_unit != "m/s":
        table.notes.append(f"'speed' is taken as {speed_unit}, which agrees with the positions")
    return table


def _points(gpx: Any) -> list[Any]:
    return [point for track in gpx.tracks for segment in track.segments for point in segment.points]


def _fields(point: Any) -> dict[str, float | None]:
    time = point.time and point.time.replace(tzinfo=point.time.tzinfo or datetime.UTC).timestamp()
    fields = {"time": time, "latitude": point.latitude, "longitude": point.longitude}
    fields |= {"elevation": point.elevation, "speed": point.speed, "course": point.course}
    for element in (element for extension in point.extensions for element in extension.iter()):
        name = str(element.tag).rpartition("}")[2]
        name = name.lower() if name.lower() in _UNITS else name
        if fields.get(name) is None and name != "time":
            with suppress(ValueError):
                fields[name] = float(element.text or "")
    return fields


def _speed_unit(points: list[Any], records: list[dict[str, Any]]) -> str:
    """The unit in which the logged speed covers the distance between the points."""
    scales = []
    for (start, before), (end, after) in pairwise(zip(points, records, strict=True)):
        if (
            all(one["time"] and one["speed"] for one in (before, after))
            and np.isfinite([start.latitude, start.longitude, end.latitude, end.longitude]).all()
        ):
            step, distance = after["time"] - before["time"], end.distance_2d(start)
            if 0 < _SLOWEST_JUDGED * step < distance and min(before["speed"], after["speed"]) > 0:
                scales.append(2 * distance / step / (before["speed"] + after["speed"]))
    for unit in _SPEED_UNITS if len(scales) >= _FEWEST_JUDGED else ():
        if (found := conversion(unit, "speed")) and abs(np.median(scales) / found.scale - 1) < _SAME_SPEED:
            return unit
    return "m/s"
