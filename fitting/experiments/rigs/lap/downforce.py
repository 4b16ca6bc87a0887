"""Downforce by axle: the model's own, unless a parameter names the rig's constant."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.analysis import Suspension, axle_centres, downforce_areas
from jaxbeam.build import Assembly, Settings, assemble
from jaxbeam.jbeam import Vehicle

from ....solvers.space import Unknown
from ...plate import plate_coefficient
from ..rig import Setup
from .corners import fitted_in
from .driving import AXLES

AREAS = tuple(f"downforce_area_{axle}" for axle in AXLES)
_USUAL_AREA = 1.0  # m²


class Downforce:
    def __init__(self, setup: Setup, vehicle: Vehicle, standing: Suspension) -> None:
        self._setup, self._vehicle, self._standing = setup, vehicle, standing
        self.constants = tuple(Unknown(name, 0.0, typical=_USUAL_AREA, unit="m^2") for name in AREAS)
        self._wings = sorted({name for row in vehicle.triangles for name in fitted_in(row, setup)})
        self._compiled = jax.jit(self.areas)

    def areas(self, values: Mapping[str, Array]) -> Array:
        """(axles, lanes) in m²."""
        own: Any = (
            (0.0, 0.0) if values.keys() >= set(AREAS) or not self._vehicle.triangles else self._own(values)
        )
        rows = (jnp.atleast_1d(values.get(name, area)) for name, area in zip(AREAS, own, strict=True))
        return jnp.stack(jnp.broadcast_arrays(*rows))

    def compiled_areas(self, values: Mapping[str, Array]) -> Array:
        return self._compiled({name: values[name] for name in self._names})

    def axles_moved(self) -> dict[str, str]:
        """For each value that sets downforce, the axle that it acts on most."""
        start, count = np.array([self._setup.start[name] for name in self._names]), len(self._names)
        lanes = start[:, None] + np.eye(count, count + 1) * (0.01 * abs(start[:, None]) + 0.01)
        areas = np.asarray(self.compiled_areas(dict(zip(self._names, lanes, strict=True))))
        moved = np.abs(areas[:, :count] - areas[:, -1:]).argmax(0)
        return {name: AXLES[axle] for name, axle in zip(self._names, moved, strict=True)}

    @property
    def _names(self) -> list[str]:
        return [*self._wings, *(name for name in AREAS if name in self._setup.start)]

    def _own(self, values: Mapping[str, Array]) -> Array:
        stance, placed = self._standing.stance, np.asarray(self._skin.model.params.nodes.position)
        ground = placed[np.asarray(stance.pads).any(0), 2].mean()
        return downforce_areas(
            self._skin.bind(values), axle_centres(jnp.asarray(placed), stance).at[:, 2].set(ground)
        )

    @cached_property
    def _skin(self) -> Assembly:
        vehicle, simulation = self._vehicle, self._setup.simulation
        coefficient = plate_coefficient(simulation, self._setup.start)
        settings = Settings(
            rules=simulation.rules,
            ground=None,
            self_collision=False,
            fire=False,
            plate_coefficient=coefficient,
        )
        skin = Vehicle(nodes=vehicle.nodes, triangles=vehicle.triangles, ref_nodes=vehicle.ref_nodes)
        return assemble(skin, settings, free=tuple(self._wings))
