"""A peak is that of every step, whatever the rate of the samples."""

import numpy as np
import pytest
from design_cases import AT_REST, write_model

import fitting
from fitting.design.plan import make_plan
from fitting.messages import Messages

MASS, PACE, SPEED = 10.0, 2 * np.pi * 50, 2.0  # kg, rad/s, m/s


@pytest.mark.parametrize("window", [None, (0.0275, 0.0425)])
def test_a_peak_between_the_samples_is_seen(tmp_path, window):
    """At 100 Hz every sample of a 50 Hz swing falls where the force is nil."""
    nodes = [["base", 0, 0, 0, {"fixed": True}], ["mass", 0, 0, 1, {"nodeWeight": MASS}]]
    beams = [["base", "mass", {"name": "spring", "beamSpring": MASS * PACE**2, "beamDamp": 0}]]
    run = AT_REST | {
        "name": "swing",
        "duration": 0.05,
        "rate": 100,
        "window": window,
        "velocity": (0, 0, SPEED),
        "sensor": [{"name": "force", "kind": "force", "beams": "spring"}],
    }
    study = fitting.Study(
        model={"path": write_model(tmp_path, nodes, beams)},
        simulation={"step": 1e-4, "smoothing": 0},
        experiments=[run],
        parameters=[{"name": "spring", "beams": "spring", "key": "beamSpring"}],
        objectives=[{"experiment": "swing", "sensor": "force", "measure": "peak"}],
    )
    plan = make_plan(study, Messages(), needs_front=False)
    peak = MASS * SPEED * PACE
    assert plan.start.values[0] == pytest.approx(peak, rel=1e-3)
    assert np.abs(plan.start_signals[0]["force"]).max() < 0.01 * peak
