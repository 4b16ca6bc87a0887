"""How a hydro's keys turn an input into a length or an angle."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import FIXED, in_space, parts, upright

import jaxbeam
from jaxbeam.physics.hydros import Actuation, commanded

INPUTS = np.array([-1, -0.5, 0, 0.5, 1])
LIMITS = {"inLimit": 0.8, "outLimit": 1.2}
ONE_WAY = {"inputInLimit": 0, "inputOutLimit": 1}
TOWER = [["a", 1, 0, 0], ["b", 0, 0, 0], ["c", 0, 0, 2], ["d", 0, 1, 2]]


def settings(section, all_keys, inputs):
    """(inputs, rows): the length ratio or the angle that each row is sent to. A hydro is 2 m long."""
    ends = "bc" if section == "hydros" else "abcd"
    params = in_space(parts(nodes=TOWER, **{section: [[*ends, keys] for keys in all_keys]})).params
    if section == "hydros":
        return np.asarray(commanded(params.beams.hydro.actuation, inputs[:, None], 1.0))
    return np.asarray(commanded(params.torsion_bars.actuation, inputs[:, None], 0.0))


@pytest.mark.parametrize(
    ("section", "keys", "expected"),
    [
        ("hydros", {"factor": 0.1, "inputFactor": -1}, [0.9, 0.95, 1, 1.05, 1.1]),
        ("hydros", {**LIMITS, "inputFactor": 2}, [0.8, 0.9, 1, 1.1, 1.2]),
        ("hydros", {**LIMITS, **ONE_WAY}, [0.8, 0.8, 0.8, 1, 1.2]),
        ("hydros", {**LIMITS, "inputCenter": 0.5}, [0.8, 0.9, 1, 1.1, 1.2]),
        ("hydros", {"inLimit": 0.85, "outLimit": 1.1, "inputFactor": -1}, [1.1, 1.05, 1, 0.925, 0.85]),
        ("hydros", {"inLimit": 1, "outLimit": 1.5, **ONE_WAY}, [1, 1, 1, 1.25, 1.5]),
        ("hydros", {"extentFactor": -0.2, "factor": 5, **ONE_WAY}, [1.1, 1.1, 1.1, 1, 0.9]),
        ("hydros", {**LIMITS, "inputFactor": 0}, [1, 1, 1, 1, 1]),
        ("torsionHydros", {}, INPUTS),
        ("torsionHydros", {"inLimit": -0.2, "outLimit": 0.2}, 0.2 * INPUTS),
        ("torsionHydros", {"extentFactor": 0.3, "inputFactor": -1}, 0.3 * INPUTS),
        ("torsionHydros", {"inLimit": 0, "outLimit": 0.4, **ONE_WAY}, [0, 0, 0, 0.2, 0.4]),
    ],
)
def test_the_setting_at_five_inputs(section, keys, expected):
    assert_allclose(settings(section, [keys], INPUTS)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize(("section", "neutral"), [("hydros", 1), ("torsionHydros", 0)])
def test_any_keys_give_two_lines_between_the_limits(section, neutral):
    random, inputs = np.random.default_rng(14), np.linspace(-3, 3, 61)
    all_keys, expected = [], []
    for _ in range(200):
        first, centre, last = np.sort(random.uniform(-2, 2, 3))
        low, high = neutral - random.uniform(0, 0.5), neutral + random.uniform(0, 0.5)
        gain, factor = random.uniform(-3, 3), random.uniform(-0.5, 0.5)
        keys = {"inputInLimit": first, "inputCenter": centre, "inputOutLimit": last, "inputFactor": gain}
        keys |= {"inLimit": low, "outLimit": high}
        if random.random() < 0.3:
            keys["factor"], gain, low, high = factor, factor, neutral - abs(factor), neutral + abs(factor)
        first, centre, last = np.sort(gain * np.array([first, centre, last]))
        knee = np.interp(centre, [first, (first + last) / 2, last], [low, neutral, high])
        all_keys.append({key: float(value) for key, value in keys.items()})
        expected.append(np.interp(gain * inputs, [first, centre, last], [low, knee, high]))
    assert_allclose(settings(section, all_keys, inputs).T, expected, atol=1e-9)


@pytest.mark.parametrize("first_centre_last", [(0, 0, 1), (-1, 0, 0), (0.5, 0, 1), (0, 0, 0)])
def test_gradients_are_finite_with_the_centre_at_an_end(first_centre_last):
    first, centre, last = first_centre_last
    actuation = Actuation(*np.float32([first, last, centre, 0.8, 1.2]))
    slopes = jax.grad(lambda given: commanded(given, np.float32(INPUTS), 1.0).sum())(actuation)
    assert np.isfinite(jax.tree.leaves(slopes)).all()


def test_no_input_is_an_input_of_zero():
    keys = {"beamSpring": 1000, "beamDamp": 0, "inRate": 1000, **LIMITS, **ONE_WAY}
    model = in_space(parts(upright("ram", 0, FIXED, section="hydros", **keys)))
    assert_allclose(jaxbeam.step(model, jaxbeam.initial_state(model)).beams.hydro_ratio, 0.8)


def test_a_thruster_with_no_control_is_off():
    thrusters = [["a", "b", {"factor": 1e3}], ["c", "d", {"factor": 50, "control": "steering"}]]
    model = in_space(parts(nodes=TOWER, thrusters=thrusters))
    state = jaxbeam.step(model, jaxbeam.initial_state(model), jaxbeam.Inputs(controls=np.ones(1)))
    assert_allclose(state.velocity * 25 / 0.0005, [[0, 0, 0]] * 3 + [[0, -50, 0]], atol=1e-9)
