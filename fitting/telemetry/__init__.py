"""Measured data, as loggers and spreadsheets save it, turned into SI channels with time stamps."""

from .damper_table import force_velocity
from .log import Column, Log
from .reading import is_telemetry, read
from .summary import describe, summarize
from .timing import Series
from .units import SI_UNITS, Quantity
from .writing import write_copy, write_csv

__all__ = [
    "SI_UNITS",
    "Column",
    "Log",
    "Quantity",
    "Series",
    "describe",
    "force_velocity",
    "is_telemetry",
    "read",
    "summarize",
    "write_copy",
    "write_csv",
]
