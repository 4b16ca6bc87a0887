"""The road speed of a log that has only positions, a distance or a wheel's turns."""

import numpy as np

from jaxbeam.errors import InputError

from ... import telemetry
from ...telemetry.lookup import best_for, listing, named
from ...telemetry.names import trailing_unit, words
from ...telemetry.table import Channel
from ...telemetry.timing import find_gaps
from ...telemetry.units import conversion, quantities_of
from ..logs import Logs

_EQUATOR, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "long", "lng", "longitude"}
_NOT_A_PLACE = {"acc", "accel", "acceleration", "g", "force", "error", "accuracy", "speed", "velocity"}
_DISTANCE = {"dist", "distance", "odometer", "odo"}
_TURNS = {"rpm", "rps", "rev", "revs", "revolutions", "turns", "rotations"}
_NOT_A_WHEEL = {"engine", "motor", "crank", "cadence", "steering", "pump", "fan"}
# Radians in each. The table of units leaves these out, since only the context says what is counted.
_TURN_RATES = dict.fromkeys(("hz", "rps", "1/s"), 2 * np.pi) | {"1/min": np.pi / 30}
_TURN_COUNTS = dict.fromkeys(("rev", "revs", "revolutions", "turns", "rotations"), 2 * np.pi)
_SHORTEST_BASE = 0.5  # s; over less, the rounding of a position swamps the way covered
_HELD_FIX = 2.5  # s; a position that stays for longer is a standstill, not a reading repeated

Samples = tuple[np.ndarray, np.ndarray]


def worked_out_speed(
    log: telemetry.Log, logs: Logs, speed: str | None, wheel_radius: float | None
) -> Samples | None:
    """Times and speeds in SI, or None for a log that gives the speed itself."""
    chosen, unit = (None, None) if speed is None else named(log.path, log.channels, speed)
    if wheel_radius is not None:
        return _from_wheel(log, logs, chosen, unit, wheel_radius)
    if chosen is not None:
        measures = quantities_of(unit or _unit(chosen))
        if "angular rate" in measures:
            raise _needs_radius(log, chosen)
        return _from_distance(log, logs, chosen, unit) if "length" in measures else None
    if best_for(log.channels, "speed"):
        return None
    north, east = (_coordinate(log, names) for names in (_LATITUDE, _LONGITUDE))
    if north and east:
        return _from_positions(log, logs, north, east)
    if distances := [one for one in _numeric(log) if _DISTANCE & set(words(one.name))]:
        return _from_distance(log, logs, _only(log, distances, "distance"), None)
    if wheels := _wheels(log):
        raise _needs_radius(log, wheels[0])
    return None


def _numeric(log: telemetry.Log) -> list[Channel]:
    return [one for one in log.channels if np.isfinite(one.values).any() and not one.stamped]


def _unit(channel: Channel) -> str:
    return channel.unit or trailing_unit(channel.name) or ""


def _only(log: telemetry.Log, found: list[Channel], what: str) -> Channel:
    if len(found) != 1:
        raise InputError(
            f"can't tell which of {listing(found or log.channels)} is the {what}. Name it with --speed",
            log.path,
        )
    return found[0]


def _samples(log: telemetry.Log, logs: Logs, channel: Channel, *columns: np.ndarray) -> Samples:
    """The complete rows, one for each time, as (rows,) and (rows, columns)."""
    times, values = log.times_of(channel, logs.time, logs.rate), np.column_stack(columns)
    present = np.isfinite(times) & np.isfinite(values).all(1)
    times, rows = np.unique(times[present], return_index=True)
    if len(times) < 5:
        raise InputError(f"'{channel.name}' has under five samples with a time", log.path)
    return times, values[present][rows]


def _pace(times: np.ndarray, places: np.ndarray) -> Samples:
    """The mean speed from each place to the next, at the time halfway, and none across a gap."""
    fresh = np.flatnonzero(np.r_[True, np.diff(places, axis=0).any(1)])
    held = np.diff(times[fresh], append=times[-1])
    kept = np.repeat(held > _HELD_FIX, np.diff(fresh, append=len(times)))
    kept[fresh] = True
    times, places = times[kept], places[kept]
    stride = max(round(_SHORTEST_BASE / np.median(np.diff(times))), 1) if len(times) > 1 else 1
    times, places = times[::stride], places[::stride]
    # Whole seconds are often skipped to save memory, so only a long pause is a gap.
    whole = ~np.isin(times[:-1], find_gaps(times)[:, 0]) | (np.diff(times) < 4 * _HELD_FIX)
    speeds = np.linalg.norm(np.diff(places, axis=0), axis=1) / np.diff(times)
    return ((times[1:] + times[:-1]) / 2)[whole], speeds[whole]


def _coordinate(log: telemetry.Log, names: set[str]) -> Channel | None:
    """`Lat` and `Long` are also short for lateral and longitudinal."""
    for channel in _numeric(log):
        parts, measures = set(words(channel.name)), quantities_of(channel.unit or "")
        if parts & names and not parts & _NOT_A_PLACE and (not measures or "angle" in measures):
            return channel
    return None


def _radians(log: telemetry.Log, channel: Channel, most: float) -> np.ndarray:
    found = conversion(channel.unit or "deg", "angle")
    scale = np.pi / 2**31 if "semicircle" in channel.label.lower() else found.scale if found else np.pi / 180
    if channel.fault:
        raise channel.fault
    if np.nanmax(np.abs(channel.values)) * scale > most:
        raise InputError(
            f"column '{channel.label}' is not in decimal degrees. Export it in those, or log the speed",
            log.path,
        )
    return channel.values * scale


def _from_positions(log: telemetry.Log, logs: Logs, north: Channel, east: Channel) -> Samples:
    latitude, longitude = _radians(log, north, np.pi / 2), _radians(log, east, 2 * np.pi)
    if east.clock is not north.clock:  # one reading a row
        own, known = _samples(log, logs, east, longitude)
        longitude = np.interp(log.times_of(north, logs.time, logs.rate), own, np.unwrap(known[:, 0]))
    unfixed = (latitude == 0) & (longitude == 0)  # what a receiver writes until it has a fix
    times, angles = _samples(log, logs, north, np.where(unfixed, np.nan, latitude), longitude)
    latitude, longitude = angles.T
    radius = _EQUATOR / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    off_axis, along_axis = radius * np.cos(latitude), radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    log.note(f"speed comes from the positions in '{north.label}' and '{east.label}'")
    return _pace(times, np.c_[off_axis * np.cos(longitude), off_axis * np.sin(longitude), along_axis])


def _from_distance(log: telemetry.Log, logs: Logs, channel: Channel, unit: str | None) -> Samples:
    if not (unit or _unit(channel)):
        raise InputError(
            f"column '{channel.name}' has no unit. Give the true one, as in --speed \"{channel.name} [m]\"",
            log.path,
        )
    log.note(f"speed comes from the distance in '{channel.label}'")
    return _along(*_samples(log, logs, channel, log.in_si(channel, unit, "length")))


def _along(times: np.ndarray, covered: np.ndarray) -> Samples:
    """A count that falls has started again, as at each lap, so the speed there is unknown."""
    restarts = np.flatnonzero(np.diff(covered[:, 0]) < -0.2 * np.ptp(covered)) + 1
    parts = [
        _pace(*part) for part in zip(np.split(times, restarts), np.split(covered, restarts), strict=True)
    ]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _wheels(log: telemetry.Log) -> list[Channel]:
    turning = [
        one
        for one in _numeric(log)
        if not _NOT_A_WHEEL & set(words(one.name))
        and (_TURNS & set(words(one.label)) or "wheel" in words(one.name))
        and "speed" not in quantities_of(_unit(one))
    ]
    return [one for one in turning if "wheel" in words(one.name)] or turning


def _needs_radius(log: telemetry.Log, channel: Channel) -> InputError:
    return InputError(
        f"column '{channel.label}' counts turns, not the road speed. If they are a wheel's, give its rolling "
        "radius in metres, as in --wheel-radius 0.3",
        log.path,
    )


def _from_wheel(
    log: telemetry.Log, logs: Logs, channel: Channel | None, unit: str | None, radius: float
) -> Samples:
    channel = channel or _only(log, _wheels(log), "wheel's turns")
    if channel.fault:
        raise channel.fault
    unit = unit or _unit(channel) or next((one for one in words(channel.name) if one in _TURNS), "")
    log.note(f"speed comes from '{channel.name}' in {unit}, on a wheel of radius {radius:g} m")
    rate, angle = conversion(unit, "angular rate"), conversion(unit, "angle")
    if scale := rate.scale if rate else _TURN_RATES.get(unit.lower()):
        times, speeds = _samples(log, logs, channel, radius * scale * channel.values)
        return times, speeds[:, 0]
    if scale := angle.scale if angle else _TURN_COUNTS.get(unit.lower()):
        return _along(*_samples(log, logs, channel, radius * scale * channel.values))
    raise InputError(
        f"--wheel-radius is for a wheel's turns, and '{channel.label}' is in no unit of those. Leave it out, "
        f'or give the true unit, as in --speed "{channel.name} [rpm]"',
        log.path,
    )
