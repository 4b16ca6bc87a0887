"""Finds the coast in a speed log."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from jaxbeam.errors import InputError

from ... import telemetry
from ...experiments.rigs.rig import Series
from ...telemetry import plausibility
from ...telemetry.noise import deviation

_STOPPED = 0.01  # of the top speed
_CLEAR_CHANGE = 0.03  # of the top speed


def coast_within(log: telemetry.Log, speed: Series, may_gain: bool, keep_start: bool) -> slice:
    """Leaves out a run-up before the top speed, and whatever follows a stop.

    With `may_gain`, a slope or a tailwind can speed the vehicle up.
    """
    width = max(len(speed.time) // 200, 1) * 2 + 1
    steady = median_filter(speed.values, min(max(width, 3), 51), mode="mirror")
    trend = uniform_filter1d(steady, width)
    noise = deviation(speed.values - trend) / np.sqrt(min(width, 9))
    top, first = float(trend.max()), 0
    _check_size(log, top, float(trend.min()))
    clear = max(_CLEAR_CHANGE * top, 8 * noise)
    peak = int(trend.argmax())
    if not keep_start and top - trend[0] > clear and top - trend[peak:].min() > clear:
        # A little way down from the top, since the throttle may have been held there.
        first = peak + int(np.argmax(trend[peak:] < top - max(0.01 * top, 4 * noise)))
        log.warn(
            f"the vehicle speeds up first, so the coast is taken from {speed.time[first]:g} s; see --window"
        )
    stopped = np.flatnonzero(trend[max(first, peak) :] < max(_STOPPED * top, 2 * noise))
    last = max(first, peak) + int(stopped[0]) if len(stopped) else len(trend)
    if last - first < 4:
        raise InputError(
            "this holds under four samples of coasting. Check the speed column and --window", log.path
        )
    if last < len(trend) - 1:
        log.note(f"the vehicle stops at {speed.time[last]:g} s, and what follows is left out")
    coast = trend[first:last]
    plausibility.check_coast(log, speed.time[first:last], coast)
    gained = coast - np.minimum.accumulate(coast)
    if coast[-1] > coast[0] - 2 * noise - 1e-9 * top and not may_gain:
        raise InputError(
            "the speed doesn't fall, so this is no coast-down. Check the column, or choose a --window",
            log.path,
        )
    if gained.max() > clear and (
        not may_gain or np.ptp(coast) < np.abs(np.diff(coast[:: max(width, 1)])).sum() / 2
    ):
        when = speed.time[first + int(np.argmax(gained > clear))]
        log.warn(
            f"the vehicle speeds up at about {when:g} s. Put each coast in its own file, or use --window"
        )
    return slice(first, last)


def _check_size(log: telemetry.Log, top: float, lowest: float) -> None:
    if top <= 0 or -lowest > top:
        raise InputError(
            "the speed is not above zero. Check the column, and that forward is positive", log.path
        )
    plausibility.check_siblings(log, "speed")
    plausibility.check_road_speed(log, top)
