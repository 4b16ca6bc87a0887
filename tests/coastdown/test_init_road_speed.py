"""Which speed `init` takes for the road's, and what it offers for other columns, on synthetic logs."""

import json

import numpy as np
import pytest

from fitting import load_study
from fitting.study.schema import ModelFile
from fitting.workflows.init.draft import write_draft

SAIL = {
    "nodes": [["id", "posX", "posY", "posZ"], ["a", 0, 0, 0], ["b", 1, 0, 0], ["c", 0, 0, 1]],
    "triangles": [["id1:", "id2:", "id3:"], ["a", "b", "c", {"dragCoef": 20}]],
}


def draft(folder, *names):
    (folder / "sail.jbeam").write_text(json.dumps({"sail": {"slotType": "main", **SAIL}}))
    rows = np.column_stack([np.arange(50) / 10, *(np.linspace(30, 20, 50) for _ in names)])
    np.savetxt(folder / "log.csv", rows, "%.3f", ",", header=",".join(["time [s]", *names]), comments="")
    return write_draft(ModelFile(path=folder / "sail.jbeam"), folder / "log.csv", None, folder / "study.toml")


OTHER_SPEEDS = ["motor_speed0", "EngineSpeed", "fan speed", "Wind speed [m/s]", "Damper velocity [mm/s]"]


@pytest.mark.parametrize("name", OTHER_SPEEDS)
def test_another_speed_makes_no_coast_down(tmp_path, name):
    assert 'rig = "free"' in draft(tmp_path, name)[0]


def test_the_road_speed_is_found_among_the_others(tmp_path):
    draft(tmp_path, *OTHER_SPEEDS, "GPS speed [km/h]")
    (run,) = load_study(tmp_path / "study.toml").experiments
    assert (run.rig, run.sensors[0].column) == ("coastdown", "GPS speed [km/h]")


def test_damper_travel_with_nothing_to_drive_it_is_pointed_out(tmp_path):
    text, gaps = draft(tmp_path, "motor_speed0", "fl_pot_travel [mm]", "rr_pot_travel [mm]")
    assert "dragCoef" not in text
    assert any("no input to drive" in gap for gap in gaps)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Accel Z [g]", "acceleration"), ("Damper velocity [mm/s]", "velocity"), ("Pad [N]", "load")],
)
def test_the_example_for_an_unused_column_suits_its_unit(tmp_path, name, kind):
    text = draft(tmp_path, "Height [mm]", "Oil [degC]", name)[0]
    example = text.partition("under its experiment:\n")[2].replace("# ", "")
    (tmp_path / "study.toml").write_text(text + example)
    sensor = load_study(tmp_path / "study.toml").experiments[0].sensors[-1]
    assert (sensor.column, sensor.kind) == (name, kind)
