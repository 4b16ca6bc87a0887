"""What a run of laps shows beyond its sensors: its channels, damper speeds, curves and ride heights."""

from collections.abc import Mapping

import numpy as np

from jaxbeam.analysis import CORNERS

from ....frames import Frame
from ....result import Review
from ....result.laps import ChosenChannel, DamperCurve, LapReview, LapTimes
from ....telemetry import SI_UNITS
from ...lap_log import ROLES
from ..rig import Setup
from .corners import Corners
from .driving import AXLES, BODY_SENSORS, Driving

_CURVE_POINTS = 201


def lap_review(
    setup: Setup, driving: Driving, corners: Corners, ratios: np.ndarray, values: Mapping[str, float]
) -> Review:
    """`ratios` are the corners' motion ratios."""
    data = setup.experiment.data
    assert data is not None
    late = {role: float(values.get(f"{name} delay", 0.0)) for role, (name, _) in BODY_SENSORS.items()}
    channels = {
        role: ChosenChannel(
            one.column,
            SI_UNITS[ROLES[role]],
            one.rate,
            one.gain,
            one.offset,
            one.delay + late.get(role, 0.0),
            one.reason,
        )
        for role, one in driving.log.channels.items()
    }
    speeds = -driving.travel_speed[:, driving.clock.fade > 0.5]
    lowest, highest = np.quantile(speeds, [0.001, 0.999])
    velocity = np.linspace(lowest, highest, _CURVE_POINTS)
    before, after = (
        -corners.damping(one, -velocity / ratios[:, None]) / ratios[:, None] for one in (setup.start, values)
    )
    laps = LapReview(
        time=driving.slow.times,
        damper_curves={
            axle: DamperCurve(velocity, before[2 * at], after[2 * at])
            for at, axle in enumerate(AXLES)
            if after.any()
        },
        log=(data.path if isinstance(data, Frame) else data).name,
        laps=tuple(LapTimes(lap.number, lap.start, lap.end, lap.whole) for lap in driving.laps),
        channels=channels,
        units={role: one.logged_unit for role, one in driving.log.channels.items()},
        speed=np.interp(driving.slow.times, driving.clock.times, driving.speed),
    )
    splits = {
        CORNERS[at]: (ratios[at] * bump, ratios[at] * rebound)
        for at, (bump, rebound) in corners.splits(values).items()
    }
    return Review(damper_speeds=dict(zip(CORNERS, speeds, strict=True)), damper_splits=splits, laps=laps)
