"""Finds the wheels that a vehicle lacks because their parts are missing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .merging import Merged
from .notes import Notes
from .parts import Fitted
from .rows import typed_values
from .syntax import Array
from .tables import Entry

LOST, STOOD_IN = "Missing wheels:", "Stand-in wheels:"  # how the two warnings begin
# The game's names for axle nodes: fw1l is inboard of fw1ll, on the front left.
AXLE_NODE = re.compile(r"(?P<axle>[fr])w(?P<number>\d)(?P<side>l+|r+)")
_RIM = re.compile(r"wheel|(?<![a-z])(rim|hub)s?(?![a-z])", re.IGNORECASE)
_TYRE = re.compile(r"(?<![a-z])t[iy]re", re.IGNORECASE)
_NO_ROAD_WHEEL = re.compile(
    r"steer|spare|fly|fifth|wheelie|wheelbase|arch|cap|cover|trim|spacer|well", re.IGNORECASE
)
_AXLE = re.compile(r"(?<![A-Z])([FR])[LR]?(?![A-Za-z])|(?i:(f)ront|(r)ear|(b)ack)")
_RIM_KEYS = ("hubRadius", "hubNodeWeight", "hubWeight")
_TYRE_KEYS = ("radius", "tireWidth", "pressurePSI")


@dataclass(frozen=True)
class LostWheel:
    entry: Entry  # its row, with only the keys that the fitted parts meant for it
    axle_nodes: tuple[str, str]
    missing: tuple[Fitted, ...]  # the parts that it would have come from
    lacks_axle: bool
    lacks_rim: bool
    lacks_tyre: bool

    @property
    def name(self) -> str:
        return str(self.entry.values.get("name", "wheel"))


def about_wheels(warnings: Iterable[str]) -> list[str]:
    """The warnings that belong beside every result: that wheels are missing, or are made up."""
    return [text for text in warnings if text.startswith((LOST, STOOD_IN))]


def slot_name(part: Fitted) -> str:
    values = part.slot.values if part.slot else {}
    return str(values.get("name") or values.get("type"))


def axle_of(name: str) -> str | None:
    """F or R, where the name of a wheel, a slot or a part tells."""
    match = _AXLE.search(name)
    return match and "".join(match.groups("")).upper().replace("B", "R")


def _axle(part: Fitted) -> str | None:
    return axle_of(slot_name(part)) or axle_of(part.name)


def _is_tyre(part: Fitted) -> bool:
    return bool(_TYRE.search(slot_name(part)))


def wheel_parts(missing: Iterable[Fitted]) -> list[Fitted]:
    """Those of the missing parts that are rims or tyres, by the names of their slots."""
    return [
        part
        for part in missing
        if (_is_tyre(part) or _RIM.search(slot_name(part))) and not _NO_ROAD_WHEEL.search(slot_name(part))
    ]


def lost_wheels(merged: Merged, missing: Sequence[Fitted]) -> list[LostWheel]:
    """`missing` are the `wheel_parts`."""
    if not missing:
        return []
    nodes = {str(entry.values.get("id")) for entry in merged.tables["nodes"].enabled()}
    lost, first_use = [], dict[int, tuple[str | None, str]]()
    for entry in (*merged.tables["pressureWheels"].enabled(), *_unwritten_rows(merged, nodes)):
        typed = typed_values(entry, Notes())
        ends, axle = (typed.get("node1"), typed.get("node2")), axle_of(str(typed.get("name")))
        own = dict(entry.values)
        parts = tuple(part for part in missing if None in (axle, _axle(part)) or _axle(part) == axle)
        for key in (*_RIM_KEYS, "hubWidth", *_TYRE_KEYS) & entry.modifiers.keys():
            # The missing parts would have replaced what the other axle's parts left in force.
            other_axle, other_part = first_use.setdefault(id(entry.modifiers[key]), (axle, entry.part))
            replaced = any(_axle(part) and (key in _TYRE_KEYS or not _is_tyre(part)) for part in parts)
            if (
                replaced
                and other_axle != axle
                and other_part != entry.part
                and key not in (entry.inline or ())
            ):
                own.pop(key, None)
        if not (parts and isinstance(ends[0], str) and isinstance(ends[1], str)) or typed.get("numRays") == 0:
            continue
        given = {key for key in own if key in typed}
        lacks_axle = not nodes.issuperset(ends)
        lacks_rim = given.isdisjoint(_RIM_KEYS) and not all(map(_is_tyre, parts))
        has_tyre = given >= {"radius", "pressurePSI"} and typed.get("hasTire", True)
        lacks_tyre = not has_tyre and (lacks_rim or any(map(_is_tyre, parts)))
        if lacks_axle or lacks_rim or lacks_tyre:
            row = Entry(own, entry.cells, entry.modifiers, entry.table, entry.part)
            lost.append(LostWheel(row, (ends[0], ends[1]), parts, lacks_axle, lacks_rim, lacks_tyre))
    return lost


def _wheel_rows(merged: Merged) -> list[Entry]:
    return [*merged.tables["pressureWheels"].enabled(), *merged.tables["hubWheels"].enabled()]


def _unwritten_rows(merged: Merged, nodes: set[str]) -> Iterator[Entry]:
    """Rows for the pairs of axle nodes that no wheel uses, as when the rows were in the missing parts."""
    rows = _wheel_rows(merged)
    used = {str(value) for row in rows for key, value in row.values.items() if key.startswith("node")}
    ends = (entry.values.get(key) for entry in merged.tables["beams"].enabled() for key in ("id1:", "id2:"))
    corners = defaultdict(list)
    for name in sorted(nodes.union(map(str, ends))):
        if match := AXLE_NODE.fullmatch(name):
            corners[(match["axle"] + match["side"][0]).upper()].append(name)
    for corner, names in corners.items():
        if len(names) > 1 and used.isdisjoint(names):
            values: dict[str, Any] = {"name": corner, "node1:": names[1], "node2:": names[0]}
            yield Entry(values, Array(), {}, merged.tables["pressureWheels"], "")


def without_a_trace(merged: Merged, missing: Sequence[Fitted]) -> list[Fitted]:
    """The `wheel_parts` of axles that have no row of wheels at all."""
    axles = {axle_of(str(row.values.get("name"))) for row in _wheel_rows(merged)}
    if None in axles:
        return []
    return [part for part in missing if not axles or _axle(part) not in (*axles, None)]


def lost_warning(lost: Sequence[LostWheel], untraced: Sequence[Fitted], stood_in: bool) -> list[str]:
    if not lost and not untraced:
        return []
    parts = ", ".join(dict.fromkeys(p.name for p in (*(p for one in lost for p in one.missing), *untraced)))
    what = "wheels" if any(one.lacks_axle or one.lacks_rim for one in lost) or not lost else "tyres"
    where = f" at {', '.join(one.name for one in lost)}" if lost else f" from {parts}"
    cause = f"these parts are missing: {parts}" if lost else "those parts are missing"
    remedy = (
        "--stand-in-wheels found neither pressureWheels rows nor axle nodes to build on"
        if stood_in
        else "Without the game, --stand-in-wheels builds plausible ones"
    )
    return [
        f"{LOST} the car has no {what}{where}, because {cause}. No result holds for the whole car. "
        f"Give the game's folder with --game. {remedy}."
    ]
