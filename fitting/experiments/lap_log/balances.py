"""The signs and delays of the vertical accelerometer and the gyros.

Whatever the road does, the springs and dampers accelerate the body, so travel and its rate explain these
channels above the frequencies of braking and cornering. That holds at one delay only.
"""

from dataclasses import dataclass

import numpy as np

from ...telemetry.units import GRAVITY
from .drive import FRONT, RIGHT, Drive
from .records import TRAVELS, override
from .scales import check_gyro
from .signals import CLEAR, Grid, Lags, correlation, regress
from .signs import SWAP_FIX

# How bump at each corner accelerates the body.
_PATTERNS = {"vertical": np.ones(4), "roll_rate": -RIGHT, "pitch_rate": -FRONT}
_RATE, _BAND = 100.0, (1.5, 12.0)  # Hz
_SLOWEST = 8.0  # Hz, for a channel to show that band
_DAMPER_LAG = 0.05  # s: a usual damping over stiffness
_LONGEST = 300.0  # s of driving; more adds only time
_LATEST = 0.5  # s
_EXPLAINS = 0.4  # of a channel's variance
_AS_EXPECTED = 0.2  # of that, which usual springs and dampers must explain
_SURE = 0.6  # the same, for its delay to be believed
_COARSE = 0.03  # s; a shorter delay is left to the fit, which knows the dampers' law
_WHEELBASES = np.arange(1.5, 4.0, 0.1)  # m
_ECHO = 0.4, 1.5  # the correlation of one axle with the other, and how many times that of the other order
_TWISTED = 0.3  # of the largest corner's part in the heave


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
        logged = logged if pattern == "vertical" else grid.slope(logged)
        # Each second counts alike, or a few blows on a bump stop or a kerb would decide.
        level = np.sqrt(grid.smooth(logged**2, 0.2) + np.median(logged[used] ** 2) + 1e-30)
        return logged / level, travels / level[:, None], used

    def balance(self, role: str, pattern: str) -> Balance:
        if (signals := self._signals(role, pattern)) is None:
            return Balance(0.0, 0.0, 0.0)
        logged, travels, used = signals
        axles = travels[:, ::2] + travels[:, 1::2]
        rates = self.grid.slope(axles)
        columns = np.c_[axles, rates]
        if pattern == "vertical":  # an accelerometer off the centre line feels roll
            columns = np.c_[columns, travels @ RIGHT, self.grid.slope(travels @ RIGHT)]
        lags = Lags.of(self.grid, logged, columns, used, _LATEST)
        aligned = np.interp(self.grid.times + lags.best, self.grid.times, logged)
        match = correlation(aligned[used], (axles + _DAMPER_LAG * rates).sum(1)[used])
        # Half a cycle of wheel hop later, the channel matches with the other sign, but less well.
        return Balance(lags.share if match**2 > _AS_EXPECTED * lags.share else 0.0, np.sign(match), lags.best)

    def _heave_parts(self) -> tuple[np.ndarray, np.ndarray] | None:
        """How much each corner's bump lifts the vertical channel, and how clearly."""
        if "vertical" not in self.drive.channels or not (signals := self._signals("vertical", "vertical")):
            return None
        (logged, travels, used), times = signals, self.grid.times
        forces = travels + _DAMPER_LAG * self.grid.slope(travels)
        lag = Lags.of(self.grid, logged, forces, used, _LATEST).best
        aligned = np.interp(times + lag, times, logged)
        parts, scores = regress(aligned[used], list(forces[used].T), used.sum() / _RATE * 2)
        return parts[:4], scores[:4]

    def heave_signs(self) -> np.ndarray:
        """For a log without braking: bump lifts the body. Zeros where that doesn't show."""
        if (found := self._heave_parts()) is None or not (np.abs(found[1]) > CLEAR).all():
            return np.zeros(4)
        drive, vertical = self.drive, self.drive.channels["vertical"]
        level = np.median(drive.slow("vertical"))
        up = 1.0 if vertical.is_signed or level > -GRAVITY / 2 else -1.0
        if not vertical.is_signed:
            drive.log.warn(
                f"braking doesn't tell travel's signs, so they rest on '{vertical.name}' "
                f"{'rising' if up > 0 else 'falling'} "
                f"as the body is pushed up. Otherwise bump and rebound are swapped: give "
                f"{override('vertical', ('-' if up > 0 else '+') + vertical.name)}"
            )
        return up * np.sign(found[0])

    def check_corners(self) -> None:
        """Pots that are swapped across the car pass for reversed in pitch and roll, but not in heave."""
        if (found := self._heave_parts()) is None:
            return
        parts, scores = found
        # A sensor off the centre feels one side or one end more, but never one diagonal against the other.
        against = FRONT * RIGHT > 0
        twist = parts * FRONT * RIGHT
        is_twisted = (np.abs(scores) > CLEAR).all() and (
            twist / twist[np.abs(twist).argmax()] > _TWISTED
        ).all()
        pots = [self.drive.channels[role] for role in TRAVELS]
        if is_twisted and not all(pot.is_signed for pot in pots):
            raise self.drive.error(_opposed([pot.name for pot in pots], against))

    def check_axles(self) -> None:
        """Swapped axles pass for four reversed pots, but the rear wheels meet each bump after the front."""
        grid, drive = self.grid, self.drive
        used = grid.inside(drive.covered(grid, *TRAVELS), 0.5)
        if used.sum() < _RATE:
            return
        rates = grid.slope(grid.band(self.travels, 5.0, 20.0))
        front, rear = rates[:, :2].sum(1), rates[:, 2:].sum(1)
        times, speed = grid.times[used], np.interp(grid.times[used], drive.grid.times, drive.slow("speed"))
        behind, ahead = (
            max(correlation(front[used], np.interp(times + base / speed, grid.times, rear)) for base in bases)
            for bases in (_WHEELBASES, -_WHEELBASES)
        )
        pots = [drive.channels[role] for role in TRAVELS]
        if ahead > max(_ECHO[0], _ECHO[1] * behind) and not all(pot.is_signed for pot in pots):
            raise drive.error(
                f"'{pots[2].name}' meets each bump before '{pots[0].name}', "
                f"so the axles seem swapped. {SWAP_FIX}"
            )


def _opposed(names: list[str], against: np.ndarray) -> str:
    one, other = (" and ".join(f"'{name}'" for name in np.array(names)[side]) for side in (against, ~against))
    return (
        f"with the signs that braking gives them, {one} push the body one way and {other} the other, so two "
        f"pots seem swapped. {SWAP_FIX}"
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
        elif role == "vertical" and (sign := _slow_sign(drive)):
            one.set_sign(sign, "sign from the slow travel")
        elif not one.is_signed:
            unknown.append(role)
            continue
        if role != "vertical":
            check_gyro(drive, role)
    _take_out_delays(drive, {role: one.lag for role, one in found.items() if one.share > _SURE})
    return unknown


def _slow_sign(drive: Drive) -> float:
    """A dip in the road bumps all four corners. The gyros have no such test, since they feel banking."""
    loads = drive.loads()
    score = drive.regress(drive.travels().sum(1), [drive.slow("vertical"), *loads, np.abs(loads[1])])[1][0]
    return float(np.sign(score)) if abs(score) > 1.5 * CLEAR else 0.0


def _take_out_delays(drive: Drive, lags: dict[str, float]) -> None:
    """Channels that agree share one delay, as those of one sensor do."""
    channels = drive.channels
    lags = {
        role: channels[role].delay + lag for role, lag in lags.items() if channels[role].given.delay is None
    }
    if not lags:
        return
    shared = float(np.median(list(lags.values())))
    coarse = max(_COARSE, *(0.6 * np.median(np.diff(channels[role].series.times)) for role in lags))
    agree = all(abs(lag - shared) < coarse for lag in lags.values())
    for role, lag in lags.items():
        delay = shared if agree else lag
        channels[role].set_delay(delay * (abs(delay) >= coarse), "from the dampers' forces")
    delay = shared if agree else lags.get("vertical", 0.0)
    if abs(delay) >= coarse and channels["lateral"].given.delay is None:
        further = delay - channels["lateral"].delay
        for role in channels.keys() - {*TRAVELS, *lags}:
            reason = "from the longitudinal acceleration" if role == "speed" else "as the motion sensor's"
            channels[role].set_delay(channels[role].delay + further, reason)
