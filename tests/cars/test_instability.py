import re

import numpy as np
import pytest
from command_line import command
from small_cars import BEAMS, ELASTIC, NODES, sensor, study, write_log, write_model

import fitting
import jaxbeam
from fitting.experiments.least_squares import least_squares
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from fitting.solvers.stability import Guard
from jaxbeam.analysis.stability import stability

STEP = 0.0005


def hanging_bob(folder, **beam):
    nodes = [NODES, ["hook", 0, 0, 2, {"fixed": True}], ["bob", 0, 0, 1, {"nodeWeight": 1}]]
    beams = [BEAMS, ["hook", "bob", {"name": "cord", "beamDamp": 0, **ELASTIC, **beam}]]
    return write_model(folder / "bob.jbeam", nodes=nodes, beams=beams)


def test_a_model_past_the_limit_stops_with_the_time_the_node_and_the_cause(tmp_path, capsys):
    status, out, err = command(capsys, "simulate", hanging_bob(tmp_path, beamSpring=2e7), "--duration", 0.5)
    message = " ".join(err.split())
    assert (status, out) == (1, "")
    assert 0 < float(re.search(r"diverged at ([\d.]+) s, at node bob", message)[1]) < 0.01
    assert "stability number is 1.25" in message and "nodeWeight" in message


def test_a_model_that_shakes_its_beam_to_pieces_has_diverged_too(tmp_path):
    model = hanging_bob(tmp_path, beamSpring=1e8, beamStrength=5e4)
    with pytest.raises(jaxbeam.errors.SimulationError, match=r"0\.00\d+ s, at node bob.* is 6\.25"):
        fitting.simulate(study(model, settle=False, ground=False, duration=2))


def test_a_stop_that_is_too_stiff_is_blamed_when_it_is_reached(tmp_path):
    stops = {"beamType": "|BOUNDED", "longBoundRange": 0.05, "shortBoundRange": 0.05, "boundZone": 0.001}
    model = hanging_bob(tmp_path, beamSpring=0, beamLimitSpring=1e10, **stops)
    with pytest.raises(jaxbeam.errors.SimulationError, match=r"at node bob.*beamLimitSpring") as caught:
        fitting.simulate(study(model, settle=False, ground=False, duration=0.5))
    when = float(re.search(r"diverged at ([\d.]+) s", str(caught.value))[1])
    assert when == pytest.approx(np.sqrt(2 * 0.05 / 9.81), abs=0.005)


def test_a_fit_that_wants_an_unstable_spring_stops_short_of_the_limit(tmp_path):
    """The log shows the stretch of 3e7 N/m, and 1 kg is stable below about 1.5e7 N/m."""
    times = np.arange(41) / 200
    force = 3000 * np.sin(np.pi * times / 0.2) ** 2
    log = write_log(
        tmp_path / "pull.csv", Time=("s", times), Force=("N", -force), Length=("m", 1 + force / 3e7)
    )
    plan = study(
        hanging_bob(tmp_path, beamSpring=4e6, beamDamp=200),
        [{"name": "k", "beams": "cord", "key": "beamSpring", "bounds": [1e6, 1e8]}],
        data=log,
        gravity=0,
        ground=False,
        input=[{"kind": "force", "nodes": "bob", "axis": "z", "column": "Force"}],
        sensor=[sensor("length", beams="cord", column="Length", noise=1e-6)],
    )
    result = fitting.fit(plan, out=tmp_path / "out")
    limit = (4 - 2 * STEP * 200) / STEP**2
    assert 0.9 * limit < result.values["k"] < limit
    assert stability(jaxbeam.load(tmp_path / "out" / "model" / "bob.jbeam")).number < 1
    assert any(
        re.search(r'"k" is held back .* nodeWeight of [\d.]+ on bob', text) for text in result.warnings
    )


def ringing_study(folder, bounds, **beam):
    """The log is 1 kg dropped onto 20,000 N/m and 20 N·s/m."""
    times, rate = np.arange(201) / 1000, np.sqrt(2e4 - 100)
    swing = np.exp(-10 * times) * (np.cos(rate * times) + 10 / rate * np.sin(rate * times))
    log = write_log(folder / "ring.csv", Time=("s", times), Length=("m", 1 + 9.81 / 2e4 * (1 - swing)))
    return study(
        hanging_bob(folder, beamDamp=20, **beam),
        [{"name": "k", "beams": "cord", "key": "beamSpring", "bounds": bounds}],
        data=log,
        ground=False,
        settle=False,
        sensor=[sensor("length", beams="cord", column="Length", noise=1e-5)],
    )


def test_an_unstable_start_is_named_first_and_the_fit_goes_on_from_a_stable_one(tmp_path):
    result = fitting.fit(ringing_study(tmp_path, [1e3, 1e8], beamSpring=6e7))
    assert re.match(r'The start is unstable at node bob.* 3\.7[56].*"k" starts at', result.warnings[0])
    assert result.values["k"] == pytest.approx(2e4, rel=0.02)


def test_a_start_is_judged_at_the_studys_step_where_that_is_longer(tmp_path):
    plan, messages = ringing_study(tmp_path, [1e3, 1e8], beamSpring=8e6), Messages()
    plan = plan.model_copy(update={"simulation": plan.simulation.model_copy(update={"step": 0.001})})
    assert Problem(plan, messages).parameters.free[0].start < (4 - 2 * 0.001 * 20) / 0.001**2
    assert "node bob: its stability number at the study's step of 0.001 s is 2.01" in messages.warnings[0]


def test_a_start_that_no_value_can_mend_is_named_and_kept_from_getting_worse(tmp_path):
    messages = Messages()
    built = Problem(ringing_study(tmp_path, [2e7, 1e9], beamSpring=6e7), messages)
    parameters, trials = built.parameters, built.trials
    assert "No values within the bounds" in messages.warnings[0] and "3.8 on bob" in messages.warnings[0]
    problem = least_squares(trials, parameters.free)
    guard = Guard(problem.space, problem.stability)
    assert [guard.allows(problem.space.to_scaled([k])) for k in (3e7, 6e7, 7e7)] == [True, True, False]


def dyno_fit(folder, **keys):
    """A table of 6,000 N·s/m, for a damper on a node of 1 kg."""
    folder.mkdir()
    speeds = np.linspace(-0.2, 0.2, 21)
    log = write_log(folder / "table.csv", Speed=("m/s", speeds), Force=("N", -6000 * speeds))
    plan = study(
        hanging_bob(folder, beamSpring=0, beamDamp=1000, **keys),
        [{"name": "c", "beams": "cord", "key": "beamDamp"}],
        rig="dyno",
        table=True,
        data=log,
        input=[{"kind": "velocity", "nodes": "bob", "axis": "z", "column": "Speed"}],
        sensor=[sensor("force", beams="cord", column="Force", noise=1)],
    )
    return fitting.fit(plan, out=folder / "out"), jaxbeam.load(folder / "out" / "model" / "bob.jbeam")


def test_a_dyno_fit_is_held_to_the_limit_and_names_the_filter_that_would_lift_it(tmp_path):
    result, written = dyno_fit(tmp_path / "held")
    assert stability(written).number == pytest.approx(0.99, abs=1e-3)
    advice = next(text for text in result.warnings if "held back" in text)
    assert re.search(r'"c" is held back at 39\d\d.* about 6000.*nodeWeight of 1\.6 on bob', advice)
    cutoff = float(re.search(r'"dampCutoffHz":(\d+) on beam cord', advice)[1])
    result, written = dyno_fit(tmp_path / "filtered", dampCutoffHz=cutoff)
    assert result.values["c"] == pytest.approx(6000, rel=1e-4)
    assert 0.9 < stability(written).number < 1


def test_the_misfit_of_a_damper_that_is_held_back_is_not_blamed_on_hysteresis(tmp_path):
    times = np.arange(600) / 200
    lift, speed = 0.01 * np.sin(6 * times), 0.06 * np.cos(6 * times)
    force = -2e4 * lift - 9000 * speed
    plan = study(
        hanging_bob(tmp_path, beamSpring=2e4, beamDamp=1000),
        [{"name": "c", "beams": "cord", "key": "beamDamp"}],
        rig="dyno",
        data=write_log(tmp_path / "run.csv", Time=("s", times), Lift=("m", lift), Force=("N", force)),
        input=[{"kind": "motion", "nodes": "bob", "axis": "z", "column": "Lift"}],
        sensor=[sensor("force", beams="cord", column="Force", noise=1)],
    )
    warnings = fitting.fit(plan).warnings
    assert re.search(r'"c" is held back .* about (9000|899\d)', warnings[0])
    assert all("stability" in text for text in warnings)


def test_dry_friction_beside_a_stiff_spring_settles(tmp_path):
    friction = {"beamDampVelocitySplit": 1e-4, "beamDampFast": 0, "beamDampReboundFast": 0}
    path = hanging_bob(tmp_path, beamType="|BOUNDED", beamSpring=1.4e7, beamDamp=4e5, **friction)
    with pytest.warns(UserWarning, match="simulated as"):
        model = jaxbeam.load(path)
    assert jaxbeam.settle(model).position[1, 2] == pytest.approx(1 - 9.81 / 1.4e7, abs=1e-7)
