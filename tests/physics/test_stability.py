"""The stability number, the damper cap, the divergence message, and settling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import FIXED, GRAVITY, STEP, box, in_space, law, on_earth, parts, run, upright

import jaxbeam
from jaxbeam.stability import stability

ELASTIC = {"beamDeform": "FLT_MAX"}


def pair(spring, damp, **keys):
    """A reduced mass of 0.8 kg."""
    nodes = [["light", 0, 0, 0, {"nodeWeight": 1}], ["heavy", 0, 0, 1, {"nodeWeight": 4}]]
    keys = {"beamSpring": spring, "beamDamp": damp, "name": "beam", **ELASTIC, **keys}
    return in_space(parts(nodes=nodes, beams=[["light", "heavy", keys]]))


@pytest.mark.parametrize(("damp", "cutoff"), [(0, 0), (1000, 0), (3000, 300)])
@pytest.mark.parametrize("number", [0.98, 1.02])
def test_a_stability_number_of_one_is_where_the_step_blows_up(number, damp, cutoff):
    angle = 2 * np.pi * cutoff * STEP
    passed = angle / (2 + angle) if cutoff else 1
    model = pair((4 * 0.8 * number - 2 * STEP * damp * passed) / STEP**2, damp, dampCutoffHz=cutoff)
    assert stability(model).number == pytest.approx(number)
    assert stability(model).node == "light"
    speed = np.abs(run(model, 0.2, velocity={"light": (0, 0, 1e-6)}).velocity).max()
    assert (speed < 1e-4) == (number < 1)


def test_the_stability_number_of_a_long_chain():
    nodes = [[f"n{i}", i, 0, 0, {"nodeWeight": 2}] for i in range(80)]
    beams = [[f"n{i}", f"n{i + 1}", {"beamSpring": 1e6, "beamDamp": 0}] for i in range(79)]
    fastest = 4 * 1e6 / 2 * np.sin(np.pi * 79 / 160) ** 2
    assert_allclose(
        stability(in_space(parts(nodes=nodes, beams=beams))).number, fastest * STEP**2 / 4, rtol=1e-4
    )


def test_a_damper_that_is_unstable_on_its_own_is_capped_with_a_warning():
    with pytest.warns(UserWarning, match="beamDamp 4000 is unstable .* simulated as 800"):
        assert_allclose(law(pair(0, 4000), "beam", 0, 1), 800)
    with np.testing.assert_no_warnings():
        assert_allclose(law(pair(0, 3000), "beam", 0, 1), 3000)


def test_capped_dry_friction_keeps_its_force():
    keys = {
        "beamType": "|BOUNDED",
        "beamDampVelocitySplit": 1e-4,
        "beamDampFast": 0,
        "beamDampReboundFast": 0,
    }
    with pytest.warns(UserWarning, match="unstable"):
        model = pair(0, 4e5, **keys)
    assert_allclose(law(model, "beam", 0, [-1, -0.01, 0.01, 1]), [-40, -8, 8, 40])


def tower(stiffness=3e4, weight=300, limit=0):
    """A mass on a slow damper and a soft spring, above a lighter one on a stiff spring."""
    stop = {"beamLimitSpring": limit or stiffness, "shortBoundRange": 0.01, "boundZone": 0.001, **ELASTIC}
    return in_space(
        parts(
            upright("wheel", 0, {"nodeWeight": 40}, beamSpring=2e5, beamDamp=0, **ELASTIC),
            nodes=[["body", 0, 0, 2, {"nodeWeight": weight}]],
            beams=[
                ["wheel", "body", {"beamType": "|BOUNDED", "beamSpring": stiffness, "beamDamp": 2e4, **stop}]
            ],
        ),
        gravity=GRAVITY,
    )


@pytest.mark.parametrize("stiffness", [5e3, 3e4, 1e6])
def test_settling_finds_the_static_deflection(stiffness):
    state = jaxbeam.settle(tower(stiffness))
    wheel = 1 - 340 * GRAVITY / 2e5
    assert_allclose(state.position[:, 2], [0, wheel, wheel + 1 - 300 * GRAVITY / stiffness], atol=2e-5)
    assert not np.asarray(state.velocity).any()


def test_settling_sets_a_body_on_the_ground():
    state = jaxbeam.settle(on_earth(parts(box("b", (0, 0, 7)))))
    assert_allclose(np.sort(state.position[:, 2]), [0] * 4 + [1] * 4, atol=1e-4)


def test_divergence_names_the_time_the_node_and_the_cause():
    with pytest.raises(
        jaxbeam.SimulationError, match=r"diverged at 0\.0\d+ s .*node wheel\. .* is 1\.68, .*nodeWeight"
    ):
        jaxbeam.settle(tower(8.7e8))


def test_divergence_in_a_bump_stop_is_told_from_a_model_too_stiff_as_placed():
    with pytest.raises(jaxbeam.SimulationError, match=r"node wheel\. .*stable as placed.*beamLimitSpring"):
        jaxbeam.settle(tower(limit=1e12))


@pytest.mark.parametrize(
    ("nodes", "beams", "message"),
    [
        ([["a", 0, 0, 0, {"nodeWeight": 0}]], [], "node a: nodeWeight is 0"),
        (
            [["a", 0, 0, 0, FIXED], ["b", 0, 0, 1]],
            [["a", "b", {"beamSpring": "FLT_MAX"}]],
            "beamSpring is infinite",
        ),
    ],
)
def test_values_that_cannot_be_stepped_are_refused(nodes, beams, message):
    with pytest.raises(jaxbeam.InputError, match=message):
        in_space(parts(nodes=nodes, beams=beams))
