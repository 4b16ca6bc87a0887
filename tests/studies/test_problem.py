import json
import logging
import zipfile
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fitting
import jaxbeam
from fitting import Experiment, Input, ModelFile, Parameter, Sensor, Signal, Study
from jaxbeam import InputError

BOB = """{"bob": {"slotType": "main",
"variables": [["name", "type", "unit", "category", "default", "min", "max", "title", "description"],
    ["$rate", "range", "N/m", "", 4000, 1000, 9000, "", ""]],
"nodes": [["id", "posX", "posY", "posZ"],
    ["foot", 0, 0, 0, {"nodeWeight": 5}], ["top", 0, 0, 0.5, {"nodeWeight": 10}]],
"beams": [["id1:", "id2:"],
    ["foot", "top", {"name": "spring", "beamSpring": "$=2*$rate", "beamDamp": 0}],
    ["foot", "top", {"name": "shock", "beamType": "|BOUNDED", "beamSpring": 0, "beamDamp": 200}]]}}"""
PARAMETERS = [Parameter(name="rate", variable="$rate"), Parameter(name="damp", beams="shock", key="beamDamp")]
TIMES = np.arange(60) / 200
NOISE = np.random.default_rng(0).normal(size=(2, 60))


def bob(*experiments, **tables):
    Path("bob.jbeam").write_text(BOB)
    return Study(model=ModelFile(path="bob.jbeam"), parameters=PARAMETERS, experiments=experiments, **tables)


def on_rig(rig):
    """Any data will do to check derivatives."""
    data = {"t [s]": TIMES, "z [m]": 0.49 + 0.002 * NOISE[0], "F [N]": 100 * np.sin(20 * TIMES) + NOISE[1]}
    if rig == "coastdown":
        return coast()
    sine = Signal(kind="sine", amplitude=0.002, frequency=4)
    height = Sensor(name="z", kind="position", nodes="top", axis="z", column="z", offset="fit")
    force = Sensor(name="F", kind="force", beams="*", column="F", delay="fit", lowpass=30)
    shaken = [Input(kind="motion", nodes="foot", axis="z", signal=sine)]
    keys = {
        "free": {"sensors": [height, force], "inputs": shaken},
        "shaker": {"sensors": [height], "inputs": [Input(kind="post", nodes="foot", signal=sine)]},
        "dyno": {
            "sensors": [force],
            "inputs": [*shaken, Input(kind="motion", nodes="top", axis="z", value=0)],
        },
    }
    return bob(Experiment(name="run", rig=rig, data=data, **keys[rig]))


def coast(seed=0, loss="squares", **sensor):
    """Slowed by 0.5 m/s² at 30 m/s, with 0.05 m/s of noise."""
    times = np.arange(400) / 10
    speeds = 30 * np.tan(np.pi / 4 - times / 120) + np.random.default_rng(seed).normal(0, 0.05, 400)
    data = pd.DataFrame({"Time [s]": times, "Speed [km/h]": 3.6 * speeds})
    sensors = [Sensor(name="speed", kind="velocity", column="Speed", **sensor)]
    return Study(
        experiments=[Experiment(name="north", rig="coastdown", mass=1000, data=data, sensors=sensors)],
        parameters=[Parameter(name=key, key=key) for key in ("drag_area", "rolling_force")],
        fit=fitting.FitOptions(loss=loss),
    )


# The free rig and the shaker step alike and are slow to compile, so each takes one mode.
@pytest.mark.parametrize(
    ("rig", "reverse"), [("free", False), ("shaker", True), *product(("dyno", "coastdown"), (False, True))]
)
def test_derivatives_match_finite_differences(rig, reverse):
    problem = fitting.problem(on_rig(rig))
    function, derive = (problem.log_likelihood, jax.grad) if reverse else (problem.residuals, jax.jacfwd)
    point = {name: 1.05 * value or 0.001 for name, value in problem.start.items()}
    steps = 1e-5 * np.array(list(point.values()))
    moves = np.concatenate([np.diag(steps), -np.diag(steps)])
    moved = {name: value + moves[:, index] for index, (name, value) in enumerate(point.items())}
    derivative = jax.jit(derive(function))(point)
    above, below = np.split(jax.vmap(function)(moved), 2)
    for name, difference, step in zip(point, above - below, steps, strict=True):
        size = np.abs(derivative[name]).max()
        assert size > 0
        np.testing.assert_allclose(derivative[name], difference / (2 * step), rtol=0, atol=1e-3 * size)


@pytest.mark.parametrize("rig", ["free", "dyno", "coastdown"])
def test_precision_is_that_of_the_call(rig):
    with jax.enable_x64(False):
        problem = fitting.problem(on_rig(rig))
        single = problem.residuals(problem.start)
        assert problem.log_likelihood(problem.start).dtype == np.float32
    double = jax.jit(problem.residuals)(problem.start)
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(single, double, atol=0.01 * np.abs(double).max())
    fresh = fitting.problem(on_rig(rig))
    np.testing.assert_allclose(double, fresh.residuals(problem.start), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("noise", [0.07, None])
def test_the_likelihood_is_the_normal_density(noise):
    problem = fitting.problem(coast(noise=noise))
    values = problem.start | {"drag_area": 0.5}
    errors = problem.predict(values)["north"]["speed"] - problem.measured["north"]["speed"]
    sigma = problem.noise["north"]["speed"]
    assert sigma == pytest.approx(noise or 0.05, rel=0.15)
    np.testing.assert_allclose(problem.residuals(values), errors / sigma, atol=1e-9)
    expected = norm.logpdf(errors, scale=noise or np.sqrt(np.mean(errors**2))).sum()
    assert problem.log_likelihood(values) == pytest.approx(expected)


def test_a_filter_adds_no_certainty_and_a_robust_loss_softens():
    def fall(**keys):
        problem = fitting.problem(coast(noise=0.05, **keys))
        moved = problem.start | {"start speed (north)": problem.start["start speed (north)"] + 0.5}
        return float(problem.log_likelihood(problem.start) - problem.log_likelihood(moved))

    assert fall(lowpass=0.5) == pytest.approx(fall(), rel=0.02)
    assert fall(loss="cauchy") < fall() / 3


def test_a_fit_of_data_in_memory_ends_at_the_most_likely_values():
    study = coast()
    result, problem = fitting.fit(study, out="out"), fitting.problem(study)
    assert result.values == pytest.approx(
        {"drag_area": 0.25e3 / 900 / 0.6125, "rolling_force": 250}, rel=0.05
    )
    run = result.experiments["north"]
    values = result.values | {"start speed (north)": run.unknowns["start speed"].value}
    np.testing.assert_allclose(problem.predict(values)["north"]["speed"], run.traces["speed"].after)
    np.testing.assert_allclose(problem.times["north"]["speed"], run.traces["speed"].time)
    slope = np.array(jax.tree.leaves(jax.grad(problem.log_likelihood)(values)))
    curvature = np.reshape(jax.tree.leaves(jax.hessian(problem.log_likelihood)(values)), (3, 3))
    assert 0 <= slope @ np.linalg.solve(-curvature, slope) < 0.01  # the way to the peak, in sigmas squared
    inputs = json.loads(Path("out/result.json").read_text())["inputs"]
    assert inputs == {"<data of north>": study.experiments[0].data.sha256}


def test_a_checkpoint_knows_its_data_in_memory():
    def stop(progress):
        raise KeyboardInterrupt

    assert fitting.fit(coast(), out="out", on_progress=stop).status == "interrupted"
    with pytest.raises(InputError, match="have changed"):
        fitting.fit(coast(seed=1), out="out", resume=True)
    assert "Resumed from a checkpoint." in fitting.fit(coast(), out="out", resume=True).notes


def test_a_frame_put_into_a_loaded_study_is_read_and_screened_as_its_file(datasets):
    study = fitting.load_study(datasets / "coastdown/study.toml")
    frame = pd.read_csv(study.experiments[0].data)
    frame.iloc[100, 1] += 40
    frame.to_csv("spiky.csv", index=False)
    measured = []
    for data in (frame, "spiky.csv"):
        run = study.experiments[0].model_copy(update={"data": data})
        measured.append(fitting.problem(study.model_copy(update={"experiments": [run]})).measured)
    assert len(measured[0]["north"]["speed"]) == len(frame) - 1
    np.testing.assert_allclose(*(one["north"]["speed"] for one in measured))


def test_the_model_follows_variables_and_fall_backs_and_is_what_gets_written():
    problem, values = fitting.problem(bob()), {"rate": 5000, "damp": 321.0}
    assert problem.start == {"rate": 4000, "damp": 200}
    assert problem.bounds["rate"] == (1000, 9000)
    assert "1000 to 9000" in repr(problem) and "1000 to 9000" in problem._repr_html_()
    slopes = jax.jacfwd(lambda values: problem.model(values).params.beams)(problem.start)
    assert slopes.spring["rate"].sum() == 2
    assert slopes.bounded.damp_rebound["damp"].sum() == 1
    assert jax.vmap(problem.model)({"rate": jnp.ones(3), "damp": jnp.ones(3)}).params.beams.damp.shape == (
        3,
        2,
    )
    model = jax.jit(problem.model)(values)
    for path in (problem.write(values, "tuned"), problem.write(values, "tuned.zip")):
        written = jaxbeam.load(path)
        ends = [jaxbeam.rollout(one, jaxbeam.initial_state(one), 200)[0].position for one in (model, written)]
        np.testing.assert_allclose(*ends, atol=1e-12)
    assert "vehicles/bob/bob.jbeam" in zipfile.ZipFile("tuned.zip").namelist()
    assert Path("bob.jbeam").read_text() == BOB


def test_a_named_experiment_gives_the_model_its_surroundings():
    problem = fitting.problem(bob(Experiment(name="moon", gravity=1.62, duration=0.1, settle=False)))
    gravities = [problem.model(problem.start, name).params.world.gravity for name in (None, "moon")]
    assert gravities == [9.81, 1.62]
    with pytest.raises(InputError, match='Did you mean "moon"'):
        problem.model(problem.start, "mon")


def test_bad_values_are_named():
    problem = fitting.problem(bob())
    for values, complaint in (
        (problem.start | {"dampp": 1}, 'no value "dampp". Did you mean "damp"'),
        ({"rate": 4000}, 'lack "damp"'),
        (problem.start | {"damp": np.ones(3)}, "vmap"),
        ([4000, 200], "dict"),
        (problem.start | {"damp": np.nan}, "is nan"),
        (problem.start | {"damp": -1}, "outside its bounds"),
    ):
        with pytest.raises(InputError, match=complaint):
            problem.write(values, "tuned")
    assert not Path("tuned").exists()
    with pytest.raises(InputError, match="overwrite an input"):
        problem.write(problem.start, ".")
    with pytest.raises(InputError, match="no residuals"):
        problem.residuals(problem.start)
    with pytest.raises(InputError, match=r"no \[\[experiment"):
        fitting.fit(bob())


def test_writing_unstable_values_warns(caplog):
    with caplog.at_level(logging.WARNING, "fitting"):
        fitting.problem(bob()).write({"rate": 4000, "damp": 19000}, "tuned")
    assert "unstable" in caplog.text


def test_dyno_and_coastdown_take_data_in_memory_and_leave_a_study_that_runs(datasets):
    sweep, road = (datasets / f"damper/{name}.csv" for name in ("sweep", "road"))
    arrays = {name: column.to_numpy() for name, column in pd.read_csv(road).items()}
    result = fitting.dyno(pd.read_csv(sweep), validate=arrays)
    assert result.values == pytest.approx(fitting.dyno(sweep).values, rel=1e-9)
    assert [(name, run.role) for name, run in result.experiments.items()] == [
        ("run", "fit"),
        ("run-2", "validate"),
    ]
    assert {"<data of run>", "<data of run-2>"} <= result.inputs.keys()

    frame = coast().experiments[0].data.table
    dated = frame.set_index(pd.to_datetime(frame["Time [s]"].to_numpy(), unit="s")).drop(columns="Time [s]")
    result = fitting.coastdown(dated.assign(**{"=driver": "=A1"}), mass=1000, out="out")
    assert result.values["rolling_force"] == pytest.approx(250, rel=0.05)
    assert fitting.fit("out/study.toml").values == pytest.approx(result.values, rel=1e-3)
    assert '"=' not in Path("out/data/run.csv").read_text()
