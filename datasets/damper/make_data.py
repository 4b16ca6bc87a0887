"""Writes this case's synthetic dyno runs from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
RANDOM = np.random.default_rng(1)


def compression(speed):
    """The load cell's force for a speed that is positive in bump."""
    bump, rebound = TRUE["beamDampVelocitySplit"], TRUE["beamDampVelocitySplitRebound"]
    knees = -TRUE["beamDampRebound"] * rebound, TRUE["beamDamp"] * bump
    forces = [knees[0] - TRUE["beamDampReboundFast"], knees[0], 0, knees[1], knees[1] + TRUE["beamDampFast"]]
    return TRUE["gas_force"] + make_interp_spline([-rebound - 1, -rebound, 0, bump, bump + 1], forces, 1)(
        speed
    )


def write(name, time, stroke, speed):
    millimetres = 1000 * stroke + RANDOM.normal(0, 0.01, len(time))
    rows = np.column_stack([time, millimetres, compression(speed) + RANDOM.normal(0, 8, len(time))])
    header = "Time [s],Displacement [mm],Force [N]"
    np.savetxt(HERE / name, rows, ["%.3f", "%.3f", "%.1f"], ",", header=header, comments="")


time = np.arange(1600) / 200
angle = 2 * np.pi * (0.2 * time + 0.19 * time**2)
write("sweep.csv", time, 0.025 * np.sin(angle), 0.025 * np.cos(angle) * 2 * np.pi * (0.2 + 0.38 * time))
road = CubicSpline(np.linspace(0, 4, 41), RANDOM.normal(0, 0.012, 41))
write("road.csv", time[:800], road(time[:800]), road(time[:800], 1))
