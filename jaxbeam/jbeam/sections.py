"""Builds the rows of a `Vehicle` from its merged tables."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..keys import POSITION_KEYS
from . import limits
from .fuel import with_fuel
from .merging import Merged
from .notes import Notes
from .placement import TRANSFORM_KEY, placed, transform_vector
from .ropes import build_rope
from .rows import is_linked, names_in, row_from, scaled, typed_values
from .schema import BEAM, NODE
from .tables import Entry
from .vehicle import Row, Vehicle, Wheel
from .wheels import build_wheel


def vehicle_from_tables(merged: Merged, notes: Notes) -> Vehicle:
    sections = _Sections(merged, notes)
    nodes = with_fuel(sections.nodes, merged.tanks, notes)
    beams = [*sections.beams(), *(_with(row, beamType="HYDRO") for row in sections.rows("hydros"))]
    triangles = [
        *sections.rows("triangles"),
        *(half for quad in sections.rows("quads") for half in _halves(quad)),
    ]
    for entry, values in sections.linked("camerasInternal"):
        if camera := _camera(entry, values, nodes, notes):
            nodes[camera[0].values["id"]] = camera[0]
            beams += camera[1:]
    for number, (entry, values) in enumerate(sections.linked("ropes"), start=1):
        joints, links = build_rope(f"rope{number}", entry, values, sections.nodes, notes)
        _add_generated(nodes, joints, "rope")
        beams += links
    wheels = []
    for wheel in sections.wheels():
        built = build_wheel(wheel, sections.nodes)
        _add_generated(nodes, built.nodes, "wheel")
        beams += built.beams
        triangles += built.triangles
        wheels.append(built.wheel)
    rails = sections.rails()
    return Vehicle(
        nodes=tuple(nodes.values()),
        beams=tuple(beams),
        triangles=tuple(triangles),
        torsion_bars=(
            *sections.rows("torsionbars"),
            *(_with(row, hydro=True) for row in sections.rows("torsionHydros")),
        ),
        rails=rails,
        slide_nodes=tuple(sections.slide_nodes(rails)),
        thrusters=tuple(sections.rows("thrusters")),
        wheels=tuple(wheels),
        ref_nodes=sections.ref_nodes(),
        defaults=merged.defaults,
    )


def _add_generated(nodes: dict[str, Row], generated: list[Row], owner: str) -> None:
    for node in generated:
        if nodes.setdefault(name := node.values["id"], node) is not node:
            message = f'The {owner} needs the node name "{name}". Rename that node.'
            raise InputError(message, node.file, node.line)


def _with(row: Row, **values: Any) -> Row:
    return replace(row, values={**row.values, **values})


def _halves(quad: Row) -> Iterator[Row]:
    shared = {key: value for key, value in quad.values.items() if key != "id4"}
    yield replace(quad, values=shared)
    second = {"id1": quad.values["id3"], "id2": quad.values["id4"], "id3": quad.values["id1"]}
    yield replace(quad, values=shared | second)


def _unused_name(name: str, taken: Mapping[str, Any]) -> str:
    return f"{name}_{len(taken)}" if name in taken else name


def _camera(entry: Entry, values: dict[str, Any], nodes: Mapping[str, Row], notes: Notes) -> list[Row]:
    """A camera's node, then its beams."""
    if not all(key in values for key in "xyz"):
        notes.warn("A camera is dropped: it needs x, y and z.", entry.place())
        return []
    name = _unused_name(f"camera_{values.get('type', '')}", nodes)
    position = placed(tuple(values[axis] for axis in "xyz"), values)
    node = {
        "id": name,
        **dict(zip(POSITION_KEYS, position, strict=True)),
        **{
            k: v
            for k, v in values.items()
            if k.removeprefix("scale") in NODE.keys or TRANSFORM_KEY.fullmatch(k)
        },
    }
    beam = {key: value for key, value in values.items() if key.removeprefix("scale") in BEAM.numbers}
    ends = [values[key] for index in range(1, 9) if values.get(key := f"id{index}", ()) in nodes]
    beams = [{"id1": name, "id2": end, "beamType": "NORMAL", **beam} for end in ends]
    return [row_from(entry, scaled(row)) for row in (node, *beams)]


class _Sections:
    def __init__(self, merged: Merged, notes: Notes) -> None:
        self.tables, self.notes = merged.tables, notes
        self.nodes: dict[str, Row] = {}
        for entry in self.tables["nodes"].enabled():
            if node := self._node(entry):
                self.nodes[node.values["id"]] = node

    def _node(self, entry: Entry) -> Row | None:
        values = typed_values(entry, self.notes)
        if not isinstance(values.get("id"), str) or not all(key in values for key in POSITION_KEYS):
            message = f'The node "{values.get("id", "")}" is dropped: it needs an id, posX, posY and posZ.'
            self.notes.warn(message, entry.place())
            return None
        for key, value in values.items():
            if (
                value
                and key.startswith("node")
                and TRANSFORM_KEY.fullmatch(key)
                and not transform_vector(value)
            ):
                self.notes.warn(f'"{key}" has no effect: it needs numbers for x, y and z.', entry.place(key))
        position = placed(tuple(values[key] for key in POSITION_KEYS), values)
        if not all(map(math.isfinite, position)):
            raise InputError(f'The node "{values["id"]}" needs a finite position.', *entry.place())
        values.update(zip(POSITION_KEYS, position, strict=True))
        if earlier := self.nodes.get(values["id"]):
            message = f'The node "{values["id"]}" replaces the one of that name in "{earlier.part}".'
            self.notes.warn(message, entry.place())
        return row_from(entry, scaled(values))

    def linked(self, section: str) -> Iterator[tuple[Entry, dict[str, Any]]]:
        for entry in self.tables[section].enabled():
            values = typed_values(entry, self.notes)
            if is_linked(entry, values, self.nodes, self.notes):
                yield entry, values

    def rows(self, section: str) -> Iterator[Row]:
        return (row_from(entry, scaled(values)) for entry, values in self.linked(section))

    def beams(self) -> Iterator[Row]:
        for entry, values in self.linked("beams"):
            if values.get("id3") not in self.nodes:
                values.pop("id3", None)
                if values.get("beamType") == "LBEAM":
                    self.notes.warn('An LBEAM has no node as "id3:", so it acts as NORMAL.', entry.place())
                    values["beamType"] = "NORMAL"
            yield row_from(entry, scaled(values))

    def wheels(self) -> list[Wheel]:
        """The wheels to build, as yet without their nodes."""
        wheels: dict[str, Wheel] = {}
        for entry, values in (*self.linked("pressureWheels"), *self.linked("hubWheels")):
            if values.get("numRays") == 0:
                continue
            if len(wheels) == limits.WHEELS:
                raise InputError(f"The vehicle is over the limit of {limits.WHEELS} wheels.", *entry.place())
            name = values["name"] = _unused_name(str(values.get("name", "wheel")), wheels)
            blank = frozenset(key for key, value in entry.values.items() if value == "")
            axle = (values["node1"], values["node2"])
            wheels[name] = Wheel(name, row_from(entry, values), axle, (), (), blank, entry.table.name)
        return list(wheels.values())

    def rails(self) -> dict[str, Row]:
        rails = {}
        for entry, values in (*self.linked("rails"), *self.linked("rails2")):
            name, links = str(values.get("id", values.get("name"))), names_in(values.get("links"))
            if len(links) < 2 or not all(link in self.nodes for link in links):
                self.notes.warn(f'The rail "{name}" is dropped: it needs two nodes or more.', entry.place())
            else:
                rails[name] = row_from(entry, values | {"links": links})
        return rails

    def slide_nodes(self, rails: Mapping[str, Row]) -> Iterator[Row]:
        for entry, values in self.linked("slidenodes"):
            if values.get("railName") in rails:
                yield row_from(entry, scaled(values))
            elif values.get("optional") is not True:
                message = f'A slide node is dropped: there is no rail "{values.get("railName", "")}".'
                self.notes.warn(message, entry.place())

    def ref_nodes(self) -> dict[str, str]:
        for entry in self.tables["refNodes"].enabled():
            values = typed_values(entry, self.notes)
            axes = {key: str(values.get(key, "")) for key in ("ref", "back", "left", "up")}
            if not (absent := [name for name in axes.values() if name not in self.nodes]):
                return axes
            self.notes.warn(f'A row of refNodes is dropped: there is no node "{absent[0]}".', entry.place())
        return {}
