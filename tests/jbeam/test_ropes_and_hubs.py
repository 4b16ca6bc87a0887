import math
from collections import Counter

import numpy as np
import pytest
from jbeam_parts import BEAMS, WHEELS, column, load, positions, wheel_table

from jaxbeam.errors import InputError

HUB_TRIANGLES = dict.fromkeys((f"hub{side}TriangleCollision" for side in ("", "Side1", "Side2")), True)


def test_hub_triangles_close_the_rim_and_face_outwards():
    assert not load(pressureWheels=wheel_table(hasTire=False)).triangles
    vehicle = load(pressureWheels=wheel_table(hasTire=False, numRays=64, hubWidth=1, **HUB_TRIANGLES))
    corners = [[t.values[f"id{i}"] for i in "123"] for t in vehicle.triangles]
    edges = Counter((c[i], c[i - 1]) for c in corners for i in range(3))
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())
    at = positions(vehicle)
    volume = sum(np.linalg.det([at[name] for name in names]) for names in corners) / 6
    assert volume == pytest.approx(math.pi * 0.2**2, rel=0.005)


def test_hub_triangles_stay_out_of_the_air_chamber():
    triangles = load(pressureWheels=wheel_table(**HUB_TRIANGLES)).triangles
    assert Counter(column(triangles, "pressureGroup")) == {"W_tyre": 64, None: 32}


def test_a_hub_wheel_has_its_mass_and_gas_filled_beams():
    keys = {"radius": 0.3, "tireWidth": 0.2, "numRays": 12, "nodeWeight": 0.3, "hubNodeWeight": 0.5}
    gas = {"pressurePSI": 10, "reinforcementPressurePSI": 12, "springExpansion": 2e5}
    header = [name for name in WHEELS if name != "hubGroup"]
    vehicle = load(hubWheels=[header, keys, gas, ["W", "tyre", "a", "b", 9999, "c", 1]])
    assert not vehicle.warnings
    assert sum(column(vehicle.nodes[4:], "nodeWeight")) == pytest.approx(24 * 0.8)
    filled = [beam for beam in vehicle.beams if beam.values["beamType"] == "PRESSURED"]
    assert Counter(column(filled, "pressurePSI")) == {10: 48, 12: 24}
    assert set(column(filled, "beamSpring")) == {2e5}
    assert sum(column(filled, "surface")) == pytest.approx(2 * math.pi * 0.3 * 0.2)


def test_a_rope_is_a_chain_between_its_nodes():
    vehicle = load(ropes=[BEAMS, ["a", "b", {"segments": 4, "nodeWeight": 3, "beamSpring": 1000}]])
    assert column(vehicle.nodes[4:], "posX") == [0.25, 0.5, 0.75]
    assert column(vehicle.nodes[4:], "nodeWeight") == [3, 3, 3]
    assert column(vehicle.beams, "id1") == ["a", "rope1_1", "rope1_2", "rope1_3"]
    assert column(vehicle.beams, "id2") == ["rope1_1", "rope1_2", "rope1_3", "b"]
    assert column(vehicle.beams, "beamSpring") == [1000] * 4


def test_a_rope_may_end_free():
    vehicle = load(ropes=[["id1:"], {"segments": 2, "length": 3}, ["b"]])
    assert column(vehicle.nodes[4:], "posX") == [2.5, 4]
    assert len(vehicle.beams) == 2


def test_an_endless_rope_is_refused():
    with pytest.raises(InputError, match="limit"):
        load(ropes=[BEAMS, ["a", "b", {"segments": "FLT_MAX"}]])
