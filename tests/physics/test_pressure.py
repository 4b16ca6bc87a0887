"""Closed volumes: gas pressure, venting and flotation."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull
from specimens import ATMOSPHERE, FIXED, GRAVITY, PSI, box, corners, in_space, parts, rows_of, run, upright

from jaxbeam.stepper import Stepper

SEALED = {"pressureGroup": "", "dragCoef": 0}
SNAPS = {"beamSpring": 1000, "beamDamp": 0, "beamStrength": 250, "beamPrecompression": 0.5}
SNAPS["beamPrecompressionTime"] = 1  # so it breaks at 0.5 s
HEAVY = {"nodeWeight": 1e12}
LUMP = np.random.default_rng(3).normal(size=(12, 3))
LUMP /= np.linalg.norm(LUMP, axis=1, keepdims=True) * [1, 2, 3]


def tent(name, tip=HEAVY, flipped=(), **keys):
    """A tetrahedron 1 m high on a fixed base of 0.03 m², so a gauge pressure lifts its tip with 0.01 m²."""
    places = (0, 0, 0), (0.3, 0, 0), (0, 0.2, 0), (0, 0, 1)
    faces = (0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)
    keys = {**SEALED, "pressureGroup": name, **keys}
    return {
        "nodes": [[f"{name}{i}", *place, FIXED if i < 3 else tip] for i, place in enumerate(places)],
        "triangles": [
            [*(f"{name}{i}" for i in face[:: -1 if number in flipped else 1]), keys]
            for number, face in enumerate(faces)
        ],
    }


@pytest.fixture(scope="module")
def gas():
    lump = {
        "nodes": [[f"lump{i}", *place, HEAVY] for i, place in enumerate(LUMP.tolist())],
        "triangles": [  # wound at random
            [*(f"lump{i}" for i in face), {**SEALED, "pressureGroup": "lump", "pressurePSI": 20}]
            for face in ConvexHull(LUMP).simplices
        ],
    }
    pieces = [
        tent("psi", pressurePSI=2),
        tent("pascal", pressure=150000, pressurePSI=2),
        tent("unfilled"),
        tent("inward", flipped=range(4), pressurePSI=2),
        tent("mixed", flipped=(0, 2), pressurePSI=2),
        tent("piston", {"nodeWeight": 5}, pressurePSI=2),
        tent("punctured", pressurePSI=2),
        tent("unzipped", pressurePSI=2, breakGroup="zip"),
        upright("latch", 0, FIXED, breakGroup="zip", **SNAPS),
    ]
    return run(in_space(parts(lump, *pieces, beams=[["punctured0", "punctured3", SNAPS]])), 1)


@pytest.mark.parametrize(
    ("name", "gauge"),
    [
        ("psi", 2 * PSI),
        ("pascal", 150000 - ATMOSPHERE),
        ("unfilled", 0),
        ("inward", 2 * PSI),
        ("mixed", 2 * PSI),
    ],
)
def test_gas_pushes_outwards_however_the_triangles_are_wound(gas, name, gauge):
    assert_allclose(gas.force(f"{name}3")[0, 0], [0, 0, 0.01 * gauge], atol=1e-6)


def test_pressure_times_volume_stays_constant(gas):
    height, pressure = gas.at("piston3")[:, 2], ATMOSPHERE + gas.force("piston3")[:, 0, 2] / 0.01
    assert np.ptp(height) > 0.2
    assert_allclose(pressure * height, ATMOSPHERE + 2 * PSI)


def test_a_closed_volume_gives_no_net_force_or_torque(gas):
    force = gas.force(*corners("lump", 12))[0]
    assert_allclose(force.sum(axis=0), 0, atol=1e-8)
    assert_allclose(np.cross(LUMP, force).sum(axis=0), 0, atol=1e-8)
    assert_allclose((LUMP * force).sum(), 3 * 20 * PSI * ConvexHull(LUMP).volume)  # the virial theorem


def test_the_volume_and_pressure_that_sensors_read(gas):
    @jax.jit
    def read(model):
        stepper = Stepper(model)
        volumes = stepper.surfaces.volumes(stepper.placed)
        return volumes[:, 0], stepper.surfaces.pressures(volumes / 2, None)[:, 0]

    volumes, pressures = read(gas.model)
    assert_allclose(volumes, [ConvexHull(LUMP).volume, *[0.01] * 8])
    assert_allclose(pressures[0], 2 * (ATMOSPHERE + 20 * PSI))


@pytest.mark.parametrize("name", ["punctured", "unzipped"])
def test_a_volume_vents_when_an_edge_or_its_break_group_breaks(gas, name):
    assert abs(gas.force(f"{name}3")[99, 0, 2]) > 100
    assert_allclose(gas.force(f"{name}3")[102:], 0, atol=1e-9)


def test_an_open_volume_names_its_open_edge_and_holds_nothing():
    leaky = tent("t", pressurePSI=2)
    leaky["triangles"].pop()
    with pytest.warns(UserWarning, match=r"'t' is not closed: the edge (t0-t2|t0-t3|t2-t3) is open"):
        assert in_space(parts(leaky)).params.fill_pressure is None


@pytest.fixture(scope="module")
def afloat():
    def raft(name, weight, height=2.25, **skin):
        skin = {"pressureGroup": name, **skin}
        return box(name, (0, 0, height), (2, 1, 0.5), {"nodeWeight": weight}, {"beamSpring": 2e6}, skin)

    pieces = [
        raft("light", 25),
        raft("heavy", 90),
        raft("lopsided", 50),
        raft("sunk", 150),
        raft("slick", 25, 2.1, dragCoef=0),
        raft("open", 25, pressureGroup=""),
        raft("holed", 25, breakGroup="plug"),
        upright("latch", 0, FIXED, breakGroup="plug", **SNAPS),
    ]
    for row in pieces[2]["nodes"]:
        row[4] = {"nodeWeight": 50 + 2 * row[1]}
    return run(in_space(parts(*pieces), gravity=GRAVITY, water_level=2, air_density=0), 20, samples=2000)


@pytest.mark.parametrize(("name", "mass"), [("light", 200), ("heavy", 720)])
def test_a_box_floats_at_archimedes_depth(afloat, name, mass):
    assert_allclose(2.25 - afloat.at(*corners(name))[-1, 2], mass / (1000 * 2), rtol=2e-3)


def test_a_lopsided_box_heels_by_its_metacentric_height(afloat):
    draught, shift = 0.2, 2 / 50
    metacentric_height = draught / 2 + 2**2 / (12 * draught) - 0.25
    span = afloat.at(*corners("lopsided")[4:]) - afloat.at(*corners("lopsided")[:4])
    heel = np.average(-span[:, 2] / span[:, 0], weights=np.hanning(len(span)))  # it still rocks
    assert_allclose(heel, shift / metacentric_height, rtol=5e-3)


def test_a_box_without_drag_bobs_at_its_natural_frequency(afloat):
    expected = 2.15 - 0.05 * np.cos(np.sqrt(1000 * GRAVITY * 2 / 200) * afloat.time)
    assert_allclose(afloat.at(*corners("slick"))[:200, 2], expected[:200], atol=5e-4)


def test_water_drag_sets_the_sinking_speed(afloat):
    # Top and bottom both count, and the drag has a part that is linear in speed.
    speed = -afloat.speed(*corners("sunk"))[300, 2]
    squeezed = ConvexHull(afloat.position[300, rows_of(afloat.model, *corners("sunk"))]).volume
    assert_allclose(
        0.5 * 1000 * 1.2 * 4 * speed * (speed + 0.5), (1200 - 1000 * squeezed) * GRAVITY, rtol=0.02
    )


@pytest.mark.parametrize("name", ["open", "holed"])
def test_only_a_sealed_volume_floats(afloat, name):
    assert afloat.position[-1, rows_of(afloat.model, *corners(name)), 2].max() < 0
