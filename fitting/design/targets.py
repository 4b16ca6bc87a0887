"""Reads a study's targets off its model, as `inspect` would, with their slopes by the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.analysis import HIGHEST_RIDE, Linkage, Stance, body, figures, linkage, stance, standing
from jaxbeam.build import Settings, assemble
from jaxbeam.engine import engine_name
from jaxbeam.errors import InputError
from jaxbeam.model import Params
from jaxbeam.sensors import drag_area

from ..experiments.parameters import Parameters
from ..experiments.plate import plate_coefficient
from ..experiments.targets import with_aliases
from ..messages import Messages
from ..result.findings import TargetOutcome
from ..study.schema import Study

TOLERANCE = 0.005  # of the value. A figure jumps a little whenever another node of a tyre touches the ground
_LEAST_AREA = 0.1  # m²; the size of a downforce area that is to be zero
_UNITS = {
    "mass": "kg",
    "ride_height": "m",
    "ride_frequency": "Hz",
    "drag_area": "m^2",
    "downforce_area": "m^2",
}
_OF_CORNERS = ("ride_height", "ride_frequency", "damping_ratio")
_CORNERS = {"front": slice(0, 2), "rear": slice(2, 4)}
_SETTLING, _READING = 0.5, 0.005  # rough seconds for one design, as a rig's cost is
_COLUMNS = 12  # slopes in one pass, which bounds its memory


@dataclass(frozen=True)
class Wanted:
    """One figure that a [[target]] asks for."""

    name: str
    quantity: str
    axle: str | None
    value: float
    tolerance: float
    index: int  # of its table in the study

    @property
    def unit(self) -> str:
        return _UNITS.get(self.quantity, "")

    @property
    def size(self) -> float:
        """What a miss is judged against, so that all tolerances weigh alike."""
        return self.tolerance / TOLERANCE

    @property
    def needs_wheels(self) -> bool:
        return self.axle is not None or self.quantity not in ("mass", "drag_area")

    def outcome(self, start: float, value: float) -> TargetOutcome:
        met = abs(value - self.value) <= self.tolerance
        return TargetOutcome(
            float(value), float(start), self.value, self.tolerance, self.unit, "met" if met else "missed"
        )


def wanted_by(study: Study) -> Iterator[Wanted]:
    """A corner's figure with no axle is asked of both."""
    taken: set[str] = set()
    for index, target in enumerate(study.targets):
        size = max(abs(target.value), _LEAST_AREA * (target.quantity == "downforce_area"))
        both = target.axle is None and target.quantity in _OF_CORNERS
        for axle in _CORNERS if both else [target.axle]:
            name = f"{axle or ''} {target.quantity}".strip()
            name += f" #{index + 1}" * (name in taken)
            taken.add(name)
            yield Wanted(
                name, target.quantity, axle, target.value, target.tolerance or TOLERANCE * size, index
            )


@dataclass(frozen=True)
class Reading:
    values: np.ndarray  # (targets,); NaN if the design has no figures
    slopes: np.ndarray  # (targets, parameters), by each parameter's value
    fault: str = ""  # why it has none
    locked: bool = False  # whether a corner hardly gives, as on its bump stop


class Gauge:
    """Settles each design on the host, unless no parameter can change how the car stands."""

    def __init__(self, study: Study, parameters: Parameters) -> None:
        self.wanted, self._study, self._free = list(wanted_by(study)), study, parameters.free
        if study.objects:  # the figures are those of the model alone
            parameters = Parameters(study.model_copy(update={"objects": []}), Messages(), not self._free)
        vehicle, starts = parameters.vehicle(None), with_aliases(self._free, {})
        assert vehicle is not None
        plate = plate_coefficient(study.simulation, starts)
        settings = standing(Settings(rules=study.simulation.rules, plate_coefficient=plate))
        self._vehicle = vehicle
        # The car is settled with its dampers capped for the step, and they count as they are written.
        with jax.enable_x64(True):
            self._settled = assemble(vehicle, settings, starts)
            self._written = assemble(vehicle, settings, starts, cap_dampers=False)
        self._stands = any(one.needs_wheels for one in self.wanted)
        self._moves = _moves_the_pose(self._settled.varying)
        self.cost = _SETTLING if self._stands and self._moves else _READING
        self._known: dict[bytes, Reading] = {}
        # Native loops and LAPACK do the work, so optimizing the rest would only lengthen the compiling.
        options = {"xla_backend_optimization_level": 0} if engine_name() == "native" else None
        self._program = jax.jit(self._with_slopes, compiler_options=options)

    @cached_property
    def start(self) -> Reading:
        """Refuses a model that has no such figures to begin with."""
        reading = self._reading(np.array([one.start for one in self._free], float))
        if reading.fault:
            about = next((one for one in self.wanted if one.needs_wheels), self.wanted[0])
            message = f'"{about.name}" can\'t be read. {reading.fault}'
            raise self._study.source.error(message, "target", about.index)
        return reading

    def read(self, values: np.ndarray) -> Reading:
        """`values` are the parameters', in order. Locking the suspension is no way to meet a target."""
        hard = any(one.quantity == "ride_frequency" and one.value > 0.9 * HIGHEST_RIDE for one in self.wanted)
        may_lock, reading = self.start.locked or hard, self._reading(values)
        if reading.locked and not may_lock:
            return self._failed(f"A corner rides at over {HIGHEST_RIDE:g} Hz, as on its bump stop.")
        return reading

    def _reading(self, values: np.ndarray) -> Reading:
        # To twelve digits, since a value comes back from its scaled coordinate with other last bits.
        values = np.array([float(f"{value:.12g}") for value in values])
        if (key := values.tobytes()) not in self._known:
            with jax.enable_x64(True):
                self._known[key] = self._measured(values)
        return self._known[key]

    def _measured(self, values: np.ndarray) -> Reading:
        try:
            rest = (self._stance(values), None) if self._stands and self._moves else self._only_rest
        except InputError as error:
            return self._failed(str(error))
        count, width = len(values), min(len(values), _COLUMNS)
        passes = [
            jax.device_get(self._program(values, np.eye(width, count, first), *rest))
            for first in range(0, count or 1, _COLUMNS)
        ]
        found, _, frequencies = passes[0]
        slopes = np.concatenate([one[1] for one in passes])[:count].T
        if not all(np.isfinite(one).all() for one in (found, slopes, frequencies)):
            return self._failed("The car doesn't rest on a spring at each corner.")
        return Reading(found, slopes, locked=bool((frequencies > HIGHEST_RIDE).any()))

    def _failed(self, fault: str) -> Reading:
        count = len(self.wanted)
        return Reading(np.full(count, np.nan), np.zeros((count, len(self._free))), fault)

    def _named(self, values: np.ndarray | Array) -> dict:
        return with_aliases(self._free, {one.name: values[at] for at, one in enumerate(self._free)})

    def _stance(self, values: np.ndarray) -> Stance:
        return stance(self._vehicle, jax.device_put(self._settled.on_host(self._named(values))))

    @cached_property
    def _only_rest(self) -> tuple[Stance | None, Linkage | None]:
        if not self._stands:
            return None, None
        pose = self._stance(np.array([one.start for one in self._free]))
        return pose, linkage(self._settled.model, pose)

    def _with_slopes(
        self, values: Array, directions: Array, pose: Stance | None, links: Linkage | None
    ) -> tuple[Array, Array, Array]:
        def along(direction: Array) -> tuple[Array, Array, Array]:
            return jax.jvp(
                lambda point: self._figures(point, pose, links), [values], [direction], has_aux=True
            )

        return jax.vmap(along, out_axes=(None, 0, None))(directions)

    def _figures(self, values: Array, pose: Stance | None, links: Linkage | None) -> tuple[Array, Array]:
        """The targets' figures, and each corner's ride frequency."""
        model = self._settled.at(self._named(values))
        frequencies = jnp.zeros(0)
        if pose is not None:
            links = linkage(model, pose) if links is None else links
            corners = figures(self._written.at(self._named(values)), links, pose)
            frequencies = corners.ride_frequency

        def figure(one: Wanted) -> Array:
            if not one.needs_wheels:
                return model.params.nodes.mass.sum() if one.quantity == "mass" else drag_area(model)[0]
            if one.quantity in _OF_CORNERS:
                return getattr(corners, one.quantity)[_CORNERS[one.axle or ""]].mean()
            if one.quantity == "mass":
                return corners.load[_CORNERS[one.axle or ""]].sum() / model.params.world.gravity
            whole = body(model, links, pose)
            if one.quantity == "front_weight":
                return whole.front_share
            areas = {"front": whole.downforce_area_front, "rear": whole.downforce_area_rear}
            return areas[one.axle] if one.axle else areas["front"] + areas["rear"]

        return jnp.stack([figure(one) for one in self.wanted]), frequencies


def _moves_the_pose(varying: Params) -> bool:
    """Whether a parameter reaches more than damping and the air's forces."""
    bounded = varying.beams.bounded
    no: Any = False  # in place of an array, as in `varying`
    if bounded is not None:
        damping = ("damp_rebound", "damp_fast", "damp_rebound_fast", "split", "split_rebound")
        bounded = replace(bounded, **dict.fromkeys(damping, no))
    beams = replace(varying.beams, damp=no, cutoff=no, bounded=bounded)
    return any(jax.tree.leaves(replace(varying, beams=beams, aero=None)))


def read_targets(study: Study, parameters: Parameters) -> dict[str, TargetOutcome]:
    """The study's targets for its model as it stands."""
    if not study.targets:
        return {}
    gauge = Gauge(study, parameters)
    found = zip(gauge.wanted, gauge.start.values, strict=True)
    return {one.name: one.outcome(value, value) for one, value in found}
