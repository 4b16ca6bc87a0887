"""Synthetic coast-downs, from the closed form of dv/dt = -a (v + wind)^2 - b."""

import numpy as np


def coast(time, start, mass, area, rolling, rotating=0.0, wind=0.0, grade=0.0, density=1.225):
    """Speed in m/s, which stays at zero after a stop. Holds while the air comes from ahead."""
    by_air = density / 2 * area / (mass + rotating)
    steady = (rolling + mass * 9.81 * grade / np.hypot(1, grade)) / (mass + rotating)
    even = np.sqrt(steady / by_air)
    angle = np.arctan((start + wind) / even) - by_air * even * time
    return np.maximum(even * np.tan(np.maximum(angle, 0)) - wind, 0)


def save_coast(path, time, speed, noise=0.03, seed=0, header=True):
    logged = 3.6 * (speed + np.random.default_rng(seed).normal(0, noise, len(time)))
    if header:
        np.savetxt(
            path, np.column_stack([time, logged]), "%.4f", ",", header="Time [s],Speed [km/h]", comments=""
        )
    else:
        np.savetxt(path, logged, "%.3f")
    return path
