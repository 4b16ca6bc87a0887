"""Several objects in one scene. Their nodes collide with each other's triangles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .formula import Formula
from .jbeam.vehicle import Row, Vehicle

_NAMES = {
    *("id", "id1", "id2", "id3", "id4", "name", "links", "railName"),
    *("group", "breakGroup", "pressureGroup", "containerBeam"),
}
_TABLES = ("nodes", "beams", "triangles", "torsion_bars", "slide_nodes", "thrusters")


def _moved_in(other: Vehicle, name: str, number: int, position: Sequence[float]) -> Vehicle:
    """The object with its names prefixed, its own defaults written out, and its variables frozen."""

    def prefixed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(prefixed(item) for item in value)
        return f"{name}/{value}" if value and isinstance(value, str) else value

    def converted(row: Row) -> Row:
        values = {
            key: prefixed(value) if key in _NAMES else float(value) if isinstance(value, Formula) else value
            for key, value in {**other.defaults, **row.values}.items()
        }
        for axis, shift in zip(("posX", "posY", "posZ"), position, strict=True):
            if axis in values:
                values[axis] += shift
        return Row({**values, "(object)": number}, row.part, row.file, row.line, prefixed(row.wheel))

    wheel_names = ("name", "axle", "hub_nodes", "tyre_nodes")
    tables: dict[str, Any] = {table: tuple(map(converted, getattr(other, table))) for table in _TABLES}
    return Vehicle(
        **tables,
        rails={prefixed(rail): converted(row) for rail, row in other.rails.items()},
        wheels=tuple(
            replace(
                wheel, row=converted(wheel.row), **{key: prefixed(getattr(wheel, key)) for key in wheel_names}
            )
            for wheel in other.wheels
        ),
        warnings=other.warnings,
    )


def combine(first: Vehicle | None, others: Sequence[tuple[str, Vehicle, Sequence[float]]]) -> Vehicle:
    """Adds named objects, each moved by some metres. The first vehicle's rows keep their names and places."""
    scene = first or Vehicle()
    for number, (name, other, position) in enumerate(others, start=1):
        added = _moved_in(other, name, number, position)
        tables = {
            table: getattr(scene, table) + getattr(added, table) for table in (*_TABLES, "wheels", "warnings")
        }
        scene = replace(scene, rails={**scene.rails, **added.rails}, **tables)
    return scene
