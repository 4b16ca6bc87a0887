import json
import logging
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from ringing import MODEL, ring, table, write_log, write_study

import fitting
from fitting import Experiment, ModelFile, Parameter, Sensor, Study
from jaxbeam.errors import InputError

pytestmark = pytest.mark.usefixtures("closed_form")
TIME = np.arange(401) / 200


def holds(estimate, truth):
    """Within twice the 95% interval, so that no seed is lucky."""
    low, high = estimate.interval
    return estimate.status == "ok" and abs(estimate.value - truth) < high - low < 0.05 * abs(truth)


def test_a_row_a_variable_and_a_constant_come_back_with_their_intervals(tmp_path):
    write_log(tmp_path / "log.csv", height=ring(TIME, spring=2200) - 0.01)
    more = table("parameter", name="spring", variable="$spring", scale=True) + table(
        "parameter", name="droop", key="sag"
    )
    with jax.enable_x64(False):
        result = fitting.fit(write_study(tmp_path, sensor="noise = 1e-4", rest=more))
        assert not jax.config.jax_enable_x64
    assert result.status == "converged"
    assert all(
        holds(result.parameters[name], truth)
        for name, truth in {"damping": 30, "spring": 1.1, "droop": -0.01}.items()
    )
    assert holds(result.derived["damping_ratio"], 30 / (2 * np.sqrt(22000)))
    run = result.experiments["ring"]
    assert run.chi_square == pytest.approx(1, abs=0.15)
    assert run.traces["height"].after.dtype == np.float64
    np.testing.assert_allclose(run.traces["height"].before, ring(TIME, damping=20), atol=1e-12)
    assert "2200" in result.diff or "2199" in result.diff
    assert not result.warnings
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "rig.jbeam", "study.toml"]


def test_offset_gain_and_delay_are_fitted_through_a_filter_on_uneven_samples(tmp_path):
    time = TIME + np.random.default_rng(1).uniform(0, 0.002, len(TIME)) * (TIME > 0)
    hum = 0.002 * np.sin(2 * np.pi * 50 * time)
    write_log(tmp_path / "log.csv", time, 1.2 * ring(np.maximum(time - 0.012, 0)) + 0.7 + hum)
    result = fitting.fit(
        write_study(tmp_path, sensor='offset = "fit"\ngain = "fit"\ndelay = "fit"\nlowpass = 8')
    )
    own = {name: estimate.value for name, estimate in result.experiments["ring"].unknowns.items()}
    assert own == pytest.approx({"height offset": 0.7, "height gain": 1.2, "height delay": 0.012}, rel=0.01)
    assert result.values["damping"] == pytest.approx(30, rel=0.01)
    assert result.experiments["ring"].rms["height"] < 2e-4


def test_a_validation_run_fits_only_its_own_offset_and_shows_a_wrong_model(tmp_path):
    write_log(tmp_path / "other.csv", height=ring(TIME, damping=60, mass=20) + 0.3)
    sensor = table(
        "experiment.sensor", name="z", kind="position", nodes="mass", axis="z", column=2, offset="fit"
    )
    recorded = table("experiment.sensor", name="unlogged", kind="position", nodes="mass", axis="z")
    other = (
        table("experiment", name="other", data="other.csv", role="validate")
        + 'variables = { "$load" = 20 }\n'
    )
    result = fitting.fit(write_study(tmp_path, rest=other + sensor + recorded))
    run, model = result.experiments["other"], ring(TIME, damping=result.values["damping"], mass=20)
    assert holds(result.parameters["damping"], 30)
    assert run.role == "validate"
    assert run.rms == {"z": pytest.approx(np.std(ring(TIME, damping=60, mass=20) - model), rel=0.01)}
    np.testing.assert_allclose(run.traces["unlogged"].after, model, atol=1e-12)
    assert any("The model, not noise" in warning and "other" in warning for warning in result.warnings)


def test_what_the_data_cannot_tell_is_named_before_and_marked_after(tmp_path, caplog):
    idle = table("parameter", name="idle", beams="shock_idle", key="beamDamp")
    before = []
    study = write_study(tmp_path, parameter="bounds = [5, 25]", rest=idle)
    with caplog.at_level(logging.WARNING, "fitting"):
        result = fitting.fit(study, on_progress=lambda _: before.append(caplog.text))
    assert '"idle": that damper never moves' in before[0]
    assert (result.parameters["damping"].status, result.values["damping"]) == ("at_bound", 25)
    idle = result.parameters["idle"]
    assert (idle.status, idle.interval, idle.reason) == ("not_determined", None, "that damper never moves")
    assert any('"idle"' in warning and "never moves" in warning for warning in result.warnings)
    assert "shock_idle" not in "".join(line for line in result.diff.splitlines() if line.startswith("+"))


def test_a_study_built_in_code_takes_any_optax_optimizer(tmp_path):
    write_study(tmp_path)
    sensor = Sensor(name="height", kind="position", nodes="mass", axis="z", column="z")
    study = Study(
        model=ModelFile(path="rig.jbeam"),
        experiments=[Experiment(name="ring", data="log.csv", sensors=[sensor])],
        parameters=[Parameter(name="damping", beams="shock_main", key="beamDamp")],
    )
    assert holds(fitting.fit(study, optimizer=optax.adam(0.05)).parameters["damping"], 30)


def test_ctrl_c_keeps_the_best_values_and_resume_finishes(tmp_path):
    def press(progress):
        if abs(progress.values[0] - 30) < 9:
            raise KeyboardInterrupt

    study, out = write_study(tmp_path), tmp_path / "out"
    stopped = fitting.fit(study, out=out, on_progress=press)
    assert json.loads((out / "result.json").read_text())["status"] == "interrupted"
    assert abs(stopped.values["damping"] - 30) < 9
    log = (tmp_path / "log.csv").read_bytes()
    write_log(tmp_path / "log.csv", noise=0)
    with pytest.raises(InputError, match="have changed"):
        fitting.fit(study, out=out, resume=True)
    (tmp_path / "log.csv").write_bytes(log)
    seen = []
    resumed = fitting.fit(
        study, out=out, resume=True, on_progress=lambda progress: seen.append(progress.values[0])
    )
    assert all(abs(value - 30) < 9 for value in seen)
    assert holds(resumed.parameters["damping"], 30)
    assert not (out / "checkpoint.json").exists()


def test_simulate_keeps_the_model_and_its_csv_reads_back_as_data(tmp_path):
    sag = table("parameter", name="sag", key="sag", start=0.25)
    study = write_study(tmp_path, parameter="start = 99", rest=sag)
    result = fitting.simulate(study, out=tmp_path / "out")
    np.testing.assert_allclose(
        result.experiments["ring"].traces["height"].after, ring(TIME, damping=20) + 0.25
    )
    assert result.experiments["ring"].rms["height"] == pytest.approx(0.25, rel=0.01)
    assert not (tmp_path / "out" / "model").exists()
    study.write_text(study.read_text().replace("log.csv", "out/ring.csv").replace("z [mm]", "height"))
    assert fitting.fit(study).values == pytest.approx({"damping": 20, "sag": 0.25})


def test_a_study_and_result_of_format_1_keep_their_meaning(tmp_path):
    stored = Path(__file__).parent / "format_1"
    write_study(tmp_path)
    assert (tmp_path / "rig.jbeam").read_text() == MODEL
    (tmp_path / "study.toml").write_bytes((stored / "study.toml").read_bytes())
    fitting.fit(tmp_path / "study.toml", out=tmp_path / "out")
    old, new = (json.loads((folder / "result.json").read_text()) for folder in (stored, tmp_path / "out"))

    def still_holds(old, new):
        if isinstance(old, dict):
            return all(key in new and still_holds(value, new[key]) for key, value in old.items())
        return new == (old if isinstance(old, str) else pytest.approx(old, rel=0.05))

    assert still_holds(old, new)
    assert {"versions", "seed", "inputs"} <= new.keys()
