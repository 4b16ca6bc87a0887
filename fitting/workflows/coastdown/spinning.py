"""The inertia that a model's wheels add to its mass."""

import numpy as np

from jaxbeam.jbeam import Vehicle, value_of
from jaxbeam.keys import POSITION_KEYS


def rotating_mass_of(vehicle: Vehicle) -> float:
    """I/r^2 of all its wheels in kg, each rolling on its outermost nodes."""
    rows = {row.values["id"]: row for row in vehicle.nodes}

    def table(names: tuple[str, ...], *keys: str) -> np.ndarray:
        return np.array([[value_of(vehicle, "nodes", rows[n], key) for key in keys] for n in names], float)

    total = 0.0
    for wheel in vehicle.wheels:
        (first, second), ring = table(wheel.axle, *POSITION_KEYS), wheel.hub_nodes + wheel.tyre_nodes
        squares = (np.cross(table(ring, *POSITION_KEYS) - first, second - first) ** 2).sum(1)
        total += float(table(ring, "nodeWeight")[:, 0] @ squares / squares.max())
    return total
