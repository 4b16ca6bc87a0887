"""BOUNDED beams, against BeamNG's page on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from specimens import STEP, drive, in_space, law, parts, run, upright, with_world

import jaxbeam

STOP = {"beamSpring": 0, "beamDamp": 0, "beamLimitSpring": 1e5, "beamLimitDamp": 0, "boundZone": 0.01}
DAMPER = {"beamSpring": 0, "beamDamp": 1000}
SPLIT = {"beamDampVelocitySplit": 0.1}
FOUR_SLOPES = {
    **DAMPER, **SPLIT, "beamDampRebound": 3000, "beamDampFast": 400, "beamDampReboundFast": 5000,
    "beamDampVelocitySplitRebound": 0.2,
}  # fmt: skip
SPECIMENS = {
    **{f"long {ratio}": {**STOP, "beamLongBound": ratio} for ratio in (0, 0.5, 1)},
    **{f"short {ratio}": {**STOP, "beamShortBound": ratio} for ratio in (0, 0.5, 1)},
    "negative": {**STOP, "beamLongBound": -0.2},
    "ranges": {
        **STOP, "beamLongBound": 0.1, "beamShortBound": 0.1, "longBoundRange": 0.5, "shortBoundRange": 0.5,
    },
    "blend": {
        "beamSpring": 2000, "beamDamp": 100, "beamLimitSpring": 50000, "beamLimitDamp": 900,
        "beamLimitDampRebound": 300, "beamLongBound": 0.1, "beamShortBound": 0.2, "boundZone": 0.05,
    },
    "limit damp": {**STOP, "beamLimitSpring": 0, "beamLimitDamp": 700, "beamLongBound": 0.1},
    "defaults": {"beamSpring": 0, "beamDamp": 0},
    "preloaded": {**STOP, "beamSpring": 1000, "beamPrecompression": 1.2, "beamShortBound": 0.1},
    "four slopes": FOUR_SLOPES,
    "one slope": {**DAMPER, **SPLIT},
    "rebound": {**DAMPER, **SPLIT, "beamDampRebound": 3000},
    "fast": {**DAMPER, **SPLIT, "beamDampFast": 200},
    "no split": {**DAMPER, "beamDampFast": 200, "beamDampReboundFast": 300},
    "one split": {**DAMPER, **SPLIT, "beamDampFast": 200, "beamDampReboundFast": 300},
    "zero": {**DAMPER, **SPLIT, "beamDampRebound": 0},
    "filtered": {**FOUR_SLOPES, "dampCutoffHz": 20},
    "filtered normal": {**DAMPER, "beamType": "|NORMAL", "dampCutoffHz": 20, "beamDampRebound": 5},
    "breaks": {**DAMPER, "beamSpring": 1e5, "beamStrength": 500},
    "sprung": {
        **FOUR_SLOPES, "beamSpring": 2e4, "beamLimitSpring": 2e5, "shortBoundRange": 0.03, "boundZone": 0.02,
    },
}  # fmt: skip

# The page's examples, with their values and their use of modifier rows.
EXAMPLES = """{"examples": {"slotType": "main",
"nodes": [["id", "posX", "posY", "posZ"], {"nodeWeight": 20}, ["hub", 0, 0, 0], ["top", 0, 0, 1]],
"beams": [["id1:", "id2:"],
    {"beamType": "|BOUNDED" "beamPrecompression": 1.0, "beamShortBound": 1.0 "beamLongBound": 1.0},
    {"beamLimitSpring": 0, "beamLimitDamp": 0, "beamSpring": 0},
    {"name": "road", "beamDamp": 850, "beamDeform": 12000, "beamStrength": 140000},
    ["hub", "top", {"dampCutoffHz": 500, "beamDampRebound": 1700}],
    {"name": "steering", "beamDamp": 100, "beamDeform": 15120, "beamStrength": 37800},
    ["hub", "top", {"dampCutoffHz": 1000, "beamDampFast": 1000, "beamDampVelocitySplit": 0.1}],
    {"name": "rally", "beamDamp": 3700},
    ["hub", "top", {"dampCutoffHz": 500, "beamDampVelocitySplit": 0.35, "beamDampFast": 2500,
        "beamDampRebound": 0, "beamDampReboundFast": 0}],
    {"beamDamp": 0},
    ["hub", "top", {"dampCutoffHz": 500, "beamDampVelocitySplit": 0.25, "beamDampFast": 0,
        "beamDampRebound": 6700, "beamDampReboundFast": 3400}],
    {"beamLimitDamp": 15000, "beamLimitSpring": 15000},
    ["hub", "top", {"dampCutoffHz": 250, "shortBoundRange": 0.03, "longBoundRange": 2, "boundZone": 0.01,
        "beamLimitDampRebound": 1000}],
    {"name": "cargo", "cargoGroup": "tank", "beamLimitDamp": 0},
    ["hub", "top", {"beamLongBoundFunction": "=0.1*(1-$load/1000)",
        "beamShortBoundFunction": "=0.3*(1-$load/1000)",
        "beamLimitSpringFunction": "=100*$load*($load/1000)+80000",
        "beamLimitDampFunction": "=0.3*$load*($load/1000)+100"}],
]}}"""
RATES = np.linspace(-0.99, 0.99, 34)
TIME = STEP * np.arange(2000)
STROKE = 0.01 * np.sin(2 * np.pi * 5 * TIME)


def damper(rate, bump, rebound, bump_fast, rebound_fast, bump_split, rebound_split):
    knees = -bump * bump_split, rebound * rebound_split
    speeds = [-bump_split - 10, -bump_split, 0, rebound_split, rebound_split + 10]
    return np.interp(
        rate, speeds, [knees[0] - 10 * bump_fast, knees[0], 0, knees[1], knees[1] + 10 * rebound_fast]
    )


@pytest.fixture(scope="module")
def model():
    pieces = [
        upright(name, x, **{"beamType": "|BOUNDED", **keys})
        for x, (name, keys) in enumerate(SPECIMENS.items())
    ]
    return in_space(parts(*pieces))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    path = tmp_path_factory.mktemp("bounded") / "examples.jbeam"
    path.write_text(EXAMPLES)
    return jaxbeam.load(path)


@pytest.fixture(scope="module")
def stroked(model):
    return drive(with_world(model, smoothing=0), dict.fromkeys(SPECIMENS, STROKE))


@pytest.mark.parametrize(
    ("name", "bound"),
    [("long 0", 0), ("long 0.5", 0.5), ("long 1", 1), ("negative", 0), ("ranges", 0.5)],
)
def test_the_long_bound_is_where_the_limit_begins(model, name, bound):
    assert_allclose(law(model, name, [bound - 0.001, bound + 0.02]), [0, 1e5 * (bound + 0.02)], atol=1e-6)


@pytest.mark.parametrize(("name", "bound"), [("short 0", 0), ("short 0.5", 0.5), ("ranges", 0.5)])
def test_the_short_bound_is_where_the_limit_begins(model, name, bound):
    assert_allclose(law(model, name, [0.001 - bound, -bound - 0.02]), [0, -1e5 * (bound + 0.02)], atol=1e-6)


def test_a_short_bound_of_one_frees_the_whole_length(model):
    assert_allclose(law(model, "short 1", [-0.5, -0.999]), 0)


def test_a_ratio_scales_with_the_length_and_a_range_does_not():
    keys = {**STOP, "beamType": "|BOUNDED"}
    beams = [["a", "b", {**keys, "name": name, name: 0.5}] for name in ("beamLongBound", "longBoundRange")]
    short = in_space(parts(nodes=[["a", 0, 0, 0], ["b", 0, 0, 0.4]], beams=beams))
    lengths = np.array([0.59, 0.62, 0.89, 0.92])
    assert_allclose(law(short, "beamLongBound", lengths - 1), [0, 22000, 49000, 52000])
    assert_allclose(law(short, "longBoundRange", lengths - 1), [0, 0, 0, 52000])


@pytest.mark.parametrize(("rate", "limit_damp"), [(-0.5, 900), (0.5, 300)])
def test_spring_and_damping_blend_across_the_bound_zone(model, rate, limit_damp):
    travel = np.arange(-0.305, 0.2, 0.01)
    share = np.interp(travel, [-0.25, -0.2, 0.1, 0.15], [1, 0, 0, 1])
    expected = (1 - share) * (2000 * travel + 100 * rate) + share * (50000 * travel + limit_damp * rate)
    assert_allclose(law(model, "blend", travel, rate), expected, atol=1e-9)


def test_limit_damping_serves_both_ways_without_a_rebound_value(model):
    assert_allclose(law(model, "limit damp", 0.2, [-1, 1]), [-700, 700])


def test_the_limit_defaults_are_one_and_the_zone_a_metre(model):
    assert_allclose(law(model, "defaults", [0.9, 1.5, 2.5], 2), [0, 0.5 * 3.5, 4.5])


def test_bounds_count_from_the_placed_length_and_the_spring_from_the_rest_length(model):
    assert_allclose(law(model, "preloaded", [0, -0.099, -0.12]), [-200, -299, -1e5 * 0.32])


@pytest.mark.parametrize(
    ("name", "curve"),
    [
        ("four slopes", (1000, 3000, 400, 5000, 0.1, 0.2)),
        ("one slope", (1000, 1000, 1000, 1000, 0.1, 0.1)),
        ("rebound", (1000, 3000, 1000, 3000, 0.1, 0.1)),
        ("fast", (1000, 1000, 200, 1000, 0.1, 0.1)),
        ("no split", (1000, 1000, 1000, 1000, 0.1, 0.1)),
        ("one split", (1000, 1000, 200, 300, 0.1, 0.1)),
        ("zero", (1000, 0, 1000, 0, 0.1, 0.1)),
    ],
)
def test_the_damper_curve_and_its_fall_backs(model, name, curve):
    assert_allclose(law(model, name, 0, RATES), damper(RATES, *curve), atol=1e-9)


def test_the_step_uses_the_same_damper_curve(stroked):
    rate = np.diff(STROKE, prepend=0) / STEP
    assert_allclose(stroked.tension("four slopes"), damper(rate, 1000, 3000, 400, 5000, 0.1, 0.2), atol=1e-6)


def test_the_cutoff_filters_the_rate_before_the_curve(stroked):
    angle = 2 * np.pi * 20 * STEP
    rate = lfilter([angle], [1 + angle, -1], np.diff(STROKE, prepend=0) / STEP)
    assert_allclose(stroked.tension("filtered"), damper(rate, 1000, 3000, 400, 5000, 0.1, 0.2), atol=1e-6)
    assert_allclose(stroked.tension("filtered normal"), 1000 * rate, atol=1e-6)


def test_the_keys_of_a_standard_beam_also_apply(stroked):
    assert 490 < stroked.tension("breaks").max() <= 500
    assert not stroked.tension("breaks")[100:].any()


def test_a_mass_thrown_into_its_bump_stop_follows_scipy(model):
    def motion(_, state):
        travel, rate = state
        share = np.clip((-travel - 0.03) / 0.02, 0, 1)
        free = 2e4 * travel + damper(rate, 1000, 3000, 400, 5000, 0.1, 0.2)
        return rate, -((1 - share) * free + share * (2e5 * travel + rate)) / 100

    trace = run(model, 0.5, velocity={"sprung": (0, 0, -1.5)})
    expected = solve_ivp(motion, (0, 0.5), (0, -1.5), t_eval=trace.time, rtol=1e-8, atol=1e-10).y[0]
    assert expected.min() < -0.045
    assert_allclose(trace.at("sprung")[:, 2] - 1, expected, atol=4e-4)


@pytest.mark.parametrize(
    ("name", "curve"),
    [
        ("road", (850, 1700, 850, 1700, 1, 1)),
        ("steering", (100, 100, 1000, 100, 0.1, 0.1)),
        ("rally", (3700, 6700, 2500, 3400, 0.35, 0.25)),
    ],
)
def test_the_example_dampers(examples, name, curve):
    force = law(examples, name, 0.01, RATES)
    assert_allclose(force, damper(RATES, *curve))
    assert (np.diff(force) > 0).all()


def test_the_example_hydraulic_bump_stop(examples):
    stop = law(examples, "rally", [-0.029, -0.035, -0.05, -0.05, 0.9], [-1, -1, -1, 1, 1])
    stop -= law(examples, "rally", 0, [-1, -1, -1, 1, 1])
    assert_allclose(stop, [0, -0.5 * (15000 * 0.035 + 15000), -750 - 15000, -750 + 1000, 0], atol=1e-6)


def test_with_no_cargo_stated_the_plain_keys_are_in_force(examples):
    assert_allclose(law(examples, "cargo", [0.5, 2.5]), [0, 15000 * 2.5])


@pytest.mark.filterwarnings("error")
def test_several_bounded_beams_on_one_pair_raise_no_warning():
    bounded = ["a", "b", {"beamType": "|BOUNDED"}]
    model = in_space(parts(nodes=[["a", 0, 0, 0], ["b", 0, 0, 1]], beams=[bounded] * 3))
    assert len(model.structure.beam_names) == 3
