"""The nodes that take part in fire."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

import numpy as np

from ..errors import InputError
from ..jbeam.values import FUEL
from ..jbeam.vehicle import Row
from ..physics.fire import FireParams, FireRows
from .columns import Reader, column, names_in
from .failures import watch
from .settings import Settings

ABSOLUTE_ZERO = -273.15
MOST_FIRE_NODES = 2000  # every pair exchanges heat; a car has a few dozen


def build_fire(
    reader: Reader, beams: Sequence[Row], settings: Settings
) -> tuple[FireRows | None, FireParams | None]:
    """`beams` are in the simulator's order."""
    game = settings.rules == "game"

    def takes_part(row: Row) -> bool:
        if reader.value("nodes", row, "flashPoint") < inf:
            return True
        return not game and (
            reader.value("nodes", row, "smokePoint") < inf
            or reader.value("nodes", row, "baseTemp") is not None
        )

    nodes = np.flatnonzero([settings.fire and takes_part(row) for row in reader.vehicle.nodes]).astype(
        np.int32
    )
    rows = [reader.vehicle.nodes[node] for node in nodes]
    if not rows:
        return None, None
    if len(rows) > MOST_FIRE_NODES:
        message = (
            f"{len(rows)} nodes have fire keys; the limit is {MOST_FIRE_NODES}. "
            "Reset them with false after use."
        )
        raise InputError(message, rows[MOST_FIRE_NODES].file, rows[MOST_FIRE_NODES].line)
    containers = defaultdict(list)
    for number, row in enumerate(beams):
        for name in names_in(row, "containerBeam"):
            containers[name].append(number)
    names = [names_in(row, "containerBeam") for row in rows]
    # The game watches only a name's last beam. If no beam has the name, the node is not sealed.
    watched = [[number for name in own for number in containers[name][-1 if game else 0 :]] for own in names]
    bases = reader.read("nodes", rows, "baseTemp")
    layout = FireRows(
        nodes=nodes,
        objects=reader.objects[nodes],
        has_base=np.array([base is not None for base in bases]),
        contained=np.array([bool(own) for own in (watched if game else names)]),
        container_beams=watch(watched),
        game_rules=game,
    )
    base_temperature = column([ABSOLUTE_ZERO if base is None else base for base in bases])
    specific_heat = reader.read("nodes", rows, "specHeat")
    for number, (node, row) in enumerate(zip(nodes, rows, strict=True)):
        if FUEL in row.values:  # the heat capacity is that of the nodeWeight alone
            specific_heat[number] *= reader.value("nodes", row, "nodeWeight") / reader.mass[node]
    return layout, reader.group(
        FireParams, "nodes", rows, base_temperature=base_temperature, specific_heat=specific_heat
    )
