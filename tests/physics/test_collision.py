"""Nodes against triangles, against BeamNG's page on triangles and against conservation laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import (
    FIXED,
    GRAVITY,
    box,
    corners,
    friction,
    in_space,
    parts,
    plate,
    rows_of,
    run,
    upright,
    with_world,
)

from jaxbeam.collision_search import find_pairs

THICKNESS = 0.025
MATERIALS = """METAL PLASTIC RUBBER GLASS WOOD FOLIAGE CLOTH WATER ASPHALT ASPHALT_WET SLIPPERY ROCK
DIRT_DUSTY DIRT SAND SANDY_ROAD MUD GRAVEL GRASS ICE SNOW FIRESMALL FIREMEDIUM FIRELARGE SMOKESMALLBLACK
SMOKEMEDIUMBLACK STEAM RUMBLE_STRIP COBBLESTONE FOLIAGE_THIN"""
SELF = {"selfCollision": True}
SNAPS = {"beamSpring": 1000, "beamStrength": 1, "beamPrecompression": 0.5}
# Each lane of the range has a level, fixed triangle, and a node at some height above its centre.
# By name: the triangle's keys, the node's height and keys, and whether the node is of another object.
RANGE = {
    "front": ({}, 1, {}, True),
    "back": ({}, -1, {}, True),
    "beside": ({}, 1, {}, True),
    "noncollidable": ({"triangleType": "NONCOLLIDABLE"}, 1, {}, True),
    "ghost": ({}, 1, {"collision": False}, True),
    "torn off": ({"breakGroup": "panel"}, 1, {}, True),
    "own": ({}, 1, {}, False),
    "self": ({}, 1, SELF, False),
    "own group": ({}, 1, {**SELF, "group": "own group"}, False),
    "asphalt": ({}, THICKNESS, {}, True),
    "ice": ({"groundModel": "ice"}, THICKNESS, {"frictionCoef": 0.8}, True),
    "unbiased": ({}, -0.01, {}, True),
    "out": ({"externalCollisionBias": "out"}, -0.01, {}, True),
    "in": ({"externalCollisionBias": "in"}, 0.01, {}, True),
    "empty bias": ({"externalCollisionBias": ""}, 0.01, {}, True),
}


def node_of(name):
    return f"other/{name}" if RANGE[name][3] else name


@pytest.fixture(scope="module")
def shooting_range():
    own, other = [upright("latch", -9, FIXED, breakGroup="panel", **SNAPS)], []
    for lane, (name, (surface, height, node, external)) in enumerate(RANGE.items()):
        own.append(plate(f"{name} ", (5 * lane, 0, 0), 0, {**FIXED, "group": name}, dragCoef=0, **surface))
        place = 5 * lane + 0.8 * (name == "beside"), 0, height
        (other if external else own).append({"nodes": [[name, *place, node]]})
    return in_space(parts(*own), objects={"other": (parts(*other), (0, 0, 0))})


@pytest.mark.parametrize("speed", [6, 30, 150])
@pytest.mark.parametrize("name", ["front", "back", "self"])
def test_a_node_stops_at_either_side_without_tunnelling(shooting_range, name, speed):
    side = RANGE[name][1]
    height = (
        side
        * run(shooting_range, 0.2, velocity={node_of(name): (0, 0, -side * speed)}).at(node_of(name))[:, 2]
    )
    assert height.min() > THICKNESS - 1e-6
    assert height[-1] < THICKNESS + 1e-3


@pytest.mark.parametrize("name", ["beside", "noncollidable", "ghost", "torn off", "own", "own group"])
def test_what_does_not_collide_passes_untouched(shooting_range, name):
    trace = run(shooting_range, 0.2, velocity={node_of(name): (0, 0, -30)})
    assert_allclose(trace.at(node_of(name))[:, 2], 1 - 30 * trace.time, atol=1e-9)


@pytest.mark.parametrize(("name", "side"), [("unbiased", -1), ("out", 1), ("in", -1), ("empty bias", 1)])
def test_the_bias_picks_the_side_that_a_node_inside_leaves_by(shooting_range, name, side):
    assert side * run(shooting_range, 0.2).at(node_of(name))[-1, 2] > THICKNESS - 1e-6


@pytest.mark.parametrize(("name", "curve"), [("asphalt", ()), ("ice", (0.32, 0.16, 0.2))])
def test_the_triangles_ground_model_sets_the_friction(shooting_range, name, curve):
    trace = run(with_world(shooting_range, gravity=GRAVITY), 0.2, velocity={node_of(name): (0, -2.5, 0)})
    speed = -trace.speed(node_of(name))[:, 1]
    assert_allclose(
        trace.force(node_of(name))[1:, 0, 1], 25 * GRAVITY * friction(speed[1:], *curve), rtol=1e-3
    )


def test_every_listed_material_is_accepted_and_an_unknown_one_is_named():
    node = {"nodes": [["n", 0, 0, 1, SELF]]}
    with np.testing.assert_no_warnings():
        model = in_space(
            parts(node, *(plate(name, (0, 0, 0), groundModel=name) for name in MATERIALS.split()))
        )
    assert len(model.params.triangle_friction.static) == 30
    with pytest.warns(UserWarning, match='Did you mean "rubber"'):
        in_space(parts(node, plate("p", (0, 0, 0), groundModel="ruber")))


@pytest.fixture(scope="module")
def pair():
    """A large and a small box, and above them two triangles that can cross with no node inside either."""
    large = box("large", (0, 0, 0), (2, 2, 2), {"nodeWeight": 5}, {"beamDamp": 400}, {"dragCoef": 0})
    small = box("b", (0, 0, 0), (0.5, 0.5, 0.5), {"nodeWeight": 2}, skin={"dragCoef": 0})
    blade = [["e0", -3, 0, 22], ["e1", 3, 0, 22], ["e2", 0, 0, 26]]
    small = parts(small, nodes=blade, triangles=[[*corners("e", 3), {"dragCoef": 0}]])
    own = parts(large, plate("sheet", (0, 2, 20), 0, {}, dragCoef=0))
    return in_space(own, objects={"small": (small, (0.2, 2, 0.1))})


@pytest.mark.parametrize("velocity", [(0, -5, 0), (3, -30, -4)])
def test_momentum_is_kept_and_energy_lost_when_two_objects_collide(pair, velocity):
    small = corners("small/b")
    trace = run(pair, 0.4, velocity=dict.fromkeys(small, velocity))
    momentum = np.asarray(pair.params.nodes.mass)[:, None] * trace.velocity
    assert_allclose(momentum.sum(axis=1) - 16 * np.array(velocity), 0, atol=1e-9)
    energy = (momentum * trace.velocity).sum(axis=(1, 2))
    assert energy.max() <= energy[0] * (1 + 1e-9)
    # Between a plastic and an elastic collision.
    assert 16 / 56 <= trace.speed(*corners("large"))[-1, 1] / velocity[1] * 1.03 <= 2 * 16 / 56
    apart = trace.position[:, rows_of(pair, *small)] - trace.at(*corners("large"))[:, None]
    assert np.linalg.norm(apart, axis=2).min() > 1


def test_triangles_do_not_collide_with_triangles(pair):
    blade = corners("small/e", 3)
    trace = run(pair, 0.4, velocity=dict.fromkeys(blade, (0, 0, -10)))
    assert trace.at(*blade[:2])[-1, 2] < 19
    assert_allclose(trace.speed(*blade)[-1], [0, 0, -10], atol=1e-9)


def test_triangles_do_not_collide_with_the_ground():
    model = in_space(parts(plate("p", (0, 0, 0.1), 0, {"collision": False})), ground="asphalt")
    assert model.params.ground is None


def hail(**settings):
    """256 nodes above a fixed sheet of 450 triangles, each over a corner where six triangles meet."""
    grid = [(i, j) for i in range(16) for j in range(16)]
    quads = [
        [f"{i} {j}", f"{i + 1} {j}", f"{i + 1} {j + 1}", f"{i} {j + 1}", {"dragCoef": 0}]
        for i, j in grid
        if max(i, j) < 15
    ]
    sheet = parts(nodes=[[f"{i} {j}", 0.2 * i, 0.2 * j, 0, FIXED] for i, j in grid], quads=quads)
    stones = parts(nodes=[[f"{i} {j}", 0.2 * i, 0.2 * j, 0.3] for i, j in grid])
    return in_space(sheet, objects={"hail": (stones, (0, 0, 0))}, gravity=40, **settings)


@pytest.mark.parametrize(("capacity", "overflows"), [(1, True), (6, False)])
def test_a_full_candidate_list_says_so_and_a_large_enough_one_misses_nothing(capacity, overflows):
    trace = run(hail(collision_capacity=capacity), 0.24, samples=4)
    assert trace.states.candidates.demand[1] < 1
    assert (trace.states.candidates.demand[-1] > 1) == overflows
    assert (trace.position[-1, 256:, 2].min() < 0) == overflows


def test_the_search_finds_every_pair_that_brute_force_does():
    model = hail()
    layout, placed = model.structure.collision, np.asarray(model.params.nodes.position)
    position = placed.copy()
    position[256:] = np.random.default_rng(0).uniform([0, 0, -0.08], [3, 3, 0.08], (256, 3))
    i, j, _ = find_pairs(np, layout, position.T, np.zeros(len(placed)), placed.T)
    found = set(zip(layout.nodes[i].tolist(), layout.triangles[j].tolist(), strict=True))
    cell, within = np.divmod(position[256:, :2], 0.2)
    under = 2 * (15 * cell[:, 0] + cell[:, 1]).astype(int) + (within[:, 1] > within[:, 0])
    touching = {(256 + node, under[node]) for node in np.flatnonzero(np.abs(position[256:, 2]) < THICKNESS)}
    assert len(layout.capacities) > 2
    assert len(touching) > 50
    assert touching <= found
    assert len(found) < 4 * len(touching)
