"""What no damper, vehicle or rig does, and columns that another column of the same log contradicts.

Each check is of the columns that the log last handed out, and its refusal names the one to correct.
"""

from collections.abc import Iterator

import numpy as np
import scipy  # loads a subpackage on first use

from .log import Log
from .names import likeness, trailing_unit, words
from .table import Channel
from .units import GRAVITY, SI_UNITS, Quantity, conversion, factors_between, quantities_of

_LONGEST_STROKE = 2.0  # m
_FAST_DAMPER, _TOO_FAST_DAMPER = 6.0, 30.0  # m/s
_CREEP = 0.005  # m/s: a fast dyno run whose milliseconds are read as seconds stays below it
_STIFFEST_CREEP = 2e5  # N·s/m; a true test of seal drag, as slow as that, gives a quarter of it
_SHORTEST_STROKE = 3e-4  # m, less than a mount's play
_LEAST_SPAN, _WIDEST_SPAN = 10.0, 1.5e5  # N of force, from a model car's damper to twice an off-road racer's
_SLOWEST_RIG_LOG = 0.5  # s between samples; a suspension rings in less
_FAST_VEHICLE, _TOO_FAST_VEHICLE = 70.0, 350.0  # m/s
_LEAST_SLOWING = 0.003  # m/s², a third of a rail wagon's
_HARD_SLOWING = 0.3 * GRAVITY  # a mean that only brakes or great downforce reach
_LONGEST_COAST = 1800.0  # s

# What a wrong unit multiplies a value by, or divides it by.
UNIT_FACTORS: dict[Quantity, dict[float, str]] = {
    "length": factors_between("length", "mm and m", "cm and m", "in and mm", "in and m"),
    "speed": factors_between("speed", "mm/s and m/s", "in/s and mm/s", "in/s and m/s", "km/h and m/s"),
    "acceleration": factors_between("acceleration", "g and m/s²", "mm/s² and m/s²"),
    "force": factors_between("force", "kN and N", "kgf and N", "lbf and N"),
    "pressure": factors_between("pressure", "kPa and Pa", "psi and Pa", "bar and Pa", "psi and bar"),
    "angular rate": factors_between("angular rate", "deg/s and rad/s", "rpm and rad/s"),
    "volume": factors_between("volume", "litres and m³"),
    "energy": factors_between("energy", "kJ and J"),
}
# A lever can give these too, so they count only between a vehicle's own speeds.
_ROAD_FACTORS = factors_between("speed", "mph and km/h", "mph and m/s", "knots and km/h", "knots and m/s")
_LEAST_ROAD_SPEED = 2.0  # m/s
_SAME_SIGNAL, _SAME_FACTOR = 0.99, 1.03  # a correlation, and a ratio
_COMPARED_ROWS = 4000


def unit_factor(ratio: float, factors: dict[float, str], slack: float) -> str | None:
    """The pair of units that a ratio, or its inverse, is the factor of, to within `slack` times."""
    if not 0 < ratio < np.inf or not factors:
        return None
    miss, pair = min((abs(abs(np.log(ratio)) - np.log(factor)), pair) for factor, pair in factors.items())
    return pair if miss <= np.log(slack) else None


def times_as_large(ratio: float) -> str:
    return f"{float(f'{ratio:.3g}'):,g} times" if ratio > 1 else f"1/{float(f'{1 / ratio:.3g}'):,g} of"


def check_clock(log: Log, times: np.ndarray) -> None:
    """For a log of a quick motion, whose time column may have no unit."""
    clock = log.used.get("time")
    if (
        clock
        and not clock.unit
        and len(times) > 1
        and (step := np.median(np.diff(times))) >= _SLOWEST_RIG_LOG
    ):
        problem = (
            f"has no unit, and {step:g} s between samples is too long for this test: it is probably in ms"
        )
        raise log.unit_error("time", problem, "ms")


def check_ram(log: Log, quantity: Quantity, stroke: float, top: float) -> None:
    """A dyno's motion, logged as `quantity`: its span in m, and its top speed in m/s."""
    likely = "mm" if quantity == "length" else "mm/s"
    if quantity == "length" and stroke > _LONGEST_STROKE:
        raise log.unit_error(quantity, f"spans {stroke:.3g} m, which no damper does", likely)
    if top > _TOO_FAST_DAMPER:
        problem = f"reaches {top:.3g} m/s, which no damper does"
        if quantity == "length" and "time" in log.used:
            raise log.unit_error("time", f"makes it seem that the ram {problem}", "s")
        raise log.unit_error(quantity, problem, likely)
    if top > _FAST_DAMPER:
        log.warn(f"the damper reaches {top:.3g} m/s, which is very fast. Check the units of motion and time")


def check_damper_force(log: Log, quantity: Quantity, stroke: float, top: float, force: np.ndarray) -> None:
    """A dyno's force in N, beside the motion that `check_ram` takes."""
    span = float(np.ptp(np.quantile(force, [0.02, 0.98])))
    if span > _WIDEST_SPAN and not log.used["force"].is_calibrated:
        raise log.unit_error("force", f"spans {span / 1000:,.0f} kN, which no vehicle's damper does", "N")
    if top < _CREEP and span > 2 * top * _STIFFEST_CREEP:
        problem = f"{span:,.0f} N of force from only {1000 * top:.2g} mm/s, which no damper does"
        if quantity == "length" and stroke > _SHORTEST_STROKE and "time" in log.used:
            raise log.unit_error("time", f"is probably in ms: as it is read, the log shows {problem}", "ms")
        raise log.unit_error(quantity, f"gives {problem}", "m" if quantity == "length" else "m/s")
    if span < _LEAST_SPAN:
        log.warn(f"'{log.used['force'].label}' spans only {span:.2g} N. Check its unit, which may be kN")


def check_post(log: Log, stroke: float, top: float) -> None:
    """A long road may rise by metres, but not this fast."""
    if stroke > _LONGEST_STROKE and top > _FAST_DAMPER:
        raise log.unit_error("length", f"spans {stroke:.3g} m at {top:.3g} m/s, which no post does", "mm")


def check_road_speed(log: Log, top: float) -> None:
    if top > _TOO_FAST_VEHICLE:
        raise log.unit_error("speed", f"reaches {top:.4g} m/s, which no road vehicle does", "km/h")
    if top > _FAST_VEHICLE:
        fix = log.unit_fix("speed", "km/h")
        log.warn(f"the speed reaches {top:.3g} m/s, or {3.6 * top:.0f} km/h. If that is wrong, give {fix}")


def check_coast(log: Log, times: np.ndarray, speeds: np.ndarray) -> None:
    """Whether a vehicle can lose this speed in this time."""
    if len(times) < 4:
        return
    # Counted in usual steps, so that one stray stamp doesn't stretch it.
    steps = np.diff(times)
    duration = float(np.minimum(steps, 10 * np.quantile(steps, 0.9)).sum())
    first, last = (np.median(part) for part in np.array_split(speeds, 4)[::3])
    slowing = float(first - last) / (0.75 * duration)
    clock = log.used.get("time")
    if slowing > (_HARD_SLOWING if clock and not clock.unit else GRAVITY):
        problem, likely = f"slow at {slowing / GRAVITY:.3g} g, which no coasting vehicle does", "s"
        likely = likely if clock and clock.unit else "min"
    elif duration > _LONGEST_COAST and steps.min() > 0.5 and np.ptp(speeds) < _LEAST_SLOWING * duration:
        problem, likely = f"coast for {duration / 3600:.2g} hours: it is probably in ms", "ms"
    else:
        return
    if clock is None:
        raise log.unit_error("speed", f"and the rate make the vehicle {problem}. Check the rate", "km/h")
    raise log.unit_error("time", f"makes the vehicle {problem}", likely)


def check_siblings(log: Log, quantity: Quantity, scale: float = 1.0) -> None:
    """Refuses a column that is a unit's factor from another, or from its derivative. `scale` is its gain."""
    used = log.used[quantity]
    if quantity not in UNIT_FACTORS or used.is_calibrated:
        return
    confirmation = log.unit_fix(quantity, f"1 {used.unit or SI_UNITS[quantity]}")
    for other, relation, ours, theirs, factors in _comparisons(log, quantity):
        present = np.isfinite(ours) & np.isfinite(theirs)
        ours, theirs = ours[present], theirs[present]
        if len(ours) < 10 or not np.ptp(ours) or not np.ptp(theirs):
            continue
        ratio = abs(scale) * float(ours.std() / theirs.std())
        pair = unit_factor(ratio, factors, _SAME_FACTOR)
        if pair and abs(np.corrcoef(ours, theirs)[0, 1]) > _SAME_SIGNAL:
            suspects = "one of them, or the time," if relation else "one of them"
            problem = (
                f"is {times_as_large(ratio)} {relation}'{other.label}', the factor between {pair}, "
                f"so {suspects} has the wrong unit. If the other is the wrong one, confirm this one with "
                f"{confirmation}"
            )
            raise log.unit_error(quantity, problem, "UNIT")


def _comparisons(
    log: Log, quantity: Quantity
) -> Iterator[tuple[Channel, str, np.ndarray, np.ndarray, dict[float, str]]]:
    """Each column that may hold the same signal, with both as SI values on some shared rows."""
    used, factors = log.used[quantity], UNIT_FACTORS[quantity]
    channel, count = used.channel, len(used.channel.values)
    spread = slice(None, None, max(count // _COMPARED_ROWS, 1))
    ours = used.scale * channel.values[spread]
    for other, theirs in _stated(log, channel, quantity, spread):
        if quantity == "speed" and _is_road_speed(channel, ours) and _is_road_speed(other, theirs):
            yield other, "", ours, theirs, factors | _ROAD_FACTORS
        elif _shares_its_name(channel, other):
            yield other, "", ours, theirs, factors
    if quantity not in ("length", "speed") or log.last_times is None or len(log.last_times) != count:
        return
    middle = slice(max(count - _COMPARED_ROWS, 0) // 2, (count + _COMPARED_ROWS) // 2)
    times, ours = log.last_times[middle], used.scale * channel.values[middle]
    for other, theirs in _stated(log, channel, "speed" if quantity == "length" else "length", middle):
        length, speed = (ours, theirs) if quantity == "length" else (theirs, ours)
        present = np.isfinite(times + length + speed)
        if present.sum() > 1:
            covered = scipy.integrate.cumulative_trapezoid(speed[present], times[present], initial=0)
            if quantity == "length":
                yield other, "the distance covered at ", length[present], covered, UNIT_FACTORS["speed"]
            else:
                yield other, "the derivative of ", covered, length[present], factors


def _stated(
    log: Log, beside: Channel, quantity: Quantity, rows: slice
) -> Iterator[tuple[Channel, np.ndarray]]:
    """The other columns whose header has a unit of this quantity."""
    for other in log.channels:
        if other is beside or other.clock is not beside.clock or len(other.values) != len(beside.values):
            continue
        ending = trailing_unit(other.name) or ""
        unit = other.unit or (ending if len(ending) > 1 else "")
        if not other.fault and quantity in quantities_of(unit) and (found := conversion(unit, quantity)):
            yield other, found.scale * other.values[rows]


def _is_road_speed(channel: Channel, speeds: np.ndarray) -> bool:
    return (
        likeness(channel.name, "speed") > 0
        and 2 * (speeds > _LEAST_ROAD_SPEED).sum() > np.isfinite(speeds).sum()
    )


def _shares_its_name(one: Channel, other: Channel) -> bool:
    """Lift and drag may well stand at a unit's factor, but `Force` and `Force raw` should not."""
    first, second = (set(words(c.name.removesuffix(trailing_unit(c.name) or ""))) for c in (one, other))
    return first <= second or second <= first
