"""What depends on which beam: break groups, torn triangles, leaks, and the containers of fire nodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ..jbeam.vehicle import Row
from ..physics.damage import Dependencies, Watch
from ..physics.surfaces import SurfaceRows
from .columns import Reader, names_in
from .joints import attached_slides
from .surfaces import sides


def watch(watched: Sequence[Iterable[int]]) -> Watch:
    pairs = [(number, other) for number, others in enumerate(watched) for other in sorted(set(others))]
    return Watch(len(watched), np.array(pairs, np.int32).reshape(-1, 2))


def build_breakage(reader: Reader, beams: Sequence[Row], surfaces: SurfaceRows | None) -> Dependencies:
    """`beams` are in the simulator's order."""
    vehicle = reader.vehicle
    between, of_wheel, triggers = defaultdict(list), defaultdict(list), defaultdict(list)
    for number, (row, ends) in enumerate(zip(beams, reader.links(beams, "id1", "id2").tolist(), strict=True)):
        between[frozenset(ends)].append(number)
        of_wheel[row.wheel].append(number)
        for name in names_in(row, "breakGroup") if not row.values.get("breakGroupType") else ():
            triggers[name].append(number)
    groups = {name: number for number, name in enumerate(triggers)}

    def joining(pairs: Iterable[Sequence[int]]) -> list[int]:
        return [number for pair in pairs for number in between.get(frozenset(pair), ())]

    def following(rows: Sequence[Row]) -> Watch:
        return watch(
            [[groups[name] for name in names_in(row, "breakGroup") if name in groups] for row in rows]
        )

    edges = [joining(sides(corners)) for corners in reader.links(vehicle.triangles, "id1", "id2", "id3")]
    tearing = [
        [number for number in edge if not beams[number].values.get("disableTriangleBreaking")]
        for edge in edges
    ]
    members: list[list[int]] = []
    if surfaces is not None:
        members = [surfaces.rows[surfaces.volumes == n].tolist() for n in range(len(surfaces.volume_names))]
    leaks = [[number for triangle in volume for number in edges[triangle]] for volume in members]
    for leak, volume in zip(leaks, members, strict=True):
        if wheel := vehicle.triangles[volume[0]].wheel:
            leak += of_wheel[wheel]
    bars = reader.links(vehicle.torsion_bars, "id1", "id2", "id3", "id4").tolist()
    return Dependencies(
        group_triggers=watch(list(triggers.values())),
        beam_groups=following(beams),
        triangle_groups=following(vehicle.triangles),
        triangle_edges=watch(tearing),
        # A triangle goes when an edge beam has broken and at most one is left whole.
        triangle_tolerance=np.array([max(len(edge) - 2, 0) for edge in edges], np.int32),
        volume_beams=watch(leaks),
        volume_triangles=watch(members),
        torsion_beams=watch([joining(pairwise(bar)) for bar in bars]),
        slide_beams=watch([joining(segments) for _, _, segments in attached_slides(reader)]),
    )
