"""Downforce by axle: the model's own, unless a parameter names the rig's constant."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.analysis import Suspension, axle_centres, downforce_areas
from jaxbeam.build import Assembly, Settings, assemble
from jaxbeam.jbeam import Vehicle

from ....devices import precise
from ....solvers.space import Unknown
from ...plate import plate_coefficient
from ..rig import Setup
from .corners import fitted_in
from .driving import AXLES

AREAS = tuple(f"downforce_area_{axle}" for axle in AXLES)
_USUAL_AREA = 1.0  # m²
_NUDGE = 1e-3  # a share of a value, for a slope; the areas are linear in most values, and smooth in the rest

_areas = jax.jit(precise(downforce_areas))


class Downforce:
    def __init__(self, setup: Setup, vehicle: Vehicle, standing: Suspension) -> None:
        self._setup, self._vehicle, self._standing = setup, vehicle, standing
        self.constants = tuple(Unknown(name, 0.0, typical=_USUAL_AREA, unit="m^2") for name in AREAS)
        self._wings = sorted({name for row in vehicle.triangles for name in fitted_in(row, setup)})
        self._known: dict[tuple[float, ...], np.ndarray] = {}  # by the values of the wings

    def areas(self, values: Mapping[str, Array]) -> Array:
        """(axles, lanes) in m²."""
        own: Any = (
            (0.0, 0.0) if values.keys() >= set(AREAS) or not self._vehicle.triangles else self._own(values)
        )
        rows = (jnp.atleast_1d(values.get(name, area)) for name, area in zip(AREAS, own, strict=True))
        return jnp.stack(jnp.broadcast_arrays(*rows))

    def areas_now(self, values: Mapping[str, Any]) -> Any:
        """The same in NumPy, with one compiled law for any number of lanes and of experiments."""
        if any(isinstance(value, jax.core.Tracer) for value in values.values()):
            return self.areas(values)
        lanes = np.column_stack(np.broadcast_arrays(np.zeros(1), *(values[name] for name in self._names)))[
            :, 1:
        ]
        return np.array([self._at(dict(zip(self._names, lane, strict=True))) for lane in lanes]).T

    def with_slopes(self, values: Mapping[str, float], names: Sequence[str]) -> np.ndarray:
        """(axles, 1 + names): the areas, then their slope by each of these values."""
        table = np.zeros((len(AXLES), 1 + len(names)))
        table[:, 0] = self._at(values)
        for at, name in enumerate(names, 1):
            if name in self._names:
                step = _NUDGE * (abs(values[name]) + 1)
                less, more = (self._at({**values, name: values[name] + move}) for move in (-step, step))
                table[:, at] = (more - less) / (2 * step)
        return table

    def axles_moved(self) -> dict[str, str]:
        """For each value that sets downforce, the axle that it acts on most."""
        moved = np.abs(self.with_slopes(self._setup.start, self._names)[:, 1:]).argmax(0)
        return {name: AXLES[axle] for name, axle in zip(self._names, moved, strict=True)}

    @property
    def _names(self) -> list[str]:
        return [*self._wings, *(name for name in AREAS if name in self._setup.start)]

    def _at(self, values: Mapping[str, float]) -> np.ndarray:
        if (wings := tuple(float(values[name]) for name in self._wings)) not in self._known:
            own = np.zeros(len(AXLES))
            if self._vehicle.triangles and not values.keys() >= set(AREAS):
                with jax.core.eval_context():
                    own[:] = np.asarray(_areas(self._skin.on_host(values), self._axles))[:, 0]
            self._known[wings] = own
        return np.array([values.get(name, own) for name, own in zip(AREAS, self._known[wings], strict=True)])

    def _own(self, values: Mapping[str, Array]) -> Array:
        return downforce_areas(self._skin.bind(values), jnp.asarray(self._axles))

    @cached_property
    def _axles(self) -> Any:
        """Where each is held up, on the ground."""
        stance, placed = self._standing.stance, np.asarray(self._skin.model.params.nodes.position)
        with jax.core.eval_context():  # the caller may be tracing
            centres = np.array(jax.jit(axle_centres)(placed, stance))
        centres[:, 2] = placed[np.asarray(stance.pads).any(0), 2].mean()
        return centres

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
