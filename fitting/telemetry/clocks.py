"""Which column is the time, where several could be."""

import numpy as np

from .lookup import best_for, implied_unit, suitability
from .table import Channel
from .units import conversion

_STEADY = 0.9  # the share of rows at which a steady clock has moved on
_SAME_PACE = 0.05  # clocks that differ by less count the same time
_NAMED_TIME = 3  # the suitability from which a name, and not just a unit, speaks of time


def clocks_among(channels: list[Channel]) -> list[Channel]:
    """The likeliest time columns. Several mean that neither names nor values settle it."""
    named = best_for(channels, "time")
    usable = [c for c in channels if suitability(c, "time") > 0 and not c.fault and len(c.values) > 2]
    if len(usable) < 2 or any(c.is_master or c.clock or c.fault for c in named):
        return named
    # A clock with a lesser name must show that it counts seconds, or it could be milliseconds.
    rivals = [c for c in usable if c in named or _is_stated(c) or _same_pace(c, named[0])]
    steadiness = [_steadiness(channel) for channel in rivals]
    top = max(steadiness, default=0)
    if not top:
        return named
    best = best_for([c for c, own in zip(rivals, steadiness, strict=True) if own == top], "time")
    if len(best) > 1 and all(_same_pace(c, best[0]) and not _is_shifted(c, best[0]) for c in best[1:]):
        return [min(best, key=_unevenness)]
    return best


def _is_stated(channel: Channel) -> bool:
    return suitability(channel, "time") >= _NAMED_TIME and bool(channel.unit or implied_unit(channel, "time"))


def _seconds(channel: Channel) -> np.ndarray:
    found = conversion(channel.unit or implied_unit(channel, "time") or "s", "time")
    return channel.values[np.isfinite(channel.values)] * (found.scale if found else np.nan)


def _steadiness(channel: Channel) -> int:
    """2 for a clock that rises in nearly every row, 1 if it often stands still, 0 if it falls or is stuck."""
    steps = np.diff(_seconds(channel))
    rises = np.count_nonzero(steps > 0)
    if not rises or (steps < 0).any():
        return 0
    return 2 if rises >= _STEADY * (len(channel.values) - 1) else 1


def _same_pace(one: Channel, other: Channel) -> bool:
    """Whether both count the same time in all, to within a tick. A clock that is stuck contradicts none."""
    ours, theirs = (steps[steps > 0] for steps in (np.diff(_seconds(one)), np.diff(_seconds(other))))
    if not len(ours) or not len(theirs):
        return bool(len(ours)) and suitability(one, "time") >= _NAMED_TIME
    tick = max(np.median(ours), np.median(theirs))
    return bool(abs(ours.sum() - theirs.sum()) <= _SAME_PACE * theirs.sum() + tick)


def _is_shifted(one: Channel, other: Channel) -> bool:
    """Stamps a few samples apart are those of different channels, not one time from two origins."""
    ours, theirs = _seconds(one), _seconds(other)
    return not one.stamped and 1e-6 < abs(ours[0] - theirs[0]) < _SAME_PACE * np.ptp(theirs)


def _unevenness(channel: Channel) -> float:
    steps = np.diff(_seconds(channel))
    return round(float(steps.std() / steps.mean()), 2)
