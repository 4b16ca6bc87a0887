"""What can be said of a model: where it rests, whether its step is stable, and its figures."""

from .divergence import Watchdog
from .linearized import linearize
from .statics import STILL_MOVING, Rest, come_to_rest, lowered, rested, run_steps
from .summary import summarize

__all__ = [
    "STILL_MOVING",
    "Rest",
    "Watchdog",
    "come_to_rest",
    "linearize",
    "lowered",
    "rested",
    "run_steps",
    "summarize",
]
