"""Writes this case's synthetic thermocouple log from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
# Each array holds the oil, the hose and the manifold, which has no fuel to burn.
PLACES = np.array([[0, 0.4], [0.6, 1.2], [0, 0]])
FUEL = np.array([TRUE["oil chemEnergy"], 40.0, 1.0])
RATE = np.array([TRUE["oil burnRate"], TRUE["hose burnRate"], 0.0])
CAPACITY = np.array([2.0, TRUE["hose specHeat"], 100.0])
CONDUCTANCE = np.array([0.2 / 0.4, 0.0, 0.0])  # from the manifold
AT_REST = np.array([20.0, 20.0, 450.0])  # °C: the air's temperature, or the baseTemp
FLASH_POINT = 300.0
RADIATION = 24 * (1 - np.eye(3)) / (1 + np.linalg.norm(PLACES[:, None] - PLACES, axis=2) ** 3)


def change(_, state):
    temperature, fuel = state.reshape(2, 3)
    alight = (temperature > FLASH_POINT) & (fuel > 0.01 * FUEL)
    intensity = alight * np.minimum(2 * fuel / FUEL, 1) * temperature / 1950 * RATE
    conducted = CONDUCTANCE * (temperature[2] - temperature)
    heat = 100 * intensity + RADIATION @ intensity + conducted - 0.015 * (temperature - AT_REST)
    return np.r_[heat / CAPACITY, -3 * intensity]


time = np.arange(181) / 2
states = solve_ivp(change, (0, time[-1]), np.r_[AT_REST, FUEL], t_eval=time, rtol=1e-8, max_step=0.1).y
rows = np.column_stack([time, *states[:2] + np.random.default_rng(1).normal(0, 4, (2, len(time)))])
np.savetxt(
    HERE / "thermocouples.csv", rows, "%.1f", ",", header="Time [s],Oil [degC],Hose [degC]", comments=""
)
