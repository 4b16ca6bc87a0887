import math
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jbeam_parts import NODES, column, declared, load, positions, wheel_table

from jaxbeam.errors import InputError
from jaxbeam.formula import evaluator, variable
from jaxbeam.jbeam.changes import Change, with_changes


def wheel(**keys):
    return load(pressureWheels=wheel_table(**keys))


def family(vehicle, name):
    return [beam for beam in vehicle.beams if beam.values.get("family") == name]


def test_rings():
    at = positions(wheel(hubWidth=0.1, wheelOffset=0.05))
    step = math.pi / 8
    # With the axle along +x the first spoke is +y, and spokes advance left-handedly, towards -z.
    assert at["W_A0"] == pytest.approx([0.45, 0.3, 0])
    assert at["W_B0"] == pytest.approx([0.65, 0.3 * math.cos(step), -0.3 * math.sin(step)])
    assert at["W_Q2"] == pytest.approx([0.6, 0, -0.2])
    assert at["W_P0"] == pytest.approx([0.5, 0.2 * math.cos(step), -0.2 * math.sin(step)])
    assert positions(wheel(wheelAngle=90))["W_A0"] == pytest.approx([0.4, 0, 0.3])
    assert positions(wheel(offsetFromNode=1))["W_P0"][0] == pytest.approx(0)


def test_the_tyre_is_closed_and_faces_outwards():
    vehicle = wheel(numRays=64, dragCoef=10)
    corners = [[t.values[f"id{i}"] for i in "123"] for t in vehicle.triangles]
    edges = Counter((c[i], c[i - 1]) for c in corners for i in range(3))
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())
    at = positions(vehicle)
    volume = sum(np.linalg.det([at[name] for name in names]) for names in corners) / 6
    assert volume == pytest.approx(math.pi * (0.3**2 - 0.2**2) * 0.2, rel=0.005)
    assert Counter(column(vehicle.triangles, "dragCoef")) == {1: 128, 2: 128, 5: 256}
    assert {(t.wheel, t.values["pressureGroup"], t.values["pressurePSI"]) for t in vehicle.triangles} == {
        ("W", "W_tyre", 30)
    }


@pytest.mark.parametrize(
    ("keys", "nodes", "beams"),
    [
        ({}, 4, 16),
        ({"hasTire": False}, 2, 8),
        ({"pressurePSI": ""}, 2, 8),
        ({"numRays": 0}, 0, 0),
        ({"enableTireLbeams": True, "enableTireReinfBeams": True}, 4, 18),
        ({"enableTireSideReinfBeams": True, "enableTireSupportBeams": True}, 4, 22),
        ({"enableTreadReinfBeams": True, "enableTirePeripheryReinfBeams": True}, 4, 20),
    ],
)
def test_counts_per_ray(keys, nodes, beams):
    vehicle = wheel(**keys)
    assert (len(vehicle.nodes) - 4, len(vehicle.beams)) == (8 * nodes, 8 * beams)


def test_each_family_reads_its_own_keys_and_fall_backs():
    vehicle = wheel(
        **{"beamSpring": 1, "hubBeamSpring": 2, "hubSideBeamSpring": 3, "hubPeripheryBeamSpring": ""},
        **{"wheelSideBeamSpringExpansion": 4, "wheelSideTransitionZone": 0.06, "scalebeamSpring": 10},
        **{"enableTireLbeams": True, "wheelReinfBeamDampCutoffHz": 500, "wheelReinfBeamPrecompression": 0.9},
    )
    assert {beam.values["family"]: beam.values.get("beamSpring") for beam in vehicle.beams} == {
        **{"hubTreadBeam": 20, "hubPeripheryBeam": None, "hubSideBeam": 30, "hubReinfBeam": 30},
        **{"wheelSideBeam": 0, "wheelReinfBeam": 0, "wheelTreadBeam": 10, "wheelPeripheryBeam": 10},
    }
    side, corner = (family(vehicle, name)[0].values for name in ("wheelSideBeam", "wheelReinfBeam"))
    assert (side["beamType"], side["springExpansion"], side["transitionZone"]) == ("ANISOTROPIC", 4, 0.06)
    keys = ("beamType", "id1", "id2", "id3", "dampCutoffHz", "beamPrecompression")
    assert [corner[key] for key in keys] == ["LBEAM", "W_A0", "W_Q0", "W_P0", 500, 0.9]


def test_weights_and_automatic_hub_springs():
    vehicle = wheel(tireWeight=1.6, hubWeight=8, hubBeamSpring=-2, hubBeamDamp=-1, scalenodeWeight=2)
    assert Counter(column(vehicle.nodes[4:], "nodeWeight")) == {0.2: 16, 1: 16}
    mass = 1 / (8 / 25 + 1 / (0.85 * 0.5 - 0.33 * 0.1))
    side = family(vehicle, "hubSideBeam")[0].values
    assert side["beamSpring"] == pytest.approx(2 * 9.5e6 * mass)
    assert side["beamDamp"] == pytest.approx(0.012 * math.sqrt(side["beamSpring"] * mass))


def test_hubcaps_add_their_mass_and_hold_on():
    vehicle = wheel(enableHubcaps=True, hubcapNodeWeight=0.06, hubcapCenterNodeWeight=0.1)
    assert column(vehicle.nodes[36:], "nodeWeight") == [0.06] * 4 + [0.1]
    at = positions(vehicle)
    for name in column(vehicle.nodes[36:], "id"):
        ties = [at[beam.values["id2"]] - at[name] for beam in vehicle.beams if beam.values["id1"] == name]
        assert np.linalg.matrix_rank(ties, tol=0.01) == 3


@pytest.mark.parametrize("rays", [10**9, "FLT_MAX", -4, 1])
def test_absurd_ray_counts_are_refused(rays):
    with pytest.raises(InputError, match="limit of 100"):
        wheel(numRays=rays)


def cambered(z=0.1, radius=0.3):
    nodes = [NODES, ["a", 0, 0, 0], ["b", 1, 0.05, z], ["c", 0, 1, 0]]
    return load(nodes=nodes, variables=declared(z=0.1), pressureWheels=wheel_table(radius=radius, numRays=3))


def test_changes_rebuild_the_wheel_as_a_fresh_load_would():
    changes = [Change("nodes", 1, "posZ", 0.2), Change("wheels", 0, "radius", 0.4)]
    assert with_changes(cambered(), changes).nodes == cambered(0.2, 0.4).nodes
    own = with_changes(cambered(), [Change("beams", 0, "beamDamp", 7), *changes])
    assert column(own.beams[:2], "beamDamp") == [7, None]
    with pytest.raises(InputError, match="number of nodes"):
        with_changes(cambered(), [Change("wheels", 0, "numRays", 4)])


def test_generated_positions_carry_gradients():
    vehicles = cambered("$z"), with_changes(cambered(), [Change("nodes", 1, "posZ", variable("$z", 0.1))])
    evaluate = evaluator(
        [n.values[f"pos{axis}"] for v in vehicles for n in v.nodes for axis in "XYZ"], ["$z"]
    )
    slopes = jax.jit(jax.jacfwd(lambda z: evaluate({"$z": z})))(jnp.array([0.1])).reshape(2, -1)
    above, below = (np.ravel(list(positions(cambered(0.1 + step)).values())) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slopes, [(above - below) / 2e-6] * 2, atol=1e-7)
