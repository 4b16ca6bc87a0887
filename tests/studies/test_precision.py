"""A float32 fit far from where the run began."""

import json

import numpy as np
import pytest
from command_line import command

MASS, SPRING, DAMPING = 20.0, 9000.0, 120.0

MODEL = """{"pair": {
    "nodes": [["id", "posX", "posY", "posZ"], {"nodeWeight": 20}, ["a", 0, 0, 1], ["b", 0, 0.5, 1]],
    "beams": [["id1:", "id2:"], ["a", "b", {"name": "strut", "beamSpring": 6000, "beamDamp": 200}]]
}}"""

STUDY = """format = 1
model.path = "pair.jbeam"
parameter = [
    { name = "spring", beams = "strut", key = "beamSpring" },
    { name = "damping", beams = "strut", key = "beamDamp" },
]

[[experiment]]
name = "flight"
data = "log.csv"
gravity = 0
ground = false
velocity = [0, 50, 0]
window = [20, 22]
input = [{ kind = "force", nodes = "b", axis = "y", column = "Push [N]" }]
sensor = [{ name = "strut", kind = "length", beams = "strut", column = "Length [m]" }]
"""


def test_a_float32_fit_agrees_with_float64_after_a_kilometre(capsys, tmp_path):
    # Synthetic: the steady response of two free masses, one of them pushed along the line of travel.
    time, frequency = np.arange(0, 22.001, 0.002), 2 * np.pi * np.array([2.0, 5.0])
    push = 100 * np.exp(1j * np.outer(time, frequency))
    stretch = push / (2 * SPRING - MASS * frequency**2 + 2j * DAMPING * frequency)
    length = 0.5 + stretch.real.sum(axis=1) + np.random.default_rng(0).normal(0, 5e-4, time.size)
    columns = np.column_stack([time, push.real.sum(axis=1), length])
    np.savetxt(
        tmp_path / "log.csv", columns, delimiter=",", header="Time [s],Push [N],Length [m]", comments=""
    )
    (tmp_path / "pair.jbeam").write_text(MODEL)
    (tmp_path / "study.toml").write_text(STUDY)

    found = {}
    for precision in ("float32", "float64"):
        out = tmp_path / precision
        status, _, progress = command(
            capsys, "fit", tmp_path / "study.toml", "--precision", precision, "--out", out
        )
        assert status == 0 and precision in progress, progress
        found[precision] = json.loads((out / "result.json").read_text())["parameters"]

    for name, truth in (("spring", SPRING), ("damping", DAMPING)):
        single, double = found["float32"][name], found["float64"][name]
        low, high = double["interval"]
        assert double["value"] == pytest.approx(truth, rel=0.02)
        assert single["value"] == pytest.approx(double["value"], abs=(high - low) / 4)
