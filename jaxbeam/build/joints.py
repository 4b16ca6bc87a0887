"""Torsion bars and slide nodes."""

from itertools import pairwise

import numpy as np

from ..jbeam.vehicle import Row
from ..physics.rails import Rails, SlideParams
from ..physics.torsion import TorsionParams
from .columns import Reader
from .hydros import build_torsion_hydros

NO_EDGES = np.zeros((0, 2), np.int32)


def build_torsion_bars(reader: Reader) -> tuple[np.ndarray, TorsionParams | None, np.ndarray]:
    """Each bar's control channel, the parameters, and the nodes of the bars' edges."""
    rows = reader.vehicle.torsion_bars
    if not rows:
        return np.zeros(0, np.int32), None, NO_EDGES
    driven = [bool(row.values.get("hydro")) for row in rows]
    channels = [
        reader.channel(row.values.get("inputSource")) if on else 0
        for row, on in zip(rows, driven, strict=True)
    ]
    edges = [reader.links(rows, *pair) for pair in pairwise(("id1", "id2", "id3", "id4"))]
    params = reader.group(TorsionParams, "torsion_bars", rows, actuation=build_torsion_hydros(reader, rows))
    return np.array(channels, np.int32), params, np.concatenate(edges)


def attached_slides(reader: Reader) -> list[tuple[Row, Row, list[tuple[int, int]]]]:
    """Each slide node that is held to a rail, with that rail and its segments."""
    found = []
    for row in reader.vehicle.slide_nodes:
        rail = reader.vehicle.rails.get(row.values.get("railName", ""))
        if rail is not None and row.values.get("attached", True) and len(rail.values["links"]) > 1:
            nodes = [reader.index[name] for name in rail.values["links"]]
            found.append(
                (row, rail, list(pairwise(nodes + nodes[:1] if rail.values.get("looped") else nodes)))
            )
    return found


def build_slides(reader: Reader) -> tuple[Rails | None, SlideParams | None, np.ndarray]:
    slides = attached_slides(reader)
    if not slides:
        return None, None, NO_EDGES
    most = max(len(segments) for _, _, segments in slides)
    to_nodes, along, open_ends = [], [], []
    for row, rail, segments in slides:
        open_ended = not (rail.values.get("capped") or rail.values.get("looped"))
        last = len(segments) - 1
        for number in (min(number, last) for number in range(most)):
            to_nodes.append((segments[number][0], reader.index[row.values["id"]]))
            along.append(segments[number])
            open_ends.append((open_ended and number == 0, open_ended and number == last))
    params = reader.group(SlideParams, "slide_nodes", [row for row, _, _ in slides])
    return Rails(most, np.array(open_ends, bool).T), params, np.array(to_nodes + along, np.int32)
