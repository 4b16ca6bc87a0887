"""The numbers that belong to the surroundings and to the integrator, not to the vehicle."""

from jax import Array

from ..records import leaf, record


@record
class World:
    step: Array = leaf(rank=0)  # s
    smoothing: Array = leaf(rank=0)  # a factor on all blending widths; at 0 each switch is sharp
    gravity: Array = leaf(rank=0)  # m/s², downwards
    air_density: Array = leaf(rank=0)
    wind: Array = leaf()  # m/s, world axes
    plate_coefficient: Array = leaf(rank=0)  # the drag coefficient of a plate with dragCoef 100
    ambient_temperature: Array = leaf(rank=0)  # °C
    water_level: Array | None = leaf(rank=0)
    water_density: Array = leaf(rank=0)
