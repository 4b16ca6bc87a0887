"""Force against velocity for dampers that are known by their JBeam keys."""

import numpy as np

from ...experiments.dampers.curve import BRISK
from ...experiments.dampers.curve import Curve as Damper
from ...result import Result
from ...result.applied import AppliedResult
from .blocks import Curve, Figure, Style

AXES = ("velocity, extension positive [m/s]", "force, tension positive [N]")
MAX_APPLIED = 4  # unlike dampers


def damper_curve(name: str, keys: dict[str, float], style: Style) -> Curve:
    speeds = np.linspace(0, 2 * BRISK, 121)
    bump, rebound = ([one.force(speed) for speed in speeds] for one in Damper.from_keys(keys).strokes)
    return Curve(name, np.r_[-speeds[::-1], speeds], np.r_[-np.array(bump[::-1]), rebound], style)


def applied_figures(result: Result) -> list[Figure]:
    """Before and after. Beams that are alike, as on one axle, share a figure."""
    alike: dict[tuple[float, ...], list[dict]] = {}
    for beam in result.beams if isinstance(result, AppliedResult) else ():
        values = (*beam["before"].values(), *beam["after"].values())
        alike.setdefault(tuple(float(f"{value:.3g}") for value in values), []).append(beam)
    return [
        Figure(
            ", ".join(dict.fromkeys(beam["name"] for beam in beams)),
            *AXES,
            [damper_curve(when, beams[0][when], when) for when in ("before", "after")],
        )
        for beams in list(alike.values())[:MAX_APPLIED]
    ]
