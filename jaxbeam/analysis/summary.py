"""A vehicle's figures that need no simulation."""

from dataclasses import dataclass

import jax
import numpy as np

from ..build import assemble
from ..jbeam.vehicle import Vehicle
from ..sensors import drag_area
from .stability import stability


@dataclass(frozen=True)
class Summary:
    mass: float
    centre_of_gravity: tuple[float, float, float]
    corner_weights: dict[str, float]  # kg on each wheel, for a rigid body on equal springs
    drag_area: float
    stability: float  # of the vehicle as written
    critical_node: str
    capped_stability: float | None  # as it is simulated, where only the damper cap makes it stable
    warnings: tuple[str, ...]


def summarize(vehicle: Vehicle) -> Summary:
    with jax.enable_x64(True):
        assembly = assemble(vehicle)
        model = assembly.model
        area = float(jax.jit(drag_area)(model)[0])
    mass, position = np.asarray(model.params.nodes.mass), np.asarray(model.params.nodes.position)
    centre = np.average(position, axis=0, weights=mass)
    index = {name: number for number, name in enumerate(model.structure.node_names)}
    corners = {}
    if vehicle.wheels:
        patches = np.array(
            [position[[index[name] for name in w.hub_nodes]].mean(axis=0) for w in vehicle.wheels]
        )
        # The force balance is weighted to hold exactly, even where the moments can't, as on two wheels.
        balance = np.vstack([np.full(len(patches), 1e3), (patches - centre)[:, :2].T])
        loads = np.linalg.lstsq(balance, [1e3 * mass.sum(), 0, 0], rcond=1e-5)[0]
        corners = {wheel.name: float(load) for wheel, load in zip(vehicle.wheels, loads, strict=True)}
    limit = simulated = stability(model)
    if assembly.warnings:  # the cap always warns
        with jax.enable_x64(True):
            limit = stability(assemble(vehicle, cap_dampers=False).on_host({}))
    capped = simulated.number if simulated.number < 1 <= limit.number else None
    x, y, z = centre.tolist()
    return Summary(
        float(mass.sum()), (x, y, z), corners, area, limit.number, limit.node, capped, assembly.warnings
    )
