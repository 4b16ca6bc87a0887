"""Triangles to aero surfaces and closed volumes."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ..jbeam.vehicle import Row
from ..physics.aero import AeroParams
from ..physics.surfaces import SurfaceRows
from .columns import Reader, column, names_in, place
from .settings import Settings


class NotClosed(ValueError):
    """Carries the nodes of an edge that does not join exactly two triangles."""


def collidable(row: Row) -> bool:
    return row.values.get("triangleType") != "NONCOLLIDABLE"


def sides(corners: Any) -> list[tuple[int, int]]:
    a, b, c = (int(corner) for corner in corners)
    return [(a, b), (b, c), (c, a)]


def wound_outwards(corners: np.ndarray, placed: np.ndarray) -> np.ndarray:
    """The triangles of a closed surface, each turned to face out of the shell that it belongs to."""
    beside = defaultdict(list)
    for number, triangle in enumerate(corners):
        for side in sides(triangle):
            beside[frozenset(side)].append(number)
    for edge, triangles in beside.items():
        if len(triangles) % 2:
            raise NotClosed(*sorted(edge))
    corners, waiting = corners.copy(), set(range(len(corners)))
    while waiting:
        shell = [waiting.pop()]
        for number in shell:
            for side in sides(corners[number]):
                for other in waiting.intersection(beside[frozenset(side)]):
                    if side in sides(corners[other]):  # neighbours run along a shared edge in opposite ways
                        corners[other] = corners[other, ::-1].copy()
                    waiting.remove(other)
                    shell.append(other)
        if np.linalg.det(placed[corners[shell]] - placed[corners[shell[0], 0]]).sum() < 0:
            corners[shell] = corners[shell, ::-1]
    return corners


def _closed_volumes(reader: Reader, corners: np.ndarray) -> dict[str, list[int]]:
    """The triangles of each pressure group that can hold gas. Winds their `corners` outwards."""
    rows, groups = reader.vehicle.triangles, defaultdict(list)
    for number, row in enumerate(rows):
        for name in names_in(row, "pressureGroup")[:1]:
            groups[name].append(number)
    closed = {}
    for name, members in groups.items():
        try:
            corners[members] = wound_outwards(corners[members], reader.placed)
        except NotClosed as edge:
            ends = "-".join(reader.vehicle.nodes[node].values["id"] for node in edge.args)
            fault = f"is not closed: the edge {ends} is open. Add the missing triangle"
        else:
            if (
                np.linalg.det(reader.placed[corners[members]] - reader.placed[corners[members[0], 0]]).sum()
                > 1e-12
            ):
                closed[name] = members
                continue
            fault = "encloses no volume. Move its nodes apart"
        reader.warnings.append(
            f"{place(rows[members[0]])}pressureGroup '{name}' {fault}; "
            "until then it holds no pressure and can't float."
        )
    return closed


def build_surfaces(reader: Reader, settings: Settings) -> tuple[SurfaceRows | None, AeroParams | None, Any]:
    """The layout, the aero parameters, and each closed volume's fill pressure."""
    rows = reader.vehicle.triangles
    corners = reader.links(rows, "id1", "id2", "id3")
    volumes = _closed_volumes(reader, corners)
    in_fluid = settings.air_density > 0 or settings.water_level is not None
    drag_keys = ("dragCoef", "liftCoef", "skinDragCoef")
    feels_air = {
        number
        for number, row in enumerate(rows)
        if in_fluid
        and (collidable(row) or row.wheel or settings.rules == "game")
        and reader.used(reader.value("triangles", row, key) for key in drag_keys)
    }
    kept = sorted(feels_air.union(*volumes.values()))
    if not kept:
        return None, None, None
    owners = np.full(len(rows), -1, np.int32)
    for number, members in enumerate(volumes.values()):
        owners[members] = number
    layout = SurfaceRows(np.array(kept, np.int32), corners[kept], owners[kept], tuple(volumes))
    airless = dict.fromkeys(drag_keys, 0.0)
    surfaces = [
        rows[number] if number in feels_air else replace(rows[number], values=airless) for number in kept
    ]
    fills = [_fill(reader, [rows[number] for number in members]) for members in volumes.values()]
    aero = reader.group(AeroParams, "triangles", surfaces) if feels_air else None
    return layout, aero, column(fills) if fills else None


def _fill(reader: Reader, rows: list[Row]) -> float:
    """The first pressure that any of the group's triangles gives; ambient if none does."""
    row = next((row for row in rows if row.values.keys() & {"pressure", "pressurePSI"}), rows[0])
    return reader.pressure("triangles", row, "pressure")
