"""Drag and lift, against BeamNG's page on triangles and against closed forms."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import GRAVITY, box, corners, in_space, parts, plate, run, upright, with_world

from jaxbeam.sensors import drag_area

FREE = {"nodeWeight": 1}
RIGHT = np.pi / 2
PITCHES = np.round(np.arange(0, 1.55, 0.1), 1)
PLATES = {
    "default": (RIGHT, {}),
    "from behind": (-RIGHT, {}),
    "45 percent": (RIGHT, {"dragCoef": 45}),
    "down": (-0.3, {}),
    "reversed": (0.3 + np.pi, {}),
    "lift follows drag": (0.3, {"dragCoef": 10}),
    "early stall": (0.5, {"stallAngle": 0.2}),
    "spoiler": (0.3, {"dragCoef": 35, "groundModel": "plastic", "liftCoef": 90, "stallAngle": 0.55}),
    "skin": (0, {"skinDragCoef": 20}),
    "skin face on": (RIGHT, {"skinDragCoef": 20, "dragCoef": 0}),
    "normal type": (RIGHT, {"triangleType": "NORMALTYPE"}),
    "noncollidable": (RIGHT, {"triangleType": "NONCOLLIDABLE"}),
    "torn off": (RIGHT, {"breakGroup": "panel"}),
    "stays on": (RIGHT, {"breakGroup": "other"}),
    **{f"pitch {pitch} ": (pitch, {}) for pitch in PITCHES},
}
WIND = 20.0
FLAT_PLATE = 0.5 * 1.225 * 1.2 * 2 * WIND**2  # N on 2 m²
HEAVY = {"nodeWeight": 1e9}  # free, so that its force shows, but it stays put
SNAPS = {"beamSpring": 1000, "beamStrength": 250, "beamPrecompression": 0.5, "beamPrecompressionTime": 1}


@pytest.fixture(scope="module")
def model():
    """The wind blows along +Y, as it does for a car that drives forwards."""
    square = [[f"quad{i}", x, 0, z, HEAVY] for i, (x, z) in enumerate([(0, 0), (2, 0), (2, 1), (0, 1)])]
    pieces = [plate(name, (0, 0, 0), pitch, HEAVY, **keys) for name, (pitch, keys) in PLATES.items()]
    pieces += [plate("shielded", (0, 0.1, 0), RIGHT, HEAVY), plate("falling", (0, 0, 0), 0, FREE)]
    pieces += [upright("latch", 0, {"fixed": True}, breakGroup="panel", **SNAPS)]
    return in_space(parts(*pieces, nodes=square, quads=[corners("quad", 4)]), wind=(0, WIND, 0))


@pytest.fixture(scope="module")
def tunnel(model):
    return run(model, 1)


def total(trace, name, sample=0):
    return trace.force(*corners(name, 3))[sample].sum(axis=0) / FLAT_PLATE


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("default", 1),
        ("normal type", 1),
        ("from behind", 1),
        ("shielded", 1),
        ("45 percent", 0.45),
        ("noncollidable", 0),
        ("pitch 0.0 ", 0),
        ("skin", 0.2),
        ("skin face on", 0),
    ],
)
def test_drag_is_a_percentage_of_a_flat_plates(tunnel, name, share):
    assert_allclose(total(tunnel, name), [0, share, 0], atol=1e-9)


def test_each_corner_takes_a_third_and_a_quad_is_two_triangles(tunnel):
    assert_allclose(tunnel.force(*corners("default", 3))[0, :, 1], FLAT_PLATE / 3)
    assert_allclose(tunnel.force(*corners("quad", 4))[0, :, 1], FLAT_PLATE * np.array([2, 1, 2, 1]) / 6)


@pytest.mark.parametrize(("speed", "density"), [(40, 1.225), (-10, 1.225), (20, 0.9)])
def test_drag_grows_with_density_and_the_square_of_speed(model, speed, density):
    trace = run(with_world(model, wind=(0, speed, 0), air_density=density), 0.1)
    assert_allclose(total(trace, "default")[1], speed * abs(speed) / WIND**2 * density / 1.225)


def test_only_the_speed_through_the_air_counts(model):
    trace = run(model, 0.1, velocity=dict.fromkeys(corners("default", 3), (0, 30, 0)))
    assert_allclose(total(trace, "default")[1], -0.25, rtol=1e-3)


def test_lift_rises_with_the_angle_of_attack_until_it_stalls(tunnel):
    _, drag, lift = np.transpose([total(tunnel, f"pitch {pitch} ") for pitch in PITCHES])
    assert_allclose(drag, np.sin(PITCHES), atol=1e-9)
    away = PITCHES != 0.6
    assert_allclose(lift[away], (np.sin(np.minimum(PITCHES, 0.58)) * np.cos(PITCHES))[away], atol=1e-9)
    assert (np.sign(np.diff(lift)) == np.where(PITCHES[1:] <= 0.6, 1, -1)).all()


@pytest.mark.parametrize(
    ("name", "drag", "lift"),
    [
        ("down", np.sin(0.3), -np.sin(0.6) / 2),
        ("reversed", np.sin(0.3), np.sin(0.6) / 2),
        ("lift follows drag", 0.1 * np.sin(0.3), 0.1 * np.sin(0.6) / 2),
        ("spoiler", 0.35 * np.sin(0.3), 0.9 * np.sin(0.6) / 2),
        ("early stall", np.sin(0.5), np.sin(0.2) * np.cos(0.5)),
    ],
)
def test_tilted_plates(tunnel, name, drag, lift):
    assert_allclose(total(tunnel, name), [0, drag, lift], atol=1e-9)


def test_a_triangle_goes_with_its_break_group(tunnel):
    assert_allclose([total(tunnel, "torn off", sample)[1] for sample in (99, 102)], [1, 0], atol=1e-6)
    assert_allclose(total(tunnel, "stays on", -1)[1], 1, atol=1e-6)


def test_a_plate_falls_towards_its_terminal_speed(model):
    trace = run(with_world(model, wind=(0, 0, 0), gravity=GRAVITY), 4)
    terminal = np.sqrt(2 * 3 * GRAVITY / (1.225 * 1.2 * 2))
    speed = -trace.speed(*corners("falling", 3))[:, 2]
    assert_allclose(speed, terminal * np.tanh(GRAVITY * trace.time / terminal), rtol=1e-3)
    assert_allclose(speed[-1], terminal, rtol=1e-6)


def test_a_closed_body_pays_for_front_and_back_by_the_plate_coefficient():
    model = in_space(parts(box("b", (0, 0, 0), (2, 1, 0.5), skin={"dragCoef": 10})), plate_coefficient=1.28)
    assert_allclose(jax.jit(drag_area)(model), 2 * 0.1 * 1.28)


def test_noncollidable_triangles_feel_air_under_the_game_rules():
    model = in_space(parts(plate("p", (0, 0, 0), RIGHT, triangleType="NONCOLLIDABLE")), rules="game")
    assert_allclose(jax.jit(drag_area)(model), 2 * 1.2)


def test_generated_tyre_triangles_keep_their_drag():
    source = parts(nodes=[["inner", 0, 0, 0], ["outer", 0.2, 0, 0], ["arm", 0, 0.2, 0]])
    source["specimen"]["pressureWheels"] = [
        ["name", "hubGroup", "group", "node1:", "node2:", "nodeS", "nodeArm:", "wheelDir"],
        ["W", "rim", "tyre", "inner", "outer", 9999, "arm", 1, {"radius": 0.3, "pressurePSI": 30}],
    ]
    documented, game = (in_space(source, rules=rules).params.aero.drag for rules in ("documented", "game"))
    assert_allclose(np.unique(documented), [10, 20, 50])
    assert_allclose(documented, game)


def test_optional_silences_a_missing_node():
    whole = plate("p", (0, 0, 0))
    with pytest.warns(UserWarning, match="absent"):
        in_space(parts(whole, triangles=[["p0", "p1", "absent"]]))
    with np.testing.assert_no_warnings():
        model = in_space(parts(whole, triangles=[["p0", "p1", "absent", {"optional": True}]]))
    assert len(model.params.aero.drag) == 1
