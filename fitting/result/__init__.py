"""What a fit, a design study or a simulation found. Numbers are SI, temperatures °C."""

from .records import Estimate, Interval, Profile, Result, Review, Run, Status, Trace

__all__ = ["Estimate", "Interval", "Profile", "Result", "Review", "Run", "Status", "Trace"]
