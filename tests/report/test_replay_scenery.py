"""What a replay records of a run, and how it is framed."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_results import lattice_replay

import fitting
from jaxbeam.export.framing import framing
from jaxbeam.export.scenery import seen_part
from jaxbeam.physics import HeightMap

# Two beams hold the node "c" of a triangle, and break as it is pulled away at 1 m/s: at 0.1 m of stretch.
MODEL = """{"flap": {"slotType": "main",
"nodes": [["id", "posX", "posY", "posZ"],
    ["a", 0, 0, 1, {"fixed": true}], ["b", 0.01, 0, 1, {"fixed": true}], ["c", 0, 1, 1], ["foot", 1, 0, 0]],
"beams": [["id1:", "id2:"], {"beamSpring": 1000, "beamDamp": 0, "beamDeform": "FLT_MAX", "beamStrength": 100},
    ["a", "b"], ["a", "c"], ["b", "c"]],
"triangles": [["id1:", "id2:", "id3:"], ["a", "b", "c"]]}}"""
STUDY = """format = 1
model = { path = "flap.jbeam" }
[[experiment]]
name = "pull"
duration = 0.2
settle = false
terrain = { slope = [0, 0.1], signal = { kind = "bump", amplitude = 0.05, length = 1, distance = 2 } }
input = [
    { kind = "motion", nodes = "c", axis = "y", signal = { kind = "sine", amplitude = 2, frequency = 0.08 } },
    { kind = "post", nodes = "foot", signal = { kind = "sine", amplitude = 0.02, frequency = 1 } },
    { kind = "post", nodes = "foot", value = 0.01 },
]
"""


def test_a_run_records_its_breaks_terrain_and_posts(tmp_path):
    (tmp_path / "flap.jbeam").write_text(MODEL)
    (tmp_path / "study.toml").write_text(STUDY)
    replay = fitting.simulate(tmp_path / "study.toml").experiments["pull"].review.replay
    assert replay.beam_breaks.tolist() == pytest.approx([np.inf, 0.1, 0.1], abs=2e-3)
    assert replay.triangle_breaks.tolist() == pytest.approx([0.1], abs=2e-3)
    assert replay.ground and replay.slope.tolist() == pytest.approx([0, 0.1])
    assert replay.height_map.heights.max() == pytest.approx(0.05, rel=1e-3)
    (post,) = replay.posts
    assert post.nodes.tolist() == [3]
    np.testing.assert_allclose(post.heights, 0.01 + 0.02 * np.sin(2 * np.pi * replay.times), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_every_node_of_a_wandering_chain_stays_in_the_box(seed):
    random = np.random.default_rng(seed)
    positions = random.normal(size=(4, 3)) + random.normal(0, 0.3, (50, 4, 3)).cumsum(axis=0)
    view = framing(positions, np.array([[0, 1], [1, 2], [2, 3]]))
    np.testing.assert_allclose(np.abs(positions - view.focus[:, None]).max(axis=(0, 1)), view.box)


def test_a_car_stays_large_as_it_leaves_a_wheel_and_a_larger_wall_behind():
    car, wall = lattice_replay(frames=9, speed=50), lattice_replay((4, 4, 2), frames=1)
    alone = framing(car.positions, car.beams)
    car.positions[4:, 5] = car.positions[4, 5]
    positions = np.concatenate([car.positions, np.repeat(wall.positions - [0, 30, 0], 9, axis=0)], axis=1)
    view = framing(positions, np.concatenate([car.beams[(car.beams != 5).all(axis=1)], wall.beams + 12]))
    assert np.flatnonzero(view.framed).tolist() == [node for node in range(12) if node != 5]
    assert (view.box < 1.1 * alone.box).all() and alone.box.max() < 0.3


@pytest.mark.parametrize("most", [10**6, 50])
def test_the_seen_part_of_a_height_map_keeps_each_height_in_its_place(most):
    grid = HeightMap(None, np.array([-40.0, 7]), np.array([[1.2, 1.6], [-1.6, 1.2]]))
    points = np.indices((300, 200)).transpose(1, 2, 0) @ np.linalg.inv(grid.axes).T + grid.corner
    part = seen_part(replace(grid, heights=points @ [0.3, -0.1]), points[[90, 120], 80], 5, most)
    assert part["heights"].size < min(1.4 * most, 1500)
    kept = (np.indices(part["shape"]).transpose(1, 2, 0) - part["origin"]) @ np.linalg.inv(part["axes"]).T
    np.testing.assert_allclose(part["heights"], kept @ [0.3, -0.1], atol=1e-9)
