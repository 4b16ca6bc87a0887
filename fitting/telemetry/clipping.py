"""Samples stuck at the end of a sensor's range."""

import numpy as np

from .noise import count_size, deviation, level_spacings, roughness, runs_of

_FEWEST_LEVELS = 10  # a channel with fewer is a switch
_PILE_UP = 3.0  # a rounded peak holds at most 2.4 times the samples of the level under it
_LEAST_NOISE = 2e-4, 0.6  # of the range and of a count; less can't show on a plateau
_ALTERNATING = 0.7  # white noise's high differences change sign 5 times in 6, and a quick signal's don't
# A signal's bend is how much faster it moves two stretches before a plateau than one stretch before it:
# -1 after a step, 0 on a ramp, 0.2 where a peak is cut off, and up to 2 where it comes gently to rest.
_AFTER_STEP, _ON_RAMP, _COMING_TO_REST = -0.5, 0.04, 0.4
_CLEAR_APPROACH = 4.0  # counts in a stretch


def clipped(values: np.ndarray, quantity: str | None = None) -> np.ndarray:
    """Marks samples that pile up at the highest or lowest value, where the signal went on without them.

    A true plateau keeps the sensor's noise, and a clipped one has none. Where there is no noise to tell by,
    the signal must run into the limit as into a peak. Zero is rest.
    """
    marked = np.zeros(len(values), bool)
    if not len(values):
        return marked
    limits = [one for one in {values.min(), values.max()} - {0.0} if piles_up(values, one)]
    if not limits or len(level_spacings(values)) < _FEWEST_LEVELS - 1:
        return marked
    count = count_size(values)
    rough = roughness(np.where(np.isin(values, limits), np.nan, values))
    least_noise = max(_LEAST_NOISE[0] * np.ptp(values), _LEAST_NOISE[1] * count)
    turns = rough[1:] * rough[:-1]
    noisy = deviation(rough[np.isfinite(rough)]) > least_noise and (
        np.sum(turns < 0) > _ALTERNATING * np.isfinite(turns).sum()
    )
    for limit in limits:
        if noisy and quantity != "length":  # what rests may be quieter than what moves
            marked |= values == limit
        elif bends := _bends(values, limit, count):
            if quantity in ("length", "speed"):  # a ram is driven along ramps, and smoothly otherwise
                cut_off = (_AFTER_STEP if noisy else _ON_RAMP) < bends[0] < _COMING_TO_REST
            else:
                cut_off = bends[0] > _AFTER_STEP and bends[-1] < _COMING_TO_REST
            marked |= (values == limit) & cut_off
    return marked


def piles_up(values: np.ndarray, limit: float) -> bool:
    held = np.count_nonzero(values == limit)
    if held < 5 or held == len(values):
        return False
    counts = np.unique(np.abs(values - limit), return_counts=True)[1]
    return bool(held > _PILE_UP * np.mean(counts[1:3]) + 4)


def _bends(values: np.ndarray, limit: float, count: float) -> list[float]:
    """Over the longer plateaus, in stretches an eighth as long as they are, then shorter while it shows."""
    starts, ends = runs_of(values == limit)
    inner = (starts > 0) & (ends < len(values))
    long = inner & (ends - starts >= max((ends - starts)[inner].max(initial=0) / 2, 3))
    edges, reach = np.r_[starts[long], ends[long] - 1], np.maximum((ends - starts)[long] // 8, 1)
    outwards, bends = np.repeat([-1, 1], len(reach)), []
    for shorter in (1, 2, 4, 8):
        stretch = np.tile(np.maximum(reach // shorter, 1), 2)
        # From the first sample off the limit, since the limit itself is met between two samples.
        rows = edges + outwards * (1 + np.arange(3)[:, None] * stretch)
        rows = rows[:, ((rows >= 0) & (rows < len(values))).all(0)]
        near, far = np.diff(np.abs(values[rows] - limit), axis=0).mean(1) if rows.size else (0.0, 0.0)
        if near <= _CLEAR_APPROACH * count:
            break
        bends.append(float(far / near - 1))
    return bends
