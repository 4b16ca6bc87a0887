"""Held values whose effect follows from the fitted traces alone, such as a sensor's gain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..notation import printed_unit, readable
from ..study.schema import Sensor
from ..study.selectors import spell

if TYPE_CHECKING:
    from ..result import Trace
    from .trials import Trial

_LEAST_SAMPLES = 8  # for a slope over time


@dataclass(frozen=True)
class Suspect:
    """A value that the fit held. Its words are functions of the change in it that would fit best."""

    name: str
    column: Mapping[int, np.ndarray]  # the change in each block's residuals, for a change of 1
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
    if trial.kind.coasts:  # in one smooth curve, each would only mimic a loss
        return
    gain, offset, delay = (trial.setting(sensor, key, values) for key in ("gain", "offset", "delay"))
    signal, elapsed, name = trace.after - offset, trace.time - trace.time[0], sensor.name
    span = float(elapsed[-1])
    on_dyno = trial.kind.strokes_damper and sensor.kind == "force"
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
            yield Suspect(key, {channel.index: rows}, finding, advice, always(lines))


def always(text: str) -> Callable[[float], str]:
    return lambda _: text
