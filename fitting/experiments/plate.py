"""The flat-plate coefficient: a setting of the simulator that a study may fit, though no model holds it."""

from collections.abc import Collection, Mapping
from math import inf

from jaxbeam.build import PLATE_COEFFICIENT
from jaxbeam.formula import variable
from jaxbeam.jbeam import Vehicle

from ..solvers.space import Unknown
from ..study.schema import Simulation, Study

PLATE = "plate_coefficient"


def plate_coefficient(simulation: Simulation, free: Mapping[str, float]) -> float:
    """A variable if it is among the `free` starts, and else the study's number."""
    if PLATE in free:
        return variable(PLATE, free[PLATE])
    return simulation.plate_coefficient or PLATE_COEFFICIENT


def plate_constants(simulation: Simulation, vehicle: Vehicle | None) -> tuple[Unknown, ...]:
    """What a rig offers to fit. Only triangles have a use for it."""
    start = plate_coefficient(simulation, {})
    return (Unknown(PLATE, start, 0.0, inf, start),) if vehicle and vehicle.triangles else ()


def plate_notes(study: Study, values: Mapping[str, float], known: Collection[str]) -> list[str]:
    """How to keep a fitted value, if its parameter is among those that the data made `known`."""
    return [
        f"No JBeam key holds the plate coefficient, so the written model lacks it. In later work give "
        f"{PLATE} = {value:g} under [simulation] or to jaxbeam.load, or --plate-coefficient {value:g}."
        for one in study.parameters
        if one.key == PLATE and one.name in known
        for value in [values[one.name]]
    ]
