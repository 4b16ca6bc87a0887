"""Which laps are fitted, and which are kept to check the fit."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from jaxbeam.errors import InputError

from .records import Lap, LapLog

_RANGE = re.compile(r"(?:(\d{1,9}):)?(\d{1,9})(?:-(\d{1,9}))?")
_MOST_HELD_OUT = 0.55  # of the driving, by default
_MOST_PIECED_OUT = 0.35  # the same, where it takes several short laps to make a check
_SHORTEST_RUN, _LOST_AT_ENDS = 16.0, 3.2  # s that the rig needs of a log, and that filters take from a span

_Key = tuple[int, int]  # a log's place, and a lap's number
_Keys = set[_Key]


def choose_laps(
    logs: Sequence[LapLog], laps: str | None = None, validate: str | None = None
) -> list[tuple[list[Lap], list[Lap]]]:
    """Each log's laps to fit and to validate on.

    `1-2,4` means those laps of every log, and `2:3` lap 3 of the second. With neither list, the last whole
    lap is held out. With one, the other takes the rest. Laps that nobody asked for are left out where they
    are too short to stand alone.
    """
    usable = {(place, lap.number): lap for place, log in enumerate(logs) for lap in log.laps if lap.driven}
    fitted = None if laps is None else _parse("--laps", str(laps), logs)
    if validate is not None:
        held = (
            set()
            if str(validate).strip().lower() == "none"
            else _parse("--validate-laps", str(validate), logs)
        )
    elif fitted is not None:
        held = _long_enough({key for key, lap in usable.items() if lap.whole} - fitted, usable)
    else:
        held = _spare(usable)
    if fitted is None:
        fitted = _long_enough(set(usable) - held, usable) or set(usable) - held
    if both := fitted & held:
        raise InputError(
            f"lap {min(both)[1]} is in both --laps and --validate-laps. "
            f"A lap that was fitted can't check the fit."
        )
    if not fitted:
        raise InputError(f"--validate-laps leaves no lap to fit. {_offer(logs)}")

    def laps_in(place: int, keys: _Keys) -> list[Lap]:
        return [lap for lap in logs[place].laps if (place, lap.number) in keys]

    return [(laps_in(place, fitted), laps_in(place, held)) for place in range(len(logs))]


def _spare(usable: Mapping[_Key, Lap]) -> _Keys:
    """The last whole lap, or the last few short ones, if the fit can do without them."""
    total = sum(map(_driving, usable.values()))
    held: _Keys = set()
    for key, lap in reversed(list(usable.items())):
        if lap.whole and _driving(lap) <= _MOST_HELD_OUT * total:
            held.add(key)
            if enough := _long_enough(held, usable):
                most = total * (_MOST_PIECED_OUT if len(enough) > 1 else _MOST_HELD_OUT)
                is_little = sum(_driving(usable[one]) for one in enough) <= most
                return enough if is_little and _long_enough(set(usable) - enough, usable) else set()
    return set()


def _long_enough(keys: _Keys, usable: Mapping[_Key, Lap]) -> _Keys:
    """Those whose log has enough driving among them."""
    seconds: dict[int, float] = defaultdict(float)
    for key in keys:
        seconds[key[0]] += sum(max(end - start - _LOST_AT_ENDS, 0) for start, end in usable[key].driven)
    return {key for key in keys if seconds[key[0]] >= _SHORTEST_RUN}


def _driving(lap: Lap) -> float:
    return sum(end - start for start, end in lap.driven)


def _parse(flag: str, text: str, logs: Sequence[LapLog]) -> _Keys:
    chosen: _Keys = set()
    for part in re.split(r"[,\s]+", re.sub(r"\s*[-–]\s*", "-", text).strip(", ")):
        if not (found := _RANGE.fullmatch(part)) or int(found[2]) > int(found[3] or found[2]):
            raise InputError(f"{flag} takes lap numbers, as in 3 or 1-2,4, and not '{text}'.")
        low, high = int(found[2]), int(found[3] or found[2])
        if found[1] and not 1 <= int(found[1]) <= len(logs):
            raise InputError(f"{flag} {part} names log {found[1]}, but there are only {len(logs)}.")
        places = [int(found[1]) - 1] if found[1] else range(len(logs))
        laps = [(place, lap) for place in places for lap in logs[place].laps if low <= lap.number <= high]
        if missing := {low, high} - {lap.number for _, lap in laps}:
            raise InputError(f"{flag} asks for lap {min(missing)}, which isn't logged. {_offer(logs)}")
        if not (keys := {(place, lap.number) for place, lap in laps if lap.driven}):
            raise InputError(f"{flag} {part} is all spent in the pits or standing. {_offer(logs)}")
        chosen |= keys
    return chosen


def _offer(logs: Sequence[LapLog]) -> str:
    numbers = [[lap.number for lap in log.laps if lap.driven] for log in logs]
    listed = [
        f"{place}:" * (len(logs) > 1) + (f"{own[0]}-{own[-1]}" if own[1:] else str(own[0]))
        for place, own in enumerate(numbers, 1)
        if own
    ]
    return f"The laps are {', '.join(listed)}."
