"""Writes this case's synthetic thermocouple log from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
# Each array holds the oil, then the hose. They are 1 m apart, and the oil is 0.4 m from the manifold.
FUEL = np.array([TRUE["oil chemEnergy"], 40.0])
RATE = np.array([TRUE["oil burnRate"], TRUE["hose burnRate"]])
CAPACITY = np.array([2.0, TRUE["hose specHeat"]])
CONDUCTANCE = np.array([0.2 / 0.4, 0.0])
MANIFOLD, AMBIENT, FLASH_POINT, SMOKE_POINT = 450.0, 20.0, 300.0, 200.0


def change(_, state):
    temperature, fuel = state.reshape(2, 2)
    alight = (temperature > FLASH_POINT) & (fuel > 0.01 * FUEL)
    intensity = alight * np.minimum(2 * fuel / FUEL, 1) * temperature / 1950 * RATE
    radiated = (24 * intensity / (1 + 1**3) * (temperature > SMOKE_POINT))[::-1]
    heat = (
        100 * intensity + radiated + CONDUCTANCE * (MANIFOLD - temperature) - 0.015 * (temperature - AMBIENT)
    )
    return np.r_[heat / CAPACITY, -3 * intensity]


time = np.arange(181) / 2
states = solve_ivp(
    change, (0, time[-1]), np.r_[AMBIENT, AMBIENT, FUEL], t_eval=time, rtol=1e-8, max_step=0.1
).y
rows = np.column_stack([time, *states[:2] + np.random.default_rng(1).normal(0, 4, (2, len(time)))])
np.savetxt(
    HERE / "thermocouples.csv", rows, "%.1f", ",", header="Time [s],Oil [degC],Hose [degC]", comments=""
)
