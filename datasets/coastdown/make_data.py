"""Writes this case's synthetic coast-downs from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
RANDOM = np.random.default_rng(3)
MASS, ROTATING_MASS = 1200, 40


def write(name, start, duration, headwind, grade):
    def acceleration(_, speed):
        drag = 1.225 / 2 * TRUE["drag_area"] * (speed + headwind) * abs(speed + headwind)
        climb = MASS * 9.81 * grade / np.hypot(1, grade)
        return -(drag + TRUE["rolling_force"] + climb) / (MASS + ROTATING_MASS)

    time = np.arange(5 * duration) / 5
    speed = solve_ivp(acceleration, (0, duration), [start], t_eval=time, rtol=1e-10).y[0]
    rows = np.column_stack([time, 3.6 * speed + RANDOM.normal(0, 0.2, len(time))])
    np.savetxt(HERE / name, rows, ["%.1f", "%.2f"], ",", header="Time [s],Speed [km/h]", comments="")


write("north.csv", 35, 110, headwind=2.5, grade=0.002)
write("south.csv", 31, 150, headwind=-2.5, grade=-0.002)
