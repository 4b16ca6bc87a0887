"""The signs and delays of the vertical accelerometer and the gyros.

Whatever the road does, the springs and dampers accelerate the body, so travel and its rate explain these
channels above the frequencies of braking and cornering. That holds at one delay only.
"""

from dataclasses import dataclass

import numpy as np

from .drive import FRONT, RIGHT, Drive
from .records import TRAVELS, override
from .scales import check_gyro
from .signals import CLEAR, Grid, Lags, correlation, regress
from .signs import move_with_accelerometer

# How bump at each corner accelerates the body.
_PATTERNS = {"vertical": np.ones(4), "roll_rate": -RIGHT, "pitch_rate": -FRONT}
_RATE, _BAND = 100.0, (1.5, 12.0)  # Hz
_SLOWEST = 8.0  # Hz, for a channel to show that band
_DAMPER_LAG = 0.05  # s: a usual damping over stiffness
_LONGEST = 300.0  # s of driving; more adds only time
_LATEST = 0.5  # s
_EXPLAINS = 0.3  # of a channel's variance
_SURE = 0.6  # the same, for its delay to be believed
_COARSE = 0.02  # s; a shorter delay is left to the fit, which knows the dampers' law
_AGAINST = 0.3  # of the largest corner's part in the heave


@dataclass(frozen=True)
class Balance:
    share: float
    sign: float
    lag: float


class Shaking:
    """The quick motion of the corners."""

    def __init__(self, drive: Drive) -> None:
        self.drive = drive
        times = drive.grid.times[drive.used]
        count = min(len(times), round(_LONGEST * drive.grid.rate))
        first = int(np.argmin(times[count - 1 :] - times[: len(times) - count + 1]))
        self.grid = Grid.over(times[first], times[first + count - 1], _RATE)
        self.travels = np.column_stack([self.grid.means(drive.channels[role].true) for role in TRAVELS])

    def _signals(self, role: str, pattern: str) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """A channel as an acceleration, each corner's travel as it should push that, and the usable rows."""
        grid, channels = self.grid, self.drive.channels
        rate = min(1 / np.median(np.diff(channels[one].series.times)) for one in (role, *TRAVELS))
        used = grid.inside(self.drive.covered(grid, role, *TRAVELS), 0.2)
        if rate < _SLOWEST or grid.inside(used, _LATEST).sum() < 2 * _RATE:
            return None
        band = _BAND[0], min(_BAND[1], rate / 5)
        logged = grid.band(grid.means(channels[role].true), *band)
        travels = grid.band(self.travels, *band) * _PATTERNS[pattern]
        return logged if pattern == "vertical" else grid.slope(logged), travels, used

    def balance(self, role: str, pattern: str) -> Balance:
        if (signals := self._signals(role, pattern)) is None:
            return Balance(0.0, 0.0, 0.0)
        logged, travels, used = signals
        axles = travels[:, ::2] + travels[:, 1::2]
        rates = self.grid.slope(axles)
        lags = Lags.of(self.grid, logged, np.c_[axles, rates], used, _LATEST)
        aligned = np.interp(self.grid.times + lags.best, self.grid.times, logged)
        match = correlation(aligned[used], (axles + _DAMPER_LAG * rates).sum(1)[used])
        # Half a cycle of wheel hop later, the channel matches with the other sign, but less well.
        return Balance(lags.share if match**2 > _EXPLAINS * lags.share else 0.0, np.sign(match), lags.best)

    def check_corners(self) -> None:
        """Pots that are swapped across the car pass for reversed in pitch and roll, but not in heave."""
        if (signals := self._signals("vertical", "vertical")) is None:
            return
        logged, travels, used = signals
        forces = (travels + _DAMPER_LAG * self.grid.slope(travels))[used]
        parts, scores = regress(logged[used], list(forces.T), used.sum() / _RATE * 2)
        against = (scores[:4] < -CLEAR) & (parts[:4] < -_AGAINST * np.abs(parts[:4]).max())
        pots = [self.drive.channels[role] for role in TRAVELS]
        if against.any() and not all(pot.is_signed for pot in pots):
            raise self.drive.error(_opposed([pot.name for pot in pots], against))


def _opposed(names: list[str], against: np.ndarray) -> str:
    one, other = (" and ".join(f"'{name}'" for name in np.array(names)[side]) for side in (against, ~against))
    return (
        f"with the signs that braking gives them, {one} push the body one way and {other} the other, so two "
        f"pots seem swapped. Name each corner's column, as in {override('travel_FL')}. "
        f"If they are right, give "
        "all four a sign: + before a column that rises in bump, - in rebound"
    )


def sign_body_motion(drive: Drive, shaking: Shaking) -> list[str]:
    """Returns the channels whose sign the data doesn't tell."""
    found = {role: shaking.balance(role, role) for role in _PATTERNS if role in drive.channels}
    if "vertical" in found and found["vertical"].share < _SURE:
        shaking.check_corners()
    unknown = []
    for role, balance in found.items():
        one = drive.channels[role]
        if balance.share > _EXPLAINS:
            one.set_sign(balance.sign, "sign from the dampers' forces")
        elif sign := _slow_sign(drive, role):
            one.set_sign(sign, "sign from the slow travel")
        elif not one.is_signed:
            unknown.append(role)
            continue
        if role != "vertical":
            check_gyro(drive, role)
    _take_out_delays(drive, {role: one.lag for role, one in found.items() if one.share > _SURE})
    return unknown


def _slow_sign(drive: Drive, role: str) -> float:
    """The body turns as its suspension does, and a dip in the road bumps all four corners."""
    if role == "vertical":
        motion, loads = drive.travels().sum(1), drive.loads()
        score = drive.regress(motion, [drive.slow(role), *loads, np.abs(loads[1])])[1][0]
    else:  # only the part that the loads cause, since the road turns body and suspension opposite ways
        load = drive.slow("lateral") if role == "roll_rate" else -drive.slow("longitudinal")
        score = drive.regress(drive.slow(role), [drive.grid.slope(load)])[1][0]
    return float(np.sign(score)) if abs(score) > 1.5 * CLEAR else 0.0


def _take_out_delays(drive: Drive, lags: dict[str, float]) -> None:
    """Channels that agree share one delay, as those of one sensor do."""
    channels = drive.channels
    lags = {role: lag for role, lag in lags.items() if channels[role].given.delay is None}
    if not lags:
        return
    shared = float(np.median(list(lags.values())))
    agree = all(abs(lag - shared) < _COARSE for lag in lags.values())
    for role, lag in lags.items():
        if abs(delay := shared if agree else lag) >= _COARSE:
            channels[role].set_delay(delay, "delay from the dampers' forces")
    delay = shared if agree else lags.get("vertical", 0.0)
    if abs(delay) >= _COARSE and channels["lateral"].given.delay is None:
        move_with_accelerometer(drive, delay - channels["lateral"].delay, "delay with the motion sensor's")
