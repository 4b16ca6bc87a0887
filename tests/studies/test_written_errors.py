"""A fit's errors are those of the model that it writes."""

import numpy as np
import pytest
from small_cars import on_rig, quarter_cars, sensor, study, write_log

import fitting


def test_the_error_on_a_log_with_no_noise_is_that_of_the_rounded_value(tmp_path):
    run = {"drop": 0.02, "sensor": [sensor("length", beams="strut")]}
    truth = on_rig(study(quarter_cars(tmp_path, damper=1234.5649), duration=0.5, **run)).record({})["length"]
    log = write_log(tmp_path / "synthetic.csv", time=("s", truth.time), length=("m", truth.after))
    run = {"drop": 0.02, "data": log, "sensor": [sensor("length", beams="strut", column="length")]}
    free = [{"name": "damping", "beams": "strut", "key": "beamDamp"}]
    result = fitting.fit(study(quarter_cars(tmp_path), free, **run), out=tmp_path / "out")
    written = on_rig(study(tmp_path / "out/model/quarter.jbeam", **run)).record({})["length"]
    error = np.sqrt(np.mean((written.after - truth.after) ** 2))
    assert error > 1e-9
    assert result.experiments["run"].traces["length"].rms == pytest.approx(error, rel=1e-3)
