"""Builds a rope: a straight chain of beams, with a node at each joint."""

from collections.abc import Mapping
from typing import Any

from ..keys import POSITION_KEYS
from . import limits
from .notes import Notes
from .rows import row_from, scaled
from .schema import BEAM, NODE
from .tables import Entry
from .vehicle import Row

_NODE_WEIGHT, _LENGTH = 5.0, 1.0  # kg and m, where the row gives none


def build_rope(
    name: str, entry: Entry, values: Mapping[str, Any], nodes: Mapping[str, Row], notes: Notes
) -> tuple[list[Row], list[Row]]:
    """Its nodes and its beams. With no `id2` it runs along +x and its end is free."""
    segments, tied = int(min(max(values.get("segments", 1), 1), limits.ROWS + 1)), "id2" in values
    notes.spend("rows", 2 * segments, entry.place("segments"))
    notes.spend("values", segments * len(values), entry.place("segments"))
    start = [nodes[values["id1"]].values[key] for key in POSITION_KEYS]
    end = [start[0] + values.get("length", _LENGTH), *start[1:]]
    if tied:
        end = [nodes[values["id2"]].values[key] for key in POSITION_KEYS]
    of_node, of_beam = (
        {key: value for key, value in values.items() if key.removeprefix("scale") in schema.keys}
        for schema in (NODE, BEAM)
    )
    chain = [values["id1"], *(f"{name}_{joint}" for joint in range(1, segments + 1))]
    joints = [
        {"id": chain[joint], "nodeWeight": _NODE_WEIGHT, **of_node}
        | {key: a + (b - a) * joint / segments for key, a, b in zip(POSITION_KEYS, start, end, strict=True)}
        for joint in range(1, segments + (not tied))
    ]
    if tied:
        chain[-1] = values["id2"]
    links = [
        of_beam | {"id1": chain[index], "id2": chain[index + 1], "beamType": "ANISOTROPIC"}
        for index in range(segments)
    ]
    return [row_from(entry, scaled(row)) for row in joints], [row_from(entry, scaled(row)) for row in links]
