"""What a run of laps shows beyond its sensors: its channels, damper speeds, curves and ride heights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from jaxbeam.analysis import CORNERS

from ....frames import Frame
from ....result import Review
from ....result.laps import ChosenChannel, LapReview, LapTimes
from ....telemetry import SI_UNITS
from ...lap_log import ROLES

if TYPE_CHECKING:
    from .rig import LapRig


def lap_review(rig: LapRig, values: Mapping[str, float]) -> Review:
    driving, data = rig.driving, rig.setup.experiment.data
    assert data is not None
    channels = {
        role: ChosenChannel(
            one.column, SI_UNITS[ROLES[role]], one.rate, one.gain, one.offset, one.delay, one.reason
        )
        for role, one in driving.log.channels.items()
    }
    speeds = -driving.travel_speed[:, driving.clock.fade > 0.5]
    laps = LapReview(
        log=(data.path if isinstance(data, Frame) else data).name,
        laps=tuple(LapTimes(lap.number, lap.start, lap.end, lap.whole) for lap in driving.laps),
        channels=channels,
        speed=np.interp(driving.slow.times, driving.clock.times, driving.speed),
    )
    return Review(damper_speeds=dict(zip(CORNERS, speeds, strict=True)), laps=laps)
