"""NORMAL, SUPPORT, ANISOTROPIC and PRESSURED beams, precompression, yield and breaking."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import ATMOSPHERE, PSI, STEP, bench, drive, law, run, with_world

SOFT = {"beamSpring": 1000, "beamDamp": 10}
SPRING = {"beamSpring": 1e4, "beamDamp": 0}
TWO_WAY = {**SOFT, "beamType": "|ANISOTROPIC", "springExpansion": 5000, "dampExpansion": 70}
GAS = {"beamType": "|PRESSURED", "beamSpring": 0, "beamDamp": 0, "surface": 0.01}
SPECIMENS = {
    "default": {},
    "normal": {"beamSpring": 4e4, "beamDamp": 400, "beamDampRebound": 1, "beamLongBound": 0},
    "support": {**SOFT, "beamType": "|SUPPORT"},
    "anisotropic": TWO_WAY,
    "ramped": {**TWO_WAY, "transitionZone": 0.1},
    "isotropic": {**SOFT, "beamType": "|ANISOTROPIC"},
    "ratio": {**SOFT, "beamPrecompression": 1.1},
    "range": {**SOFT, "beamPrecompression": 1.5, "precompressionRange": -0.03},
    "range past zero": {**SOFT, "precompressionRange": -3},
    "timed": {**SPRING, "beamPrecompression": 0.9, "beamPrecompressionTime": 0.4},
    "gas": GAS,
    "pascals": {**GAS, "pressure": 3e5, "pressurePSI": 1},
    "reservoir": {**GAS, "pressure": 3e5, "volumeCoef": 0},
    "relieved": {**GAS, "pressure": 3e5, "pressureLimit": 4e5},
    "bursts": {**GAS, "pressure": 3e5, "maxPressure": 3.3e5},
    "never bursts": {**GAS, "pressure": 3e5, "maxPressurePSI": -1},
    "yields": {**SPRING, "beamDeform": 500},
    "crushes": {**SPRING, "beamDeform": 500},
    "no hardening": {**SPRING, "beamDeform": 500, "deformLimitStress": 500},
    "limited": {**SPRING, "beamDeform": 500, "deformLimit": 1.05},
    "limited crush": {**SPRING, "beamDeform": 500, "deformLimit": 1.05, "deformLimitExpansion": 9},
    "breaks": {**SPRING, "beamStrength": 800},
    "buckles": {**SPRING, "beamStrength": 800},
    "tears": {**SPRING, "beamDeform": 500, "deformLimitStress": 500, "beamStrength": 1200},
    "snaps": {**SPRING, "beamType": "|SUPPORT", "beamLongBound": 0.1},
    "snaps by extent": {**SPRING, "beamType": "|ANISOTROPIC", "beamLongBound": 0.01, "beamLongExtent": 0.15},
    "slack": {**SPRING, "beamType": "|SUPPORT"},
    "leads": {**SPRING, "beamStrength": 800, "breakGroup": ["one", "two"]},
    "follows": {**SPRING, "breakGroup": "two", "breakGroupType": 1},
    "passes on": {**SPRING, "breakGroup": ["one", "three"]},
    "at second hand": {**SPRING, "breakGroup": "three"},
    "breaks alone": {**SPRING, "beamStrength": 800, "breakGroup": "four", "breakGroupType": 1},
    "spared": {**SPRING, "breakGroup": "four"},
}
PUSHED = {"crushes", "limited crush", "buckles", "bursts", "never bursts"}
TIME = STEP * np.arange(2000)
TRAVEL = np.interp(TIME, [0, 0.4, 0.5, 1], [0, 0.2, 0.2, -0.05])
OUT = TIME < 0.4


@pytest.fixture(scope="module")
def model():
    return bench(SPECIMENS)


@pytest.fixture(scope="module")
def pulled(model):
    """Every beam goes out by 0.2 m at 0.5 m/s, waits, and comes back past its start."""
    paths = {name: TRAVEL * (-1 if name in PUSHED else name != "timed") for name in SPECIMENS}
    return drive(with_world(model, smoothing=0), paths)


def broke_at(pulled, name):
    """The travel at which the beam broke."""
    intact = pulled.states.beams.intact[:, pulled.model.structure.beam_names.index(name)]
    assert (np.diff(intact) <= 0).all()
    assert not pulled.tension(name)[intact == 0].any()
    return None if intact[-1] else TRAVEL[intact.argmin() - 1]


def test_normal_beams_are_a_spring_and_a_damper(model):
    assert_allclose(law(model, "default", 0.001, 2), 4300 + 2 * 580)
    assert_allclose(law(model, "normal", [-0.1, 0.1], [-1, 1]), [-4400, 4400])


def test_a_mass_on_a_beam_rings_down_as_the_closed_form_says(model):
    trace = run(model, 1, velocity={"normal": (0, 0, 1)})
    ringing = np.sqrt(20**2 - 2**2)
    expected = np.exp(-2 * trace.time) * np.sin(ringing * trace.time) / ringing
    assert_allclose(trace.at("normal")[:, 2] - 1, expected, atol=2e-4)


def test_a_support_beam_only_pushes_and_has_no_damping_when_slack(model):
    assert_allclose(
        law(model, "support", [-0.1, -0.1, 0.1, 0.1], [-1, 1, -1, 1]), [-110, -90, 0, 0], atol=1e-9
    )


def test_anisotropic_values_are_chosen_by_length_not_by_speed(model):
    travel, rate = [-0.1, -0.1, 0.1, 0.1], [-1, 1, -1, 1]
    assert_allclose(law(model, "anisotropic", travel, rate), [-110, -90, 430, 570])
    assert_allclose(law(model, "isotropic", travel, rate), [-110, -90, 90, 110])


def test_anisotropic_values_ramp_over_the_transition_zone(model):
    assert_allclose(law(model, "ramped", [-0.05, 0.05, 0.2], 1), [-40, 3000 * 0.05 + 40, 1070])


@pytest.mark.parametrize(("name", "tension"), [("ratio", -100), ("range", 30), ("range past zero", 1000)])
def test_precompression_sets_the_rest_length(model, name, tension):
    assert_allclose(law(model, name), tension)


def test_precompression_comes_on_over_its_time(pulled):
    assert_allclose(pulled.tension("timed"), np.interp(TIME, [0, 0.4], [0, 1000]), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "placed", "halved"),
    [
        ("gas", ATMOSPHERE + 30 * PSI, 2 * (ATMOSPHERE + 30 * PSI)),
        ("pascals", 3e5, 6e5),
        ("reservoir", 3e5, 3e5),
        ("relieved", 3e5, 4e5),
    ],
)
def test_a_pressured_beam_is_a_gas_cylinder(model, name, placed, halved):
    assert_allclose(law(model, name, [0, -0.5]), -0.01 * (np.array([placed, halved]) - ATMOSPHERE))


@pytest.mark.parametrize(("name", "sign"), [("yields", 1), ("crushes", -1)])
def test_a_beam_yields_hardens_and_keeps_its_set(pulled, name, sign):
    # The force is 500 (1 + set), and the set is what the spring leaves of the travel.
    hardening = 500 * (1 + TRAVEL) / (1 + 500 / 1e4)
    assert_allclose(sign * pulled.tension(name)[OUT], np.minimum(1e4 * TRAVEL, hardening)[OUT], atol=0.2)
    back = (TIME > 0.5) & (TRAVEL > 0.1)
    assert_allclose(sign * pulled.tension(name)[back], hardening.max() - 1e4 * (0.2 - TRAVEL[back]), atol=0.2)


def test_the_stress_limit_caps_hardening(pulled):
    assert_allclose(pulled.tension("no hardening")[[400, 900, -1]], [500, 500, -500])


def test_deform_limits_stop_the_set(pulled):
    assert_allclose(pulled.tension("limited")[900], 1e4 * (1.2 - 1.05))
    assert_allclose(pulled.tension("limited crush")[900], 1e4 * (0.8 - 1 / 1.05))


@pytest.mark.parametrize(
    ("name", "travel"),
    [
        ("breaks", 0.08),
        ("buckles", 0.08),
        ("tears", 0.12),
        ("snaps", 0.1),
        ("snaps by extent", 0.15),
        ("bursts", 1 - 3 / 3.3),
        ("breaks alone", 0.08),
    ],
)
def test_a_beam_breaks_at_its_limit_and_stays_broken(pulled, name, travel):
    assert broke_at(pulled, name) == pytest.approx(travel, abs=3e-4)


@pytest.mark.parametrize("name", ["follows", "passes on", "at second hand"])
def test_a_break_group_follows_within_ten_milliseconds(pulled, name):
    assert 0.08 <= broke_at(pulled, name) <= 0.0853


@pytest.mark.parametrize("name", ["spared", "slack", "anisotropic", "never bursts", "normal"])
def test_other_beams_stay_whole(pulled, name):
    assert broke_at(pulled, name) is None
