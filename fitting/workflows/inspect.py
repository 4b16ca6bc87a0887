"""What `jaxbeam inspect` finds in a model, as JSON."""

from typing import Any

from jaxbeam.analysis import Suspension, summarize, suspension
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle

from ..experiments.dampers.finding import Dampers, find_dampers, selector_for
from ..experiments.models import vehicle_of
from ..study.schema import ModelFile
from ..study.selectors import label

SPEEDS = (0.05, 0.1, 0.25, 0.5, 1.0)  # m/s
_MOST_BEAMS = 8  # of one set of dampers, listed one by one


def model_facts(model: ModelFile) -> dict[str, Any]:
    vehicle = vehicle_of(model)
    summary = summarize(vehicle)
    corners, remarks = {}, []
    if len(vehicle.wheels) > 2:
        try:
            car = suspension(vehicle)
            corners, remarks = {**vars(car.body), "corners": corner_facts(car)}, car.warnings
        except InputError as error:
            remarks = [str(error)]
    return {
        "parts": list(vehicle.parts),
        "nodes": len(vehicle.nodes),
        "beams": len(vehicle.beams),
        "triangles": len(vehicle.triangles),
        "wheels": [wheel.name for wheel in vehicle.wheels],
        "mass": summary.mass,
        "centre_of_gravity": list(summary.centre_of_gravity),
        "corner_weights": summary.corner_weights,
        **corners,
        "drag_area": summary.drag_area,
        "stability": {
            "number": summary.stability,
            "node": summary.critical_node,
            "with_dampers_capped": summary.capped_stability,
        },
        "dampers": [_damper_facts(vehicle, dampers) for dampers in find_dampers(vehicle)],
        "variables": {
            name: {
                "value": one.value,
                "min": one.minimum,
                "max": one.maximum,
                "unit": one.unit,
                "title": one.title,
            }
            for name, one in vehicle.variables.items()
        },
        "ignored": list(vehicle.ignored),
        "warnings": list(dict.fromkeys([*vehicle.warnings, *summary.warnings, *remarks])),
    }


def corner_facts(car: Suspension) -> dict[str, dict[str, float]]:
    return {
        name: {key: value for key, value in vars(corner).items() if key != "damper"}
        for name, corner in car.corners.items()
    }


def _damper_facts(vehicle: Vehicle, dampers: Dampers) -> dict[str, Any]:
    listed = [
        (vehicle.beams[index], selector_for(vehicle, [index])) for index in dampers.indices[:_MOST_BEAMS]
    ]
    return {
        "part": dampers.part,
        "count": len(dampers.indices),
        "selector": dampers.selector,
        "values": dampers.values,
        "curve": {
            "speed": list(SPEEDS),
            "bump": [dampers.force(speed) for speed in SPEEDS],
            "rebound": [dampers.force(-speed) for speed in SPEEDS],
        },
        "beams": [
            {"name": label("beams", row), "selector": selector, "file": row.file, "line": row.line}
            for row, selector in listed
        ],
    }
