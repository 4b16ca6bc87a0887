"""The dyno rig, against the stepping simulator, an independent solver and finite differences."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from made_up_dampers import ROAD_DAMPER, motion, noise, road_run, tension, with_hysteresis

from fitting.experiments.rigs.dyno.hysteresis import filtered_rate
from fitting.experiments.rigs.dyno.rig import DynoRig, build_dyno
from fitting.experiments.rigs.rig import Series, Setup
from fitting.experiments.strokes import loop_size
from fitting.study.schema import Experiment, Simulation
from jaxbeam.errors import InputError
from jaxbeam.formula import variable
from jaxbeam.jbeam.changes import Change, with_changes
from jaxbeam.jbeam.loading import vehicle_from_parts

DAMPER = {"beamType": "|BOUNDED", "beamSpring": 0, "beamLimitSpring": 0, "beamLimitDamp": 0}
FORCE = {"name": "force", "kind": "force", "beams": "*"}
RAM = {"kind": "motion", "nodes": "top", "axis": "z", "column": "x"}
FULLER = {"gas_force": 100.0, "gas_spring": 1500.0, "series_stiffness": 4e5, "seal_friction": 20.0}


def vehicle(*beams, top=(0, 0, 0.5), ends=None):
    nodes = [["bottom", 0, 0, 0, {"fixed": True}], ["top", *top], ["middle", 0, 0, 0.25, {"nodeWeight": 2}]]
    rows = [[*pair, beam] for pair, beam in zip(ends or [("bottom", "top")] * len(beams), beams, strict=True)]
    part = {"nodes": [["id", "posX", "posY", "posZ"], *nodes], "beams": [["id1:", "id2:"], *rows]}
    return vehicle_from_parts({"rig": {"slotType": "main", **part}})


def setup(model, time, column, start=None, inputs=(RAM,), sensors=(FORCE,), smoothing=0.0, **keys):
    experiment = Experiment(name="run", rig="dyno", input=list(inputs), sensor=list(sensors), **keys)
    logged = {} if column is None else {0: Series(time, column)}
    simulation, start = Simulation(smoothing=smoothing), start or {}
    bounds = dict.fromkeys(start, (0, np.inf))
    return Setup(experiment, simulation, model, start, bounds, time[-1], 1 / (time[1] - time[0]), logged, {})


def run(rig, time, values=None, sensor="force"):
    signals = jax.jit(rig.simulate)({name: np.array([value]) for name, value in (values or {}).items()})
    return np.interp(time, rig.times, signals[sensor][:, 0])


def test_it_matches_the_stepping_simulator_on_a_slanted_rally_damper_with_spring_stop_and_filters():
    from fitting.experiments.rigs.stepping import build_stepping

    bump = {"beamDamp": 3700, "beamDampRebound": 0, "beamDampFast": 2500, "beamDampReboundFast": 0}
    rebound = {"beamDamp": 0, "beamDampRebound": 6700, "beamDampFast": 0, "beamDampReboundFast": 3400}
    stop = {"beamDamp": 0, "beamLimitSpring": 15000, "beamLimitDamp": 15000, "shortBoundRange": 0.015}
    model = vehicle(
        DAMPER | bump | {"beamDampVelocitySplit": 0.15, "dampCutoffHz": 500},
        DAMPER | rebound | {"beamDampVelocitySplit": 0.1, "dampCutoffHz": 15},
        DAMPER | stop | {"boundZone": 0.01},
        {"beamSpring": 30000, "beamDamp": 0, "beamPrecompression": 1.05},
        top=(0, 0.2, 0.5),
    )
    time = np.arange(1000) / 500
    extension = 0.03 * np.sin(2 * np.pi * time) * np.sin(np.pi * time / 2) ** 2
    held = [RAM, *({"kind": "motion", "nodes": "top", "axis": axis, "value": 0} for axis in "xy")]
    given = setup(model, time, extension, inputs=held)
    assert isinstance(direct := build_dyno(given), DynoRig)
    stepped = run(build_stepping(given, gravity=0.0, ground=False), time)
    assert np.std(run(direct, time) - stepped) < 0.005 * stepped.std()


def test_the_filter_is_the_steps_own_at_any_logging_rate():
    steps = np.arange(2001) * 0.0005
    rate = np.interp(steps, steps[::20], np.sin(40 * steps[::20]))
    turn, held = 2 * np.pi * 12 * 0.0005, [0.0]
    for value in rate[1:]:
        held.append(held[-1] + turn / (1 + turn) * (value - held[-1]))
    found = filtered_rate(jnp.asarray(rate[::20]), jnp.asarray(12.0), steps[::20], 0.0005)
    np.testing.assert_allclose(found, held[::20], atol=1e-12)


def test_hysteresis_matches_scipy_and_its_gradients_match_differences():
    time = np.arange(1200) / 400
    true = with_hysteresis(ROAD_DAMPER | FULLER, time)
    changes = [Change("beams", 0, key, variable(key, value)) for key, value in ROAD_DAMPER.items()]
    values = ROAD_DAMPER | FULLER
    rig = build_dyno(setup(with_changes(vehicle(DAMPER), changes), time, true.extension, values))
    start, weights = np.array(list(values.values())), np.random.default_rng(0).normal(size=len(rig.times))

    @jax.jit
    def force(logarithms):
        return rig.simulate(dict(zip(values, start[:, None] * jnp.exp(logarithms), strict=True)))["force"]

    count = len(start)
    forces = force(1e-6 * np.hstack([np.zeros((count, 1)), np.eye(count), -np.eye(count)]))
    assert np.std(np.interp(time, rig.times, forces[:, 0]) - true.force) < 0.002 * true.force.std()
    differences = weights @ (forces[:, 1 : count + 1] - forces[:, count + 1 :]) / 2e-6
    gradient = jax.jit(jax.grad(lambda x: weights @ force(x[:, None])[:, 0]))(np.zeros(count))
    np.testing.assert_allclose(gradient, differences, rtol=1e-4)


def test_a_free_node_hands_over_to_the_stepping_rig_even_from_a_velocity():
    """A damper behind a stiff beam, at a steady speed, settles at the damper's own force."""
    time = np.arange(100) / 200
    beams = DAMPER | {"beamDamp": 2000, "name": "shock"}, {"beamSpring": 4e5, "beamDamp": 0}
    model = vehicle(*beams, ends=[("bottom", "middle"), ("middle", "top")])
    ram = {**RAM, "kind": "velocity"}
    rig = build_dyno(
        setup(model, time, np.full(100, 0.1), inputs=[ram], sensors=[{**FORCE, "beams": "shock"}])
    )
    assert not isinstance(rig, DynoRig)
    assert run(rig, 0.4) == pytest.approx(200, rel=1e-3)


def test_a_spring_and_a_damper_on_one_node_pair_have_the_length_and_rate_of_one():
    time = np.arange(50) / 100
    sensors = [{"name": kind, "kind": kind, "beams": "*"} for kind in ("length", "rate")]
    rig = build_dyno(setup(vehicle(DAMPER, {"beamSpring": 3e4}), time, 0.1 * time, sensors=sensors))
    np.testing.assert_allclose(run(rig, time, sensor="length"), 0.5 + 0.1 * time, atol=1e-8)
    np.testing.assert_allclose(run(rig, time, sensor="rate"), 0.1, atol=1e-6)


def test_a_generated_signal_drives_length_rate_and_force():
    time = np.arange(201) / 200
    ram = {**RAM, "column": None, "signal": {"kind": "sine", "amplitude": 0.02, "frequency": 2}}
    sensors = [FORCE, *({"name": kind, "kind": kind, "beams": "*"} for kind in ("length", "rate"))]
    rig = build_dyno(setup(vehicle(DAMPER | ROAD_DAMPER), time, None, inputs=[ram], sensors=sensors))
    signals, rate = jax.jit(rig.simulate)({}), 0.02 * 4 * np.pi * np.cos(4 * np.pi * time)
    np.testing.assert_allclose(signals["length"][:, 0], 0.5 + 0.02 * np.sin(4 * np.pi * time), atol=1e-8)
    np.testing.assert_allclose(signals["rate"][:, 0], rate, atol=1e-6)
    np.testing.assert_allclose(signals["force"][:, 0], tension(ROAD_DAMPER, rate), atol=0.01)


def test_the_review_says_why_a_parameter_has_no_effect():
    time = np.arange(400) / 200
    values = ROAD_DAMPER | {"beamLimitSpring": 1e4}
    changes = [Change("beams", 0, key, variable(key, value)) for key, value in values.items()]
    extension = motion("sine", time, 0.02, 0.1, np.random.default_rng(0))[0]  # past the bump split only
    review = build_dyno(setup(with_changes(vehicle(DAMPER), changes), time, extension, values)).review(values)
    assert set(review.reasons) == {"beamDampReboundFast", "beamDampVelocitySplitRebound", "beamLimitSpring"}
    assert (
        "no sample is faster than the split, so beamDampReboundFast" in review.reasons["beamDampReboundFast"]
    )
    assert list(review.damper_splits.values()) == [(0.08, 0.12)]
    assert np.abs(*review.damper_speeds.values()).max() == pytest.approx(0.1, rel=0.01)


def test_a_loop_is_told_from_noise_and_from_a_wrong_curve():
    time = np.arange(1200) / 200
    looped, plain = with_hysteresis(ROAD_DAMPER | FULLER, time), road_run()
    assert loop_size(looped.force, tension(ROAD_DAMPER, looped.rate), looped.rate) > 20
    exact = tension(ROAD_DAMPER, plain.rate)
    assert not loop_size(exact + noise(np.random.default_rng(0), 1200, 40, 0.9), exact, plain.rate)
    assert not loop_size(plain.force, 3000 * plain.rate, plain.rate)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"inputs": [{**RAM, "axis": None}]}, "needs nodes and axis"),
        ({"sensors": [{**FORCE, "beams": None}]}, "needs beams"),
        ({"inputs": []}, "needs a sensor, and an input"),
    ],
)
def test_an_incomplete_experiment_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        build_dyno(setup(vehicle(DAMPER), np.arange(9.0), np.arange(9.0), **keys))


@pytest.mark.parametrize(("rules", "onset"), [("documented", 0.275), ("game", 0.44)])
def test_a_precompressed_stop_and_its_review_follow_the_rules(rules, onset):
    stop = {"beamDamp": 0, "beamPrecompression": 1.6, "beamShortBound": 0.45, "boundZone": 0.1}
    model = with_changes(vehicle(DAMPER | stop), [Change("beams", 0, "beamLimitSpring", variable("k", 1e4))])
    time = np.linspace(0, 1, 101)
    given = setup(model, time, -0.1 * time, {"k": 1e4})
    rig = build_dyno(replace(given, simulation=Simulation(smoothing=0, rules=rules)))
    length = 0.5 - 0.1 * time
    expected = 1e4 * np.clip((onset - length) / 0.1, 0, 1) * (length - 0.8)
    assert run(rig, time, {"k": 1e4}) == pytest.approx(expected, abs=1e-3)
    assert ("k" in rig.review({"k": 1e4}).reasons) == (rules == "documented")
