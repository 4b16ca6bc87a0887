"""The coast-down rig and `jaxbeam coastdown`, against the closed form."""

import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from made_up_coasts import coast, save_coast
from made_up_dampers import command, values_of
from scipy.integrate import solve_ivp

import fitting
from fitting.experiments.rigs.coastdown.rig import build_coastdown
from fitting.experiments.rigs.coastdown.separation import separation_warnings
from fitting.experiments.rigs.rig import Series, Setup
from fitting.messages import Messages
from fitting.result import Estimate
from fitting.workflows.coastdown.conditions import Conditions
from fitting.workflows.coastdown.logs import read_coasts
from fitting.workflows.logs import Logs
from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import load_vehicle

CAR = {"mass": 1500, "area": 0.72, "rolling": 190}
SPEED = {"name": "speed", "kind": "velocity"}


def set_up(duration=300, start=("drag_area", "rolling_force"), measured=None, **keys):
    experiment = fitting.Experiment(
        name="run", rig="coastdown", **{"mass": 1500, "velocity": (0, -35, 0), "sensor": [SPEED]} | keys
    )
    starts = dict.fromkeys(start, 1)
    return Setup(experiment, fitting.Simulation(), None, starts, {}, duration, 10, {}, measured or {})


def rig(*arguments, **keys):
    return build_coastdown(set_up(*arguments, **keys))


def lanes(area=0.72, rolling=190.0):
    return {"drag_area": jnp.atleast_1d(area), "rolling_force": jnp.atleast_1d(rolling)}


def drag_and_rolling(result):
    return [result["derived"]["drag_area"]["value"], values_of(result)["rolling_force"]]


def coasts(path, window=None, mass=1500, winds=(0.0,), grades=("0",)):
    messages, conditions = Messages(), Conditions(mass, 0.0, 1.225, winds, grades)
    (found,) = read_coasts(Logs([path], [], None, None, window, None), conditions.for_each(1), None, messages)
    return found.experiment, messages


def test_the_rig_follows_the_closed_form_to_a_stop_and_stays_there():
    run = rig(rotating_mass=45, headwind=3, grade=0.004, air_density=1.1)
    true = coast(run.times, 35, **CAR, rotating=45, wind=3, grade=0.004, density=1.1)
    assert true[-100] == 0
    np.testing.assert_allclose(jax.jit(run.simulate)(lanes())["speed"][:, 0], true, atol=1e-6)


@pytest.mark.parametrize(("velocity", "wind"), [((0, -35, 0), (0, 3, 0)), ((35, 0, 0), (-3, 0, 0))])
def test_a_wind_in_world_axes_against_the_travel_is_a_headwind(velocity, wind):
    run = rig(duration=60, velocity=velocity, wind=wind)
    true = coast(run.times, 35, **CAR, wind=3)
    np.testing.assert_allclose(jax.jit(run.simulate)(lanes())["speed"][:, 0], true, atol=1e-4)


def test_a_tailwind_that_overtakes_the_car_pushes_it_downhill():
    run = rig(headwind=-12, grade=-0.008)

    def slope(_, speed):
        return (
            -(0.6125 * 0.72 * (speed - 12) * abs(speed - 12) + 190 - 14715 * np.sin(np.arctan(0.008))) / 1500
        )

    true = solve_ivp(slope, (0, 300), [35], t_eval=run.times, rtol=1e-10, atol=1e-10).y[0]
    assert 0 < true[-1] < 12
    np.testing.assert_allclose(jax.jit(run.simulate)(lanes())["speed"][:, 0], true, atol=1e-5)


def test_gradients_match_differences_in_both_modes():
    run = rig()
    distance = jax.jit(lambda x: run.simulate(lanes(0.72 * x[0], 190 * x[1]))["speed"].sum())
    differences = [(distance(1 + step) - distance(1 - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    for mode in (jax.jacfwd, jax.jacrev):
        np.testing.assert_allclose(jax.jit(mode(distance))(np.ones(2)), differences, rtol=1e-4)


def test_a_light_car_at_one_hertz_with_no_header(tmp_path):
    time = np.arange(300.0)
    files = [
        save_coast(
            tmp_path / f"{seed}.txt", time, coast(time, start, 76, 0.12, 1.5), 0.02, seed, header=False
        )
        for seed, start in enumerate([12.0, 9.0])
    ]
    result = command(
        "coastdown", *files, "--mass", 76, "--rate", 1, "--speed", "1 [km/h]", out=tmp_path / "out"
    )
    assert drag_and_rolling(result) == pytest.approx([0.12, 1.5], rel=0.01)
    again = fitting.fit(tmp_path / "out/study.toml")
    assert again.values == pytest.approx(values_of(result), rel=1e-4)


def test_a_heavy_car_at_a_hundred_hertz_both_ways_in_wind_on_a_slope(tmp_path):
    time, files = np.arange(24000) / 100, []
    for name, start, sign in (("out", 38, 1), ("back", 33, -1)):
        speed = coast(time, start, **CAR, rotating=45, wind=2 + sign, grade=0.003 * sign, density=1.15)
        files.append(save_coast(tmp_path / f"{name}.csv", time, speed, 0.1))
    conditions = "--rotating-mass", 45, "--air-density", 1.15, "--wind", 3, "--wind", 1
    grades = "--grade", "0.3%", "--grade", -0.003
    result = command("coastdown", *files, "--mass", 1500, *conditions, *grades, out=tmp_path / "result")
    assert drag_and_rolling(result) == pytest.approx([0.72, 190], rel=0.01)
    assert result["warnings"] == []


def test_runs_both_ways_in_an_unstated_wind_widen_the_intervals_and_name_the_cause(tmp_path):
    time = np.arange(500) / 5
    files = [
        save_coast(tmp_path / f"{seed}.csv", time, coast(time, 35, **CAR, wind=wind), seed=seed)
        for seed, wind in enumerate([1.5, -1.5])
    ]
    result = command("coastdown", *files, "--mass", 1500, out=tmp_path / "out")
    for name, true in (("drag_area", 0.72), ("rolling_force", 190)):
        low, high = result["parameters"][name]["interval"]
        assert low < true < high
    assert any("--wind and --grade" in warning for warning in result["warnings"])


def test_a_narrow_range_of_speeds_is_warned_of(tmp_path):
    time = np.arange(100) / 10
    path = save_coast(tmp_path / "run.csv", time, coast(time, 25, **CAR))
    result = command("coastdown", path, "--mass", 1500, out=tmp_path / "out")
    assert any("can't separate drag from rolling loss" in warning for warning in result["warnings"])


@pytest.mark.parametrize(("air", "warnings"), [({}, 0), ({"headwind": 15}, 1), ({"wind": (0, 15, 0)}, 1)])
def test_the_range_that_counts_is_that_of_the_air_speed(air, warnings):
    run = set_up(measured={"speed": Series(np.arange(100.0), np.linspace(13, 10, 100))}, **air)
    sharp = {"drag_area": Estimate(0.72, interval=(0.71, 0.73))}
    assert len(separation_warnings([run], sharp)) == warnings


def test_a_models_drag_is_scaled_and_written_back(datasets, tmp_path):
    case = datasets / "coastdown"
    conditions = "--rotating-mass", 40, "--wind", 2.5, "--grade", "0.2%"
    result = command(
        "coastdown", case / "north.csv", "--model", case / "body.jbeam", *conditions, out=tmp_path
    )
    true = tomllib.loads((case / "truth.toml").read_text())
    assert drag_and_rolling(result) == pytest.approx([true["drag_area"], true["rolling_force"]], rel=0.01)
    written = {row.values["dragCoef"] for row in load_vehicle(tmp_path / "model/body.jbeam").triangles}
    assert sorted(written) == pytest.approx([8 * 1.35, 12 * 1.35], rel=0.01)


def test_a_run_up_and_a_drive_away_are_left_out(tmp_path):
    time = np.arange(3000) / 10
    speed = np.where(time < 20, np.minimum(2 * time, 30), coast(np.maximum(time - 20, 0), 30, **CAR))
    stop = time[(speed == 0) & (time > 20)][0]
    speed += np.clip(time - stop - 30, 0, 10)
    experiment, messages = coasts(save_coast(tmp_path / "run.csv", time, speed))
    assert 20 <= experiment.window[0] < 22
    assert stop - 4 < experiment.window[1] <= stop
    assert "speeds up first" in messages.warnings[0]


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        (np.flip, {}, "doesn't fall"),
        (np.negative, {}, "not above zero"),
        (np.array, {"mass": -5}, "--mass must be"),
        (np.array, {"grades": ["1.5"]}, "write 1.5%"),
        (np.array, {"grades": ["steep"]}, "rise over run"),
        (np.array, {"winds": [1, 2]}, "once for each"),
    ],
)
def test_bad_input_names_its_cause(change, arguments, words, tmp_path):
    time = np.arange(600) / 10
    with pytest.raises(InputError, match=words):
        coasts(save_coast(tmp_path / "run.csv", time, change(coast(time, 30, **CAR))), **arguments)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mass": None}, "needs mass"),
        ({"wind": (1, 0, 0)}, "headwind"),
        ({"velocity": (0, 0, 0)}, "needs velocity"),
        ({"sensor": [{"name": "g", "kind": "acceleration"}]}, "only kind"),
    ],
)
def test_an_incomplete_experiment_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        rig(**keys)


@pytest.mark.parametrize("f1", ["4", "fit"])
def test_a_loss_in_proportion_to_speed_is_given_or_fitted(tmp_path, f1):
    time = np.arange(1200) / 10
    speed = solve_ivp(
        lambda _, v: -(140 + 4 * v + 0.45 * v**2) / 1400, (0, 120), [38], t_eval=time, rtol=1e-9
    )
    log = save_coast(tmp_path / "run.csv", time, speed.y[0], noise=0.005)
    derived = command("coastdown", log, "--mass", 1400, "--f1", f1, out=tmp_path / "out")["derived"]
    assert [derived[name]["value"] for name in ("f0", "f1", "f2")] == pytest.approx([140, 4, 0.45], rel=0.02)


@pytest.mark.parametrize("text", ["fast", "nan", ""])
def test_f1_is_a_number_or_fit(text):
    with pytest.raises(InputError, match="--f1 is a number"):
        Conditions(1500, 0.0, 1.225, [0.0], ["0"], text).for_each(1)
