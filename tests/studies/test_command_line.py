import json
import signal
import subprocess
import sys
import time
import tomllib

import numpy as np
import pytest
from command_line import command
from ringing import MODEL, RingingRig, write_log, write_study

from fitting.cli.demo import DEFAULT_CASE, demo_cases
from fitting.cli.interrupts import persistent_ctrl_c
from fitting.experiments.loading import load_study
from jaxbeam.errors import SimulationError


def test_help_loads_neither_jax_nor_the_readers():
    script = (
        "import sys, fitting.cli; print(sorted({'jax', 'pandas', 'scipy', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_fit_prints_the_result_and_writes_the_default_folder(tmp_path, capsys, closed_form):
    study = write_study(tmp_path).rename(tmp_path / "bench.toml")
    study.write_text(study.read_text().replace('"damping"', '"[bold]damping[/red] :x:"'))
    status, out, err = command(
        capsys, "fit", study, "--method", "Gauss-Newton", "--profile", "--precision", "float32"
    )
    folder = tmp_path / "jaxbeam-out" / "bench"
    saved = json.loads((folder / "result.json").read_text())
    ((name, estimate),) = saved["parameters"].items()
    assert (status, saved["precision"], list(saved["profiles"])) == (0, "float32", [name])
    assert estimate["value"] == pytest.approx(30, rel=0.005)
    assert "[bold]damping[/red] :x:" in out
    assert "in float32" in err and "float32" not in out
    changed = set((folder / "model/rig.jbeam").read_text().splitlines()) - set(MODEL.splitlines())
    assert len(changed) == 1 and f"+{changed.pop()}" in out
    assert {path.name for path in folder.iterdir()} == {
        "result.json",
        "report.html",
        "model",
        "mod.zip",
        "ring.csv",
        "changes.diff",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.toml"], "can't be read"),
        (["fit", "log.csv"], "log.csv:1"),
        (["fit", "."], "Did you mean study.toml"),
        (["fit", "study.toml", "--method", "newton"], "gauss-newton"),
        (["simulate", "absent"], "no such study or model"),
        (["simulate", "rig.jbeam", "--duration", "-1"], "above 0"),
        (["simulate", "study.toml", "--duration", "1"], "go with a model"),
        (["inspect", "absent"], "no such file"),
        (["inspect", "study.toml"], "This is a study"),
        (["init", "rig.jbeam", "log.csv"], "exists already"),
        (["demo", "nothing"], 'no case "nothing"'),
    ],
)
def test_bad_input_exits_with_2(tmp_path, capsys, arguments, message):
    write_study(tmp_path)
    status, out, err = command(capsys, *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert not (tmp_path / "jaxbeam-out").exists()


def test_a_run_that_diverges_exits_with_1_and_the_cause(tmp_path, capsys, closed_form, monkeypatch):
    def review(self, values):
        raise SimulationError("node mass ran away at 0.1 s")

    monkeypatch.setattr(RingingRig, "review", review)
    study = write_study(tmp_path, parameter="bounds = [1000, 2000]")  # overdamped: the closed form gives NaN
    status, _, err = command(capsys, "fit", study)
    assert status == 1
    assert 'Experiment "ring": node mass ran away at 0.1 s' in err


def test_inspect_lists_the_channels_of_a_log(tmp_path, capsys):
    write_log(tmp_path / "log.csv")
    channel = json.loads(command(capsys, "inspect", "log.csv", "--json")[1])["channels"][1]
    assert (channel["name"], channel["unit"], channel["samples"]) == ("z", "mm", 401)
    assert channel["max"] == pytest.approx(50, abs=0.5)


def test_inspect_gives_a_models_figures_and_selectors_that_work(tmp_path, capsys):
    write_study(tmp_path)
    facts = json.loads(command(capsys, "inspect", "rig.jbeam", "--json")[1], parse_constant=pytest.fail)
    assert [facts[key] for key in ("nodes", "beams", "triangles", "mass")] == [3, 3, 0, 60]
    assert facts["centre_of_gravity"] == pytest.approx([25 / 60, 0, 110 / 60])
    assert facts["variables"]["$spring"]["max"] == 9000
    assert [(one["selector"], one["curve"]["rebound"][-1]) for one in facts["dampers"]] == [
        ("shock_idle", 50),
        ("shock_main", 20),
    ]
    assert 'beams = "shock_main"' in command(capsys, "inspect", "rig.jbeam")[1]


def test_init_writes_a_dyno_study_that_fits_as_written(tmp_path, capsys, datasets):
    case = datasets / "damper"
    status, out, _ = command(capsys, "init", case / "damper.jbeam", case / "sweep.csv", "--out", "work")
    assert (status, out) == (0, (tmp_path / "work/study.toml").read_text())
    assert command(capsys, "fit", "work/study.toml", "--method", "gauss-newton")[0] == 0
    found = json.loads((tmp_path / "jaxbeam-out/work/result.json").read_text())["parameters"]
    truth = tomllib.loads((case / "truth.toml").read_text())
    for parameter in load_study("work/study.toml").parameters:
        assert found[parameter.name]["value"] == pytest.approx(truth[parameter.key], rel=0.04)


def test_init_pairs_each_corners_columns_with_its_wheel_and_damper(tmp_path, capsys, shared):
    names = ["Post LF [mm]", "Susp Pos FL [mm]", "damper_rear_right [mm]", "Wheel Load RR [lbf]", "Oil [bar]"]
    write_log(tmp_path / "log.csv", **{name: range(401) for name in names})
    assert command(capsys, "init", shared / "vehicles/automation-charger", "log.csv")[0] == 0
    study = load_study("study.toml")
    run = study.experiments[0]
    assert (run.rig, [drive.wheel for drive in run.inputs]) == ("shaker", ["FL"])
    targets = [sensor.wheel or sensor.beams["between"] for sensor in run.sensors]
    assert targets == [["fh1l", "fs1l"], ["rh3r", "rs1r"], "RR"]
    assert len(study.parameters) == 8
    assert '#   "Oil [bar]"' in (tmp_path / "study.toml").read_text()


def test_every_demo_case_is_listed_and_its_study_opens(capsys, datasets):
    cases = demo_cases()
    listing = command(capsys, "demo", "--list")[1]
    assert DEFAULT_CASE in cases
    assert set(cases) == {study.parent.name for study in datasets.glob("*/study.toml")}
    assert all(
        name in listing and load_study(folder / "study.toml").experiments for name, folder in cases.items()
    )


def test_simulate_sets_a_model_on_the_ground_and_writes_its_replay(tmp_path, capsys):
    nodes = [["id", "posX", "posY", "posZ"], ["a", 0, 0, -3], ["b", 1, 0, -3]]
    part = {"slotType": "main", "nodes": nodes, "beams": [["id1:", "id2:"], ["a", "b"]]}
    (tmp_path / "bar.jbeam").write_text(json.dumps({"bar": part}))
    assert command(capsys, "simulate", "bar.jbeam", "--duration", "0.1", "--vtk")[0] == 0
    folder = tmp_path / "jaxbeam-out" / "bar"
    table = np.loadtxt(folder / "bar.csv", delimiter=",", skiprows=1)
    assert table[-1, 0] == 0.1
    assert np.abs(table[:, 1:]).max() < 1e-3
    assert (folder / "replay.html").is_file() and (folder / "vtk/bar.pvd").is_file()


def test_a_ctrl_c_that_python_drops_is_sent_again(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    class Pressed:
        def __del__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), persistent_ctrl_c():
        Pressed()
        for _ in range(1000):
            time.sleep(0.01)
