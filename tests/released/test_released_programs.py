"""The programs and options in the manual of release 0.1.0. Never edit those programs."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from command_line import command

LOGS = "--time --rate --window --validate --loss --sheet"
RUNS = "--out --device --precision --method"
OPTIONS = {
    "demo": f"--list {RUNS}",
    "dyno": f"--displacement --velocity --force --positive --lowpass --hysteresis {LOGS} {RUNS}",
    "coastdown": "--mass --rotating-mass --air-density --wind --grade --speed --model --config --common "
    f"--triangles {LOGS} {RUNS}",
    "fit": f"--resume --profile {RUNS}",
    "optimize": f"--front --point {RUNS}",
    "simulate": "--config --duration --vtk --out",
    "inspect": "--config --json",
    "init": "--config --out",
}


@pytest.fixture
def run(datasets):
    """Runs a page's programs in turn, as from a clone, and gives their variables."""
    shutil.copytree(datasets, "datasets")
    programs = (Path(__file__).parent / "0.1.0" / "programs.txt").read_text()

    def run_page(page):
        text, variables = programs.split(f"## {page}\n")[1].split("\n## ")[0], {}
        for program in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(program, variables)
        return variables

    return run_page


def test_the_simulator_rests_a_car_and_differentiates_a_bob(run):
    made = run("simulator.md")
    assert made["heights"].shape == (200, 232) and np.ptp(made["heights"], axis=0).max() < 0.005
    assert made["height"](np.array([[100.0, 300.0, 900.0]])).shape == (3,)


def test_adam_fits_the_damper(run):
    truth = tomllib.loads(Path("datasets/damper/truth.toml").read_text())
    assert run("solvers.md")["result"].values == pytest.approx(truth, rel=0.02)


def test_a_study_is_fitted_from_a_file_and_simulated_from_code(run):
    # The page leaves the study and the car to its reader.
    shutil.copytree("datasets/damper", ".", dirs_exist_ok=True)
    study = Path("study.toml")
    study.write_text(study.read_text().replace('name = "beamDampRebound"', 'name = "rear rebound"'))
    Path("car").mkdir()
    shutil.copy("datasets/damper-and-drag/car.jbeam", "car")
    made = run("study.md")
    assert made["result"].values["rear rebound"] == pytest.approx(6800, rel=0.02)
    assert Path("fitted/report.html").is_file()
    time, height = made["trace"].time[:20], made["trace"].after[:20]
    assert height - height[0] == pytest.approx(-9.81 / 2 * time**2, abs=1e-3)


def test_a_design_lowers_an_objective_of_ones_own(run):
    dose = run("design.md")["result"].design.objectives["dose"]
    assert dose.value < 0.9 * dose.start


@pytest.mark.parametrize("name", OPTIONS)
def test_every_documented_option_is_still_offered(capsys, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(OPTIONS[name].split()) <= set(re.findall(r"--[a-z-]+", command(capsys, name, "--help")[1]))
