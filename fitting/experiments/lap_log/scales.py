"""Checks the channels' units against each other, and mends one where only another unit fits."""

import numpy as np

from ...telemetry.units import GRAVITY
from .columns import Logged
from .drive import Drive
from .records import TRAVELS, override
from .signals import Lags, correlation

_SPEEDS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}
_ACCELERATIONS = {"m/s2": 1.0, "g": GRAVITY}
_RATES = {"rad/s": 1.0, "deg/s": np.pi / 180}
_AGREES, _NEARLY = 1.12, 1.3  # ratios: slopes, wheel slip and the body's pitch explain the first
_TOP_SPEED = 4.0, 150.0  # m/s
_MOST_ACCELERATION = 70.0  # m/s²
_TRAVEL = 3e-4, 0.5  # m: the least and most that a damper's travel may span
_BODY_RATE = 0.001, 0.35  # rad/s: the least and most deviation of a roll or pitch rate
_SURELY_MM = 8.0  # a span that would be too much in inches
_DEAD = 0.05  # of the other pots' span
FOLLOWS = 0.6  # the correlation from which one channel is taken to follow another
_STEADY = 0.3  # m/s², the deviation of an acceleration that hardly loads the car
_LATEST_SPEED = 1.5  # s


def _off(ratio: float) -> float:
    return max(ratio, 1 / ratio) if ratio > 0 else np.inf


def _options(one: Logged, units: dict[str, float]) -> dict[str | None, float]:
    """What the channel would be multiplied by in each unit. None is the present one."""
    others = {unit: size / one.use.scale / one.scale for unit, size in units.items()}
    return {None: 1.0} | {
        unit: factor for unit, factor in others.items() if not one.is_scaled and _off(factor) > 1.01
    }


def _relabel(drive: Drive, one: Logged, unit: str | None, factor: float, evidence: str) -> None:
    if unit is None:
        return
    one.scale *= factor
    one.reasons.append(f"in {unit}, by {evidence}")
    if one.use.unit:
        drive.log.warn(
            f"'{one.name}' is labelled {one.use.unit}, but by {evidence} it is in {unit}, and is read so"
        )
    else:
        taken = f"{drive.log.path.name}: '{one.name}' has no unit"
        drive.log.notes[:] = [note for note in drive.log.notes if not note.startswith(taken)]
        drive.log.note(f"'{one.name}' has no unit. By {evidence} it is in {unit}")


def check_travel(drive: Drive) -> None:
    spans = {role: drive.size(drive.grid.means(drive.channels[role].true)) for role in TRAVELS}
    for role, span in spans.items():
        one = drive.channels[role]
        alike = np.median(
            [spans[other] for other in TRAVELS if drive.channels[other].use.unit == one.use.unit]
        )
        if span < _DEAD * alike:
            raise drive.error(
                f"'{one.name}' moves by only {span / alike:.1%} of the other pots' travel, "
                f"so it seems dead or in "
                f"another unit. Use another log, or another column or unit with "
                f"{override(role, 'COLUMN [mm]')}"
            )
        if one.use.unit is None and not one.is_scaled and alike > _SURELY_MM:
            _relabel(drive, one, "mm", 1e-3, "its size")
        elif not _TRAVEL[0] < span < _TRAVEL[1] and not one.use.is_calibrated:
            raise drive.error(
                f"'{one.name}' spans {span:.3g} m if it is in {one.use.unit or 'm'}, which no damper does. "
                f"Give its true unit, as in {override(role, f'{one.name} [mm]')}"
            )


def check_speed(drive: Drive) -> None:
    """The longitudinal acceleration must be the speed's slope, which gives a sign, two units and a delay."""
    speed, along = drive.channels["speed"], drive.channels["longitudinal"]
    if np.median(speed.series.values[np.abs(speed.series.values) >= np.abs(speed.series.values).mean()]) < 0:
        speed.set_sign(-1, "negative when driving")
    logged, slope = drive.slow("longitudinal"), drive.grid.slope(drive.slow("speed"))
    lags = Lags.of(drive.grid, slope, logged[:, None], drive.used, _LATEST_SPEED)
    if lags.share > FOLLOWS**2 and lags.is_outside(0, 0, 0.05):
        speed.set_delay(along.delay + lags.best, "from the longitudinal acceleration")
        slope = drive.grid.slope(drive.slow("speed"))
    # The speed is rough and the accelerometer feels hills. Smoothing once more takes out most of the first.
    used = drive.grid.inside(drive.used, 1.0)
    logged, slope = (drive.grid.smooth(one, 0.3)[used] for one in (logged, slope))
    match = correlation(logged, slope) if used.sum() > 2 else 0.0
    if abs(match) < FOLLOWS:
        if not along.is_signed and drive.slow("longitudinal")[drive.used].std() > _STEADY:
            raise drive.error(
                f"'{along.name}' doesn't follow the changes of '{speed.name}', "
                f"so its sign and scale can't be "
                f"told. Name the right columns, or give the sign, "
                f"as in {override('longitudinal', '+' + along.name)} "
                "if it is positive when speeding up"
            )
        drive.log.warn(
            f"'{speed.name}' can't confirm the sign and scale of '{along.name}'. It is taken as it is"
        )
    else:
        if along.is_signed and match < 0:
            drive.log.warn(
                f"'{along.name}' has the sign that was given, but then it opposes the speed's changes"
            )
        along.set_sign(match, "sign from the speed")
        _match_units(drive, abs(match) * logged.std() / slope.std())
    top = np.quantile(drive.slow("speed"), 0.99)
    if not _TOP_SPEED[0] < top < _TOP_SPEED[1] and not speed.use.is_calibrated:
        raise drive.error(
            f"'{speed.name}' reaches {top:.3g} m/s, which is no lap's top speed. Give its true unit, as in "
            f"{override('speed', f'{speed.name} [km/h]')}"
        )


def _match_units(drive: Drive, ratio: float) -> None:
    """`ratio` is the logged acceleration over the speed's slope."""
    speed, along = drive.channels["speed"], drive.channels["longitudinal"]
    top, peak = np.quantile(drive.slow("speed"), 0.99), drive.size(drive.slow("longitudinal")) / 2
    speeds, accelerations = _options(speed, _SPEEDS), _options(along, _ACCELERATIONS)
    misfits = {
        (speed_unit, unit): _off(ratio * factor / speed_factor)
        for speed_unit, speed_factor in speeds.items()
        for unit, factor in accelerations.items()
        if _TOP_SPEED[0] < top * speed_factor < _TOP_SPEED[1] and peak * factor < _MOST_ACCELERATION
    }
    found = f"'{along.name}' is {ratio:.3g} times the slope of '{speed.name}'"
    best = min(misfits, key=misfits.__getitem__, default=(None, None))
    # The units of speed lie close together, so a new one must fit well.
    if _off(ratio) > _NEARLY and misfits.get(best, np.inf) < (_AGREES if best[0] else _NEARLY):
        _relabel(drive, speed, best[0], speeds[best[0]], "the acceleration")
        _relabel(drive, along, best[1], accelerations[best[1]], "the speed's changes")
    elif _off(ratio) > _NEARLY and not (speed.use.is_calibrated or along.use.is_calibrated):
        raise drive.error(
            f"{found}, so one of them has a wrong unit or calibration. Give the true one, as in "
            f"{override('longitudinal', f'{along.name} [g]')}, "
            f"or confirm it as [1 {along.use.unit or 'm/s2'}]"
        )
    elif _off(ratio) > _AGREES:
        drive.log.warn(f"{found}. Check both calibrations: the fitted values scale with them")


def check_accelerations(drive: Drive) -> None:
    """One sensor has one unit, unless gravity, the yaw rate or a channel's size says otherwise."""
    along = drive.channels["longitudinal"]
    for role in ("lateral", "vertical"):
        if (one := drive.channels.get(role)) is None:
            continue
        options, values = _options(one, _ACCELERATIONS), drive.slow(role)
        level = abs(np.median(values[drive.used]))
        if role == "vertical" and level > 2 * values[drive.used].std():
            weighs = [unit for unit, factor in options.items() if _off(level * factor / GRAVITY) < _NEARLY]
            # 1 m/s² may also be the zero of a channel that has no gravity in it.
            if weighs and (options[weighs[0]] <= 1 or one.use.unit is None or along.scale != 1):
                _relabel(drive, one, weighs[0], options[weighs[0]], "gravity")
                continue
        peak = drive.size(values) / 2
        possible = [unit for unit in options if peak * options[unit] < _MOST_ACCELERATION]
        if not possible and not one.use.is_calibrated:
            raise drive.error(
                f"'{one.name}' reaches {peak / GRAVITY:.3g} g. Give its true unit, as in "
                f"{override(role, f'{one.name} [m/s2]')}"
            )
        wanted = along.scale if one.use.unit == along.use.unit and not along.is_scaled else 1.0
        if one.use.unit is None:
            wanted = along.scale * along.use.scale
        unit = min(possible, key=lambda unit: _off(options[unit] / wanted), default=None)
        _relabel(drive, one, unit, options[unit], "the other accelerations")


def check_turning(drive: Drive, ratio: float) -> None:
    """`ratio` is the yaw rate times the speed, over the lateral acceleration."""
    yaw, lateral = drive.channels["yaw_rate"], drive.channels["lateral"]
    rates, accelerations = _options(yaw, _RATES), _options(lateral, _ACCELERATIONS)
    pairs = [(rate, unit) for rate in rates for unit in accelerations]
    rate, unit = min(pairs, key=lambda pair: _off(ratio * rates[pair[0]] / accelerations[pair[1]]))
    if _off(ratio * rates[rate] / accelerations[unit]) < _NEARLY:
        _relabel(drive, yaw, rate, rates[rate], "the lateral acceleration")
        _relabel(drive, lateral, unit, accelerations[unit], "the yaw rate")
    else:
        drive.log.warn(
            f"'{yaw.name}' times the speed is {ratio:.3g} times '{lateral.name}'. Check their units"
        )


def check_gyro(drive: Drive, role: str) -> None:
    """The yaw rate's unit is known well. Without it the size must tell, since a radian is 57 degrees."""
    one, yaw = drive.channels[role], drive.channels.get("yaw_rate")
    options, size = _options(one, _RATES), drive.grid.means(one.true)[drive.used].std()
    wanted = yaw.scale if yaw and yaw.use.unit == one.use.unit else 1.0
    possible = [unit for unit in options if _BODY_RATE[0] < size * options[unit] < _BODY_RATE[1]]
    unit = min(possible, key=lambda unit: _off(options[unit] / wanted), default=None)
    _relabel(drive, one, unit, options[unit], "the yaw rate" if options[unit] == wanted else "its size")
