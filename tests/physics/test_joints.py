"""Hydros, thrusters, torsion bars, rails and L-beams."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import FIXED, STEP, corners, drive, in_space, parts, rows_of, run, upright

import jaxbeam

TIME = STEP * np.arange(2000)
ANGLE = 0.5 * np.sin(2 * np.pi * TIME)
HYDROS = {
    "plain": {},
    "factor": {"factor": -0.2},
    "metres": {"extentFactor": 0.1},
    "limits": {"inLimit": 0.9, "outLimit": 1.3, "inputInLimit": -0.25, "inputOutLimit": 2},
    "scaled": {"factor": 0.2, "inputFactor": 0.5},
    "slow": {"inRate": 0.1, "outRate": 0.3},
    "other channel": {"factor": 0.2, "inputSource": "throttle"},
}
KNEE = 1 - 0.1 * 0.875 / 1.125  # of "limits", whose range has its middle at 0.875
BARS = {
    "bar": {"spring": 200, "damp": 3},
    "two way": {"spring": 200, "spring2": 600},
    "wound": {"spring": 200, "precompressionAngle": 0.2, "precompressionTime": 0.5},
    "yields": {"spring": 200, "deform": 40},
    "shears": {"spring": 200, "strength": 60},
    "unhinged": {"spring": 200},
    "driven": {"spring": 200, "factor": 0.3, "section": "torsionHydros"},
}
SLIDES = {
    "open": ({}, {}),
    "capped": ({"capped": True}, {}),
    "loose": ({}, {"tolerance": 0.05}),
    "weak": ({}, {"strength": 50}),
    "detached": ({}, {"attached": False}),
}
WEAK_LINK = {"beamSpring": 1000, "beamDamp": 0, "beamStrength": 1, "beamPrecompression": 0.5}
LIGHT = {"nodeWeight": 2}


def bar(name, section="torsionbars", **keys):
    """The axis is along z, and the last node turns about it at 0.5 m."""
    places = (1, 0, 0), (0, 0, 0), (0, 0, 1), (0.5, 0, 1)
    nodes = [[f"{name}{i}", *place, FIXED if i < 3 else {}] for i, place in enumerate(places)]
    return {"nodes": nodes, section: [[*corners(name, 4), keys]]}


def slide(name, rail, keys, ends=FIXED):
    """A rail from x = -1 to 1 with a joint at 0.2, and a node on it at 0."""
    links = corners(name, 3)
    return {
        "nodes": [
            *([own, x, 0, 0, ends] for own, x in zip(links, (-1, 0.2, 1), strict=True)),
            [name, 0, 0, 0],
        ],
        "rails": {name: {"links:": links, **rail}},
        "slidenodes": [[name, name, {"spring": 1000, **keys}]],
    }


def elbow(name, node, **keys):
    places = (1, 0, 0), (0, 1, 0), (0, 0, 0)
    keys = {"beamType": "|LBEAM", "id3:": f"{name}2", "beamSpring": 1000, "beamDamp": 0, "name": name, **keys}
    nodes = [[f"{name}{i}", *place, node] for i, place in enumerate(places)]
    return {"nodes": nodes, "beams": [[f"{name}0", f"{name}1", keys]]}


@pytest.fixture(scope="module")
def driven():
    spring = {"section": "hydros", "beamSpring": 1000, "beamDamp": 0}
    model = in_space(
        parts(
            *(upright(name, 0, FIXED, **spring, **keys) for name, keys in HYDROS.items()),
            *(bar(name, **keys) for name, keys in BARS.items()),
            *(slide(name, *keys) for name, keys in SLIDES.items()),
            elbow("bent", {}, springExpansion=4000),
            elbow("stretched", {}, beamDamp=50),
            nodes=[["aim", 0, 3, 4, FIXED], ["rocket", 0, 0, 0], ["capped rocket", 0, 0, 0]],
            beams=[["unhinged1", "unhinged2", WEAK_LINK]],
            thrusters=[
                ["aim", "rocket", {"control": "throttle", "factor": 100}],
                ["aim", "capped rocket", {"control": "throttle", "factor": 100, "thrustLimit": 30}],
            ],
        ),
        smoothing=0,
    )
    turn = np.c_[np.cos(ANGLE) - 1, np.sin(ANGLE), 0 * TIME]
    paths = {f"{name}3": 0.5 * turn for name in BARS} | dict.fromkeys(SLIDES, TIME[:, None] * [2, 0.2, 0])
    paths |= {"bent0": turn, "bent1": 0 * turn, "bent2": 0 * turn}
    paths |= {"stretched0": TIME[:, None] * [1, 0, 0], "stretched1": 0 * turn, "stretched2": 0 * turn}
    commands = {"steering": np.where(TIME < 0.4, 0.5, -0.5), "throttle": np.full(len(TIME), 0.8)}
    controls = np.stack([commands[name] for name in model.structure.channels], axis=1)
    return drive(model, paths, controls), controls


@pytest.fixture(scope="module")
def trace(driven):
    return driven[0]


@pytest.fixture(scope="module")
def forces(driven):
    """The force on a node along the driven run, from a step out of each state without the drive."""
    trace, controls = driven

    def change(state, control):
        return jaxbeam.step(trace.model, state, jaxbeam.Inputs(controls=control)).velocity - state.velocity

    force = np.asarray(jax.jit(jax.vmap(change))(trace.states, controls)) * 25 / STEP
    return lambda name: force[:, rows_of(trace.model, name)[0]]


def torque(forces, name):
    """With which the bar resists."""
    return 0.5 * (forces(f"{name}3") * np.c_[np.sin(ANGLE), -np.cos(ANGLE), 0 * TIME]).sum(axis=1)


@pytest.mark.parametrize(
    ("name", "out", "back"),
    [
        ("plain", 1.5, 0.5),
        ("factor", 0.9, 1.1),
        ("metres", 1.05, 0.95),
        ("limits", 1.3 - 1.5 * (1.3 - KNEE) / 2, 0.9),
        ("scaled", 1.1, 0.9),
        ("slow", 1.12, 1.06),
        ("other channel", 1.16, 1.16),
    ],
)
def test_a_hydro_follows_its_input(trace, name, out, back):
    assert_allclose(1 - trace.tension(name)[[799, -1]] / 1000, [out, back], atol=1e-9)


def test_a_hydro_moves_at_its_rate(trace):
    assert_allclose(np.diff(trace.tension("plain")[:400]) / 1000 / STEP, -2)


def test_a_thruster_pushes_its_second_node_towards_its_first(trace):
    assert_allclose(trace.force("rocket", "capped rocket")[10], [[0, 48, 64], [0, 18, 24]], atol=1e-9)


def test_a_torsion_bar_is_a_spring_and_a_damper_on_the_angle(forces):
    assert_allclose(torque(forces, "bar"), 200 * ANGLE + 3 * np.diff(ANGLE, prepend=0) / STEP, atol=1e-4)
    assert_allclose(torque(forces, "two way"), np.where(ANGLE > 0, 200, 600) * ANGLE, atol=1e-6)


def test_a_torsion_bar_is_wound_by_precompression_or_by_an_input(forces):
    assert_allclose(torque(forces, "wound"), 200 * (ANGLE - np.minimum(0.4 * TIME, 0.2)), atol=1e-6)
    assert_allclose(torque(forces, "driven"), 200 * (ANGLE - np.where(TIME < 0.4, 0.15, -0.15)), atol=1e-6)


def test_a_torsion_bar_yields_and_breaks(forces):
    assert_allclose(torque(forces, "yields")[[500, 1500]], [40, -40])
    assert 59.5 < torque(forces, "shears").max() <= 60
    assert_allclose(torque(forces, "shears")[500:], 0, atol=1e-9)


def test_a_torsion_bar_fails_with_a_beam_along_it(forces):
    assert torque(forces, "unhinged")[5] > 1
    assert_allclose(torque(forces, "unhinged")[11:], 0, atol=1e-9)


def test_a_slide_node_is_pulled_to_the_nearest_point_of_its_rail(forces):
    across = -200 * TIME[:, None] * [0, 1, 0]
    assert_allclose(forces("open"), across, atol=1e-6)
    assert_allclose(
        forces("capped"), across - 1000 * np.maximum(2 * TIME - 1, 0)[:, None] * [1, 0, 0], atol=1e-6
    )
    assert_allclose(forces("loose")[:, 1], np.minimum(50 - 200 * TIME, 0), atol=1e-6)
    assert_allclose(forces("weak")[[490, 510, -1], 1], [-49, 0, 0], atol=1e-6)
    assert not forces("detached").any()


def test_an_l_beam_resists_the_angle_and_not_the_arms_length(trace):
    stretch = 2 * np.sin((np.pi / 2 - ANGLE) / 2) - np.sqrt(2)
    assert_allclose(trace.tension("bent"), np.where(stretch > 0, 4000, 1000) * stretch, atol=1e-6)
    assert_allclose(trace.tension("stretched"), 0, atol=1e-6)


@pytest.fixture(scope="module")
def tumbling():
    free_bar = bar("bar", spring=50)
    free_bar["nodes"] = [[*row[:4], LIGHT] for row in free_bar["nodes"]]
    model = in_space(parts(free_bar, elbow("elbow", LIGHT), slide("slide", {"capped": True}, {}, LIGHT)))
    random = np.random.default_rng(0)
    return run(model, 1, velocity={name: random.normal(0, 0.2, 3) for name in model.structure.node_names})


@pytest.mark.parametrize("names", [corners("bar", 4), corners("elbow", 3), [*corners("slide", 3), "slide"]])
def test_joints_keep_momentum_and_spin_and_add_no_energy(tumbling, names):
    rows = rows_of(tumbling.model, *names)
    position, velocity = tumbling.position[:, rows], tumbling.velocity[:, rows]
    momentum = np.asarray(tumbling.model.params.nodes.mass)[rows, None] * velocity
    assert np.abs(tumbling.force(*names)).max() > 1
    assert np.ptp(momentum.sum(axis=1), axis=0).max() < 1e-10
    assert np.ptp(np.cross(position, momentum).sum(axis=1), axis=0).max() < 1e-9
    kinetic = (momentum * velocity).sum(axis=(1, 2))
    assert kinetic.max() < 1.01 * kinetic[0]
