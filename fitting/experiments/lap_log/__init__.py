"""From a lap log to clean channels and laps: which column is what, and its sign, zero and delay."""

from .names import parse_channels
from .reading import read_lap_log
from .records import ROLES, TRAVELS, Choice, Lap, LapChannel, LapLog
from .selection import choose_laps

__all__ = [
    "ROLES",
    "TRAVELS",
    "Choice",
    "Lap",
    "LapChannel",
    "LapLog",
    "choose_laps",
    "parse_channels",
    "read_lap_log",
]
