"""Which way a sensor's own x, y and z point in the car."""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from .balances import Shaking
from .drive import Drive
from .records import ACCELERATIONS, RATES
from .signals import Lags
from .signs import turning

_WEIGHT, _CORNERING = 0.8, 0.5  # the least mean of gravity and deviation of cornering, even if read in g
_BETTER = 0.2  # of a channel's variance: what another order must explain beyond the usual one


def assign_accelerations(drive: Drive) -> None:
    """The longitudinal one follows the speed, the lateral one the travel, and the vertical one gravity."""
    grid, used = drive.grid, drive.used

    def explained(source: str, role: str) -> float:
        values = grid.smooth(drive.slow(source), 0.3)
        if role == "vertical":
            return float(abs(values[used].mean()) > max(_WEIGHT, 3 * values[used].std()))
        if role == "longitudinal":
            slope = grid.slope(grid.smooth(drive.slow("speed"), 0.3))
            return Lags.of(grid, slope, values[:, None], used, 1.0).share
        return Lags.of(grid, values, grid.smooth(drive.travels(), 0.3), used, 1.0).share * min(
            1.0, 2 * values[used].std() / largest
        )

    lettered = _lettered(drive, ACCELERATIONS)
    largest = max([_CORNERING, *(grid.smooth(drive.slow(role), 0.3)[used].std() for role in lettered)])
    _assign(drive, lettered, explained)


def assign_rates(drive: Drive, shaking: Shaking) -> None:
    def explained(source: str, role: str) -> float:
        return turning(drive, source)[0] ** 2 if role == "yaw_rate" else shaking.balance(source, role).share

    lettered = _lettered(drive, RATES)
    _assign(drive, lettered, explained, [role for role in RATES if role not in drive.channels])


def _lettered(drive: Drive, roles: Sequence[str]) -> list[str]:
    return [role for role in roles if role in drive.channels and drive.channels[role].lettered]


def _assign(
    drive: Drive, sources: list[str], explained: Callable[[str, str], float], vacant: Sequence[str] = ()
) -> None:
    roles = [*sources, *vacant]
    if not sources or len(roles) < 2:
        return
    shares = {(source, role): explained(source, role) for source in sources for role in roles}
    orders = list(permutations(roles, len(sources)))
    totals = np.array([sum(shares[pair] for pair in zip(sources, order, strict=True)) for order in orders])
    if totals.max() > totals[0] + _BETTER:
        moved = [drive.channels.pop(source) for source in sources]
        for role, one in zip(orders[totals.argmax()], moved, strict=True):
            one.reasons.append("axis from the data")
            drive.channels[role] = one
