"""Held values whose effect follows from the fitted traces alone: those of sensors, dynos and coast-downs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from ..estimation.trust.score_test import Column
from ..notation import printed_unit, readable
from ..result import Estimate, Trace
from ..study.schema import Sensor
from ..study.selectors import spell
from .rigs.coastdown.rig import GRAVITY, CoastdownRig
from .rigs.dyno.rig import DynoRig
from .trials import Trial

_LEAST_SAMPLES = 8  # for a slope over time


@dataclass(frozen=True)
class Suspect:
    """A value that the fit held. Its words are functions of the change in it that would fit best."""

    name: str
    column: Column  # for a change of 1
    finding: Callable[[float], str]
    advice: str  # leads up to the lines
    lines: Callable[[float], str]  # for the study file
    changes: tuple[float, float] = (-np.inf, np.inf)  # those that are physically possible


@dataclass(frozen=True)
class Channel:
    """One block of the fit, with what it came from."""

    index: int
    trial: Trial
    sensor: Sensor
    trace: Trace

    @property
    def timed(self) -> bool:
        return not self.trial.experiment.table and len(self.trace.time) >= _LEAST_SAMPLES

    def slope(self, signal: np.ndarray) -> np.ndarray:
        """Per second. Stamps that repeat or crowd together don't blow it up."""
        spacing = np.gradient(self.trace.time)
        return np.gradient(signal) / np.maximum(spacing, max(np.median(spacing) / 2, 1e-12))


def quantity(value: float, unit: str = "", digits: int = 3) -> str:
    return f"{readable(value, digits)} {printed_unit(unit)}".strip()


def parameter_lines(**keys: Any) -> str:
    return "\n".join(["[[parameter]]", *(f"{key} = {spell(value)}" for key, value in keys.items())])


def sensor_suspects(channel: Channel, values: Mapping[str, float]) -> Iterator[Suspect]:
    trial, sensor, trace = channel.trial, channel.sensor, channel.trace
    if isinstance(trial.rig, CoastdownRig):  # in one smooth curve, each would only mimic a loss
        return
    gain, offset, delay = (trial.setting(sensor, key, values) for key in ("gain", "offset", "delay"))
    signal, elapsed, name = trace.after - offset, trace.time - trace.time[0], sensor.name
    span = float(elapsed[-1])
    on_dyno = trial.experiment.rig == "dyno" and sensor.kind == "force"
    damper = ", as when a damper warms" if on_dyno else ""
    # The oil fades and the gas doesn't, so a drift of the gain needs one of the offset to hold the gas still.
    gas = gain * trial.rig_values(values).get("gas_force", 0.0) if on_dyno else 0.0
    partners = {"gain_drift": ["offset_drift"]} if gas and sensor.offset_drift != "fit" else {}
    found: dict[str, tuple[np.ndarray, Callable[[float], str]]] = {
        "gain": (signal, lambda x: f"The gain of {name} is {quantity(gain * (1 + x))}, not {gain:g}"),
        "offset": (
            np.ones(len(signal)),
            lambda x: f"{name} has an offset of {quantity(offset + x, trace.unit)}",
        ),
    }
    if channel.timed:
        found["delay"] = (
            -channel.slope(signal),
            lambda x: f"{name} is logged with a delay of {quantity(1e3 * (delay + x), 'ms')}",
        )
        found["gain_drift"] = (
            (signal + gas) * elapsed,
            lambda x: f"The size of {name} drifts by {x * span:+.1%} over the run{damper}",
        )
        found["offset_drift"] = (
            elapsed,
            lambda x: f"The zero of {name} drifts by {quantity(x * span, trace.unit)} over the run",
        )
    advice = f'To fit it, set this in sensor "{name}" of experiment "{trial.experiment.name}":'
    for key, (rows, finding) in found.items():
        if getattr(sensor, key) != "fit":
            lines = "\n".join(f'{one} = "fit"' for one in (key, *partners.get(key, ())))
            yield Suspect(key, {channel.index: rows}, finding, advice, _always(lines))


def dyno_suspects(channels: Sequence[Channel], values: Mapping[str, float]) -> Iterator[Suspect]:
    """The terms of a real damper that the game's lacks. They are shared by all runs."""
    forces = [one for one in channels if isinstance(one.trial.rig, DynoRig) and one.sensor.kind == "force"]
    columns: dict[str, dict[int, np.ndarray]] = {}
    for channel in forces:
        gain = channel.trial.setting(channel.sensor, "gain", values)
        for key, rows in _damper_terms(channel, channel.trace.after / gain).items():
            if key not in channel.trial.setup.start:
                columns.setdefault(key, {})[channel.index] = gain * rows
    findings: dict[str, Callable[[float], str]] = {
        "gas_force": lambda x: f"The gas pushes with {quantity(x, 'N')}",
        "gas_spring": lambda x: f"The gas acts as a spring of {quantity(x, 'N/m')}",
        "seal_friction": lambda x: f"The seal has {quantity(x, 'N')} of friction",
        "series_stiffness": lambda x: (
            f"Oil and mounts give as a spring of {quantity(1 / x, 'N/m')} in series, which is hysteresis"
        ),
    }
    for key, column in columns.items():
        # How sharply a seal's friction turns is as unknown as its size.
        turns = key == "seal_friction" and "seal_travel" not in forces[0].trial.setup.start
        names = [key, "seal_travel"] if turns and any(one.timed for one in forces) else [key]
        lines = _always("\n".join(parameter_lines(name=name, key=name) for name in names))
        yield Suspect(key, column, findings[key], "To fit it, add to the study:", lines, (0.0, np.inf))


def _damper_terms(channel: Channel, tension: np.ndarray) -> dict[str, np.ndarray]:
    """The tension that one unit of each term adds; for the series spring, one unit of compliance."""
    rate = channel.trace.axes["velocity"][0]
    terms = {"gas_force": -np.ones(len(rate)), "seal_friction": np.sign(rate)}
    if channel.timed:
        # The spring takes up some of the speed, which costs the curve's local slope times as much force.
        knots = np.unique(np.quantile(rate, np.linspace(0, 1, 21)))
        if len(knots) > 2:
            order = np.argsort(rate)
            slopes = np.gradient(np.interp(knots, rate[order], tension[order]), knots)
            terms["series_stiffness"] = -np.interp(rate, knots, slopes) * channel.slope(tension)
        terms["gas_spring"] = channel.trace.axes["position"][0]
    return terms


@dataclass(frozen=True)
class _Coast:
    """How one logged speed answers to a unit of each of the run's conditions."""

    channel: Channel
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, channel: Channel, values: Mapping[str, float], area: float) -> _Coast:
        trial, time = channel.trial, channel.trace.time
        assert isinstance(trial.rig, CoastdownRig)
        experiment, own = trial.rig.experiment, trial.rig_values(values)
        gain, offset = (trial.setting(channel.sensor, key, values) for key in ("gain", "offset"))
        speed, mass = (
            (channel.trace.after - offset) / gain,
            np.asarray(trial.rig.mass(trial.rig_lanes(values))).item(),
        )
        inertia = mass + experiment.rotating_mass
        by_wind = experiment.air_density * area * np.abs(speed + experiment.headwind)
        growth = np.exp(
            cumulative_trapezoid(by_wind + own.get("f1", experiment.f1), time, initial=0) / inertia
        )
        forces = {
            "rolling_force": np.ones(len(time)),
            "f1": speed,
            "headwind": by_wind,
            "grade": np.full(len(time), mass * GRAVITY),
        }
        # The law, linearized about the fitted speed, has this solution for a further force.
        scale = -gain * (speed > 0) / (inertia * growth)
        columns = {
            key: scale * cumulative_trapezoid(force * growth, time, initial=0)
            for key, force in forces.items()
        }
        return cls(channel, columns)

    def held(self, key: str) -> float:
        assert isinstance(self.channel.trial.rig, CoastdownRig)
        return float(getattr(self.channel.trial.rig.experiment, key))


def coast_suspects(
    channels: Sequence[Channel], values: Mapping[str, float], derived: Mapping[str, Estimate]
) -> Iterator[Suspect]:
    def area(channel: Channel) -> float:
        return derived.get(f"drag_area ({channel.trial.experiment.name})", derived["drag_area"]).value

    runs = [one for one in channels if isinstance(one.trial.rig, CoastdownRig) and one.timed]
    coasts = [_Coast.of(one, values, area(one)) for one in runs]
    if not coasts:
        return
    fitted, f1 = runs[0].trial.setup.start, coasts[0].held("f1")
    losses: dict[str, tuple[Callable[[float], str], str, float]] = {
        "f1": (
            lambda x: (
                f"A loss {'grows' if f1 + x > 0 else 'falls'} with speed: "
                f"f1 is {quantity(f1 + x, 'N*s/m')}, not {f1:g}"
            ),
            "To fit it, use --f1 fit, or add to the study:",
            -np.inf,
        ),
        "rolling_force": (
            lambda x: f"There is a rolling loss of {quantity(x, 'N')}",
            "To fit it, add to the study:",
            0.0,
        ),
    }
    for key, (finding, advice, least) in losses.items():
        if key not in fitted:
            column = {one.channel.index: one.columns[key] for one in coasts}
            lines = _always(parameter_lines(name=key, key=key))
            yield Suspect(key, column, finding, advice, lines, (least, np.inf))
    names = list(dict.fromkeys(one.trial.experiment.name for one in runs))
    patterns = [dict.fromkeys(names, 1.0)]
    if len(names) > 1:  # there and back
        patterns.append({name: (-1.0) ** number for number, name in enumerate(names)})
    if len(names) > 2:
        patterns += [{name: 1.0} for name in names]
    for signs in patterns:
        yield from (_condition(coasts, key, signs) for key in ("headwind", "grade"))


def _condition(coasts: Sequence[_Coast], key: str, signs: Mapping[str, float]) -> Suspect:
    """A wind or a slope that differs from the one given, in the runs that `signs` names."""
    pairs = [(one.channel.trial.experiment.name, one) for one in coasts]
    column = {one.channel.index: signs[name] * one.columns[key] for name, one in pairs if name in signs}
    held = {name: one.held(key) for name, one in pairs if name in signs}
    flag, unit, factor, reach = (
        ("--wind", " m/s", 1, 15.0) if key == "headwind" else ("--grade", "%", 100, 0.1)
    )

    def finding(change: float) -> str:
        each = (f"{factor * (old + signs[name] * change):.2g}{unit} in {name}" for name, old in held.items())
        return f"The {key} is {', '.join(each)}"

    def lines(change: float) -> str:
        return "\n".join(
            f"{key} = {old + signs[name] * change:.3g}  # in {spell(name)}" for name, old in held.items()
        )

    advice = f"If so, give {flag}, or set this in the study's [[experiment]]:"
    return Suspect(key, column, finding, advice, lines, (-reach, reach))


def _always(text: str) -> Callable[[float], str]:
    return lambda _: text
