"""The force that slows a coasting vehicle, whatever was recorded of it.

    (mass + rotating_mass) dv/dt = -rho/2 CdA u |u| - f1 v - rolling_force - mass g sin(slope)

where u = v + headwind. Its wheels and suspension are not stepped: their ripple would swamp the gradient,
and their rolling loss is the mesh's and not the tyre's.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.build import Assembly, Settings, assemble
from jaxbeam.errors import InputError
from jaxbeam.formula import evaluator, variables_of
from jaxbeam.jbeam import Vehicle, node_mass
from jaxbeam.sensors import drag_area

from ....solvers.space import Unknown
from ...plate import plate_coefficient, plate_constants
from ..rig import Rig, Setup
from .wind import as_met

USUAL_AREA = 0.7  # m^2
_USUAL_ROLLING = 0.012  # of the weight
_USUAL_GRADE, _USUAL_WIND = 0.005, 2.0  # changes that matter; the second in m/s


class RoadLoadRig(Rig):
    def __init__(self, setup: Setup) -> None:
        self._setup, experiment, vehicle = setup, setup.experiment, setup.vehicle
        if experiment.mass is None and vehicle is None:
            raise InputError("a coast-down needs mass (kg), or a [model] to take it from.")
        self.experiment = experiment  # with any wind as a headwind
        self._has_shape = vehicle is not None and bool(vehicle.triangles)
        self._weights = [experiment.mass or 0.0]
        if experiment.mass is None and vehicle is not None:
            self._weights = [node_mass(vehicle, node) for node in vehicle.nodes]
        self.gravity = Settings.gravity if experiment.gravity is None else abs(experiment.gravity)
        mass = float(np.sum(self._weights))
        self._inertia = mass + experiment.rotating_mass
        self._climbing_force = mass * self.gravity * float(np.sin(np.arctan(experiment.grade)))
        self._usual_rolling = _USUAL_ROLLING * mass * Settings.gravity

    def acceleration(self, values: Mapping[str, Array]) -> Callable[[Array], Array]:
        """As a function of the speed."""
        experiment, mass = self.experiment, self.mass(values)
        inertia = mass + experiment.rotating_mass
        headwind, grade = (as_met(experiment, key, values) for key in ("headwind", "grade"))
        by_air = 0.5 * experiment.air_density * self._drag_area(values) / inertia
        climb = self.gravity * grade / (1 + grade**2) ** 0.5
        steady = (values.get("rolling_force", 0.0) + mass * climb) / inertia
        by_speed = values.get("f1", experiment.f1) / inertia

        def at(speed: Array) -> Array:
            air = speed + headwind
            return -by_air * air * jnp.abs(air) - by_speed * speed - steady

        return at

    def derived(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
        """With the road load in still air, f0 + f1 v + f2 v^2."""
        experiment, area = self._setup.experiment, self._compiled_area(dict(values))
        zero: Any = np.zeros(np.shape(area))
        return {
            "drag_area": (area, "m^2"),
            "f0": (zero + np.asarray(values.get("rolling_force", 0.0)), "N"),
            "f1": (zero + np.asarray(values.get("f1", experiment.f1)), "N*s/m"),
            "f2": (zero + 0.5 * experiment.air_density * np.asarray(area), "N*s^2/m^2"),
        }

    @cached_property
    def _compiled_area(self) -> Any:
        return jax.jit(self._drag_area)

    @cached_property
    def _shape(self) -> Assembly:
        vehicle, simulation = self._setup.vehicle, self._setup.simulation
        assert vehicle is not None
        settings = Settings(rules=simulation.rules, ground=None, self_collision=False, fire=False)
        settings = replace(settings, plate_coefficient=plate_coefficient(simulation, self._setup.start))
        skin = Vehicle(nodes=vehicle.nodes, triangles=vehicle.triangles, ref_nodes=vehicle.ref_nodes)
        return assemble(skin, settings, free=tuple(self._setup.start))

    def _drag_area(self, values: Mapping[str, Array]) -> Array:
        """The rig's constant if a parameter names it, and otherwise the model's."""
        if "drag_area" in values:
            return values["drag_area"]
        if not self._has_shape:
            raise InputError(
                'a coast-down needs a model with triangles, or a parameter with key = "drag_area".'
            )
        return drag_area(self._shape.bind(values))

    def mass(self, values: Mapping[str, Array]) -> Array | float:
        if not any(variables_of(weight) & values.keys() for weight in self._weights):
            return float(np.sum(self._weights))
        return evaluator(self._weights, list(values))(values).sum(0)

    def _pressure(self, speed: np.ndarray) -> np.ndarray:
        air = speed + self.experiment.headwind
        return 0.5 * max(self.experiment.air_density, 1e-3) * air * np.abs(air)

    def _starts(self, area: float, steady: float, pressure: np.ndarray) -> tuple[float, float]:
        """A drag area and a rolling force above zero, from a linear fit of force to dynamic pressure."""
        rolling = steady - self._climbing_force
        if area <= 0 or rolling <= 0:  # too narrow a range of speeds, so they share the loss
            total = max(area * pressure.mean() + rolling, 0.01 * self._usual_rolling)
            area, rolling = total / 2 / np.abs(pressure).mean(), total / 2
        return float(area), float(rolling)

    def _constants(self, area: float, rolling: float, speed: float) -> tuple[Unknown, ...]:
        experiment = self.experiment
        way = -1.0 if experiment.reverse else 1.0
        return (
            Unknown("rolling_force", rolling, 0.0, np.inf, rolling, unit="N"),
            Unknown("drag_area", area, 0.0, np.inf, area, unit="m^2"),
            # Published road-load curves have f1 of either sign.
            Unknown("f1", experiment.f1, -np.inf, np.inf, rolling / max(speed, 1.0), unit="N*s/m"),
            Unknown("grade", way * experiment.grade, -np.inf, np.inf, _USUAL_GRADE),
            Unknown("headwind", way * experiment.headwind, -np.inf, np.inf, _USUAL_WIND, unit="m/s"),
            *plate_constants(self._setup.simulation, self._setup.vehicle),
        )
