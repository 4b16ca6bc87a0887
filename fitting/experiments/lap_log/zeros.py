"""What each channel reads when the car stands on level ground."""

import numpy as np

from ...telemetry.noise import runs_of
from .drive import Drive
from .records import TRAVELS

_STANDING = 0.3  # m/s
_SHORTEST_STOP = 1.0  # s, after the body has had half of that to settle
_LAGS = 0.0, 0.03, 0.06, 0.1, 0.15, 0.2  # s
_QUIET = 0.05  # of the travel's range while driving; more is a lost speed signal, or work on the car
_ON_ITS_WHEELS = 0.3  # the same, from where the regression puts rest; further is on jacks


def set_zeros(drive: Drive) -> None:
    rest = _standing(drive)
    for role in sorted(drive.channels, key=TRAVELS.__contains__):  # travel's regression needs the others
        one = drive.channels[role]
        if one.given.offset is not None or role == "speed":
            one.offset = one.given.offset or 0.0
            continue
        values = drive.slow(role)
        if rest.any() and one.true.covers(drive.grid.times[rest]).any():
            zero, reason = np.median(values[rest]), "zero at rest"
        elif role in TRAVELS:
            zero, reason = _unloaded(drive, values), "zero by regression"
        elif role in ("lateral", "yaw_rate"):
            continue  # a circuit turns one way more than the other, so the mean is no zero
        else:
            slope = drive.grid.slope(drive.slow("speed")) if role == "longitudinal" else 0.0
            zero, reason = np.mean((values - slope)[drive.used]), "zero from the mean"
        one.reasons.append(reason)
        one.offset = float(f"{zero * one.sign / one.scale:.7g}")


def _unloaded(drive: Drive, travel: np.ndarray) -> float:
    """Travel lags its loads, and unless that is allowed for, pitch under braking passes for downforce."""
    loads, times, fits = drive.loads(), drive.grid.times, []
    for lag in _LAGS:
        earlier = [np.interp(times - lag, times, load) for load in loads]
        found = drive.regress(travel, earlier)[0]
        fits.append(((travel - found[:-1] @ earlier)[drive.used].std(), found[-1]))
    return float(min(fits)[1])


def _standing(drive: Drive) -> np.ndarray:
    grid, travels, loads = drive.grid, drive.travels(), drive.loads()
    sizes = np.array([drive.size(travel) for travel in travels.T])
    expected = np.array([drive.regress(travel, loads)[0][-1] for travel in travels.T])
    still = np.abs(grid.means(drive.channels["speed"].true)) < _STANDING
    for role in ("speed", *TRAVELS):
        still &= drive.channels[role].true.covers(grid.times)
    still &= (np.abs(travels - expected) < _ON_ITS_WHEELS * sizes).all(1)
    still = grid.inside(still, _SHORTEST_STOP / 2)
    for start, end in zip(*runs_of(still), strict=True):
        spread = np.subtract(*np.quantile(travels[start:end], [0.75, 0.25], axis=0))
        still[start:end] = end - start >= _SHORTEST_STOP * grid.rate / 2 and (spread < _QUIET * sizes).all()
    return still
