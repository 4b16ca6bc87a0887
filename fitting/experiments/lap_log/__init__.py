"""From a lap log to clean channels and laps: which column is what, and its sign, zero and delay."""

from .records import ROLES, TRAVELS, Choice, Lap, LapChannel, LapLog

__all__ = ["ROLES", "TRAVELS", "Choice", "Lap", "LapChannel", "LapLog"]
