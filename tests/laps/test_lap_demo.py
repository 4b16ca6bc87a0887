"""A fit to laps from the seven-mass integrator, with reversed and late pots, from the files to the values."""

import json
import tomllib

import pytest
from command_line import command
from made_up_laps import CASE, LIMITS, kind_of


def test_the_demo_finds_the_true_values_within_its_intervals(capsys, tmp_path):
    status, shown, _ = command(capsys, "demo", "lap", "--out", tmp_path / "out")
    assert status == 0
    assert "rises in rebound, by pitch" in shown and "come from a regression" in shown
    assert "Each run's own" not in shown
    result = json.loads((tmp_path / "out/result.json").read_text())
    found, truth = result["parameters"] | result["derived"], tomllib.loads((CASE / "truth.toml").read_text())
    held = 0
    for name, true in truth.items():
        assert found[name]["status"] == "ok", name
        assert found[name]["value"] == pytest.approx(true, rel=LIMITS[kind_of(name)]), name
        held += found[name]["interval"][0] <= true <= found[name]["interval"][1]
    assert held >= 0.85 * len(truth)
    assert min(result["experiments"]["lap 3"]["explained"].values()) > 0.95
