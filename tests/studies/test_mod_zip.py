"""A run's mod.zip is what the game needs, and nothing else of the user's."""

import zipfile
from pathlib import Path

import pytest

from fitting import Experiment, Study
from fitting.output.folder import OutputFolder
from fitting.result import Result
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle, write_back

PART = """{"kart": {"slotType": "main", "engine": {"curve": "vehicles/kart/Torque.csv"},
"variables": [["name", "type", "default", "min", "max"], ["$w", "range", 5, 1, 50]],
"nodes": [["id", "posX", "posY", "posZ"], ["a", 0, 0, 0, {"nodeWeight": "$w"}]]}}"""
OWN = {"kart.jbeam": PART, "race.pc": '{"format": 2, "model": "kart", "parts": {}}'}
OWN |= dict.fromkeys(["torque.csv", "art/skin.dds", "lua/gauge.html", "LICENSE.txt"], "x")
STRAYS = [".git/config", ".env", "logs/lap.LD", "run.csv", "study.toml", "notes.txt", "kart.jbeam.bak"]
STRAYS += ["old/result.json", "old/report.html", "old/model/skin.dds", "v1.zip"]


@pytest.fixture
def kart():
    for name, text in (OWN | dict.fromkeys(STRAYS, "mine")).items():
        (path := Path("kart (copy)", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path("kart (copy)")


def folder_for(model, out, command="fit"):
    study = Study(model={"path": model}, experiment=[Experiment(name="run", duration=1)])
    return OutputFolder(out, study, command)


def run(model, out, weight=7.0, command="fit"):
    written = write_back(load_vehicle(Path(model), config="race"), variables={"$w": weight})
    return folder_for(model, out, command).write(Result("converged", model=written))


def test_it_holds_the_vehicle_alone_under_the_name_that_its_config_gives(kart):
    result = run(kart, "out")
    assert result.mod == Path("out/mod.zip")
    assert set(zipfile.ZipFile(result.mod).namelist()) == {f"vehicles/kart/{name}" for name in OWN}
    assert load_vehicle(result.mod, config="race").variables["$w"].value == 7
    assert "mod.zip" in Path("out/report.html").read_text()


def test_the_same_values_give_the_same_bytes_from_a_folder_or_its_zip(kart):
    first = run(kart, "first", 9.0).mod
    assert run(run(kart, "out").mod, "second", 9.0).mod.read_bytes() == first.read_bytes()


@pytest.mark.parametrize("model", ["out/mod.zip", "out/mod.zip/vehicles/kart"])
def test_a_zip_that_is_the_input_is_refused_before_the_run(kart, model):
    run(kart, "out")
    with pytest.raises(InputError, match="input would be overwritten"):
        folder_for(model, "out")


def test_an_edited_zip_is_set_aside(kart):
    run(kart, "out").mod.write_bytes(b"mine")
    run(kart, "out")
    assert Path("out/earlier/1/mod.zip").read_bytes() == b"mine"


def test_a_dyno_rig_is_no_mod(kart):
    assert run(kart, "out", command="dyno").mod is None
    assert not Path("out/mod.zip").exists()
