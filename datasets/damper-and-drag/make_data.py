"""Writes this case's synthetic dyno run and coast-down from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
RANDOM = np.random.default_rng(2)
INERTIA = 1240 + 35  # kg


def one_way(speed, slow, fast, split):
    return TRUE[slow] * np.clip(speed, 0, TRUE[split]) + TRUE[fast] * np.maximum(speed - TRUE[split], 0)


def write(name, header, formats, *columns):
    np.savetxt(HERE / name, np.column_stack(columns), formats, ",", header=header, comments="")


time = np.arange(1600) / 200
angle = 2 * np.pi * (0.2 * time + 0.19 * time**2)
speed = 0.025 * np.cos(angle) * 2 * np.pi * (0.2 + 0.38 * time)
force = TRUE["gas_force"] + one_way(speed, "beamDamp", "beamDampFast", "beamDampVelocitySplit")
force -= one_way(-speed, "beamDampRebound", "beamDampReboundFast", "beamDampVelocitySplitRebound")
logged = 25 * np.sin(angle) + RANDOM.normal(0, 0.01, len(time)), force + RANDOM.normal(0, 8, len(time))
write("dyno.csv", "Time [s],Displacement [mm],Force [N]", ["%.3f", "%.3f", "%.1f"], time, *logged)

time = np.arange(1200) / 10
by_air = 1.225 / 2 * TRUE["drag_area"]
coast = solve_ivp(
    lambda _, v: -(by_air * v**2 + TRUE["rolling_force"]) / INERTIA, (0, 120), [36], t_eval=time, rtol=1e-10
)
write(
    "coast.csv",
    "Time [s],Speed [km/h]",
    ["%.1f", "%.2f"],
    time,
    3.6 * coast.y[0] + RANDOM.normal(0, 0.2, 1200),
)
