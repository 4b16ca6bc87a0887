import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from made_up_game import ADD_ON, write_game, write_zip

from jaxbeam.jbeam import load_vehicle

DAMPING = 2100.0  # N·s/m
STUDY = """
[model]
path = "strut.zip"
config = "sport.pc"
game = "game"

[[experiment]]
name = "stroke"
rig = "dyno"
data = "stroke.csv"
input = [
  { kind = "motion", nodes = "fsl", axis = "z", column = "Travel [m]" },
  { kind = "motion", nodes = "fh1l", axis = "z", value = 0 },
]
sensor = [{ name = "force", kind = "force", beams = "shock_FL", column = "Force [N]", noise = 1 }]

[[parameter]]
name = "front damping"
beams = "shock_F*"
key = "beamDamp"
"""


@pytest.fixture
def game():
    """With the add-on, its study and a synthetic log of its strut, whose top is moved up and down."""
    folder = write_game(Path("game"))
    vehicle = load_vehicle(write_zip(Path("strut.zip"), ADD_ON), game=folder)
    places = {node.values["id"]: [node.values[f"pos{axis}"] for axis in "XYZ"] for node in vehicle.nodes}
    time = np.arange(0, 2, 0.002)
    travel, speed = 0.02 * np.sin(6 * time), 0.12 * np.cos(6 * time)
    span = np.subtract(places["fsl"], places["fh1l"]) + np.outer(travel, [0, 0, 1])
    force = DAMPING * speed * span[:, 2] / np.linalg.norm(span, axis=1)
    header = "Time [s],Travel [m],Force [N]"
    np.savetxt("stroke.csv", np.c_[time, travel, force], delimiter=",", header=header, comments="")
    Path("study.toml").write_text(STUDY)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_add_on_is_fitted_and_comes_back_as_a_zip_that_loads(game, capsys):
    before = contents(game)
    status, _, errors = command(capsys, "fit", "study.toml", "--out", "out")
    assert status == 0, errors
    assert sorted(zipfile.ZipFile("out/mod.zip").namelist()) == sorted(ADD_ON)
    again = load_vehicle("out/mod.zip", "sport.pc", game=game)
    shocks = [beam.values["beamDamp"] for beam in again.beams if "shock_F" in beam.values.get("name", "")]
    assert shocks == pytest.approx([DAMPING] * 2, rel=2e-3)
    result = json.loads(Path("out/result.json").read_text())
    assert "game" in result["inputs"]
    assert any("--game" in note for note in result["notes"])
    assert contents(game) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "study.toml"],
        ["simulate", "strut.zip", "--game", "game"],
        ["simulate", "game/content/vehicles/clubman.zip"],
        ["init", "strut.zip", "stroke.csv", "--game", "game"],
    ],
)
def test_no_output_goes_into_the_games_folder(game, capsys, arguments):
    before = contents(game)
    status, _, errors = command(capsys, *arguments, "--out", "game/content/out")
    assert (status, "game's folder" in " ".join(errors.split()), contents(game)) == (2, True, before)


def test_a_drafted_study_remembers_the_game(game, capsys):
    command(capsys, "init", "strut.zip/vehicles/clubman", "stroke.csv", "--game", game, "--out", "draft")
    assert 'game = "../game"' in Path("draft/study.toml").read_text()


def test_inspect_takes_a_vehicle_inside_a_zip(game, capsys):
    status, _, errors = command(capsys, "inspect", "strut.zip/vehicles/clubman", "--config", "sport")
    assert (status, "add-on" in errors) == (2, True)
