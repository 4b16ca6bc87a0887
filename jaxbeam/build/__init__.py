"""From a vehicle's rows to a model's arrays."""

from .assembly import Assembly, assemble
from .settings import GAME_STEP, PLATE_COEFFICIENT, Settings

__all__ = ["GAME_STEP", "PLATE_COEFFICIENT", "Assembly", "Settings", "assemble"]
