"""What a model needs beyond its JBeam: the surroundings and the integrator's settings."""

from dataclasses import dataclass
from typing import Literal

from ..physics.ground import HeightMap

GAME_STEP = 0.0005  # s
PLATE_COEFFICIENT = 1.2  # handbook plates have 1.17 to 1.28; the game's value is unknown


@dataclass(frozen=True, kw_only=True)
class Settings:
    """SI units, temperatures in °C."""

    step: float = GAME_STEP
    smoothing: float = 1.0
    rules: Literal["documented", "game"] = "documented"
    plate_coefficient: float = PLATE_COEFFICIENT
    gravity: float = 9.81
    air_density: float = 1.225
    wind: tuple[float, float, float] = (0.0, 0.0, 0.0)
    ambient_temperature: float = 20.0
    water_level: float | None = None
    water_density: float = 1000.0
    ground: str | None = "asphalt"  # the plane z = 0, unless it has a slope or a height map
    slope: tuple[float, float] | None = None
    height_map: HeightMap | None = None
    contact: Literal["rigid", "compliant"] = "rigid"
    contact_stiffness: float | None = None
    self_collision: bool = True
    collision_capacity: float = 1.0  # scales the candidate lists
    fire: bool = True
