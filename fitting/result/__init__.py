"""What a fit, a design study or a simulation found. Numbers are SI, temperatures °C."""

from .records import Estimate, Profile, Review, Run, Trace
from .result import MOD, RESULT, Result, Status, strict

__all__ = ["MOD", "RESULT", "Estimate", "Profile", "Result", "Review", "Run", "Status", "Trace", "strict"]
