"""Writes this case's synthetic wind-tunnel run from truth.toml, with NumPy alone."""

import tomllib
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
SPAN, CHORD, WIND, DENSITY, PLATE = 1.5, 0.3, 40.0, 1.225, 1.2

time = np.arange(201) / 100
pitch = np.radians(26 - 18 * np.cos(np.pi * time / 2))
# The air meets the middle of the chord, which moves as the wing turns. Columns are y and z.
middle = CHORD / 2 * np.column_stack([np.cos(pitch), np.sin(pitch)])
flow = [WIND, 0] - np.gradient(middle, time, axis=0)
attack = pitch - np.arctan2(flow[:, 1], flow[:, 0])
drag = TRUE["dragCoef"] / 100 * np.abs(np.sin(attack))
lift = TRUE["liftCoef"] / 100 * np.sin(np.minimum(attack, TRUE["stallAngle"])) * np.cos(attack)
scale = 0.5 * DENSITY * PLATE * SPAN * CHORD * np.linalg.norm(flow, axis=1)
forces = scale * [lift * flow[:, 0] - drag * flow[:, 1], drag * flow[:, 0] + lift * flow[:, 1]]

rows = np.column_stack(
    [time, 2000 * (middle - middle[0])[:, 1], *forces + np.random.default_rng(1).normal(0, 3, forces.shape)]
)
header = "Time [s],Actuator [mm],Downforce [N],Drag [N]"
np.savetxt(HERE / "tunnel.csv", rows, ["%.2f", "%.3f", "%.1f", "%.1f"], ",", header=header, comments="")
