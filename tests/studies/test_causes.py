"""A warning names the cause, and the line that it offers mends the fit. All data is synthetic."""

import json

import numpy as np
import pytest
from made_up_coasts import coast, save_coast
from made_up_dampers import KEYS, command, noise, road_run, tension
from scipy import signal
from scipy.integrate import solve_ivp
from solver_problems import lagging_noise

import fitting
from fitting.estimation.trust.residuals import judge
from fitting.solvers.records import Block

NODES = [["id", "posX", "posY", "posZ"], ["base", 0, 0, 0], ["load", 0, 0, 1, {"nodeWeight": 50}]]
STUDY = """format = 1
[model]
path = "mount.jbeam"
[[experiment]]
name = "shake"
data = "log.csv"
gravity = 0
ground = false
[[experiment.input]]
kind = "motion"
nodes = "base"
axis = "z"
column = "base [m]"
[[experiment.sensor]]
name = "height"
kind = "position"
nodes = "load"
axis = "z"
column = "load [m]"
[[parameter]]
name = "damping"
beams = "mount"
key = "beamDamp"
"""


def shaken(folder, mass=50.0, spring=20_000.0, sigma=2e-4, memory=0.0, more=""):
    """A load on a mount with 400 N s/m, by SciPy. The model says 50 kg and 20,000 N/m."""
    beams = [["id1:", "id2:"], ["base", "load", {"name": "mount", "beamSpring": 20_000, "beamDamp": 300}]]
    (folder / "mount.jbeam").write_text(
        json.dumps({"mount": {"slotType": "main", "nodes": NODES, "beams": beams}})
    )
    time = np.arange(8000) / 2000
    base = 0.01 * np.sin(5 * time**2)
    load = 1 + signal.lsim(([400, spring], [mass, 400, spring]), base, time)[1]
    load = load[::10] + noise(np.random.default_rng(3), 800, sigma, memory)
    rows = np.column_stack([time[::10], base[::10], load])
    np.savetxt(folder / "log.csv", rows, "%.10g", ",", header="t [s],base [m],load [m]", comments="")
    (folder / "study.toml").write_text(STUDY + more)
    return folder / "study.toml"


def refitted(study, cause):
    """With the offered lines pasted where the warning says."""
    text, lines = study.read_text(), cause["study"]
    if lines.startswith("[[parameter]]"):
        study.write_text(f"{text}\n{lines}\n")
    else:
        study.write_text(text.replace("[[experiment.sensor]]", f"[[experiment.sensor]]\n{lines}"))
    return fitting.fit(study)


def test_a_wrong_mass_is_named_with_the_move_that_a_refit_gives(tmp_path):
    study = shaken(tmp_path, mass=52.5)
    result = fitting.fit(study)
    cause = result.extra["causes"][0]
    assert cause["name"] == "nodeWeight of load" and "nodeWeight of load is 5" in result.warnings[-1]
    again = refitted(study, cause)
    assert again.values == pytest.approx({"damping": 400, "nodeWeight of load": 52.5}, rel=0.01)
    assert cause["moves"]["damping"] == pytest.approx(again.values["damping"], rel=0.015)  # first order
    assert again.warnings == []


def test_lagging_noise_names_no_cause(tmp_path):
    assert fitting.fit(shaken(tmp_path, memory=0.95)).warnings == []


def test_a_slow_lag_in_a_short_log_is_noise():
    time = np.arange(300) / 100
    lags = (0.01 * lagging_noise(np.random.default_rng(seed), 300, 0.95) for seed in range(100))
    assert sum(judge(Block("run", "z", time, np.sin(time) + one), one).model_limited for one in lags) <= 2


def test_the_step_error_is_given_and_leads_to_the_true_value(tmp_path):
    spring = '[[parameter]]\nname = "spring"\nbeams = "mount"\nkey = "beamSpring"\n'
    result = fitting.fit(shaken(tmp_path, sigma=1e-6, more=spring))
    assert result.values["spring"] < 19_975
    assert result.extra["vanishing_step"]["spring"] == pytest.approx(20_000, abs=3)
    assert any("time step of 0.5 ms" in note for note in result.notes)
    assert "The time step explains" in result.warnings[-1] and result.extra["causes"] == []


def _fading(run):
    run.force += -0.08 * run.time / run.time[-1] * (tension(run.values, run.rate) + run.values["gas_force"])


def _zero_drifting(run):
    run.force += 10 * run.time


def _late(run):
    run.force += tension(run.values, np.interp(run.time - 0.002, run.time, run.rate)) - tension(
        run.values, run.rate
    )


def _sprung(run):
    run.force += 2000 * run.extension


def _rubbing(run):
    share = 0.0
    for index, move in enumerate(np.diff(run.extension), start=1):  # Dahl's law, turning over 0.05 mm
        share = np.sign(move) + (share - np.sign(move)) * np.exp(-abs(move) / 5e-5)
        run.force[index] += 30 * share


@pytest.mark.parametrize(
    ("flaw", "name"),
    [
        (_fading, "gain_drift"),
        (_zero_drifting, "offset_drift"),
        (_late, "delay"),
        (_sprung, "gas_spring"),
        (_rubbing, "seal_friction"),
    ],
)
def test_a_dyno_flaw_is_named_and_its_line_mends_the_fit(tmp_path, flaw, name):
    run = road_run(seed=4)
    flaw(run)
    cause = command("dyno", run.save(tmp_path / "run.csv"), out=tmp_path / "out")["causes"][0]
    assert cause["name"] == name
    again = refitted(tmp_path / "out/study.toml", cause).values
    assert [again[key] for key in KEYS] == pytest.approx([run.values[key] for key in KEYS], rel=0.03)


def test_a_rig_that_rises_in_rebound_is_asked_for_the_flag(tmp_path):
    run = road_run()
    run.extension *= -1
    log = run.save(tmp_path / "run.csv")
    assert "--positive rebound" in command("dyno", log, out=tmp_path / "wrong")["warnings"][0]
    assert command("dyno", log, "--positive", "rebound", out=tmp_path / "right")["warnings"] == []


def test_a_loss_that_grows_with_speed_is_named_and_its_line_mends_the_fit(tmp_path):
    time = np.arange(1500) / 10
    speed = solve_ivp(lambda _, v: -(120 + 2 * v + 0.4 * v**2) / 1300, (0, 150), [36], t_eval=time, rtol=1e-9)
    log = save_coast(tmp_path / "run.csv", time, speed.y[0])
    result = command("coastdown", log, "--mass", 1300, out=tmp_path / "out")
    cause, area = result["causes"][0], 0.4 / (1.225 / 2)
    assert "--f1 fit" in result["warnings"][0]
    assert cause["moves"]["drag_area"] == pytest.approx(area, rel=0.02)
    assert refitted(tmp_path / "out/study.toml", cause).values["drag_area"] == pytest.approx(area, rel=0.02)


def test_a_wind_there_and_back_is_named_with_its_speed(tmp_path):
    time = np.arange(900) / 10
    logs = [
        save_coast(tmp_path / f"{name}.csv", time, coast(time, 35, 1300, 0.7, 150, wind=wind), seed=seed)
        for seed, (name, wind) in enumerate((("there", 1.0), ("back", -1.0)))
    ]
    cause = command("coastdown", *logs, "--mass", 1300, out=tmp_path / "out")["causes"][0]
    winds = [float(line.split()[2]) for line in cause["study"].splitlines()]
    assert cause["name"] == "headwind" and winds == pytest.approx([1, -1], abs=0.05)


def test_a_clean_coast_has_only_a_note_on_f1(tmp_path):
    time = np.arange(900) / 10
    log = save_coast(tmp_path / "run.csv", time, coast(time, 35, 1300, 0.7, 150))
    result = command("coastdown", log, "--mass", 1300, out=tmp_path / "out")
    assert result["warnings"] == [] and any(
        "Each 1 N·s/m more would move" in note for note in result["notes"]
    )
