"""`jaxbeam dyno`, from files as users have them to the folder that it leaves."""

import json
import tomllib

import numpy as np
import pytest
from dyno_coverage import coverage
from made_up_dampers import (
    KEYS,
    ROAD_DAMPER,
    best_error,
    command,
    noise,
    road_run,
    seeded_run,
    tension,
    values_of,
    with_hysteresis,
)

import fitting
from fitting.messages import Messages
from fitting.workflows.dyno.logs import Channels
from fitting.workflows.dyno.sheets import read_runs
from fitting.workflows.dyno.study import curve_and_loss
from fitting.workflows.logs import Logs
from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import vehicle_from_parts

FULLER = {"gas_force": 100.0, "gas_spring": 1500.0, "series_stiffness": 4e5, "seal_friction": 20.0}


def searched(path, time=None, rate=None, window=None, **given):
    """The values that the search over the splits finds, and what the reader said."""
    channels = {"displacement": None, "positive": "bump", "lowpass": None}
    for many, one in (("velocities", "velocity"), ("forces", "force")):
        channels[many] = [given.pop(one)] if one in given else []
    messages = Messages()
    runs = read_runs(Logs([path], [], time, rate, window, None), Channels(**channels | given), messages)
    curve, _ = curve_and_loss(runs, None, messages)
    found = [getattr(side, key) for key in ("slow", "fast", "split") for side in (curve.bump, curve.rebound)]
    return dict(zip(KEYS, found, strict=True)) | {"gas_force": curve.gas_force}, messages


def write(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.8g", ",", header=header, comments="")
    return path


def replayed_error(folder, study, model):
    """The error when the study is only simulated, with a written model and the sharp law."""
    loaded = fitting.load_study(folder / study)
    sharp = {"model": fitting.ModelFile(path=folder / model), "simulation": fitting.Simulation(smoothing=0)}
    result = fitting.simulate(loaded.model_copy(update=sharp | {"experiments": loaded.experiments[:1]}))
    return result.experiments["run"].rms["force"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Two runs with one name and opposite force signs, and a third to validate on."""
    folder = tmp_path_factory.mktemp("dyno")
    (folder / "b").mkdir()
    first, second = road_run(0, wobble=1e-5), road_run(1)
    second.sign = -1
    files = first.save(folder / "run.csv"), second.save(folder / "b/run.csv")
    check = road_run(2).save(folder / "check.csv")
    return folder / "out", command("dyno", *files, "--validate", check, out=folder / "out")


def test_it_recovers_the_damper_and_says_which_signs_it_chose(fitted):
    _, result = fitted
    assert values_of(result) == pytest.approx(ROAD_DAMPER | {"gas_force": 120}, rel=0.025)
    roles = {name: run["role"] for name, run in result["experiments"].items()}
    assert roles == {"run": "fit", "run-2": "fit", "check": "validate"}
    assert all(run["rms"]["force"] == pytest.approx(8, rel=0.07) for run in result["experiments"].values())
    assert result["warnings"] == []
    assert sum("force sign" in note for note in result["notes"]) == 3


def test_the_row_pastes_into_a_model(fitted):
    _, result = fitted
    row = json.loads(result["paste"].splitlines()[-1].rstrip(","))
    nodes = [["id", "posX", "posY", "posZ"], ["NODE1", 0, 0, 0], ["NODE2", 0, 0, 1]]
    beam = vehicle_from_parts({"a": {"nodes": nodes, "beams": [["id1:", "id2:"], row]}}).beams[0].values
    assert [beam[key] for key in KEYS] == pytest.approx([values_of(result)[key] for key in KEYS], rel=1e-5)


def test_the_study_left_behind_gives_the_same_result(fitted):
    folder, result = fitted
    parameters = tomllib.loads((folder / "study.toml").read_text())["parameter"]
    assert [one["name"] for one in parameters if "start" in one] == ["gas_force"]
    study = fitting.load_study(folder / "study.toml")
    again = fitting.fit(study.model_copy(update={"experiments": study.experiments[:2]}))
    assert again.values == pytest.approx(values_of(result), rel=1e-3)


def test_the_written_model_gives_the_fits_error_without_smoothing(fitted):
    folder, result = fitted
    error = result["experiments"]["run"]["rms"]["force"]
    assert replayed_error(folder, "study.toml", "model/damper.jbeam") == pytest.approx(error, rel=0.02)


def test_hysteresis_gives_the_fuller_model_and_pastes_the_plain_curve(tmp_path):
    run = with_hysteresis(ROAD_DAMPER | FULLER, np.arange(1200) / 200)
    run.force += noise(np.random.default_rng(0), 1200, 3)
    result = command("dyno", run.save(tmp_path / "run.csv"), "--hysteresis", out=tmp_path / "out")
    assert values_of(result) == pytest.approx(ROAD_DAMPER | FULLER, rel=0.06)
    assert not any("loop" in warning for warning in result["warnings"])
    plain = result["plain_curve"]
    assert plain["rms"]["run"]["force"] > 10 * result["experiments"]["run"]["rms"]["force"]
    row = json.loads(result["paste"].splitlines()[-1].rstrip(","))[2]
    assert row["beamDamp"] == pytest.approx(plain["parameters"]["beamDamp"], rel=1e-5)
    error = replayed_error(tmp_path / "out", "plain.toml", "model/damper.jbeam")
    assert error == pytest.approx(plain["rms"]["run"]["force"], rel=0.02)


@pytest.mark.parametrize("seed", range(15))
def test_the_search_lands_on_the_best_optimum_of_seeded_dampers(seed, tmp_path):
    run = seeded_run(seed)
    found, _ = searched(run.save(tmp_path / "run.csv"))
    assert run.error({key: min(value, 99) if "Split" in key else value for key, value in found.items()}) < (
        1.02 * best_error(run)
    )


def test_a_slow_run_with_spikes_names_what_it_cannot_show(tmp_path):
    run = road_run(values=ROAD_DAMPER | {"beamDampVelocitySplit": 2.0})
    run.force[::97] += 900
    result = command("dyno", run.save(tmp_path / "run.csv"), out=tmp_path / "out")
    fast = result["parameters"]["beamDampFast"]
    assert (fast["status"], fast["interval"]) == ("not_determined", None)
    assert "no sample is faster than the split, so beamDampFast has no effect" in json.dumps(result)
    assert any("outliers" in warning for warning in result["warnings"])
    values = values_of(result)
    assert [values["beamDamp"], values["beamDampFast"], values["gas_force"]] == pytest.approx(
        [3000, 3000, 120], rel=0.02
    )


def test_a_ragged_table_in_inches_and_pounds(tmp_path):
    bump, rebound = np.array([0.5, 1, 2, 4, 6, 9, 12]), np.array([1, 2, 3, 4, 6, 10])
    forces = [np.abs(tension(ROAD_DAMPER, speeds * 0.0254)) / 4.448222 for speeds in (-bump, rebound)]
    lines = ["Bump speed (in/s),Bump force (lbf),Rebound speed (in/s),Rebound force (lbf)"]
    rest = [f"{speed},{force:.3f}" for speed, force in zip(rebound, forces[1], strict=True)] + [","]
    lines += [f"{speed},{force:.3f},{more}" for speed, force, more in zip(bump, forces[0], rest, strict=True)]
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    result = command("dyno", tmp_path / "sheet.csv", out=tmp_path / "out")
    assert values_of(result) == pytest.approx(ROAD_DAMPER | {"gas_force": 0}, rel=1e-3, abs=0.01)


def test_every_way_of_logging_one_run_gives_one_damper(tmp_path):
    run = road_run(size=1)
    time, bump, speed, force = run.time, -run.extension, -run.rate, run.force
    hum = 2e-4 * np.sin(2 * np.pi * 50 * time)
    files = [
        (("t [ms],Travel [in],Load [lbf]", 1000 * time, bump / 0.0254, -force / 4.448222), {}),
        (("Time,Position [m],Force [kN]", time, 0.3 - bump, force / 1000), {"positive": "rebound"}),
        (("Time,Velocity [mm/s],Force [N]", time, 1000 * speed, force), {}),
        (("Time,a,b,Force [N]", time, bump, speed, force), {"displacement": "a [m]", "velocity": "b [m/s]"}),
        (("", force, 1000 * bump), {"rate": 200, "displacement": "2 [mm]", "force": "1 [N]"}),
        (("Velocity [m/s],Force [N]", speed, -force), {}),
        (("Time,Position [m],Force [N]", time, bump + hum, force), {"lowpass": 12, "window": (0.5, 5.5)}),
        (("Time,Position [m],Force [N]", time, bump, force * (time > 1)), {"window": (1.1, 6)}),
    ]
    for columns, arguments in files:
        found, _ = searched(write(tmp_path / "run.csv", *columns), **arguments)
        assert found == pytest.approx(run.values, rel=0.03), columns[0]


@pytest.mark.parametrize(
    ("header", "scales", "arguments", "words"),
    [
        ("Time,Position [m],Force [N]", (1, 1000, 1), {}, r"spans .* m.*\[mm\]"),
        ("Time,Position [m],Force [N]", (1, 0, 1), {}, "motion never changes"),
        ("Time,Position [m],Force [N]", (1, 1, 0), {}, "force never changes"),
        ("Time,Position [m],Force [N]", (1, 1, 1), {"window": (50, 60)}, "the log lasts"),
        ("Time,Position [m],Force [N]", (1, 1, 1), {"window": (3, 2)}, "FROM before TO"),
        ("Time,Position [m],Force [N]", (1, 1, 1), {"lowpass": -1}, "--lowpass"),
        ("Time,Position [m],Force [N]", (1, 1, 1), {"time": "1", "rate": 10}, "not both"),
        ("Time,Position [m],Force [N]", (1, 1, 1), {"displacement": "2", "velocity": "1 [m/s]"}, "slope"),
        ("Count,Position [m],Force [N]", (1, 1, 1), {}, "no time column"),
    ],
)
def test_bad_input_names_its_cause(header, scales, arguments, words, tmp_path):
    run = road_run()
    columns = np.array([run.time, run.extension, run.force]) * np.array(scales)[:, None]
    with pytest.raises(InputError, match=words):
        searched(write(tmp_path / "run.csv", header, *columns), **arguments)


def test_a_log_in_the_output_folder_is_not_overwritten(tmp_path):
    before = road_run().save(tmp_path / "run.csv").read_bytes()
    with pytest.raises(SystemExit) as ending:
        command("dyno", tmp_path / "run.csv", out=tmp_path)
    assert ending.value.code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_intervals_hold_the_truth_with_white_and_with_correlated_noise(tmp_path):
    for memory, held in coverage(25, tmp_path).items():
        assert 0.88 <= held.mean() <= 0.995, memory


def test_a_measured_damper(shared, tmp_path):
    folder = shared / "measured/mr-damper"
    columns = "--time", "Tout [s]", "--displacement", "dist [mm]", "--force", "forc [N]", "--window", 5, 29
    result = command("dyno", folder / "ensaio1.1.mat", *columns, out=tmp_path / "plain")
    values = values_of(result)
    assert result["experiments"]["ensaio1.1"]["rms"]["force"] <= 17.6
    assert [values["beamDampFast"], values["beamDampReboundFast"]] == pytest.approx([725, 853], rel=0.05)
    assert any("is a loop" in warning for warning in result["warnings"])
    more = "--hysteresis", "--validate", folder / "ensaio5.1.mat"
    runs = command("dyno", folder / "ensaio1.1.mat", *columns, *more, out=tmp_path / "fuller")["experiments"]
    assert runs["ensaio1.1"]["rms"]["force"] <= 7.2
    assert runs["ensaio5.1"]["rms"]["force"] <= 10.5


def test_a_measured_table_with_gross_outliers(shared, tmp_path):
    from scipy.stats import siegelslopes

    from fitting import telemetry

    sheet, columns = shared / "measured/home-built-dyno/DynoResults.xls", ("1 [in/s]", "2 [lbf]")
    result = command("dyno", sheet, "--velocity", columns[0], "--force", columns[1], out=tmp_path)
    speed, force = telemetry.force_velocity(telemetry.read(sheet), *columns)
    slopes = [siegelslopes(force[side], speed[side]).slope for side in (speed > 0.1, speed < -0.05)]
    assert [values_of(result)[key] for key in KEYS[2:4]] == pytest.approx(slopes, rel=0.06)
    assert any("outliers" in warning for warning in result["warnings"])
