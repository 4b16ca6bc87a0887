"""Writes this case's synthetic run from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
AREA, LEVEL, WATER, AIR, GRAVITY, PLATE, WAVE_SPEED = 2.0, 0.02, 1000.0, 1.225, 9.81, 1.2, 0.5


def heave(_, state):
    """The keel stays wet and the deck dry. The sides move edge-on, so they have no drag."""
    keel, speed = state
    resistance = WATER * (abs(speed) + WAVE_SPEED) + AIR * abs(speed)
    drag = 0.5 * PLATE * TRUE["dragCoef"] / 100 * AREA * resistance * speed
    return speed, (WATER * GRAVITY * AREA * (LEVEL - keel) - drag) / (8 * TRUE["nodeWeight"]) - GRAVITY


time = np.arange(101) / 50
keel = solve_ivp(heave, (0, time[-1]), (0, 0), t_eval=time, rtol=1e-9, atol=1e-12).y[0]
rows = np.column_stack([time, 1000 * (keel + 0.25) + np.random.default_rng(1).normal(0, 1, len(time))])
np.savetxt(HERE / "bobbing.csv", rows, ["%.2f", "%.1f"], ",", header="Time [s],Height [mm]", comments="")
