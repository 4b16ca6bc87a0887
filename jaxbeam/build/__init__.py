"""From a vehicle's rows to a model's arrays."""

from .assembly import Assembly, assemble
from .settings import GAME_STEP, Settings

__all__ = ["GAME_STEP", "Assembly", "Settings", "assemble"]
