"""Design studies that choose among a damper's measured settings."""

import json

import jax
import numpy as np
import pytest
from click_cases import KEYS, SLOPES, Exhaustive, contest, corner, measure, synthetic_settings, write_result
from command_line import command

import fitting
from fitting.study.file import study_to_toml
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle, value_of

SHUFFLED = synthetic_settings(3)


@pytest.fixture(scope="module")
def exhaustive(tmp_path_factory):
    return Exhaustive(tmp_path_factory.mktemp("plain"))


def study_of(folder, settings=SHUFFLED, others=(), keys=None, **tables):
    clicks = {"name": "clicks", "beams": "shock", "settings": write_result(folder / "dyno", settings).parent}
    tables = corner(folder) | {"objectives": [measure("body")]} | tables
    return fitting.Study(**tables, parameters=[clicks | (keys or {}), *others])


def written_curve(path, name="shock"):
    vehicle = load_vehicle(path)
    row = next(row for row in vehicle.beams if row.values["name"] == name)
    return {key: value_of(vehicle, "beams", row, key) for key in KEYS}


def test_the_chosen_setting_is_the_best_under_a_limit(tmp_path, exhaustive):
    result, best = contest(tmp_path, 9, exhaustive)
    assert (result.status, result.parameters["clicks"].setting) == ("converged", best)
    assert result.design.constraints["travel"].status != "violated"


def test_the_command_writes_the_best_setting_and_names_an_unstable_one(tmp_path, exhaustive, capsys):
    settings = SHUFFLED | {"locked": dict.fromkeys(SLOPES, 200_000.0) | dict.fromkeys(KEYS[4:], 0.1)}
    study = study_of(tmp_path, settings, keys={"start": "locked"}, objectives=[measure("travel")])
    (tmp_path / "study.toml").write_text(study_to_toml(study, tmp_path))
    status, printed, _ = command(capsys, "optimize", tmp_path / "study.toml", "--out", tmp_path / "out")
    travel = exhaustive.figures(list(SHUFFLED.values()))["travel"]
    best, result = list(SHUFFLED)[np.argmin(travel)], json.loads((tmp_path / "out/result.json").read_text())
    assert status == 0 and f"clicks: {best}" in printed
    assert f"{best} (chosen)" in (tmp_path / "out/report.html").read_text("utf-8")
    assert result["parameters"]["clicks"]["setting"] == best
    assert result["clicks"]["clicks"]["curve"] == SHUFFLED[best] == written_curve(tmp_path / "out/model")
    assert result["objectives"]["travel"]["value"] == pytest.approx(travel.min(), rel=1e-3)
    start = list(SHUFFLED).index(result["parameters"]["clicks"]["start_setting"])
    assert result["objectives"]["travel"]["start"] == pytest.approx(travel[start], rel=1e-3)
    assert f'starts at "click {start + 1}", not "locked"' in result["warnings"][0]
    assert any('leaves out "locked"' in warning for warning in result["warnings"])
    assert "dyno/result.json" in result["inputs"]
    with pytest.raises(InputError, match="input"):
        fitting.optimize(study, out=tmp_path / "dyno")


def test_a_spring_is_searched_again_for_each_setting(tmp_path, exhaustive):
    settings, springs = dict(list(synthetic_settings(2).items())[::3]), np.geomspace(8_000, 60_000, 48)
    figures = exhaustive.figures([one for one in settings.values() for _ in springs], np.tile(springs, 4))
    limit = float(np.median(figures["travel"]))
    cost = np.where(figures["travel"] <= limit, figures["tyre"], np.inf)
    spring = {"name": "spring", "beams": "spring", "key": "beamSpring", "bounds": (8_000, 60_000)}
    aims = {"objectives": [measure("tyre")], "constraints": [measure("travel", max=limit)]}
    result = fitting.optimize(study_of(tmp_path, settings, [spring], **aims))
    assert result.status == "converged" and result.design.constraints["travel"].value <= limit
    assert result.parameters["clicks"].setting == list(settings)[np.argmin(cost) // len(springs)]
    assert result.design.objectives["tyre"].value <= 1.002 * cost.min()


def test_a_front_holds_the_real_settings_that_no_other_beats(tmp_path, exhaustive):
    figures = exhaustive.figures(list(SHUFFLED.values()))
    body, travel = figures["body"], figures["travel"]
    unbeaten = [at for at in np.argsort(body) if not ((body < body[at]) & (travel < travel[at])).any()]
    study = study_of(tmp_path, objectives=[measure("body"), measure("travel")], optimize={"front": 3})
    points = [point.settings["clicks"] for point in fitting.optimize(study).design.front]
    names = [list(SHUFFLED)[at] for at in unbeaten]
    assert len(names) > 3 == len(points) and set(points) < set(names)
    assert (points[0], points[-1]) == (names[0], names[-1])


def test_a_problem_passes_between_the_settings_in_the_files_order(tmp_path):
    problem = fitting.problem(study_of(tmp_path, keys={"start": "click 5"}))
    assert (problem.start, problem.bounds) == ({"clicks": 5}, {"clicks": (1, 12)})
    slow = [curve["beamDamp"] for curve in SHUFFLED.values()]
    slope = jax.jit(jax.value_and_grad(lambda at: problem.model({"clicks": at}).params.beams.damp.max()))
    assert slope(7.25) == pytest.approx((0.75 * slow[6] + 0.25 * slow[7], slow[7] - slow[6]))
    assert written_curve(problem.write({"clicks": 12}, tmp_path / "out")) == SHUFFLED["click 12"]


@pytest.mark.parametrize(
    ("settings", "keys", "words"),
    [
        ({}, {}, "has no settings"),
        ({"only": SHUFFLED["click 1"]}, {}, 'only the setting "only"'),
        (SHUFFLED | {"odd": SHUFFLED["click 1"] | {"beamDamp": -1}}, {}, 'Setting "odd": beamDamp is -1'),
        (SHUFFLED, {"settings": "nowhere/result.json"}, "there is no nowhere"),
        (SHUFFLED, {"key": "beamDamp"}, "Remove key"),
        (SHUFFLED, {"bounds": (1, 3)}, "Remove bounds"),
        (SHUFFLED, {"beams": None}, "select its beams"),
        (SHUFFLED, {"start": "clik 3"}, 'Did you mean "click 3"'),
        (SHUFFLED, {"motion_ratio": 0.7}, "motion_ratio needs beams that move with a wheel"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, settings, keys, words):
    with pytest.raises(InputError, match=words):
        fitting.optimize(study_of(tmp_path, settings, keys=keys))


def test_a_fit_says_that_settings_are_for_optimize(tmp_path):
    with pytest.raises(InputError, match="for jaxbeam optimize"):
        fitting.fit(study_of(tmp_path))
