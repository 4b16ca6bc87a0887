"""New values for rows of a loaded vehicle."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..errors import InputError
from ..keys import POSITION_KEYS
from .vehicle import Row, Vehicle
from .wheels import build_wheel

Section = Literal["nodes", "beams", "triangles", "wheels", "torsion_bars"]
SECTIONS = ("nodes", "beams", "triangles", "torsion_bars", "slide_nodes", "thrusters")
_GENERATED = ("nodes", "beams", "triangles")


@dataclass(frozen=True)
class Change:
    """`value` is the one in force, after placing and scale keys. It may be a `Formula`, or a beamType."""

    section: Section
    index: int
    key: str
    value: Any


def rows_of(vehicle: Vehicle, section: str) -> Sequence[Row]:
    return [wheel.row for wheel in vehicle.wheels] if section == "wheels" else getattr(vehicle, section)


def with_changes(vehicle: Vehicle, changes: Iterable[Change]) -> Vehicle:
    """A vehicle with the same rows in the same order. Wheels follow their own keys and their axle nodes."""
    new: dict[str, dict[int, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for change in changes:
        value = change.value if isinstance(change.value, float | str) else float(change.value)
        new[change.section][change.index][change.key] = value
    rows = {section: list(rows_of(vehicle, section)) for section in (*_GENERATED, "torsion_bars", "wheels")}

    def update(section: str) -> None:
        for index, values in new[section].items():
            rows[section][index] = replace(
                rows[section][index], values={**rows[section][index].values, **values}
            )

    update("nodes")
    update("wheels")
    nodes = {node.values["id"]: node for node in rows["nodes"]}
    moved = {
        rows["nodes"][index].values["id"]
        for index, values in new["nodes"].items()
        if not values.keys().isdisjoint((*POSITION_KEYS, "nodeWeight"))
    }
    wheels = [replace(wheel, row=row) for wheel, row in zip(vehicle.wheels, rows.pop("wheels"), strict=True)]
    for index, wheel in enumerate(wheels):
        if index in new["wheels"] or not moved.isdisjoint(wheel.axle):
            built = build_wheel(wheel, nodes)
            for section in _GENERATED:
                _replace_generated(rows[section], wheel.row, wheel.name, getattr(built, section))
    for section in rows:  # a change to a generated row itself outlasts the rebuilding
        update(section)
    changed: dict[str, Any] = {section: tuple(items) for section, items in rows.items()}
    return replace(vehicle, wheels=tuple(wheels), **changed)


def remembering(vehicle: Vehicle, original: Vehicle) -> Vehicle:
    """`vehicle`, with each row's `original` values. Other variables may have added or removed rows."""

    def marked(section: str) -> tuple[Row, ...]:
        known = {identity: row.values for identity, row in _identified(rows_of(original, section))}
        return tuple(
            row if known.get(identity, row.values) is row.values else replace(row, original=known[identity])
            for identity, row in _identified(rows_of(vehicle, section))
        )

    tables: dict[str, Any] = {section: marked(section) for section in SECTIONS}
    wheels = (replace(wheel, row=row) for wheel, row in zip(vehicle.wheels, marked("wheels"), strict=True))
    return replace(vehicle, wheels=tuple(wheels), **tables)


def _identified(rows: Sequence[Row]) -> Iterator[tuple[object, Row]]:
    seen = Counter[object]()
    for row in rows:
        likeness = (row.part, row.line, row.wheel, *map(row.values.get, ("id", "id1", "id2", "id3", "id4")))
        seen[likeness] += 1
        yield (likeness, seen[likeness]), row


def _replace_generated(rows: list[Row], wheel_row: Row, name: str, generated: list[Row]) -> None:
    indices = [index for index, row in enumerate(rows) if row.wheel == name]
    if len(indices) != len(generated):
        message = (
            f'The change would alter the number of nodes or beams in wheel "{name}". Edit the file instead.'
        )
        raise InputError(message, wheel_row.file, wheel_row.line)
    for index, row in zip(indices, generated, strict=True):
        rows[index] = row
