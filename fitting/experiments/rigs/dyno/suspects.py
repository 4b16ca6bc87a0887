"""The terms of a real damper that the game's lacks, as causes of a misfit. They are shared by all runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ....result import Estimate
from ...suspects import Channel, Suspect, always, parameter_lines, quantity


def damper_suspects(
    channels: Sequence[Channel], values: Mapping[str, float], _: Mapping[str, Estimate]
) -> Iterator[Suspect]:
    forces = [one for one in channels if "velocity" in one.trace.axes]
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
        lines = always("\n".join(parameter_lines(name=name, key=name) for name in names))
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
