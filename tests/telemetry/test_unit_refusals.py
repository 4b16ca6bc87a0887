"""A unit that is missing, or wrong by its factor, stops the run and is named. All logs are synthetic."""

import numpy as np
import pytest
from command_line import command
from numpy.testing import assert_allclose

import fitting
from fitting.experiments.measurements import read_measurements
from fitting.experiments.unit_checks import check_against_model
from fitting.messages import Messages
from fitting.result import Run, Trace
from fitting.telemetry import read
from fitting.workflows.coastdown.conditions import Conditions
from fitting.workflows.coastdown.logs import read_coasts
from fitting.workflows.dyno.logs import Channels
from fitting.workflows.dyno.sheets import read_runs
from fitting.workflows.logs import Logs
from jaxbeam.errors import InputError

TIME = np.arange(0, 2, 0.002)
TRAVEL, RATE = 0.02 * np.sin(9 * TIME), 0.18 * np.cos(9 * TIME)
FORCE = 3000 * RATE
COAST_TIME = np.arange(60.0)
SPEED = 30 / (1 + 0.015 * COAST_TIME)
DISTANCE = 2000 * np.log1p(0.015 * COAST_TIME)


@pytest.fixture
def saved(tmp_path):
    def save(header, *columns):
        np.savetxt(tmp_path / "run.csv", np.column_stack(columns), "%.9g", ",", header=header, comments="")
        return tmp_path / "run.csv"

    return save


def dyno_run(path, units=None, force=None):
    channels = Channels(None, [], [force] if force else [], "bump", None, units)
    return read_runs(Logs([path], [], None, None, None, None), channels, Messages())[0]


def coast_run(path, speed=None):
    conditions = Conditions(1200, 0.0, 1.225, [0.0], ["0"])
    return read_coasts(Logs([path], [], None, None, None, None), conditions.for_each(1), speed, Messages())[
        0
    ].series


@pytest.mark.parametrize(
    ("header", "columns", "refusal"),
    [
        ("Time,Travel [m],Load", (TIME, TRAVEL, FORCE), r'no unit.*--force "Load \[lbf\]"'),
        ("Time,Travel,Load [N]", (TIME, TRAVEL, FORCE), r'no unit.*--displacement "Travel \[mm\]"'),
        ("Speed,Bump [N],Rebound [N]", (TIME, TIME, TIME), r'no unit.*--velocity "Speed \[mm/s\]"'),
        ("Time,Travel [m],Load [N]", (1e3 * TIME, TRAVEL, FORCE), r'probably in ms.*--time "Time \[ms\]"'),
        ("Time,Travel [m],Load [N]", (1e2 * TIME, TRAVEL, FORCE), r'--time "Time \[ms\]"'),
        ("Time [s],Travel [m],Load [N]", (1e3 * TIME, TRAVEL, FORCE), r'--time "Time \[ms\]"'),
        ("Time [ms],Travel [m],Load [N]", (TIME, TRAVEL, FORCE), r'--time "Time \[s\]"'),
        ("Time,Travel [m],Load [N]", (TIME, 1e3 * TRAVEL, FORCE), r'--displacement "Travel \[mm\]"'),
        ("Time,Travel [mm],Load [N]", (TIME, TRAVEL, FORCE), r'--displacement "Travel \[m\]"'),
        ("Time,Travel [m],Load [kN]", (TIME, TRAVEL, FORCE), r'--force "Load \[N\]"'),
        ("Time,Travel [mm],Speed [m/s],Load [N]", (TIME, TRAVEL / 0.0254, RATE, FORCE), "in/s and mm/s"),
    ],
)
def test_dyno_refuses(saved, header, columns, refusal):
    with pytest.raises(InputError, match=refusal):
        dyno_run(saved(header, *columns))


def test_a_slow_test_of_seal_drag_is_no_unit_error(saved):
    run = dyno_run(saved("Time,Travel [m],Load [N]", 100 * TIME, TRAVEL, 60 * np.tanh(50 * RATE)))
    assert np.abs(run.rate).max() == pytest.approx(0.0018, rel=0.01)


@pytest.mark.parametrize(
    ("header", "columns", "units"),
    [
        ("Time,Travel,Load", (TIME, TRAVEL / 0.0254, FORCE / 9.80665), ("in", "kgf")),
        ("Time,Travel [m],Load", (TIME, TRAVEL, FORCE / 1e3), ("mm/s", "kN")),
        ("Time,Travel,Speed,Load [N]", (TIME, TRAVEL, 1e3 * RATE, FORCE), ("mm/s", "lbf")),
    ],
)
def test_units_serve_only_the_columns_that_have_none_and_reach_the_study(saved, header, columns, units):
    path = saved(header, *columns)
    run = dyno_run(path, units, force="load")
    assert_allclose([3000 * run.rate, run.tension], [-FORCE, -FORCE], atol=1)
    again = read_measurements(fitting.Study(experiment=[run.experiment]), 0, Messages())
    assert_allclose(again.measured["force"].values, FORCE, atol=1e-3)
    assert_allclose(again.inputs[0].values, -RATE if "Speed" in header else -TRAVEL, atol=1e-6)


def test_units_serve_a_table_and_must_come_in_order(saved):
    path = saved("Speed,Force", [-200, -100, 100, 200], [-2, -1, 1, 2])
    assert_allclose(dyno_run(path, ("mm/s", "kN")).tension, [2000, 1000, -1000, -2000])
    with pytest.raises(InputError, match="motion's unit and then"):
        dyno_run(path, ("kN", "mm/s"))


@pytest.mark.parametrize(
    ("header", "columns", "refusal"),
    [
        ("Time,Speed", (COAST_TIME, SPEED), r'no unit.*--speed "Speed \[mph\]"'),
        ("Time [ms],Speed [m/s]", (COAST_TIME, SPEED), r' g, which no.*--time "Time \[s\]"'),
        ("Time,Speed [m/s]", (COAST_TIME / 60, SPEED), r'--time "Time \[min\]"'),
        ("Time,Speed [m/s]", (1e3 * COAST_TIME, SPEED), r'--time "Time \[ms\]"'),
        ("Time,Speed [km/h],Wheel speed [km/h]", (COAST_TIME, SPEED, 3.62 * SPEED), "km/h and m/s"),
        ("Time,Speed [km/h],Wheel speed [m/s]", (COAST_TIME, SPEED / 0.44704, SPEED), "mph and km/h"),
        ("Time,Speed [km/h],Distance [m]", (COAST_TIME, SPEED, DISTANCE), "derivative of 'Distance"),
    ],
)
def test_coastdown_refuses(saved, header, columns, refusal):
    with pytest.raises(InputError, match=refusal):
        coast_run(saved(header, *columns))


def test_a_column_that_another_contradicts_can_be_confirmed(saved):
    path = saved("Time,Speed [m/s],Wheel speed [km/h],Distance [m]", COAST_TIME, SPEED, SPEED, DISTANCE)
    assert_allclose(coast_run(path, "Speed [1 m/s]").values, SPEED)


def test_init_asks_for_units_and_writes_them(capsys, tmp_path, saved, datasets):
    path = saved("Time,Displacement [m],Force", TIME, TRAVEL, FORCE / 1e3)
    line = ["init", datasets / "damper" / "damper.jbeam", path, "--out", tmp_path]
    status, _, said = command(capsys, *line)
    assert status == 2
    assert '--unit "Force [lbf]"' in " ".join(said.split())
    assert command(capsys, *line, "--unit", "Force [kN]")[0] == 0
    column = fitting.load_study(tmp_path / "study.toml").experiments[0].sensors[0].column
    assert_allclose(read(path).column(column, "force").values, FORCE, atol=1e-3)


def test_a_studys_bare_column_is_si_unless_that_is_impossible(saved):
    def posts(column, gain=1.0):
        drive = {"kind": "post", "wheel": "FL", "column": column, "gain": gain}
        run = fitting.Experiment(name="run", rig="shaker", data=path, input=[drive])
        return read_measurements(fitting.Study(experiment=[run]), 0, Messages()).inputs[0].values

    path = saved("Time,Metres of post,Post", TIME, TRAVEL, 1e3 * TRAVEL)
    assert_allclose([posts(2), posts("Post", 1e-3)], [TRAVEL, TRAVEL], atol=1e-9)
    with pytest.raises(InputError, match=r'no post does.*column = "Post \[mm\]"'):
        posts("Post")


def against_model(measured, after, before):
    sensor = {"name": "cell", "kind": "force", "beams": "*", "column": "Load"}
    study, messages = fitting.Study(experiment=[{"name": "run", "sensor": [sensor]}]), Messages()
    trace = Trace("N", TIME, after, before, measured)
    check_against_model(study, {"run": Run("fit", "free", {"cell": trace})}, True, messages)
    return messages.warnings


@pytest.mark.parametrize(
    ("measured", "after", "refusal"),
    [
        (1000 * FORCE, 10 * FORCE, "1,000 times.*kN and N"),
        (FORCE / 9.81, 0.5 * FORCE, "1/9.81 of.*kgf and N"),
        (16 * FORCE, 1.2 * FORCE, "13.3 times what the model can give"),
        (300 * FORCE, 2 * FORCE, "150 times what the model can give"),
    ],
)
def test_a_column_beyond_the_models_reach_is_refused(measured, after, refusal):
    with pytest.raises(InputError, match=f'column "Load" is {refusal}'):
        against_model(measured, after, FORCE)


def test_a_far_start_or_a_sensor_of_noise_is_no_unit_error():
    assert not against_model(9.81 * FORCE, 9.8 * FORCE, FORCE)
    assert not against_model(np.random.default_rng(0).normal(0, 400, len(TIME)), FORCE / 1e3, FORCE / 1e3)
    assert "kN and N" in against_model(FORCE / 1e3, FORCE / 1e3, FORCE)[0]


def test_a_wrong_unit_shows_out_of_step_too_but_a_wrong_zero_is_none():
    other = 500 * np.sin(23 * TIME)
    with pytest.raises(InputError, match="kgf and N"):
        against_model(9.81 * (3000 + FORCE), 3000 + other, 3000 + other)
    with pytest.raises(InputError, match="kN and N"):
        against_model(1000 * FORCE, other, other)
    assert not against_model(9.81 * 3000 + FORCE, 3000 + FORCE, 3000 + FORCE)


def test_the_pressure_in_a_wheel_is_gauge_whatever_its_column_is_called(saved, datasets):
    path = saved("Time,P1 [bar]", TIME, np.full(len(TIME), 2.0))
    run = {
        "name": "run",
        "data": path,
        "sensor": [{"name": "p", "kind": "pressure", "group": "FL", "column": 2}],
    }
    study = fitting.Study(model={"path": datasets / "demo-car" / "car"}, experiment=[run])
    assert_allclose(read_measurements(study, 0, Messages()).measured["p"].values, 301325)
