"""A log's channels while their signs, scales and delays are being worked out."""

import numpy as np

from jaxbeam.errors import InputError

from ...telemetry import Log
from ...telemetry.table import Channel
from .columns import Logged
from .records import NEEDED, TRAVELS
from .signals import Grid, regress, shifted

SLOW = 1.0  # Hz; below it the body follows its loads
_RATE = 20.0  # Hz
_MOVING = 0.15  # of the top speed
_SHORTEST = 5.0  # s of driving
_LONGEST = 24 * 3600.0  # s

FRONT, RIGHT = np.array([1.0, 1.0, -1.0, -1.0]), np.array([-1.0, 1.0, -1.0, 1.0])  # in the order of TRAVELS


class Drive:
    """Hands out each channel as it is understood so far, smoothed and on one clock."""

    def __init__(self, log: Log, channels: dict[str, Logged]) -> None:
        self.log, self.channels = log, channels
        self._smoothed: dict[tuple[Channel, float], np.ndarray] = {}
        ends = np.array([channels[role].series.times[[0, -1]] for role in NEEDED])
        start, end = ends[:, 0].max(), ends[:, 1].min()
        if end - start > _LONGEST:
            raise self.error(
                f"the log lasts {(end - start) / 3600:.0f} hours, and a lap log may last 24. If its time is "
                'not in seconds, give the unit, as in --time "time [ms]"'
            )
        self._require_driving(end - start)
        self.grid = Grid.over(start, end, _RATE)
        pace = np.abs(self.grid.means(channels["speed"].series))
        self.moving = pace > _MOVING * np.quantile(pace, 0.99)
        self.used = self.covered(self.grid, *NEEDED)
        self._require_driving(self.used.sum() / _RATE)

    def _require_driving(self, seconds: float) -> None:
        if seconds < _SHORTEST:
            raise self.error(
                f"only {max(seconds, 0):.1f} s of driving have all of travel, speed and accelerations. "
                f"A lap needs at least {_SHORTEST:g} s"
            )

    def covered(self, grid: Grid, *roles: str) -> np.ndarray:
        """Where the car moves and these channels have samples, but for gaps too short to matter."""
        found = np.interp(grid.times, self.grid.times, self.moving) > 0.5
        for role in roles:
            series = self.channels[role].series
            found &= (grid.times >= series.times[0]) & (grid.times <= series.times[-1])
            for start, end in np.searchsorted(grid.times, series.gaps):
                found[start:end] = end - start <= 4
        return grid.inside(found, 4 / grid.rate)

    def slow(self, role: str) -> np.ndarray:
        one = self.channels[role]
        if (key := (one.use.channel, one.delay)) not in self._smoothed:
            self._smoothed[key] = self.grid.smooth(self.grid.means(shifted(one.series, one.delay)), SLOW)
        return (self._smoothed[key] - one.offset) * (one.sign * one.scale)

    def travels(self) -> np.ndarray:
        return np.column_stack([self.slow(role) for role in TRAVELS])

    def regress(self, target: np.ndarray, columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        used = self.used
        return regress(target[used], [one[used] for one in columns], used.sum() / _RATE * 2 * SLOW)

    def loads(self) -> list[np.ndarray]:
        """What moves the suspension slowly: braking, cornering and, if the speed varies, downforce."""
        pressure = self.slow("speed") ** 2
        varies = pressure[self.used].std() > 0.05 * pressure[self.used].mean()
        return [self.slow("longitudinal"), self.slow("lateral"), *[pressure] * int(varies)]

    def size(self, values: np.ndarray) -> float:
        """The range while driving, without the extremes."""
        return float(np.ptp(np.quantile(values[self.used], [0.01, 0.99])))

    def error(self, message: str) -> InputError:
        return InputError(message, self.log.path)
