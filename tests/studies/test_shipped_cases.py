"""The cases in datasets/, run as a user would run them."""

import json
import tomllib

import numpy as np
import pytest
from command_line import command

import fitting
from fitting.cli.demo import DEFAULT_CASE, demo_cases
from fitting.result.records import SPARE
from jaxbeam import InputError

# Each fit's tolerance against its truth.toml, which allows for the noise in its log.
FITS = {"coastdown": 0.01, "damper-and-drag": 0.02, "demo-car": 0.05, "float": 0.02, "wing": 0.02}
# What docs/design.md reports of each design's first objective, as a share of its start.
DESIGNS = {"crush-design": 240 / 404, "damper-design": 0.73, "wing-design": 170 / 98}
# These have more to show, in a test of their own. The last two are in tests/laps and tests/shooting.
OTHERS = ("damper", "fire", "lap", "two-mass")


def result_of(capsys, out, *arguments):
    status, _, progress = command(capsys, *arguments, "--out", out)
    assert status == 0, progress
    return json.loads((out / "result.json").read_text()), progress


def assert_true_values(result, case, tolerance):
    truth, found = tomllib.loads((case / "truth.toml").read_text()), result["derived"] | result["parameters"]
    assert result["status"] == "converged"
    assert {name: found[name]["value"] for name in truth} == pytest.approx(truth, rel=tolerance)


def test_every_demo_has_a_test():
    assert sorted(demo_cases()) == sorted([*FITS, *DESIGNS, *OTHERS])


@pytest.mark.parametrize("case", FITS)
def test_a_fit_finds_its_true_values_and_warns_of_nothing(capsys, tmp_path, datasets, case):
    result, progress = result_of(capsys, tmp_path / "out", "demo", *([] if case == DEFAULT_CASE else [case]))
    assert_true_values(result, datasets / case, FITS[case])
    assert result["warnings"] == [] and "Warning" not in progress


@pytest.mark.parametrize("case", DESIGNS)
def test_a_design_gains_what_the_manual_says_within_its_limit(capsys, tmp_path, case):
    result, _ = result_of(capsys, tmp_path / "out", "demo", case)
    (objective, *_), (limit,) = result["objectives"].values(), result["constraints"].values()
    assert result["status"] == "converged"
    assert objective["value"] / objective["start"] == pytest.approx(DESIGNS[case], rel=0.05)
    assert limit["value"] <= 1.001 * limit["max"]
    idle = {one["reason"] for one in result["parameters"].values() if one["status"] == "not_determined"}
    assert idle == ({SPARE} if case == "crush-design" else set())


def test_every_method_and_precision_reaches_one_optimum(capsys, tmp_path, datasets):
    best, progress = result_of(capsys, tmp_path / "auto", "demo", "damper", "--device", "cpu")
    assert "cpu in float64" in progress
    assert_true_values(best, datasets / "damper", 0.02)
    for option, choice in (("--method", "adam"), ("--method", "lbfgs"), ("--precision", "float32")):
        result, _ = result_of(
            capsys, tmp_path / choice, "fit", datasets / "damper" / "study.toml", option, choice
        )
        for name, one in best["parameters"].items():
            found, (low, high) = result["parameters"][name]["value"], one["interval"]
            assert found == pytest.approx(one["value"], abs=(high - low) / 4), (choice, name)


def test_the_fire_case_finds_its_values_and_records_fuel_and_flames(capsys, tmp_path, datasets):
    result, _ = result_of(capsys, tmp_path / "out", "demo", "fire")
    assert_true_values(result, datasets / "fire", 0.02)
    time, *_, fuel, flames = np.loadtxt(tmp_path / "out" / "fire.csv", delimiter=",", skiprows=1).T
    assert fuel[0] == pytest.approx(result["parameters"]["oil chemEnergy"]["value"], rel=1e-4)
    assert (np.diff(fuel) <= 1e-9).all()
    # Fuel burns at three times the flames' intensity, and the hose adds flames of its own.
    assert 3 * np.trapezoid(flames, time) > 0.98 * (fuel[0] - fuel[-1]) > 0


def test_a_coastdown_refuses_keys_that_it_would_ignore(tmp_path):
    text = (
        'format = 1\n[[experiment]]\nname = "run"\nrig = "coastdown"\nduration = 1\nmass = 900\ndrop = 0.1\n'
    )
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"study.toml:7: .*no drop"):
        fitting.load_study(tmp_path / "study.toml")
