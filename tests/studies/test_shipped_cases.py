"""The cases in datasets/, run as a user would run them."""

import json
import tomllib

import numpy as np
import pytest
from command_line import command

import fitting
from jaxbeam import InputError


def fitted(capsys, out, *arguments):
    status, _, progress = command(capsys, *arguments, "--out", out)
    assert status == 0, progress
    return json.loads((out / "result.json").read_text())["parameters"], progress


def test_every_method_and_precision_reaches_one_optimum(capsys, tmp_path, datasets):
    study = datasets / "damper" / "study.toml"
    best, progress = fitted(capsys, tmp_path / "auto", "fit", study, "--device", "cpu")
    assert "cpu in float64" in progress
    for option, choice in (("--method", "adam"), ("--method", "lbfgs"), ("--precision", "float32")):
        found, _ = fitted(capsys, tmp_path / choice, "fit", study, option, choice)
        for name, one in best.items():
            low, high = one["interval"]
            assert found[name]["value"] == pytest.approx(one["value"], abs=(high - low) / 4), (choice, name)


def test_the_fire_case_finds_its_values_and_records_fuel_and_flames(capsys, tmp_path, datasets):
    found, _ = fitted(capsys, tmp_path / "out", "demo", "fire")
    truth = tomllib.loads((datasets / "fire" / "truth.toml").read_text())
    assert {name: found[name]["value"] for name in truth} == pytest.approx(truth, rel=0.02)
    time, *_, fuel, flames = np.loadtxt(tmp_path / "out" / "fire.csv", delimiter=",", skiprows=1).T
    assert fuel[0] == pytest.approx(found["oil chemEnergy"]["value"], rel=1e-4)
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
