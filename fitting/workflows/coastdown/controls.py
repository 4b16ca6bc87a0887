"""When the driver, the engine or the rider acts on the vehicle, by the columns that log it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ... import telemetry
from ...experiments.rigs.rig import Series
from ...telemetry.names import words
from ...telemetry.noise import noise_of, runs_of
from ...telemetry.table import Channel
from ..logs import Logs

# A column is a control if its name has one of these words, and beside it only those of `_PLAIN`.
_NAMES = {
    "throttle": "throttle tps accelerator aps app apps gas pedal",
    "brake": "brake brakes braking bps",
    "gear": "gear",
    "clutch": "clutch",
    "power": "power watts",
    "cadence": "cadence cad",
    "engine": "rpm engine",
}
_PLAIN = (
    "pos position pedal pct percent perc pressure press pres switch sw status state on pressed light input "
    "front rear f r d e absolute relative actual current selected engaged number sensor obd can ecu "
    "bar psi kpa w kw speed engine rpm value"
)
_OFF = ("n", "neutral", "off", "false", "no", "released")
_TRAVEL = {"throttle": 0.03, "brake": 0.01}  # of the full scale, above the reading at rest
_LEAST_EFFORT = 0.02, 5.0  # of the greatest power or cadence, and in W or rpm
_RIDER = 2500.0  # W; below it the drive is pedals, which freewheel, and not an engine, which brakes
_ONE_RATIO = 0.03  # of the greatest rpm
_SETTLING = 0.5  # s on either side of any action
_HELD_CLUTCH = 8.0  # s, longer than any change of gear
_GEARED = 0.7  # the engine's relative fall in speed over the vehicle's: 1 in gear, 0 at idle


@dataclass(frozen=True)
class Controls:
    """What the log says at each sample of the speed."""

    acting: dict[str, np.ndarray]  # by column: where it rules out a coast
    declutched: bool  # the log shows when nothing drives or holds back the wheels
    engine: tuple[str, np.ndarray] | None

    def free(self, count: int) -> np.ndarray:
        return ~np.any([np.zeros(count, bool), *self.acting.values()], axis=0)

    def in_gear(self, speed: Series, rows: slice) -> bool:
        """Whether the engine slows in step with the vehicle."""
        if self.engine is None:
            return False
        road, engine = speed.values[rows], self.engine[1][rows]
        if len(road) < 4 or not np.ptp(road) or not np.ptp(engine):
            return False
        slope = np.polyfit(road, engine, 1)[0]
        return bool(slope * road.mean() > _GEARED * engine.mean() and np.corrcoef(road, engine)[0, 1] > 0.9)


def read_controls(log: telemetry.Log, logs: Logs, speed: Series) -> Controls:
    found: dict[str, dict[str, np.ndarray]] = {role: {} for role in _NAMES}
    for role, channel, values in _columns(log, logs, speed.time):
        if role != "engine" or _is_engine(channel, values, speed):
            found[role][channel.label] = values
    # An engine opens its own throttle to idle, so the pedal is the better witness.
    pedals = {name: one for name, one in found["throttle"].items() if "pedal" in words(name)}
    found["throttle"] = pedals or found["throttle"]
    acting = {
        name: _pressed(name, values, travel)
        for role, travel in _TRAVEL.items()
        for name, values in found[role].items()
    }
    efforts = found["power"] | found["cadence"]
    acting |= {name: _working(_in_watts(name, values)) for name, values in efforts.items()}
    freewheels = any(
        acting[name].any() and _in_watts(name, one).max() < _RIDER for name, one in efforts.items()
    )
    engine = next(iter(found["engine"].items()), None)
    driven = {} if found["cadence"] else _driven(found["gear"], found["clutch"], speed, engine is not None)
    acting = {name: _widened(speed.time, marked) for name, marked in (acting | driven).items()}
    return Controls(acting, freewheels or any(one.any() for one in driven.values()), engine)


def _columns(log: telemetry.Log, logs: Logs, times: np.ndarray) -> Iterator[tuple[str, Channel, np.ndarray]]:
    for channel in log.channels:
        role = _role(channel.name)
        if role is None or (channel.fault and channel.text is None):
            continue
        values = _levels(channel, role)
        if not np.isfinite(values).any():
            continue
        own = log.times_of(channel, logs.time, logs.rate)
        present = np.isfinite(own) & np.isfinite(values)
        if present.any():
            yield role, channel, np.interp(times, own[present], values[present])


def _role(name: str) -> str | None:
    parts = set(words(re.sub("(?i)revolutions per minute", "rpm", name)))
    for role in sorted(_NAMES, key=lambda role: role in ("throttle", "engine")):  # a brake has a pedal too
        own = set(_NAMES[role].split())
        if parts & own and parts <= own.union(_PLAIN.split()):
            return role if role != "engine" or parts & {"rpm", "speed"} else None
    return None


def _is_engine(channel: Channel, values: np.ndarray, speed: Series) -> bool:
    """A bare rpm that keeps one ratio to the speed throughout is a wheel's."""
    if not values.any():
        return False
    ratio = values @ speed.values / (speed.values @ speed.values)
    return (
        "engine" in words(channel.name) or np.std(values - ratio * speed.values) > _ONE_RATIO * values.max()
    )


def _in_watts(name: str, values: np.ndarray) -> np.ndarray:
    """A cadence is left as it is."""
    return np.abs(values) * (1000 if re.search(r"kw|hp\b", name.lower()) else 1)


def _working(effort: np.ndarray) -> np.ndarray:
    """An electric drive draws a little even at rest."""
    return effort > max(_LEAST_EFFORT[0] * effort.max(), _LEAST_EFFORT[1], 2 * np.quantile(effort, 0.05))


def _levels(channel: Channel, role: str) -> np.ndarray:
    """A word counts as 0 for neutral or off, else as 1."""
    if channel.text is None:
        # Among numbered gears, a reader takes the N for a missing sample, and warns of it.
        return np.nan_to_num(channel.values) if role == "gear" and channel.warning else channel.values
    cells = np.char.lower(np.char.strip(channel.text.astype(str)))
    # Among mostly words, it blanks the numbered gears.
    return np.where((cells == "") & (role != "gear"), np.nan, ~np.isin(cells, _OFF))


def _pressed(name: str, values: np.ndarray, travel: float) -> np.ndarray:
    """Few sensors read 0 at rest, and the full scale may be 1 or 100."""
    rest = np.quantile(values, 0.05)
    in_hundreds = values.max() > 1.5 or "%" in name or "bar" in words(name)
    full = max(100.0 if in_hundreds else 1.0, np.ptp(values))
    return values > rest + max(travel * full, 6 * noise_of(values))


def _driven(
    gears: dict[str, np.ndarray], clutches: dict[str, np.ndarray], speed: Series, has_engine: bool
) -> dict[str, np.ndarray]:
    """Where a gear is in and the clutch is not down."""
    moving = speed.values > 0.1 * speed.values.max()
    apart = {name: values == 0 for name, values in gears.items()}
    apart |= {name: _clutch_down(values, speed) for name, values in clutches.items()}
    free = np.any([np.zeros(len(moving), bool), *apart.values()], axis=0)
    starts, ends = runs_of(free & moving)
    held = (speed.time[ends - 1] - speed.time[starts] > _HELD_CLUTCH).any()
    # One of the two may be unlogged. The engine's speed then tells, and a clutch alone proves nothing.
    return {"' with '".join(apart): ~free} if held or (gears and not has_engine) else {}


def _clutch_down(values: np.ndarray, speed: Series) -> np.ndarray:
    """Loggers differ on which end is down. It is the one at which the vehicle doesn't gain speed."""
    high = values > 0.5 * max(values.max(), 1.0)
    gains = np.diff(speed.values, prepend=speed.values[0])
    return ~high if gains[high].sum() > max(gains[~high].sum(), 0.0) else high


def _widened(times: np.ndarray, marked: np.ndarray) -> np.ndarray:
    before = np.r_[0, np.cumsum(marked)]
    opens, closes = (
        np.searchsorted(times, times - _SETTLING),
        np.searchsorted(times, times + _SETTLING, "right"),
    )
    return before[closes] > before[opens]
