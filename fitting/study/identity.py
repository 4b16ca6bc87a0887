"""Keeps the hash of a study the same when a later version adds keys."""

from typing import Any

from . import schema

# Version 0.1.0 hashed these even at their defaults, and stored the hashes. Never add to them.
_FIRST_KEYS: dict[type[schema.Table], str] = {
    schema.Study: "format model objects simulation experiments parameters fit objectives constraints",
    schema.ModelFile: "config common variables",
    schema.SceneObject: "position",
    schema.Simulation: "step precision smoothing rules plate_coefficient",
    schema.Signal: "amplitude frequency duration falloff wavelength length road_class band seed speed delay "
    "distance",
    schema.Input: "wheel nodes axis channel column value signal gain lowpass",
    schema.Sensor: "nodes beams group wheel axis column offset gain delay noise lowpass",
    schema.Initial: "nodes position velocity",
    schema.Terrain: "signal data spacing slope",
    schema.Experiment: "rig data sheet where time rate duration window role settle gravity ground terrain "
    "air_density wind water_level ambient_temperature velocity drop contact contact_stiffness self_collision "
    "collision_capacity table seal_travel mass rotating_mass headwind grade variables inputs sensors initial",
    schema.Parameter: "key beams nodes triangles wheels variable bounds start scale each prior",
    schema.FitOptions: "method starts loss shooting_window seed",
    schema.Measure: "sensor measure name over",
    schema.Objective: "weight goal relative",
    schema.Constraint: "max min",
}


def unused_later_keys(value: Any) -> dict[Any, Any]:
    """What a dump must `exclude`: the keys added since 0.1.0 that are at their defaults, at any depth."""
    if isinstance(value, list):
        return {index: unused_later_keys(item) for index, item in enumerate(value)}
    if not isinstance(value, schema.Table):
        return {}
    first = " ".join(keys for table, keys in _FIRST_KEYS.items() if isinstance(value, table)).split()
    fields = type(value).model_fields
    return {
        key: (key not in first and item == fields[key].get_default(call_default_factory=True))
        or unused_later_keys(item)
        for key, item in value
    }
