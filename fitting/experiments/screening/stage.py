"""Screens the channels of one experiment together, and says what it left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # loads a subpackage on first use

from jaxbeam.errors import InputError

from ...telemetry.clipping import clipped
from ...telemetry.timing import Series, burst_pauses, find_gaps, span_without_strays, within
from . import clock
from .braking import braking
from .spikes import spikes

_MOTIONS = ("length", "speed")
# An impact can put a single high sample in a force or an acceleration, but not in these.
_STEADY = (*_MOTIONS, "temperature", "volume")
# The smallest spikes that count, as shares of a channel's range. Real noise has long tails, which do no harm
# until a motion is differentiated, and a dyno's force also leaps when a valve opens.
_SPIKE_IN_MOTION, _SPIKE_IN_STEADY, _SPIKE_IN_FORCE = 0.002, 0.04, 0.2
_PEDAL = 0.3, 0.25  # s, and a share of the braking: left out on both sides, since a brake comes on gradually
_SHORTEST_COAST = 8  # samples

_Spans = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Channel:
    """A logged column, and what is known of it before any fit."""

    series: Series
    quantity: str
    drives: bool = False  # an input, which a rig needs at all times
    screen: bool = True


@dataclass
class Screened:
    """A channel's valid samples. An input's gaps also span the samples that were filled in."""

    series: Series
    logged: Series  # before any sample was left out, with each reading once
    unknown: np.ndarray  # (spans, 2): the gaps that nothing fills
    restarts: list[float] = field(
        default_factory=list
    )  # s: when a further coast starts, or one goes on after braking
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def screen(
    channels: Sequence[Channel],
    window: tuple[float, float] | None = None,
    *,
    damper: bool = False,
    coast: bool = False,
    coasts: _Spans = (),
) -> list[Screened]:
    """Warns only of samples in the `window`.

    The force of a `damper` is smooth enough to show spikes. From a `coast`, braking is cut out.
    With `coasts`, only those parts are kept, and each starts from a speed of its own.
    """
    if not channels:
        return []
    found = [Screened(one.series, one.series, one.series.gaps) for one in channels]
    chosen = [(channel, one) for channel, one in zip(channels, found, strict=True) if channel.screen]
    if chosen:
        _drop_strays(found, [one for _, one in chosen])
        _restamp([one for _, one in chosen])
    opens, closes = window or (0.0, np.inf)
    spans = [(max(start, opens), min(end, closes)) for start, end in coasts] or [(opens, closes)]
    for channel, one in chosen:
        if channel.quantity in _MOTIONS or not (channel.drives or channel.quantity == "dimensionless"):
            _count_once(one)
        one.logged = one.series
        if channel.quantity != "dimensionless":
            _drop_bad_values(one, channel, damper, [(0.0, closes)] if channel.drives else spans)
        if channel.drives and channel.quantity in _MOTIONS:
            _bridge_bursts(one)
        if coast and not channel.drives:
            for span in spans:
                _cut_braking(one, span)
    for one in found if coasts else ():
        _keep_coasts(one, spans)
    return found


def _in_any(times: np.ndarray, spans: _Spans) -> np.ndarray:
    inside = np.zeros(len(times), bool)
    for span in spans:
        inside |= within(times, *span)
    return inside


def _only(series: Series, kept: np.ndarray) -> Series:
    times = series.times[kept]
    return Series(series.label, times, series.values[kept], find_gaps(times))


def _drop_strays(found: list[Screened], chosen: list[Screened]) -> None:
    clocks = [one.series.times for one in found]
    shared = all(np.array_equal(times, clocks[0]) for times in clocks[1:])
    times = clocks[0] if shared else np.unique(np.concatenate(clocks))
    first, last = span_without_strays(times)
    strays = times[(times < first) | (times > last)]
    if not len(strays):
        return
    shift = first if first > times[0] else 0.0
    for one in found:  # they share the clock, so one that isn't screened goes along
        if (kept := within(one.series.times, first, last)).any():
            series = replace(one.series, times=np.round(one.series.times - shift, 9))
            one.series = one.logged = _only(series, kept)
            one.unknown = one.series.gaps
    chosen[0].warnings.append(
        f"{len(strays)} stray time stamp(s), first at {strays[0]:g} s, are left out: the other samples lie "
        f"from {first:g} to {last:g} s.{' Time counts from the first of those.' if shift else ''}"
    )


def _restamp(chosen: list[Screened]) -> None:
    """A logger that stamps a buffer when it arrives took its samples evenly all the same."""
    for one in chosen:
        times, pauses = one.series.times, burst_pauses(one.series.times)
        if pauses.any() and not len(one.unknown) and clock.stamped_on_arrival(one.series.values, pauses):
            rows = np.flatnonzero(pauses)
            step = np.polyfit(rows, times[rows], 1)[0]
            for other in chosen:
                if np.array_equal(other.series.times, times):
                    other.series = replace(other.series, times=times[0] + step * np.arange(len(times)))
            one.warnings.append(
                f'the time stamps come in bursts, but "{one.series.label}" runs on evenly through the '
                f"pauses. The samples are taken as evenly paced, at {1 / step:.4g} Hz."
            )


def _count_once(one: Screened) -> None:
    series = one.series
    if (held := clock.repeats(series.times, series.values)).any():
        one.series = _only(series, ~held)
        one.unknown = one.series.gaps
        one.notes.append(
            f'"{series.label}" holds each reading for about {len(held) / (~held).sum():.3g} samples, '
            f"so its {(~held).sum()} readings count once each"
        )


def _drop_bad_values(one: Screened, channel: Channel, damper: bool, spans: _Spans) -> None:
    series = one.series
    times, values, matters = series.times, series.values, _in_any(series.times, spans)
    smallest = _smallest_spike(channel, damper)
    spiked = spikes(times, values, smallest, channel.drives) if smallest else np.zeros(len(times), bool)
    stuck = np.zeros(len(times), bool)
    stuck[~spiked] = clipped(values[~spiked], channel.quantity)
    if (reported := spiked & matters).any():
        one.warnings.append(
            f'{reported.sum()} of {matters.sum()} samples of "{series.label}" are spikes, first at '
            f"{times[reported][0]:g} s. These outliers are left out."
        )
    if (reported := stuck & matters).any():
        limits = " and ".join(f"{limit:.5g}" for limit in np.unique(values[reported]))
        one.warnings.append(
            f'{reported.sum()} of {matters.sum()} samples of "{series.label}" are clipped at {limits} in SI '
            "units, and are left out. The data says nothing of what lies beyond: use a wider range."
        )
    bad = spiked | stuck
    if not bad.any():
        return
    gaps = gaps_around(series, bad)
    if channel.drives:
        values = values.copy()
        values[spiked] = scipy.interpolate.CubicSpline(times[~bad], values[~bad])(times[spiked])
        one.unknown, bad = gaps_around(series, stuck), stuck
    one.series = Series(series.label, times[~bad], values[~bad], gaps)


def _smallest_spike(channel: Channel, damper: bool) -> float | None:
    if channel.quantity in _STEADY:
        return _SPIKE_IN_MOTION if channel.drives and channel.quantity == "length" else _SPIKE_IN_STEADY
    return _SPIKE_IN_FORCE if damper and channel.quantity == "force" else None


def gaps_around(series: Series, bad: np.ndarray) -> np.ndarray:
    """The series' gaps, and one from the valid sample before each run of bad ones to the one after."""
    rows = np.flatnonzero(~bad)
    before, after = series.times[rows[:-1]], series.times[rows[1:]]
    return np.column_stack([before, after])[(np.diff(rows) > 1) | np.isin(before, series.gaps[:, 0])]


def _bridge_bursts(one: Screened) -> None:
    series = one.series
    if not burst_pauses(one.logged.times).any() or not (pauses := burst_pauses(series.times)).any():
        return
    bursts = f'"{series.label}" comes in bursts of about {len(pauses) / pauses.sum():.0f} samples'
    if not clock.can_bridge(series.times, series.values, pauses):
        raise InputError(
            f"{bursts}, and moves too far in the pauses for its motion to be known. Log at an even rate, "
            "or give the rate if only the stamps are uneven."
        )
    grid = np.linspace(series.times[0], series.times[-1], len(series.times))
    one.series = replace(
        series, times=grid, values=clock.through_bursts(series.times, series.values, pauses, grid)
    )
    one.warnings.append(f"{bursts}. A smoothing spline through all of them gives the motion in between.")


def _cut_braking(one: Screened, window: tuple[float, float]) -> None:
    series = one.series
    times, inside = series.times, within(series.times, *window)
    spans = braking(times[inside], series.values[inside])
    if not spans:
        return
    coasts = inside.copy()
    for start, end in spans:
        margin = _PEDAL[0] + _PEDAL[1] * min(end - start, 4.0)
        coasts &= ~within(series.times, start - margin, end + margin)
    stretch = np.searchsorted([start for start, _ in spans], times)
    coasts &= np.bincount(stretch, coasts)[stretch] >= _SHORTEST_COAST
    one.series = _only(series, coasts | ~inside)
    one.restarts += [spans[number - 1][1] for number in np.unique(stretch[coasts])[1:]]
    when = ", ".join(f"from {start:.1f} to {end:.1f} s" for start, end in spans)
    one.warnings.append(
        f"the vehicle slows too fast for a coast {when}, as under braking. That is cut out, and any coast "
        "after it starts from a speed of its own."
    )


def _keep_coasts(one: Screened, spans: _Spans) -> None:
    kept = _in_any(one.series.times, spans)
    if kept.sum() < 2:
        raise InputError(f'"{one.series.label}" has under two samples in its coasts.')
    one.series = _only(one.series, kept)
    times = one.series.times
    firsts = np.unique(np.searchsorted(times, [*one.restarts, *(start - 1e-9 for start, _ in spans)]))
    # Just before each stretch's first sample, so that none is simulated where it isn't compared.
    one.restarts = [float(times[row] - 1e-6) for row in firsts if 0 < row < len(times)]
