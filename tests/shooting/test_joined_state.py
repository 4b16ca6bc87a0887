"""What a window hands to the next one."""

import numpy as np
import pytest
from small_cars import NODES, on_rig, sensor, study, write_log, write_model

from fitting.estimation.shooting.windows import RestartedRig, Windows


def test_a_torsion_bar_keeps_its_set_across_a_join(tmp_path):
    """Another yield moment leaves another set, so windows that are joined must give the plain run."""
    places = (1, 0, 0), (0, 0, 0), (0, 0, 1), (0.5, 0, 1)
    bar = ["n0", "n1", "n2", "n3", {"spring": 2000, "damp": 2, "deform": "$yield"}]
    model = write_model(
        tmp_path / "bar.jbeam",
        nodes=[NODES, *([f"n{i}", *place, {"fixed": i < 3}] for i, place in enumerate(places))],
        beams=[["id1:", "id2:"], ["n2", "n3", {"beamSpring": 1e6, "beamDeform": "FLT_MAX"}]],
        torsionbars=[["id1:", "id2:", "id3:", "id4:"], bar],
        variables=[["name", "type", "default", "min", "max"], ["$yield", "range", 100, 10, 500]],
    )
    time = np.arange(121) / 200
    trial = on_rig(
        study(
            model,
            [{"name": "yield", "variable": "$yield"}],
            data=write_log(tmp_path / "log.csv", time=("s", time), y=("m", 0 * time)),
            gravity=0,
            velocity=(0, 1, 0),
            sensor=[sensor("position", nodes="n3", axis="y", column="y")],
        )
    )
    rig = RestartedRig(trial.rig, round(0.2 / trial.rig.times[1]))
    windows, values = Windows(trial, rig, {"yield": 100.0}, np.array([False])), np.array([70.0])
    shot = windows.shoot(values, windows.first_starts)
    for _ in range(rig.count):  # each pass closes one more join
        shot = windows.shoot(values, shot.starts + shot.residuals[len(time) :])
    plain = trial.record({"yield": 70.0}, {"yield": 100.0})["position"]
    assert np.abs(plain.after - plain.before).max() > 0.01
    assert shot.residuals[: len(time)] == pytest.approx(plain.after, abs=1e-7)
