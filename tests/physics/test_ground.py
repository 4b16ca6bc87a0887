"""Nodes on the ground: contact, friction, slopes and height maps."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator
from specimens import GRAVITY, STEP, box, corners, friction, on_earth, parts, rows_of, run, with_world

import jaxbeam
from jaxbeam.physics.ground import Ground
from jaxbeam.records import with_lane_axis

GRIPS = {
    "plain": ({}, friction),
    "grippy": ({"frictionCoef": 1.5}, lambda speed: 1.5 * friction(speed)),
    "sliding": ({"frictionCoef": 0.8, "slidingFrictionCoef": 0.5}, lambda speed: friction(speed, 0.8, 0.34)),
    "stribeck": ({"stribeckExponent": 3, "stribeckVelMult": 2}, lambda speed: friction(speed, 1, 0.68, 8, 3)),
    "loaded": (
        {"noLoadCoef": 1.4, "loadSensitivitySlope": 0.001, "fullLoadCoef": 0.5},
        lambda speed: (1.4 - 0.025 * GRAVITY) * friction(speed),
    ),
    "overloaded": (
        {"noLoadCoef": 1.4, "loadSensitivitySlope": 0.01, "fullLoadCoef": 0.5},
        lambda speed: 0.5 * friction(speed),
    ),
    "frictionless": ({"frictionCoef": 0}, lambda speed: 0 * speed),
}
HALF_GRIP = {"frictionCoef": 0.5}
YARD = parts(
    box("block", (0, 0, 0.1), (1, 1, 0.2), HALF_GRIP),
    nodes=[
        *([name, 0, 0, 0, keys] for name, (keys, _) in GRIPS.items()),
        ["dropped", 0, 0, 1],
        ["feather", 0, 0, 0, {"nodeWeight": 0.03}],
        ["buried", 0, 0, -0.2],
        ["ghost", 0, 0, 0, {"collision": False}],
        ["not static", 0, 0, 0, {"staticCollision": False}],
    ],
)


def slowing(grip, start, times):
    speed = solve_ivp(lambda _, v: -GRAVITY * grip(v), times[[0, -1]], [start], t_eval=times, rtol=1e-8).y[0]
    return np.maximum(speed, 0)


@pytest.fixture(scope="module")
def level():
    return run(on_earth(YARD), 2, velocity=dict.fromkeys(GRIPS, (6, -8, 0)))


def test_a_node_falls_freely_and_stops_dead_on_rigid_ground(level):
    expected = np.maximum(1 - 0.5 * GRAVITY * level.time * (level.time + STEP), 0)
    assert_allclose(level.at("dropped")[:, 2], expected, atol=1e-6)
    assert_allclose(level.loads.ground_load[-1, rows_of(level.model, "dropped")], 25 * GRAVITY)


def test_a_node_placed_under_the_ground_is_not_shot_out(level):
    assert level.speed("buried")[:, 2].max() <= 1 + 1e-9
    assert level.at("buried")[:, 2].max() < 0.06
    assert_allclose(level.at("buried")[-1], 0, atol=1e-6)


@pytest.mark.parametrize("name", ["ghost", "not static"])
def test_a_node_without_collision_falls_through(level, name):
    assert_allclose(level.speed(name)[:, 2], -GRAVITY * level.time)


@pytest.mark.parametrize("name", GRIPS)
def test_a_sliding_node_slows_by_its_friction_keys(level, name):
    expected = slowing(GRIPS[name][1], 10, level.time)
    assert_allclose(level.speed(name), expected[:, None] * [0.6, -0.8, 0], atol=3e-3)


@pytest.mark.parametrize(
    ("ground", "curve"),
    [
        ("ICE", (0.4, 0.2, 0.2, 1.75, 0)),
        ("asphalt_wet", (0.8, 0.5, 3)),
        ("Mud", (0.6, 0.4, 6, 1.75, 0.01)),
        ("DIRT_DUSTY", (0.75, 0.65, 2, 1.75, 0.004)),
    ],
)
def test_the_ground_model_sets_the_friction(ground, curve):
    trace = run(on_earth(YARD, ground=ground), 2, velocity={"plain": (8, 0, 0)})
    assert_allclose(
        trace.speed("plain")[:, 0], slowing(lambda v: friction(v, *curve), 8, trace.time), atol=3e-3
    )


def test_an_unknown_ground_is_refused_with_the_nearest_name():
    with pytest.raises(jaxbeam.InputError, match='Did you mean "gravel"'):
        on_earth(YARD, ground="gravle")


def on_a_slope(slope, **settings):
    """The yard, turned to lie on ground that rises along X."""
    model = on_earth(YARD, slope=(slope, 0), **settings)
    cosine, sine = np.array([1, slope]) / np.hypot(1, slope)
    turned = np.asarray(model.params.nodes.position) @ [[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]]
    return run(
        replace(model, params=replace(model.params, nodes=replace(model.params.nodes, position=turned))), 2
    )


@pytest.mark.parametrize("contact", ["rigid", "compliant"])
def test_a_block_holds_on_a_slope_below_its_static_friction(contact):
    trace = on_a_slope(0.4, contact=contact, contact_stiffness=1e5)
    downhill = trace.at(*corners("block")[::2]) @ [1, 0, 0.4]
    assert np.ptp(downhill[100:]) < 1e-6  # by then it has stopped hopping


@pytest.mark.parametrize(("slope", "slides"), [(0.98, False), (1.02, True)])
def test_a_node_lets_go_at_its_static_friction(slope, slides):
    assert (np.abs(on_a_slope(slope).speed("plain")[-1]).max() > 1e-9) == slides


def test_a_block_slides_down_a_steeper_slope_at_the_right_rate():
    trace, (cosine, sine) = on_a_slope(0.75), (0.8, 0.6)
    speed = slowing(lambda v: 0.5 * friction(v) * cosine - sine, 0, trace.time)
    assert speed[-1] > 4
    assert_allclose(trace.speed(*corners("block")), -speed[:, None] * [cosine, 0, sine], atol=0.01)


def test_compliant_ground_is_a_spring_under_each_node():
    trace = on_a_slope(1e-12, contact="compliant", contact_stiffness=5e4)
    assert_allclose(trace.at("plain")[100:, 2].mean(), -25 * GRAVITY / 5e4, rtol=0.02)
    # A light node rests in the 2 mm ramp, which acts on its predicted depth, and does not chatter.
    fall = GRAVITY * STEP**2
    assert_allclose(
        trace.at("feather")[100:, 2], 2e-3 + fall - np.sqrt(8e-3 * (0.03 * GRAVITY / 5e4 + fall)), 1e-5
    )
    sharp = run(with_world(trace.model, smoothing=0), 2)
    assert_allclose(sharp.at("feather")[-1, 2], -0.03 * GRAVITY / 5e4)


def test_moving_ground_carries_a_node_and_lets_it_fly():
    time = STEP * np.arange(1000)
    height = np.interp(time, [0, 0.2, 0.5], [0, 0.2, 0.2])[:, None]
    inputs = jaxbeam.Inputs(ground_height=height, ground_speed=np.diff(height, axis=0, append=0.2) / STEP)
    trace = run(on_earth(parts(nodes=[["n", 0, 0, 0]])), 0.5, 1000, inputs=inputs)
    flight = np.maximum(time - 0.2, 0)
    assert_allclose(
        trace.at("n")[:, 2], height[:, 0] + np.maximum(flight - GRAVITY / 2 * flight**2, 0), atol=6e-4
    )


def test_a_height_map_is_bilinear_and_level_beyond_its_edges():
    random = np.random.default_rng(0)
    heights, points = random.normal(size=(6, 4)), random.uniform(-2, 4, (2, 300, 1))
    grid = jaxbeam.HeightMap(heights, np.array([-1.0, 0.5]), np.diag([2.0, 1.0]))
    ground = on_earth(parts(nodes=[["n", 0, 0, 0]]), height_map=grid).params.ground
    height, normal = Ground(with_lane_axis(ground)).shape(np.r_[points, points[:1]])
    inside = RegularGridInterpolator((np.linspace(-1, 1.5, 6), np.linspace(0.5, 3.5, 4)), heights)

    def expected(shift):
        return inside(np.clip(points[..., 0].T + shift, [-1, 0.5], [1.5, 3.5]))

    assert_allclose(height[:, 0], expected(0), atol=1e-12)
    slopes = np.transpose([(expected(shift) - expected(-shift)) / 2e-7 for shift in 1e-7 * np.eye(2)])
    assert_allclose(-(normal[:2, :, 0] / normal[2, :, 0]).T, slopes, atol=1e-6)


def test_a_frictionless_node_swings_in_a_profiles_valley_like_a_pendulum():
    distance = np.linspace(-1, 1, 2001)
    valley = jaxbeam.HeightMap(
        2 - np.sqrt(4 - distance[:, None] ** 2), np.array([0, -1.0]), np.array([[0, 1000.0], [0, 0]])
    )
    bob = ["bob", 7, 2 * np.sin(0.2), 2 - 2 * np.cos(0.2), {"frictionCoef": 0}]
    trace = run(on_earth(parts(nodes=[bob]), height_map=valley), 3)
    swing = solve_ivp(
        lambda _, s: (s[1], -GRAVITY / 2 * np.sin(s[0])), (0, 3), (0.2, 0), t_eval=trace.time, rtol=1e-8
    )
    angle = swing.y[0]
    assert_allclose(
        trace.at("bob"), np.c_[7 + 0 * angle, 2 * np.sin(angle), 2 - 2 * np.cos(angle)], atol=1e-3
    )
