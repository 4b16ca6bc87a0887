"""A run at a few steady speeds determines only what those speeds show."""

import numpy as np
import pytest
from made_up_dampers import command

from fitting.experiments.steady_speeds import steady_speeds

TIME = np.arange(1500) / 250


def triangle(speed):
    return speed * np.where((TIME + 0.0013) % 0.75 < 0.375, 1.0, -1.0)


def saved(path, speed):
    rate = triangle(speed)
    slow, fast, split = (np.where(rate > 0, *pair) for pair in ((2500, 4000), (800, 1200), (0.07, 0.09)))
    force = np.sign(rate) * (slow * np.minimum(speed, split) + fast * np.maximum(speed - split, 0)) + 90
    phase = (TIME + 0.0013) % 0.75
    travel = 1000 * speed * np.minimum(phase, 0.75 - phase)
    noise = np.random.default_rng(round(1000 * speed)).normal(size=(2, len(TIME)))
    table = np.c_[TIME, travel + 0.002 * noise[0], force + 2 * noise[1]]
    np.savetxt(path, table, "%.4f", ",", header="Time [s],Displacement [mm],Force [N]", comments="")
    return path


@pytest.mark.parametrize("held", [[0.2], [0.05, 0.3], [0.03, 0.1, 0.4]])
def test_steady_speeds_are_found(held):
    rate = np.concatenate([triangle(speed) for speed in held])
    rate *= 1 + 0.01 * np.random.default_rng(0).normal(size=len(rate))
    assert steady_speeds(rate) == pytest.approx(sorted([*held, *-np.array(held)]), rel=0.02)


@pytest.mark.parametrize("envelope", [1.0, TIME, np.where(TIME < 1, 1.0, 0.0), np.where(TIME < 5, 0.1, 1.0)])
def test_a_sine_has_no_steady_speeds(envelope):
    assert not len(steady_speeds(envelope * np.sin(9 * TIME)))


def test_one_speed_determines_nothing_and_the_row_says_so(tmp_path):
    result = command("dyno", saved(tmp_path / "run.csv", 0.15), out=tmp_path / "out")
    assert {one["status"] for one in result["parameters"].values()} == {"not_determined"}
    assert any("only at 0.15 m/s" in warning and "more speeds" in warning for warning in result["warnings"])
    assert result["paste"].startswith("// Not determined by the data: beamDamp, beamDampRebound, ")
    assert 0.95 < result["experiments"]["run"]["explained"]["force"] <= 1


def test_runs_at_one_speed_each_determine_the_curve_together(tmp_path):
    logs = [saved(tmp_path / f"run{speed}.csv", speed) for speed in (0.02, 0.05, 0.15, 0.3)]
    found = command("dyno", *logs, out=tmp_path / "out")["parameters"]
    assert {one["status"] for one in found.values()} == {"ok"}
    assert found["beamDampFast"]["value"] == pytest.approx(800, rel=0.02)
