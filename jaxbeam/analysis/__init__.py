"""What can be said of a model: where it rests, whether its step is stable, and its figures."""

from .corner_figures import HIGHEST_RIDE, Suspension, standing, suspension
from .divergence import Watchdog
from .kinematics import Figures, Linkage, figures, linkage
from .linearized import linearize
from .on_wheels import CORNERS, Stance, stance
from .statics import STILL_MOVING, Rest, come_to_rest, lowered, rested, run_steps, without_creep
from .summary import summarize
from .whole_car import Body, axle_centres, body, downforce_areas

__all__ = [
    "CORNERS",
    "HIGHEST_RIDE",
    "STILL_MOVING",
    "Body",
    "Figures",
    "Linkage",
    "Rest",
    "Stance",
    "Suspension",
    "Watchdog",
    "axle_centres",
    "body",
    "come_to_rest",
    "downforce_areas",
    "figures",
    "linearize",
    "linkage",
    "lowered",
    "rested",
    "run_steps",
    "stance",
    "standing",
    "summarize",
    "suspension",
    "without_creep",
]
