"""The stability number, the damper cap, the divergence message, and settling."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import FIXED, GRAVITY, STEP, box, in_space, law, on_earth, parts, run, upright

import jaxbeam
from jaxbeam.analysis.divergence import CHATTER, Watchdog
from jaxbeam.analysis.stability import remedies, stability
from jaxbeam.analysis.statics import run_steps
from jaxbeam.analysis.summary import summarize
from jaxbeam.jbeam.loading import vehicle_from_parts
from jaxbeam.stepper import Stepper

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


@pytest.mark.filterwarnings("ignore:.*is unstable between")
@pytest.mark.parametrize(("slope", "fast"), [(4e5, 0), (4e5, 100), (3000, 100)])
def test_dry_friction_counts_only_with_its_fast_slope(slope, fast):
    keys = {"beamDampVelocitySplit": 1e-4, "beamDampFast": fast, "beamDampReboundFast": fast}
    model = pair(1.2e7, slope, beamType="|BOUNDED", **keys)
    assert stability(model).number == pytest.approx(stability(pair(1.2e7, fast)).number)
    assert np.abs(run(model, 0.5, velocity={"light": (0, 0, 0.01)}).velocity).max() < 1


def test_a_steep_slope_up_to_a_real_split_counts_in_full():
    keys = {"beamDampVelocitySplit": 0.01, "beamDampFast": 100, "beamDampReboundFast": 100}
    model = pair(1e6, 3000, beamType="|BOUNDED", **keys)
    assert stability(model).number == pytest.approx(stability(pair(1e6, 3000)).number)


def propped(preload, height):
    """1 kg on a strut from a fixed node, beside a support that just touches and is too stiff to bear on."""
    nodes = [["base", 0, 0, 5, FIXED], ["bob", 0, 0, 5 + height, {"nodeWeight": 1}]]
    strut = {"beamSpring": 1e5, "beamDamp": 100, "beamPrecompression": preload, **ELASTIC}
    support = {"beamType": "|SUPPORT", "beamSpring": 2e7, "beamDamp": 0, **ELASTIC}
    return in_space(
        parts(nodes=nodes, beams=[["base", "bob", strut], ["base", "bob", support]]), gravity=GRAVITY
    )


@pytest.mark.parametrize(
    ("preload", "height", "bears"), [(1.01, 1, False), (1, -1, False), (1, 1, True), (0.99, -1, True)]
)
def test_a_support_counts_only_if_it_bears_at_rest(preload, height, bears):
    expected = (STEP**2 * (1e5 + 2e7 * bears) + 2 * STEP * 100) / 4
    assert stability(propped(preload, height)).number == pytest.approx(expected)


def test_a_jolt_is_not_taken_for_chatter():
    """The number is above 1 for the two springs in line, but the preload soon sets them at an angle."""
    nodes = [["a", -1, 0, 0, FIXED], ["b", 1, 0, 0, FIXED], ["bob", 0, 0, 1e-3, {"nodeWeight": 1}]]
    keys = {"beamSpring": 8e6, "beamDamp": 100, "beamPrecompression": 1.1, **ELASTIC}
    model = in_space(parts(nodes=nodes, beams=[["a", "bob", keys], ["b", "bob", keys]]))
    assert stability(model).number > 1

    def stretch(state, done, count):
        return jax.jit(lambda now, more: run_steps(model, now, more, lambda _: jaxbeam.Inputs()))(
            state, count
        )

    state, watchdog = Stepper(model).widened(jaxbeam.initial_state(model)), Watchdog(model)
    state, loads = watchdog.run(stretch, state, 0.0, 4)
    assert STEP * np.abs(loads.acceleration).max() > CHATTER
    state, _ = watchdog.run(stretch, state, 4 * STEP, 2000)
    assert_allclose(np.abs(state.position[2, 2]), np.sqrt(1.1**2 - 1), rtol=1e-3)


def test_each_remedy_is_just_enough():
    found = remedies(pair(4e6, 3000), dampers=[0])
    assert list(found.node_weights) == ["light"]
    least = 1 / (4 / (STEP**2 * 4e6 + 2 * STEP * 3000) - 1 / 4)
    assert least < found.node_weights["light"] < 1.15 * least
    assert stability(pair(4e6, 3000, dampCutoffHz=found.cutoff)).number < 1
    assert stability(pair(4e6, 3000, dampCutoffHz=1.15 * found.cutoff)).number > 1
    assert remedies(pair(2e7, 100), dampers=[0]).cutoff is None


def test_a_summary_judges_the_vehicle_as_written():
    nodes = [["hook", 0, 0, 1, FIXED], ["bob", 0, 0, 0, {"nodeWeight": 1}]]
    beams = [["hook", "bob", {"beamSpring": 0, "beamDamp": 6000}]]
    summary = summarize(vehicle_from_parts(parts(nodes=nodes, beams=beams)))
    assert (summary.stability, summary.capped_stability) == pytest.approx((1.5, 0.25))
