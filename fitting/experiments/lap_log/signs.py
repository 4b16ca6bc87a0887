"""The signs of the pots and the lateral acceleration, from how the body leans under its loads."""

from collections.abc import Callable

import numpy as np

from .drive import FRONT, RIGHT, Drive
from .records import TRAVELS, override
from .scales import FOLLOWS, check_turning
from .signals import CLEAR, Lags, correlation

_SLIGHT = 0.15  # of the largest pot's response: anti-dive or jacking may turn one that is so small
_ROLL_LAG = (
    0.3,
    0.07,
)  # s by which dampers make the roll follow the lateral acceleration: at most, and usually
_MISALIGNED = 0.8  # of the lateral acceleration's variance, explained by travel
_LATEST = 1.5  # s
SWAP_FIX = (
    f"Name each corner's column, as in {override('travel_FL')}. If they are right, give all four a sign: "
    "+ before a column that rises in bump, - in rebound"
)


def align_accelerations(drive: Drive, signed: bool) -> None:
    """Only a delay that no damper explains is taken out. A smaller one can't be told from damping.

    Until the pots are `signed`, pitch may pass for a late roll, so only a gross misfit counts.
    """
    travels = drive.travels() @ RIGHT[:, None] if signed else drive.travels()
    lags = Lags.of(drive.grid, drive.slow("lateral"), travels, drive.used, _LATEST)
    gross = lags.explained[len(lags.lags) // 2] < _MISALIGNED
    if lags.share < FOLLOWS or not (signed or gross) or not lags.is_outside(-_ROLL_LAG[0], 0, 0.15):
        return
    delay = lags.best + _ROLL_LAG[1]
    if drive.channels["lateral"].given.delay is None:
        for role in drive.channels.keys() - TRAVELS:  # the speed is aligned with the longitudinal one already
            drive.channels[role].set_delay(drive.channels[role].delay + delay, "roughly from the roll")


def sign_travel(drive: Drive, heave_signs: Callable[[], np.ndarray]) -> None:
    """Braking bumps the front and extends the rear. Cornering bumps one side and extends the other."""
    pots, lateral = [drive.channels[role] for role in TRAVELS], drive.channels["lateral"]
    loads = drive.loads()
    fits = [
        drive.regress(pot.sign * travel, loads) for pot, travel in zip(pots, drive.travels().T, strict=True)
    ]
    sizes, scores = (np.array([fit[part][:2] for fit in fits]) for part in (0, 1))
    clear = (np.abs(scores) > CLEAR) & (np.abs(sizes) > _SLIGHT * np.abs(sizes).max(0))
    by_pitch, by_roll = (np.sign(sizes) * clear * np.c_[-FRONT, RIGHT]).T
    given = np.array([pot.sign * pot.is_signed for pot in pots])
    signs = np.where(given, given, by_pitch)
    by_heave = np.zeros(4)
    if not np.where(signs, signs, by_roll * (signs * by_roll).any()).all():
        by_heave = heave_signs()
        by_heave *= (signs == 0) & (by_heave * signs >= 0).all()
        signs = signs + by_heave
    # Each pot of known sign says which way the lateral acceleration points.
    votes = signs * by_roll
    if votes.max() > 0 > votes.min() and not given.all():
        raise drive.error(_swapped(drive, votes))
    side = np.sign(votes.sum()) or lateral.is_signed
    signs = np.where(signs, signs, side * by_roll)
    for role, pot, sign, (pitch, roll, heave) in zip(
        TRAVELS, pots, signs, np.c_[by_pitch, by_roll, by_heave], strict=True
    ):
        if not sign:
            dead = "" if roll or not clear.any() else "The pot may be dead or loose. "
            raise drive.error(
                f"'{pot.name}' follows {'no' if roll else 'neither cornering nor'} braking in this "
                f"log, so its "
                f"sign can't be told. {dead}Give {override(role, '+' + pot.name)} if it rises in bump, or - "
                "if in rebound"
            )
        if pot.is_signed and pitch == -sign:
            drive.log.warn(
                f"'{pot.name}' has the sign that was given, but then it moves the wrong way in braking"
            )
        evidence = " and ".join(
            name for name, told in (("pitch", pitch), ("roll", roll), ("heave", heave)) if told
        )
        pot.set_sign(sign, f"rises in {'bump' if sign > 0 else 'rebound'}, by {evidence}")
    if votes.sum():
        if lateral.is_signed and side < 0:
            drive.log.warn(
                f"'{lateral.name}' has the sign that was given, but then the car leans into its turns"
            )
        lateral.set_sign(side, "sign from the roll")
    elif not lateral.is_signed:
        lateral.reasons.append("sign not known")
        drive.log.warn(
            f"the car doesn't roll with '{lateral.name}', so its sign isn't known. "
            f"It is taken as positive to "
            f"the left; otherwise give {override('lateral', '-' + lateral.name)}"
        )


def _swapped(drive: Drive, votes: np.ndarray) -> str:
    names = np.array([f"'{drive.channels[role].name}'" for role in TRAVELS])
    if abs(votes @ FRONT) == np.abs(votes).sum():
        cause = "left and right seem swapped on one axle"
    elif abs(votes @ RIGHT) == np.abs(votes).sum():
        cause = "front and rear seem swapped on one side"
    else:
        cause = "some seem swapped"
    return (
        f"with the signs that braking gives them, {' and '.join(names[votes > 0])} roll one way and "
        f"{' and '.join(names[votes < 0])} the other: {cause}. {SWAP_FIX}"
    )


def turning(drive: Drive, role: str) -> tuple[float, float]:
    """How well a rate times the speed follows the lateral acceleration, and how many times larger it is."""
    used = drive.used & drive.covered(drive.grid, role)
    if used.sum() < drive.grid.rate:
        return 0.0, 1.0
    rate = drive.slow(role)[used]
    wanted = drive.slow("lateral")[used] / drive.slow("speed")[used]
    return correlation(rate, wanted), float(rate.std() / wanted.std())


def sign_yaw(drive: Drive) -> bool:
    match, ratio = turning(drive, "yaw_rate")
    if abs(match) > FOLLOWS:
        drive.channels["yaw_rate"].set_sign(match, "sign from the lateral acceleration")
        check_turning(drive, ratio)
    return abs(match) > FOLLOWS
