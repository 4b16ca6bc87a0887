"""The settings of an adjustable damper in one table: side by side in columns, or in groups of rows."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from .damper_table import Choice, direction_labels, may_be_force, nearest, paired, stacked
from .log import Log
from .lookup import named, same_values, suitability
from .names import likeness, side, split_unit, trailing_unit, words
from .table import Channel
from .units import Quantity, is_unit, quantities_of

Points = tuple[np.ndarray, np.ndarray]  # velocity (m/s, positive in bump) and force (N)

_SYMBOL = re.compile(r"(?<![^\W_])([vf])_?(c|b|r|comp|reb)?(?![^\W\d_])", re.IGNORECASE)  # vC, F_R, v1
_INITIAL = re.compile(r"(?<![^\W_])[BCR](?![^\W\d_])")  # C1, 4 R
_WORD = re.compile(r"[A-Z]?[a-z]+(?![^\W\d_A-Z])|[^\W\d_]+")
_SETTING_WORDS = {
    "setting", "settings", "click", "clicks", "adjuster", "adjustment", "setup",
    "klick", "klicks", "einstellung", "lsc", "hsc", "lsr", "hsr",
}  # fmt: skip
_UNLIKE = 0.1  # of the force; repeated runs of one setting agree more closely
_FEWEST_SPEEDS = 3
_MOST_GROUPS = 200


@dataclass(frozen=True)
class Pair:
    """A force column, the motion that goes with it, and 1 for bump, -1 for rebound or 0 if unsaid."""

    motion: Choice
    force: Choice
    side: int


@dataclass(frozen=True)
class Columns:
    """One setting's. The name is empty where the headings give none."""

    name: str
    pairs: list[Pair]


@dataclass(frozen=True)
class Rows:
    """One setting's, with the cell that they share in each column that tells the settings apart."""

    name: str
    kept: np.ndarray
    where: dict[str, float | str]


def side_by_side(
    log: Log, motions: Sequence[str] = (), forces: Sequence[str] = (), quantity: Quantity = "speed"
) -> list[Columns]:
    """From left to right. If the user names `forces`, only the settings that hold one of them."""
    given_motions, given_forces = (
        dict(named(log.path, log.channels, spec) for spec in specs) for specs in (motions, forces)
    )
    headings = _headings(log)
    moving = [c for c in headings if c in given_motions or _holds(c, headings[c], quantity)]
    moving = [c for c in moving if c not in given_forces]
    if not moving and headings:
        moving = [c for c in headings if same_values(c, next(iter(headings)))]
    loads = _force_columns(headings, moving, given_forces, log.has_time())
    if not moving or not loads:
        return []
    if not any(_is_signed(c.values) for c in moving):
        headings |= _initials_spelt_out({c: headings[c] for c in loads})
    motion_first = log.channels.index(moving[0]) < log.channels.index(loads[0])
    sides = {c: _direction(headings[c]) for c in (*moving, *loads)}
    settings: list[Columns] = []
    for index, force in enumerate(loads):
        if len(motions) == len(forces) > 1 and force in given_forces:
            motion = named(log.path, log.channels, motions[list(given_forces).index(force)])[0]
        else:
            fitting = [c for c in moving if sides[c] * sides[force] >= 0] or moving
            chosen = [c for c in fitting if c in given_motions] if len(moving) < len(loads) + 2 else []
            shared = all(log.channels.index(c) < log.channels.index(loads[0]) for c in moving)
            motion = nearest(log, chosen if chosen and shared else fitting, force, motion_first)
        sign = 0 if _is_signed(motion.values) else sides[force] or sides[motion]
        name = _label(headings[force], force, sign)
        if len(moving) >= len(loads) > 1:
            name = name or _label(headings[motion], motion, sign)
        pair = Pair(
            _choice(motion, headings[motion], given_motions, quantity),
            _choice(force, headings[force], given_forces, "force"),
            sign,
        )
        if (own := _completed_by(settings, name, pair, is_next=index > 0)) is None:
            settings.append(own := Columns(name, []))
        own.pairs.append(pair)
    wanted = {(channel.repeats or channel).name for channel in given_forces}
    asked = {c.name for c in loads if c in given_forces or (c.repeats and c.repeats.name in wanted)}
    return [one for one in settings if not asked or any(pair.force[0].name in asked for pair in one.pairs)]


def points(log: Log, columns: Columns, direction: int, rows: np.ndarray | None = None) -> Points:
    """As `force_velocity` gives them. `direction` is that of a positive speed that has no other."""
    parts, labels = [], direction_labels(log)
    for index, pair in enumerate(columns.pairs):
        speed, force = paired(log, log.in_si(*pair.motion, "speed"), log.in_si(*pair.force, "force"))
        speed = speed if rows is None else np.where(rows, speed, np.nan)
        if len(columns.pairs) > 1 or pair.side:
            parts.append((pair.side or direction * (-1) ** index, speed, force))
        elif labels is not None and not _is_signed(speed):
            parts += [(sign, speed[labels == sign], force[labels == sign]) for sign in (1, -1)]
        else:
            return direction * speed[np.isfinite(speed)], force[np.isfinite(speed)]
    return stacked(parts)


def row_groups(log: Log, used: Sequence[Channel] = ()) -> Iterator[tuple[list[Rows], bool]]:
    """Ways to sort the rows into settings, the likeliest first, and whether the header speaks of settings."""
    count = len(log.channels[0].values)
    taken = {channel.name for channel in used}
    keys = {
        channel: cells
        for channel in log.channels
        if channel.name not in taken and len(channel.values) == count
        if (cells := _labels(channel)) is not None
    }
    stated = {c: cells for c, cells in keys.items() if _SETTING_WORDS & set(words(c.label))}
    if stated:
        yield _grouped(stated), True
    if log.has_time():
        return
    for channel in sorted(keys.keys() - stated.keys(), key=lambda c: (c.text is None, log.channels.index(c))):
        yield _grouped({channel: keys[channel]}), False
    if (lines := log.channels[0].lines) is not None:  # tables one below another, with titles between them
        starts = np.flatnonzero(np.diff(lines, prepend=lines[0] - 2) > 1)
        if 1 < len(starts) <= min(count // _FEWEST_SPEEDS, _MOST_GROUPS):
            block = np.searchsorted(starts, np.arange(count), "right") - 1
            yield [Rows(f"line {lines[row]}", block == n, {}) for n, row in enumerate(starts)], False


def are_curves(tables: Sequence[Points]) -> bool:
    """Whether each is a curve of its own, over speeds that another has too."""
    if any(len(np.unique(speed)) < _FEWEST_SPEEDS for speed, _ in tables):
        return False
    return any(_mismatch(*pair) is not None for pair in combinations(tables, 2))


def differ(tables: Sequence[Points]) -> bool:
    """Whether some give other forces than the first, at speeds that both have."""
    return any((_mismatch(tables[0], other) or 0.0) > _UNLIKE for other in tables[1:])


def _mismatch(one: Points, other: Points) -> float | None:
    """The RMS difference as a share of the force, less any offset. None without speeds in common."""
    lowest, highest = max(one[0].min(), other[0].min()), min(one[0].max(), other[0].max())
    if highest - lowest <= 0.5 * min(np.ptp(one[0]), np.ptp(other[0])):
        return None
    grid = np.linspace(lowest, highest, 50)
    first, second = (np.interp(grid, np.sort(v), force[np.argsort(v)]) for v, force in (one, other))
    return float(np.std(first - second) / (max(first.std(), second.std()) or 1.0))


def _headings(log: Log) -> dict[Channel, str]:
    """Each column of numbers, with all that stands above it. A merged cell counts for each of its columns."""
    above = log.table.above
    numeric = [c for c in log.channels if c.text is None and (c.fault or np.isfinite(c.values).any())]
    places = [log.channels.index(channel) for channel in numeric]
    own = {c: (c.repeats or c).name + (f" ({c.unit})" if c.unit else "") for c in numeric}
    if not log.table.named:
        return dict.fromkeys(numeric, "")
    cells: dict[Channel, list[str]] = {channel: [] for channel in numeric}
    for row in above:
        filled = [place for place, cell in enumerate(row) if cell]
        # A title, or a label with its value, heads no columns.
        is_title = len(filled) < 2 or (len(filled) == 2 and filled[1] == filled[0] + 1 and len(numeric) > 2)
        if is_title and not any(quantities_of(split_unit(row[place])[1] or "") for place in filled):
            continue
        for channel, place in zip(numeric, places, strict=True):
            cell = next((row[start] for start in reversed(filled) if start <= place), "")
            is_spread = place not in filled
            if cell and not (is_spread and _is_motion_heading(cell) and not _is_motion_heading(own[channel])):
                cells[channel].append(f"({cell})" if quantities_of(cell) and cell == channel.unit else cell)
    return {c: " ".join(dict.fromkeys(cells[c])) or own[c] for c in numeric}


def _is_motion_heading(text: str) -> bool:
    name, unit = split_unit(text)
    return "speed" in quantities_of(unit or name) or likeness(name, "speed") > 2


def _unit(channel: Channel, heading: str) -> str | None:
    """Brackets may as well hold a setting's name, as in `Force (soft)`."""
    found = [channel.unit, split_unit(heading)[1]]
    return next((unit for unit in found if unit and is_unit(unit) and not unit[0].isdigit()), None)


def _holds(channel: Channel, heading: str, quantity: Quantity) -> bool:
    if measures := quantities_of(_unit(channel, heading) or ""):
        return quantity in measures
    symbols = {found[1].lower() for found in _SYMBOL.finditer(heading)}
    if quantity == "force":
        return suitability(channel, "force") > 0 or likeness(heading, "force") > 0 or "f" in symbols
    is_named = suitability(channel, quantity) > 0 or (quantity == "speed" and "v" in symbols)
    return is_named and likeness(channel.name, "force") <= 0


def _force_columns(
    headings: dict[Channel, str], moving: list[Channel], given: dict[Channel, str | None], timed: bool
) -> list[Channel]:
    """Columns headed by nothing but a setting's name count where no heading speaks of force."""
    rest = [c for c in headings if c in given or (c not in moving and may_be_force(c))]
    sure = [c for c in rest if c in given or _holds(c, headings[c], "force")]
    sided = [c for c in rest if side(headings[c]) and (c in given or _labels(c) is None)]
    beyond = [c for c in rest if list(headings).index(c) > list(headings).index(moving[0])] if moving else []
    found = [c for c in rest if c in sure or c in sided] or ([] if timed else beyond)
    return [c for n, c in enumerate(found) if c in given or not any(_converts(o, c) for o in found[:n])]


def _converts(one: Channel, other: Channel) -> bool:
    """Whether the second is the first over again, in another unit."""
    if not (one.unit and other.unit and is_unit(other.unit)) or one.unit == other.unit:
        return False
    both = (
        np.isfinite(one.values + other.values) if len(one.values) == len(other.values) else np.zeros(0, bool)
    )
    first, second = (c.values[both] / (np.abs(c.values[both]).max(initial=0) or 1) for c in (one, other))
    return bool(both.any()) and np.allclose(first, second, atol=0.01)


def _is_signed(speeds: np.ndarray) -> bool:
    speeds = speeds[np.isfinite(speeds)]
    return bool(len(speeds)) and min(speeds.max(), -speeds.min()) > 0.1 * np.abs(speeds).max()


def _initials_spelt_out(headings: dict[Channel, str]) -> dict[Channel, str]:
    """`C1` and `R1` are bump and rebound if every force has such a twin. Otherwise a letter may be a name."""
    initials = {c: _INITIAL.findall(text) for c, text in headings.items()}
    if any(len(found) != 1 or _direction(headings[c]) for c, found in initials.items()):
        return {}
    bump, rebound = (
        sorted(_INITIAL.sub("", headings[c]) for c in headings if initials[c][0] in letters)
        for letters in ("BC", "R")
    )
    spelt = {c: _INITIAL.sub("Rebound " if initials[c] == ["R"] else "Bump ", headings[c]) for c in headings}
    return spelt if bump == rebound else {}


def _direction(heading: str) -> int:
    """The lowest heading decides, as a setting may be named `Rebound 5`."""
    said = [side(word) for word in words(heading) if side(word)]
    said += [-1 if found[2][0] in "rR" else 1 for found in _SYMBOL.finditer(heading) if found[2]]
    return said[-1] if said else 0


def _label(heading: str, channel: Channel, sign: int) -> str:
    """What is left of a heading without its unit, quantity and direction."""
    text = heading
    while (split := split_unit(text))[1] and is_unit(split[1]) and not split[1][0].isdigit():
        text = split[0]
    if (ending := trailing_unit(text)) and {"force", "speed", "length"} & set(quantities_of(ending)):
        text = text[: -len(ending)] if channel.unit is None else text
    found = list(_WORD.finditer(text))
    spans = [one.span() for one in found if max(likeness(one[0], q) for q in ("force", "speed")) > 2][-1:]
    spans = spans or [one.span() for one in _SYMBOL.finditer(text)][-1:]
    spans += [one.span() for one in found if sign and side(one[0]) and not _within(one.start(), spans)][-1:]
    for start, end in sorted(spans, reverse=True):
        text = f"{text[:start]} {text[end:]}"
    text = " ".join(text.split()).strip(" _,:;/@").removeprefix("- ").removesuffix(" -").removesuffix("-")
    text = text[1:-1] if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", text) else text
    return text.strip().removesuffix(".0")


def _within(place: int, spans: list[tuple[int, int]]) -> bool:
    return any(start <= place < end for start, end in spans)


def _choice(channel: Channel, heading: str, given: dict[Channel, str | None], quantity: Quantity) -> Choice:
    """A unit that the user gives for one column holds for the others that state none."""
    unit = _unit(channel, heading)
    stated = unit or quantity in quantities_of(trailing_unit((channel.repeats or channel).name) or "")
    asked = given.get(channel) or (None if stated else next(filter(None, given.values()), None))
    is_name = channel.unit and not unit and not re.search(r"[/*]", channel.unit)
    return replace(channel, unit=None if is_name else unit or channel.unit), asked


def _completed_by(settings: list[Columns], name: str, pair: Pair, is_next: bool) -> Columns | None:
    """The setting of that name which lacks this direction. Unnamed directions show by opposite forces."""
    halves = [one for one in settings if one.name == name and len(one.pairs) == 1]
    if pair.side:
        return next((one for one in halves if one.pairs[0].side == -pair.side), None)
    if not (is_next and halves and halves[-1] is settings[-1]) or _is_signed(pair.motion[0].values):
        return None
    signs = [np.nansum(one.force[0].values) for one in (halves[-1].pairs[0], pair)]
    return halves[-1] if name or signs[0] * signs[1] < 0 else None


def _labels(channel: Channel) -> np.ndarray | None:
    """Each row's label, if the column has a few that each go with several rows. One may head its rows."""
    cells = channel.values if channel.text is None else np.char.strip(channel.text.astype(str))
    filled = np.isfinite(cells) if channel.text is None else cells != ""
    distinct = np.unique(cells[filled])
    if not (filled[0] and 1 < len(distinct) <= min(len(cells) // _FEWEST_SPEEDS, _MOST_GROUPS)):
        return None
    if channel.text is not None and {side(cell) for cell in distinct} == {1, -1} and len(distinct) == 2:
        return None
    return cells[np.maximum.accumulate(np.where(filled, np.arange(len(cells)), 0))]


def _grouped(keys: dict[Channel, np.ndarray]) -> list[Rows]:
    codes = np.stack([np.unique(cells, return_inverse=True)[1] for cells in keys.values()], 1)
    _, firsts, group = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    groups = []
    for row in np.sort(firsts):
        where = {channel.name: cells[row].item() for channel, cells in keys.items()}
        texts = {key: cell if isinstance(cell, str) else f"{cell:g}" for key, cell in where.items()}
        name = ", ".join(f"{key} {text}" if len(texts) > 1 else text for key, text in texts.items())
        groups.append(Rows(name, group.ravel() == group.ravel()[row], where))
    return groups


def unheard(log: Log) -> Log:
    """The same log, whose further notes and warnings go nowhere."""
    quiet = copy.copy(log)
    quiet.notes, quiet.warnings = [], []
    return quiet


def with_rows(log: Log, rows: Log) -> Log:
    """The channels of `rows`, with the units that `log` requires and its notes and warnings."""
    part = copy.copy(log)
    part.table, part.channels = rows.table, rows.channels
    return part
