"""Whether a set of coast-downs can tell air drag from rolling loss."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....result import Estimate
from ..rig import Setup
from .wind import as_met, with_headwind

# With less than this ratio of dynamic pressures, 1% of error in the total force is over 3% of the drag.
_PRESSURE_RATIO = 1.5
_WIDEST = 0.1  # half of the interval, as a share of the drag area


def separation_warnings(setups: Sequence[Setup], derived: Mapping[str, Estimate]) -> list[str]:
    """The two differ only in how they grow with speed, so all the fitted runs count together."""
    runs = [
        (logged.values, as_met(with_headwind(setup).experiment, "headwind", setup.start))
        for setup in setups
        if "rolling_force" in setup.start
        for logged in (setup.inputs or setup.measured).values()  # speed bins have their speeds as an input
        if logged.values.max() > 0
    ]
    drag = derived.get("drag_area")
    if not runs or drag is None:
        return []
    ends = np.array([np.quantile(speed[speed > 0.02 * speed.max()], [0.01, 0.99]) for speed, _ in runs])
    air = ends + np.array([[wind] for _, wind in runs])
    pressure = air * np.abs(air)
    narrow = 0 < pressure.max() < _PRESSURE_RATIO * pressure.min()
    reach = np.inf if drag.interval is None else (drag.interval[1] - drag.interval[0]) / 2
    if not narrow and reach <= _WIDEST * drag.value:
        return []
    return [
        f"The speed range, {ends.min():.3g} to {ends.max():.3g} m/s, can't separate drag from rolling loss: "
        "less of one and more of the other fits about as well. Add a run at other speeds, coast for longer, "
        "or give rolling_force a prior = [mean, sigma] in the study."
    ]
