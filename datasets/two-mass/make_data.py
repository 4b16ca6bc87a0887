"""Writes this case's synthetic log from truth.toml, with NumPy and SciPy alone."""

import tomllib
from pathlib import Path

import numpy as np
from scipy import signal

HERE = Path(__file__).parent
TRUE = tomllib.loads((HERE / "truth.toml").read_text())
MASSES = np.array([[2.0], [1.0]])


def accelerations(kind):
    upper, lower = TRUE[f"upper {kind}"], TRUE[f"lower {kind}"]
    return np.array([[-upper - lower, lower], [lower, -lower]]) / MASSES


def write_log(path, seconds=30, seed=1):
    time = np.arange(100 * seconds + 1) / 100
    slopes = np.block([[np.zeros((2, 2)), np.eye(2)], [accelerations("spring"), accelerations("damper")]])
    rig = slopes, np.zeros((4, 1)), np.eye(4)[:2], np.zeros((2, 1))
    travel = 1000 * signal.lsim(rig, None, time, X0=[0, -0.02, 0, 0])[1]
    rows = np.column_stack([time, travel + np.random.default_rng(seed).normal(0, 0.1, travel.shape)])
    np.savetxt(path, rows, "%.2f", ",", header="Time [s],Upper [mm],Lower [mm]", comments="")


if __name__ == "__main__":
    write_log(HERE / "ring.csv")
