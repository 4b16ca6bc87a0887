"""Which column holds which channel, by the names that loggers and simulators give them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from ...telemetry import Log
from ...telemetry.lookup import listing, same_values
from ...telemetry.names import trailing_unit, words
from ...telemetry.table import Channel
from ...telemetry.units import is_unit, quantities_of
from .records import ACCELERATIONS, NEEDED, RATES, ROLES, TRAVELS, Choice, override

# What each spelling means. Words that are run together, as in `LFshockDefl`, are taken apart first.
_SPELLINGS = {
    "front left": "fl lf",
    "front right": "fr rf",
    "rear left": "rl lr",
    "rear right": "rr",
    "front": "front frt f",
    "rear": "rear back",
    "left": "left lh l",
    "right": "right rh",
    "damper": "damper dampers damp dam dmp shock shocks strut",
    "suspension": "suspension susp sus spring",
    "travel": "travel trav trvl stroke deflection defl displacement disp pot potentiometer linpot",
    "position": "position pos length",
    "wheel": "wheel whl",
    "speed": "speed spd velocity vel",
    "vehicle": "vehicle veh car ground gnd road corr corrected ref reference over chassis body cg cog",
    "gps": "gps gnss",
    "drive": "drive ecu obd can",
    "acceleration": "acceleration accelerometer accel acc",
    "force": "force",
    "longitudinal": "longitudinal long lon lng longi inline forward fwd surge",
    "lateral": "lateral lat transverse sway",
    "vertical": "vertical vert ver heave normal",
    "acceleration x": "ax",
    "acceleration y": "ay",
    "acceleration z": "az",
    "g x": "gx",
    "g y": "gy",
    "g z": "gz",
    "gyro x": "wx",
    "gyro y": "wy",
    "gyro z": "wz",
    "gyro": "gyroscope gyro gyr omega angular rotation rot",
    "rate": "rate",
    "roll": "roll",
    "pitch": "pitch",
    "yaw": "yaw",
    "sensor": "imu sensor log axis of",
    "lap": "lap laps",
    "number": "number num no nr count counter index idx id",
    "beacon": "beacon marker trigger pulse",
    "time": "time",
    "running": "running current cur elapsed",
    "distance": "distance dist pct",
    "other": "ride height load temp temperature pressure press angle hub upright unsprung steering steer "
    "max min peak avg error offset zero volts voltage engine centre center third brake pedal",
}
_MEANING = {word: means.split() for means, spelt in _SPELLINGS.items() for word in spelt.split()}
_PARTS = re.compile("|".join(sorted((word for word in _MEANING if word[1:]), key=len, reverse=True)))
_LONGEST_WORD = 40  # letters
_LETTERS = dict(zip((*ACCELERATIONS, *RATES), "xyzxyz", strict=True))
_BY_LETTER = 50  # less than any name that says the direction


def _taken_apart(word: str) -> list[str]:
    if word in _MEANING or len(word) > _LONGEST_WORD:
        return [word]
    for first, last in ((0, 0), (0, 1), (1, 0)):  # a letter may stand at one end: `accx`, `vcar`
        parts = _PARTS.findall(middle := word[first : len(word) - last])
        letter = word[:first] + word[len(word) - last :]
        if parts and "".join(parts) == middle and letter in ("", *("xyz" if last else "agnsvx")):
            return [*parts, letter] if letter else parts
    return [word]


def meanings(channel: Channel) -> set[str]:
    name = (channel.repeats or channel).name
    if (ending := trailing_unit(name)) and ending != name and (ending[1:] or ending in "ms"):
        name = name[: -len(ending)]
    parts = [part for word in words(name) for part in _taken_apart(word)]
    found = {means for part in parts for means in _MEANING.get(part, [part])} | set(re.findall(r"\d+", name))
    if "r" in found:  # right beside front or rear, and otherwise rear
        found |= {"right"} if found & {"front", "rear"} else {"rear"} if found & {"left", "right"} else set()
    return found - {"sensor", "r"}


def _measures(channel: Channel) -> list[str]:
    ending = trailing_unit(channel.name) or ""
    return list(quantities_of(channel.unit or (ending if ending[1:] and ending.lower() != "ms" else "")))


def _travel_score(role: str, said: set[str]) -> int:
    corner = {"front" if role[-2] == "F" else "rear", "left" if role[-1] == "L" else "right"}
    against = {"front", "rear", "left", "right", "speed", "v", "rate", "force", "acceleration", "g"} - corner
    if not corner <= said or said & against or not said & {"damper", "suspension", "travel"}:
        return 0
    extra = said - corner - {"damper", "suspension", "travel", "position", "x", "s"}
    return 100 + ("damper" in said) - 2 * len(extra)


def _speed_score(said: set[str]) -> int:
    known = {"speed", "v", "vehicle", "gps", "drive", "longitudinal", "x", "vx", "wheel"}
    if not said & {"speed", "v", "vx"} or any(not word.isdecimal() for word in said - known):
        return 0
    return 100 + ("vehicle" in said) - 2 * len(said - {"speed", "v", "vehicle", "gps"}) - ("gps" in said)


def _motion_score(role: str, said: set[str], by_unit: bool) -> int:
    """For an acceleration or an angular rate."""
    direction, letter = role.removesuffix("_rate"), _LETTERS[role]
    if role in ACCELERATIONS:
        kind, against = {"acceleration", "g", "a"}, {"speed", "gyro", "rate", "roll", "pitch", "yaw"}
        against -= {"yaw"} if direction in said else set()
    else:
        kind, against = {"gyro", "rate", "speed", "n"}, {"acceleration", "damper", "suspension"}
        if "speed" in said and not (by_unit or said & {direction, "gyro"}):
            return 0
    at_corner = said & {"left", "right", "wheel"}
    if said & against or at_corner or not (by_unit or said & kind):
        return 0
    extra = said - kind - {direction, letter, "force", "vehicle", "g"}
    if direction in said:
        return 100 - len(extra)
    return _BY_LETTER - len(extra) if letter in said and not said & _DIRECTIONS else 0


_DIRECTIONS = {role.removesuffix("_rate") for role in _LETTERS}


def _lap_score(said: set[str]) -> int:
    said = said - {"gps", "n", "t", "s"}
    if said - {"running"} in ({"lap"}, {"lap", "number"}):
        return 100
    if said - {"lap", "number"} == {"beacon"}:
        return 90
    return 70 + ("running" in said) if said - {"running"} in ({"lap", "time"}, {"lap", "distance"}) else 0


def _score(role: str, channel: Channel) -> int:
    said, measures = meanings(channel), _measures(channel)
    if role == "lap":
        return _lap_score(said) - ("distance" in said) * 2
    if "other" in said or (measures and ROLES[role] not in measures):
        return 0
    if role in TRAVELS:
        score = _travel_score(role, said)
    else:
        score = _speed_score(said) if role == "speed" else _motion_score(role, said, bool(measures))
    is_raw = not measures and is_unit(channel.unit or "")  # volts or counts, beside the calibrated channel
    return score - 10 * is_raw


def _varies(channel: Channel) -> bool:
    values = channel.values[np.isfinite(channel.values)]
    return bool(len(values) and values.min() < values.max())


def candidates(log: Log, role: str) -> list[tuple[int, Channel]]:
    """The best first. A column that never changes comes after all that do."""
    scored = [(score, one) for one in log.channels if (score := _score(role, one)) > 0]
    scored = [(score if one.fault or _varies(one) else 0, one) for score, one in scored]
    return sorted(scored, key=lambda pair: -pair[0])


def find_column(log: Log, role: str) -> Channel | None:
    found = candidates(log, role)
    if not found or not (found[0][0] or role in NEEDED):
        if role in NEEDED:
            raise InputError(
                f"no column is named like {_described(role)}, which a lap needs. Name it with "
                f"{override(role)}. The columns are {listing(log.channels)}",
                log.path,
            )
        return None
    top, best = found[0]
    tied = [one for score, one in found if score == top and (one is best or not same_values(one, best))]
    if len(tied) > 1:
        raise InputError(
            f"{_described(role)} could be any of {listing(tied)}. Choose with {override(role, best.name)}",
            log.path,
        )
    return best


def is_lettered(role: str, channel: Channel) -> bool:
    """Whether the name gives only the sensor's own axis, which may point any way in the car."""
    return role in _LETTERS and 0 < _score(role, channel) <= _BY_LETTER


def _described(role: str) -> str:
    if role in TRAVELS:
        return f"the {role[-2:]} damper's travel"
    return f"the {role} acceleration" if role in ACCELERATIONS else f"the {role.replace('_', ' ')}"


def known_role(name: str) -> str:
    spelt = re.sub(r"[\s-]+", "_", name.strip()).lower()
    for role in ROLES:
        if spelt in (role.lower(), role.lower().removeprefix("travel_")):
            return role
    raise InputError(
        f"there is no channel '{name}'.{suggest(name, list(ROLES), listing=False)} "
        f"The channels are {', '.join(ROLES)}."
    )


def parse_channels(texts: Sequence[str] | Mapping[str, str]) -> dict[str, Choice]:
    """From `ROLE=COLUMN`. A + or - before the column, or alone, gives its sign."""
    pairs = texts.items() if isinstance(texts, Mapping) else (text.partition("=")[::2] for text in texts)
    given: dict[str, Choice] = {}
    for name, column in pairs:
        if not (column := column.strip()):
            raise InputError(f"'{name}' names no column. Write it as in {override('lateral', 'G Lat')}.")
        if (role := known_role(name)) in given:
            raise InputError(f"the channel {role} is given twice.")
        sign = {"+": 1.0, "-": -1.0}.get(column[0])
        given[role] = Choice((column[1:].strip() if sign else column) or None, sign)
    return given
