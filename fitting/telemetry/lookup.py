"""Which channel a user means: by name, by number, or by the quantity that it holds."""

from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from .names import folded, likeness, names_a_quantity, split_unit, tidy, trailing_unit
from .stamps import DAY
from .table import Channel
from .units import Quantity, conversion, is_unit, quantities_of

_CERTAIN = 100  # above any score that a name can earn
_ALSO_WORDS = ("min", "in", "gs", "rev", "ratio", "none", "hp", "kp")  # as in `force_min`
_EPOCH_SCALES = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ROUNDING = 0.02  # of the largest value, as between whole km/h and whole mph


def listing(channels: list[Channel]) -> str:
    more = f" and {len(channels) - 20} more" if len(channels) > 20 else ""
    return ", ".join(f"'{channel.label}'" for channel in channels[:20]) + more


def named(path: Path, channels: list[Channel], spec: str | int) -> tuple[Channel, str | None]:
    """The channel that a column spec names, and the unit that the spec adds."""
    text = tidy(str(spec))
    name, unit = split_unit(text)
    literal = split_unit(str(spec).strip())
    for wanted, added in ((text, None), literal, (name, unit)) if isinstance(spec, str) else ():
        for form in (str, folded):
            matches = [c for c in channels if form(wanted) in map(form, _spellings(c))]
            if matches:
                return matches[0], added
    if name.isdecimal():
        if not 1 <= int(name) <= len(channels):
            raise InputError(f"no column {name}: they are numbered from 1 to {len(channels)}", path)
        return channels[int(name) - 1], unit
    hint = suggest(name, [channel.name for channel in channels], listing=False)
    raise InputError(f"no column '{name}'.{hint} The columns are {listing(channels)}", path)


def _spellings(channel: Channel) -> list[str]:
    names = [channel.name, *filter(None, [channel.heading])]
    if not channel.unit:
        return names
    name = (channel.repeats or channel).name
    return [*names, f"{name} [{channel.unit}]", f"{name} ({channel.unit})"]


def suitability(channel: Channel, quantity: Quantity) -> int:
    """Above 0 for a channel that may hold the quantity; the higher, the surer."""
    score = _heading_score(channel, quantity)
    is_garbled = channel.fault and channel.text is None  # chosen all the same, so that its fault is told
    return score if score and (is_garbled or np.isfinite(channel.values).any()) else 0


def _heading_score(channel: Channel, quantity: Quantity) -> int:
    if channel.is_master:
        return _CERTAIN if quantity == "time" else 0
    score = likeness((channel.repeats or channel).name, quantity)
    if channel.stamped:
        return 2 * max(score, 1) - (score < 0) if quantity == "time" and _varies(channel) else 0
    ending = trailing_unit(channel.name)
    unit = channel.unit or (ending if ending and (len(ending) > 1 or ending == channel.name) else None)
    fits = unit is not None and quantity in quantities_of(unit)
    if unit and quantities_of(unit) and not fits:
        return 0
    if score == 0 and fits and not names_a_quantity(channel.name):
        return 1
    is_raw = not fits and is_unit(unit or "")  # volts or counts, perhaps beside the calibrated channel
    return 2 * score + (not is_raw) if score > 0 else 0


def _varies(channel: Channel) -> bool:
    return bool(channel.fault or np.fmin.reduce(channel.values) < np.fmax.reduce(channel.values))


def best_for(channels: list[Channel], quantity: Quantity) -> list[Channel]:
    """The likeliest channels for a quantity, without copies. Several mean that the header is unclear."""
    scores = [suitability(channel, quantity) for channel in channels]
    top = max([1, *scores])
    tied = [channel for channel, score in zip(channels, scores, strict=True) if score == top]
    return [
        channel
        for channel in tied
        if channel is tied[0] or not (channel.repeats in tied or _is_copy(channel, tied[0], quantity))
    ]


def _is_copy(one: Channel, other: Channel, quantity: Quantity) -> bool:
    """The same samples, perhaps in another unit, as `SPEED_MPH` beside `SPEED_KPH`."""
    if same_values(one, other):
        return True
    ours, theirs = (conversion(c.unit or trailing_unit(c.name) or "", quantity) for c in (one, other))
    if quantity == "time" or not ours or not theirs or ours == theirs or len(one.values) != len(other.values):
        return False
    values = other.values * theirs.scale + theirs.offset
    slack = _ROUNDING * np.fmax.reduce(np.abs(values))
    return np.allclose(one.values * ours.scale + ours.offset, values, 0, slack, equal_nan=True)


def same_values(one: Channel, other: Channel) -> bool:
    return np.array_equal(one.values, other.values, equal_nan=True)


def implied_unit(channel: Channel, quantity: Quantity) -> str | None:
    """The unit of a column that states none: from the end of its name, or the size of a time."""
    ending = trailing_unit((channel.repeats or channel).name)
    if ending and quantity == "speed" and folded(ending) == "ms":
        return "m/s"
    # One letter may as well be a corner or an axis, as in `damper_F`.
    if ending and quantity in quantities_of(ending):
        return ending
    if ending and len(ending) > 1 and ending.lower() not in _ALSO_WORDS:
        return ending
    return _unit_by_size(channel.values) if quantity == "time" else None


def _unit_by_size(values: np.ndarray) -> str | None:
    """Unix times, and a spreadsheet's serial dates, give themselves away by their size."""
    times = np.unique(values[np.isfinite(values)][:1000])
    step = np.median(np.diff(times)) if len(times) > 1 else 1.0
    is_day_fraction = times[0] < 1 and np.isclose(step * DAY, [1, 0.5, 0.2, 0.1, 0.05, 0.01], 2e-3, 0).any()
    if is_day_fraction or (30000 < times[0] < 70000 and step < 9e-4):
        return "days"
    return next((unit for unit, scale in _EPOCH_SCALES.items() if 1e9 < times[0] / scale < 4e9), None)
