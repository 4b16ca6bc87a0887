"""A fit's uncertainty in a design's gain, and a design study that is only simulated. Data is synthetic."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from design_cases import SPRUNG, UNSPRUNG, quarter_car

import fitting
from fitting.design.gain import verdict
from fitting.design.gain.places import located
from fitting.design.gain.spread import Probes
from fitting.design.gain.stored_fit import fit_behind
from fitting.experiments.models import vehicle_of
from fitting.messages import Messages
from fitting.result import Estimate
from jaxbeam.errors import InputError

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "fit" / "finished"
FITTED = {
    "damper": {"beams": "strut", "key": "beamDamp"},
    "spring": {"beams": "strut", "key": "beamSpring"},
    "tyre": {"beams": "tyre", "key": "beamSpring", "scale": True},
}
BODY = {"name": "body", "experiment": "road", "sensor": "body", "measure": "rms"}
LOAD = {"name": "load", "experiment": "road", "sensor": "tyre", "measure": "peak"}


def study_of(folder, path, **tables):
    base = quarter_car(folder, duration=4, step=0.002).model_dump(exclude_defaults=True)
    return fitting.Study(**base | {"model": {"path": path}, "optimize": {}, "objectives": [BODY]} | tables)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The output folder of a fit to a short and noisy log."""
    folder = tmp_path_factory.mktemp("fit")
    study = study_of(folder, folder / "model.jbeam", objectives=[])
    run = study.experiments[0].model_dump(exclude_defaults=True)
    body = fitting.simulate(study).experiments["road"].traces["body"]
    noisy = body.after + np.random.default_rng(1).normal(0, 0.4, len(body.time))
    run |= {"data": {"time": body.time, "body": noisy}, "sensors": [run["sensors"][0] | {"column": "body"}]}
    parameters = [{"name": name, **keys} for name, keys in FITTED.items()]
    study = study_of(folder, study.model.path, experiments=[run], parameters=parameters, objectives=[])
    fitting.fit(study, out=folder / "fitted")
    return folder / "fitted"


def monte_carlo(folder, fit, designs, count=2000):
    """The body's rms, by design and draw. A design maps drawn values to those that are simulated."""
    stored = json.loads((fit / "result.json").read_text())
    values = np.array([one["value"] for one in stored["parameters"].values()])
    sigmas = (
        np.array([np.log(one["interval"][1] / one["interval"][0]) for one in stored["parameters"].values()])
        / 3.92
    )
    normal = np.random.default_rng(2).multivariate_normal(np.zeros(3), stored["correlation"], count)
    draws = dict(zip(FITTED, (values * np.exp(sigmas * normal)).T, strict=True))
    parameters = [{"name": name, **keys} for name, keys in FITTED.items()]
    problem = fitting.problem(study_of(folder, folder / "model.jbeam", parameters=parameters))
    runs = (problem.trials[0].signals(draws | design(draws))["body"] for design in designs)
    return [np.sqrt(np.mean(np.square(run), axis=0)) for run in runs]


def test_the_interval_is_that_of_monte_carlo(fitted, tmp_path, monkeypatch):
    """The damper is replaced, the spring scaled, and the tyre left alone."""
    parameters = [
        {"name": "damping", **FITTED["damper"], "bounds": (200, 8000)},
        {"name": "softer", **FITTED["spring"], "scale": True, "bounds": (0.8, 1.2)},
    ]
    study = study_of(tmp_path, fitted / "mod.zip", parameters=parameters)
    result = fitting.optimize(study, out=tmp_path / "tuned")
    damping, softer = result.values.values()
    start, end = monte_carlo(
        tmp_path, fitted, [lambda _: {}, lambda one: {"damper": damping, "spring": softer * one["spring"]}]
    )
    expected, gain = np.quantile(start - end, [0.025, 0.975]), result.design.objectives["body"].gain
    assert gain.interval == pytest.approx(expected, abs=0.06 * np.ptp(expected))
    assert (gain.status, gain.largest) == ("established", "damper")
    stored = json.loads((tmp_path / "tuned" / "result.json").read_text())
    assert stored["objectives"]["body"]["gain"]["interval"] == list(gain.interval)
    assert "a real gain" in repr(result) and "a real gain" in (tmp_path / "tuned" / "report.html").read_text()
    monkeypatch.setattr(verdict, "_MOST_PROBED", 0)
    by_slopes = fitting.optimize(study).design.objectives["body"].gain
    assert by_slopes.interval == pytest.approx(expected, abs=0.1 * np.ptp(expected))


def test_a_small_gain_and_a_near_limit_are_within_the_uncertainty(fitted, tmp_path):
    before = (
        fitting.simulate(study_of(tmp_path, fitted / "model", objectives=[LOAD])).objectives["load"].value
    )
    spring = json.loads((fitted / "result.json").read_text())["parameters"]["spring"]["value"]
    tables = {
        "parameters": [{"name": "rate", **FITTED["spring"], "bounds": (0.995 * spring, 1.005 * spring)}],
        "constraints": [LOAD | {"max": 1.002 * before}],
        "targets": [{"quantity": "mass", "value": SPRUNG + UNSPRUNG, "tolerance": 50}],
    }
    result = fitting.optimize(study_of(tmp_path, fitted / "model", **tables))
    body, load = result.design.objectives["body"], result.design.constraints["load"]
    assert body.gain.status == "within_uncertainty" and body.gain.interval[0] < 0 < body.gain.value
    assert load.leeway.could_be_passed and not load.broken_at_start
    assert sum("within the fit's uncertainty" in text for text in result.warnings) == 2


def test_simulate_measures_the_written_design_and_both_flag_a_broken_limit(tmp_path):
    def study(path):
        limits = [BODY | {"max": 0.74}]
        return study_of(tmp_path, path, objectives=[LOAD], constraints=limits)

    start = fitting.simulate(study(tmp_path / "model.jbeam"), out=tmp_path / "start")
    result = fitting.optimize(study(tmp_path / "model.jbeam"), out=tmp_path / "tuned")
    after = fitting.simulate(study(result.mod))
    assert start.constraints["body"].status == "violated" and "breaks the limit" in start.warnings[0]
    assert "violated" in repr(start) and "violated" in (tmp_path / "start" / "report.html").read_text()
    assert result.constraints["body"].broken_at_start and "Start (breaks a limit)" in repr(result)
    assert after.constraints["body"].status == "inactive" and not after.warnings
    load = result.objectives["load"]
    assert (start.objectives["load"].value, after.objectives["load"].value) == pytest.approx(
        (load.start, load.value)
    )
    assert load.gain is None


def behind(path, **keys):
    messages = Messages()
    return fit_behind(fitting.Study(model={"path": path, **keys}), messages), messages.warnings


@pytest.mark.parametrize("released", [False, True])
def test_a_fit_is_recognised_until_its_model_is_edited(fitted, tmp_path, released):
    folder = shutil.copytree(RELEASED if released else fitted, tmp_path / "fitted")
    (file,) = (folder / "model").glob("*.jbeam")
    moved = shutil.copytree(folder / "model", tmp_path / "moved")
    assert behind(file)[0] and behind(folder / "model")[0] and behind(moved, result=folder)[0]
    assert behind(moved) == (None, [])
    for path, keys in ((moved / file.name, {"result": folder / "result.json"}), (file, {})):
        path.write_text(path.read_text().replace("nodeWeight", "nodeweight"))
        fit, (warning,) = behind(path, **keys)
        assert fit is None and "no longer what the fit" in warning
    with pytest.raises(InputError, match=r"not the result\.json of a fit"):
        behind(moved, result=file)


def test_a_result_without_places_gives_the_same_ones(fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "older")
    document = json.loads((folder / "result.json").read_text())
    recorded = document.pop("places")
    del document["checksums"]
    (folder / "result.json").write_text(json.dumps(document))
    model = fitting.Study(model={"path": folder / "model"}).model
    places = located(behind(model.path)[0], vehicle_of(model), model)
    assert {name: (one.key, list(one.rows)) for name, one in places.items()} == {
        name: (one["key"], one["rows"]) for name, one in recorded.items()
    }


def spread_of(estimates, figure, correlation=None):
    probes = Probes(estimates, np.eye(len(estimates)) if correlation is None else np.array(correlation))
    return probes.spread(probes.effects(figure), size=1.0)


def estimate(interval, status="ok"):
    return Estimate(1.0, interval=interval, status=status, start=1.0, bounds=(0.01, 100.0))


def test_values_that_trade_off_cancel():
    pair = [estimate((np.exp(-0.5), np.exp(0.5)))] * 2
    found = spread_of(pair, lambda values: np.log(values.prod(axis=0)), [[1, -0.98], [-0.98, 1]])
    assert (found.below, found.above) == pytest.approx([0.5 * np.sqrt(2 * 0.02)] * 2)


def test_a_value_without_a_limit_opens_the_interval_only_if_it_matters():
    known, unknown = estimate((0.9, 1 / 0.9)), estimate(None, "not_determined")
    idle = spread_of([known, unknown], lambda values: np.log(values[0]))
    assert (idle.below, idle.unlimited, idle.largest) == (pytest.approx(-np.log(0.9)), [], 0)
    active = spread_of([known, unknown], lambda values: values.sum(axis=0))
    assert (active.below, active.above, active.unlimited) == (np.inf, np.inf, [1])
    at_least = spread_of([estimate((0.7, np.inf), "not_determined")], lambda values: values[0])
    assert (at_least.below, at_least.above, at_least.unlimited) == (pytest.approx(0.3), np.inf, [0])
