"""Refuses a study whose columns are impossible, or a unit's factor away from what its model can give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from .. import telemetry
from ..messages import Messages
from ..result import Run, Trace
from ..study.schema import Experiment, Input, Sensor, Study
from ..telemetry import plausibility
from ..telemetry.names import is_gauge
from ..telemetry.plausibility import UNIT_FACTORS, times_as_large, unit_factor
from .models import load_model
from .sensors import kind_of

_MISMATCH = 3.0  # a fitted model that is still this many times off in size has not fitted
_OUT_OF_REACH = 8.0  # times; beyond it no unit's factor need be matched, since a poor start blurs that
_FAR_START = 20.0  # times; a user's own start is seldom further off
_NEAR_FACTOR = 0.08  # of its logarithm: within 11% of 3.6, or 74% of 1,000
_ALIKE = 0.7  # a correlation
_FAR_UNIT = (500.0, 2000.0)  # about a thousand, as from mm or kN
_STEADY = 0.02  # a spread, over the level


@dataclass(frozen=True)
class LoggedColumn:
    """A column within the experiment's window or longest coast, in SI after its gain, for a rig to judge."""

    log: telemetry.Log
    experiment: Experiment
    user: Input | Sensor
    quantity: telemetry.Quantity
    times: np.ndarray
    values: np.ndarray

    @property
    def is_driving_motion(self) -> bool:
        return isinstance(self.user, Input) and self.quantity in ("length", "speed")

    def stroke_and_top_speed(self) -> tuple[float, float]:
        speeds = self.values
        if self.quantity == "length":
            speeds = np.diff(self.values) / np.quantile(np.diff(self.times), 0.9)
        return float(np.ptp(np.quantile(self.values, [0.01, 0.99]))), float(np.quantile(np.abs(speeds), 0.95))


def is_tyre_pressure(study: Study, user: Input | Sensor) -> bool:
    if not isinstance(user, Sensor) or user.kind != "pressure":
        return False
    if is_gauge(f"{user.name} {user.group}"):
        return True
    wheels = load_model(study, study.model, {}, "model", whole=False).wheels if study.model else ()
    return any(wheel.name == user.group for wheel in wheels)


def check_column(
    log: telemetry.Log,
    run: Experiment,
    user: Input | Sensor,
    series: telemetry.Series,
    on_rig: Callable[[LoggedColumn], None],
) -> None:
    """Checks the column that the log has just handed out. A gain counts, since it may be the conversion."""
    if user.gain == "fit" or not user.gain or len(series.times) < 4:
        return
    scale = abs(user.gain) if isinstance(user, Input) else 1 / abs(user.gain)
    quantity = kind_of(user).quantity
    plausibility.check_siblings(log, quantity, scale)
    opens, closes = max(run.coasts, key=np.ptp, default=run.window or (0.0, np.inf))
    rows = slice(*np.searchsorted(series.times, [opens, closes + 1e-9]))
    times, values = series.times[rows], scale * series.values[rows]
    if len(times) >= 4:
        on_rig(LoggedColumn(log, run, user, quantity, times, values))


def check_against_model(study: Study, runs: Mapping[str, Run], converged: bool, messages: Messages) -> None:
    """After the search, the simulated signal is the nearest that the model can come to each column."""
    for index, experiment in enumerate(study.experiments):
        traces = runs[experiment.name].traces if experiment.name in runs else {}
        for number, sensor in enumerate(experiment.sensors):
            trace = traces.get(sensor.name)
            if trace is None or not (found := _mismatch(trace, sensor.offset == "fit", converged)):
                continue
            problem, is_unfitted = found
            inputs = "".join(f', or of "{one.column}"' for one in experiment.inputs[:4] if one.column)
            text = (
                f'Experiment "{experiment.name}": column "{sensor.column}" is {problem}. '
                f'Check its unit{inputs}, and give the right one as in column = "NAME [UNIT]".'
            )
            if is_unfitted:
                text += " If the units are right, check the sensor, the model and the bounds."
                raise study.source.error(text, "experiment", index, "sensor", number, "column")
            messages.warn(text)


def _mismatch(trace: Trace, has_free_offset: bool, converged: bool) -> tuple[str, bool] | None:
    """How a column is off, and whether the fit has failed to make up for it."""
    quantity = next((name for name, unit in telemetry.SI_UNITS.items() if unit == trace.unit), None)
    if trace.measured is None or quantity not in UNIT_FACTORS:
        return None
    factors = UNIT_FACTORS[quantity]
    fitted, is_alike = _size_ratio(trace.measured, trace.after, has_free_offset)
    start, was_alike = (
        (fitted, is_alike)
        if trace.before is None
        else _size_ratio(trace.measured, trace.before, has_free_offset)
    )
    # A search bends the model towards the wrong size, so the factor may show only at its start.
    pair_at_start = _near_factor(start, factors) if was_alike else None
    pair = _near_factor(fitted, factors) if is_alike else None
    size = max(fitted, 1 / fitted)
    if not converged and max(start, 1 / start) < _FAR_START:  # the search may yet close such a gap
        return None
    if size > _MISMATCH and pair_at_start:
        return f"{times_as_large(start)} what the model gives, about the factor between {pair_at_start}", True
    if size > _MISMATCH and pair:
        return f"{times_as_large(fitted)} what the model can give, about the factor between {pair}", True
    if size > _OUT_OF_REACH and (is_alike or was_alike):
        return f"{times_as_large(fitted)} what the model can give", True
    if pair_at_start and max(start, 1 / start) > _FAR_START:
        problem = f"{times_as_large(start)} what the model gave before the fit"
        return f"{problem}, about the factor between {pair_at_start}", False
    return None


def _near_factor(ratio: float, factors: dict[float, str]) -> str | None:
    return unit_factor(ratio, factors, max(ratio, 1 / ratio) ** _NEAR_FACTOR)


def _size_ratio(measured: np.ndarray, simulated: np.ndarray, has_free_offset: bool) -> tuple[float, bool]:
    """How many times larger the measured signal is, and whether the two are otherwise comparable."""
    present = np.isfinite(measured) & np.isfinite(simulated)
    pair = np.stack([measured[present], simulated[present]]).astype(float)
    if pair.shape[1] < 4:
        return 1.0, False
    pair = np.clip(pair, *np.quantile(pair, [0.01, 0.99], axis=1, keepdims=True))  # robust to spikes
    spreads, levels = pair.std(axis=1), np.abs(pair.mean(axis=1))
    ratio = float(spreads[0] / spreads[1]) if spreads.all() else 1.0
    if not has_free_offset and (spreads < levels).all():
        # A wrong zero moves the level alone, but a wrong unit moves the swing with it.
        level = float(levels[0] / levels[1])
        moves_too = min(ratio, level) > _MISMATCH or max(ratio, level) < 1 / _MISMATCH
        if moves_too or (spreads < _STEADY * levels).all():
            return level, True
    if not spreads.all():
        return 1.0, False
    if (correlation := abs(float(np.corrcoef(pair)[0, 1]))) > _ALIKE:
        return correlation * ratio, True
    # A model far from its values rings out of step, so a thousandfold signal needn't have its shape.
    swings = pair[0] - pair[0].mean()
    is_signal = swings[1:] @ swings[:-1] > _ALIKE * swings @ swings
    return ratio, bool(is_signal) and _FAR_UNIT[0] < max(ratio, 1 / ratio) < _FAR_UNIT[1]
