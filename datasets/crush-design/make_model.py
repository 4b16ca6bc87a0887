"""Writes crush_box.jbeam: a lattice of 3 by 3 nodes in each of 7 frames, between a wall and a sled."""

from itertools import combinations, product
from pathlib import Path

BAYS, BAY_LENGTH, PITCH = 6, 0.2, 0.25
PLACES = list(product(range(BAYS + 1), range(3), range(3)))


def name(place):
    return "f{}_{}{}".format(*place)


def node_rows():
    for frame, across, up in PLACES:
        own = {0: ', {"fixed":true}', BAYS: ', {"nodeWeight":40, "group":"sled"}'}.get(frame, "")
        position = f"{(across - 1) * PITCH:g}, {frame * BAY_LENGTH:.6g}, {0.3 + up * PITCH:g}"
        yield f'["{name((frame, across, up))}", {position}{own}],'


def beam_rows():
    """Edges and face diagonals, but none within the wall."""
    for first, second in combinations(PLACES, 2):
        steps = [abs(a - b) for a, b in zip(first, second, strict=True)]
        if max(steps) == 1 and sum(steps) <= 2 and second[0] > 0:
            yield f'["{name(first)}", "{name(second)}", {{"beamDeform":6000}}],'


def table(rows):
    return "\n".join(" " * 8 + row for row in rows)


Path(__file__).with_name("crush_box.jbeam").write_text(f"""{{
"crush_box": {{
    "information": {{"name": "A crush box between a wall and a 360 kg sled"}},
    "slotType": "main",
    "nodes": [
        ["id", "posX", "posY", "posZ"],
        {{"nodeWeight":1.5}},
{table(node_rows())}
    ],
    "beams": [
        ["id1:", "id2:"],
        {{"beamSpring":1200000, "beamDamp":100}},
{table(beam_rows())}
    ],
}},
}}
""")
