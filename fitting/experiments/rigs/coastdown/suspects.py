"""The losses, wind and grade that a coast-down held, as causes of a misfit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from ....result import Estimate
from ....study.schema import Experiment
from ....study.selectors import spell
from ...suspects import Channel, Suspect, always, parameter_lines, quantity
from .wind import as_met

if TYPE_CHECKING:
    from .road_load import RoadLoadRig


def _integral(rate: np.ndarray, time: np.ndarray) -> np.ndarray:
    """By trapezoids from the first sample. Importing SciPy's would take a twentieth of the command."""
    return np.r_[0.0, np.cumsum(np.diff(time) * (rate[1:] + rate[:-1]) / 2)]


@dataclass(frozen=True)
class _Coast:
    """How one logged speed, or the slowing in speed bins, answers to a unit of each condition."""

    channel: Channel
    experiment: Experiment  # with any wind as a headwind
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, channel: Channel, values: Mapping[str, float], area: float) -> _Coast:
        trial, time, rig = channel.trial, channel.trace.time, cast("RoadLoadRig", channel.trial.rig)
        experiment, own = rig.experiment, trial.rig_values(values)
        gain, offset = (trial.setting(channel.sensor, key, values) for key in ("gain", "offset"))
        in_bins = experiment.bin_width is not None
        speed = trial.setup.inputs[0].values if in_bins else (channel.trace.after - offset) / gain
        mass = np.asarray(rig.mass(trial.rig_lanes(values))).item()
        inertia = mass + experiment.rotating_mass
        by_wind = experiment.air_density * area * np.abs(speed + as_met(experiment, "headwind", own))
        forces = {
            "rolling_force": np.ones(len(time)),
            "f1": speed,
            "headwind": by_wind,
            "grade": np.full(len(time), mass * rig.gravity),
        }
        if in_bins:
            return cls(channel, experiment, {key: -gain * force / inertia for key, force in forces.items()})
        growth = np.exp(_integral(by_wind + own.get("f1", experiment.f1), time) / inertia)
        # The law, linearized about the fitted speed, has this solution for a further force.
        scale = -gain * (speed > 0) / (inertia * growth)
        columns = {key: scale * _integral(force * growth, time) for key, force in forces.items()}
        return cls(channel, experiment, columns)


def coast_suspects(
    channels: Sequence[Channel], values: Mapping[str, float], derived: Mapping[str, Estimate]
) -> Iterator[Suspect]:
    def area(channel: Channel) -> float:
        return derived.get(f"drag_area ({channel.trial.experiment.name})", derived["drag_area"]).value

    runs = [one for one in channels if one.timed or one.trial.experiment.bin_width]
    coasts = [_Coast.of(one, values, area(one)) for one in runs]
    if not coasts:
        return
    fitted, f1 = runs[0].trial.setup.start, coasts[0].experiment.f1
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
            lines = always(parameter_lines(name=key, key=key))
            yield Suspect(key, column, finding, advice, lines, (least, np.inf))
    names = list(dict.fromkeys(one.trial.experiment.name for one in runs))
    patterns = [dict.fromkeys(names, 1.0)]
    if any(one.experiment.reverse for one in coasts):
        patterns.append({one.experiment.name: -1.0 if one.experiment.reverse else 1.0 for one in coasts})
    elif len(names) > 1:  # there and back
        patterns.append({name: (-1.0) ** number for number, name in enumerate(names)})
    if len(names) > 2:
        patterns += [{name: 1.0} for name in names]
    for signs in patterns:
        yield from (_condition(coasts, key, signs) for key in ("headwind", "grade") if key not in fitted)


def _condition(coasts: Sequence[_Coast], key: str, signs: Mapping[str, float]) -> Suspect:
    """A wind or a slope that differs from the one given, in the runs that `signs` names."""
    pairs = [(one.channel.trial.experiment.name, one) for one in coasts]
    column = {one.channel.index: signs[name] * one.columns[key] for name, one in pairs if name in signs}
    held = {name: getattr(one.experiment, key) for name, one in pairs if name in signs}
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
