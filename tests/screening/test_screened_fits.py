"""Fits of synthetic flawed logs, from the command line."""

import numpy as np
import pytest
from made_up_coasts import coast, save_coast
from made_up_dampers import KEYS, ROAD_DAMPER, command, road_run, values_of

from fitting import load_study
from fitting.experiments.measurements import read_measurements
from fitting.messages import Messages

CAR = {"mass": 1200, "area": 0.66, "rolling": 160}


def test_a_clipped_force_and_a_spiking_motion_leave_the_damper_right(tmp_path):
    run = road_run(wobble=1e-5)
    run.force = np.minimum(run.force, 1100)
    run.extension[50::83] += 0.003
    result = command("dyno", run.save(tmp_path / "run.csv"), out=tmp_path / "out")
    assert [values_of(result)[key] for key in KEYS] == pytest.approx(list(ROAD_DAMPER.values()), rel=0.04)
    said = " ".join(result["warnings"])
    assert f'{(run.force == 1100).sum()} of 1200 samples of "Force [N]" are clipped' in said
    assert '14 of 1200 samples of "Displacement [mm]" are spikes' in said
    assert '"left out"' in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    study = load_study(tmp_path / "out/study.toml")
    assert 1100 not in read_measurements(study, 0, Messages()).measured["force"].values
    study.experiments[0].sensors[0] = study.experiments[0].sensors[0].model_copy(update={"screen": False})
    assert 1100 in read_measurements(study, 0, Messages()).measured["force"].values


def test_a_coast_goes_on_after_each_braking(tmp_path):
    time, speed, start = np.arange(900) / 10, np.zeros(900), 35.0
    for opens, closes in ((0, 20), (22, 55), (57, 90)):
        speed = np.where(time >= opens, coast(time - opens, start, **CAR), speed)
        pressed = coast(closes - opens, start, **CAR)
        speed, start = np.where(time > closes, pressed - 1.5 * (time - closes), speed), pressed - 3
    log = save_coast(tmp_path / "run.csv", time, speed)
    result = command("coastdown", log, "--mass", 1200, out=tmp_path / "out")
    assert values_of(result) == pytest.approx({"drag_area": 0.66, "rolling_force": 160}, rel=0.01)
    (warning,) = result["warnings"]
    assert "braking" in warning


@pytest.mark.parametrize("lost", [0, 30])
def test_a_stray_stamp_is_named_once_and_hides_no_real_gap(tmp_path, lost):
    time = np.delete(np.arange(900) / 10, slice(400, 400 + lost))
    log = save_coast(tmp_path / "run.csv", np.r_[time[:-1], 86400], coast(time, 35, **CAR))
    said = command("coastdown", log, "--mass", 1200, out=tmp_path / "out")["warnings"]
    assert sum("stray time stamp" in text for text in said) == 1
    gaps = [text for text in said if "gap" in text]
    assert [text.endswith("1 gap(s), the longest from 39.9 to 43 s") for text in gaps] == [True] * bool(lost)
