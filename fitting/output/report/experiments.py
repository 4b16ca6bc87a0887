"""The figures of each experiment: its sensors and its replay."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...notation import with_unit
from ...result import Estimate, Result, Run, Trace
from ...result.agreement import own_values
from ...result.tables import estimates_table
from ...result.units import Unit
from .blocks import Block, Curve, Figure, Mark, Section
from .spectrum import relative_spectrum

MAX_REPLAYS = 4
LONG_LOG = 20_000  # samples; beyond it single cycles may no longer show, so a close-up is added
CLOSE_UP = 2000  # samples
HIDDEN = 0.01  # of a curve's height; another that stays this near lies under it


def experiment_sections(result: Result) -> list[Section]:
    unused, doubted = "validation, not used to fit the parameters", result.verdict.doubts_all
    return [
        Section(
            name,
            [*_run_figures(run, result.kind), *own_values_table(own_values(run), "this run", doubted)],
            unused if run.role == "validate" else f"{run.rig} rig",
        )
        for name, run in result.experiments.items()
        if not run.laps
    ]


def own_values_table(values: Mapping[str, Estimate], whose: str, doubted: bool) -> list[Block]:
    table = replace(estimates_table(values, "Name", doubted=doubted), title=f"Fitted for {whose} alone")
    return [table] if values else []


def _run_figures(run: Run, kind: str) -> list[Block]:
    blocks: list[Block] = []
    timed = {sensor: trace for sensor, trace in run.traces.items() if not is_table(trace)}
    spectrum = _spectrum_figure(timed)
    for sensor, trace in run.traces.items():
        for label, (values, unit) in trace.axes.items():
            figure = _sensor_figure(sensor, trace, kind, label, values, unit, len(trace.axes) == 1)
            x_label = figure.x_label.replace(label, f"{label}, extension positive")
            blocks.append(figure if run.rig == "coastdown" else replace(figure, x_label=x_label))
        if sensor in timed:
            wide = len(timed) <= 2
            blocks.append(_sensor_figure(sensor, trace, kind, "time", trace.time, "s", wide))
            if trace.measured is not None and len(trace.time) > LONG_LOG:
                part = _worst_stretch(trace, trace.measured)
                figure = _sensor_figure(sensor, part, kind, "time", part.time, "s", wide)
                blocks.append(replace(figure, title=f"{sensor}, close-up where the error is largest"))
    if spectrum:
        blocks.append(spectrum)
    return blocks


def _worst_stretch(trace: Trace, measured: np.ndarray) -> Trace:
    total = np.cumsum(np.nan_to_num(measured - trace.after) ** 2)
    start = int(np.argmax(total[CLOSE_UP:] - total[:-CLOSE_UP])) + 1
    part = slice(start, start + CLOSE_UP)
    before = None if trace.before is None else trace.before[part]
    return Trace(
        trace.unit, trace.time[part], trace.after[part], before, measured[part], logged_unit=trace.shown_unit
    )


def is_table(trace: Trace) -> bool:
    """A force-velocity table or speed bins: there is no position, and the order of rows means nothing."""
    return list(trace.axes) in (["velocity"], ["speed"])


def _sensor_figure(
    sensor: str, trace: Trace, kind: str, x_name: str, x: np.ndarray, x_unit: str, wide: bool
) -> Figure:
    table = is_table(trace)
    by_x = table or (x_name == "velocity" and _follows(x, trace.after) and _follows(x, trace.before))
    order = np.argsort(x, kind="stable") if by_x else slice(None)
    breaks = np.empty(0, int) if by_x else gaps(trace.time)
    unit = trace.shown_unit
    x_shown = unit if x_unit == trace.unit else Unit.handy(x_unit, x)

    def drawn(values: np.ndarray, shown: Unit = unit) -> np.ndarray:
        scaled = shown.from_si(values)[order]
        return np.insert(scaled, breaks, np.nan) if len(breaks) else scaled

    x, after = drawn(x, x_shown), drawn(trace.after)
    curves, below = [], []
    if trace.measured is not None:
        measured = drawn(trace.measured)
        curves.append(Curve("measured", x, measured, "measured", joined=x_name == "time"))
        below.append(Curve("measured − simulated", x, measured - after, "residual", joined=x_name == "time"))
    if trace.left_out is not None and x_name == "time":
        times, values = trace.left_out
        curves.append(Curve("left out", times, unit.from_si(values), "left out", joined=False))
    before = None if trace.before is None or kind == "simulate" else drawn(trace.before)
    if before is not None and not lies_under(before, after):
        curves += [Curve("before", x, before, "before"), Curve("after", x, after, "after")]
    else:
        curves.append(Curve("simulated", x, after, "after"))
    unmoved = kind == "optimize" and before is not None and lies_under(before, after)
    return Figure(
        sensor if x_name == "time" and not trace.axes else f"{sensor} against {x_name}",
        with_unit(x_name, x_shown.name),
        with_unit(sensor, unit.name),
        curves,
        below=below,
        below_label=with_unit("residual", unit.name),
        wide=wide,
        caption="The start gives the same curve." if unmoved else "",
    )


def _follows(x: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether y only rises or falls with x. Joined in time order, such a curve would cut its own knees."""
    if y is None or not len(y) or not np.isfinite(y).all():
        return y is None
    return bool(np.abs(np.diff(y[np.argsort(x)])).sum() <= (1 + HIDDEN) * np.ptp(y))


def lies_under(hidden: np.ndarray, curve: np.ndarray) -> bool:
    known = np.isfinite(curve)
    return bool(known.any() and np.abs(hidden[known] - curve[known]).max() <= HIDDEN * np.ptp(curve[known]))


def gaps(time: np.ndarray) -> np.ndarray:
    """Where the log pauses, so that no line is drawn across the pause."""
    steps = np.diff(time)
    moving = steps[steps > 0]
    return np.flatnonzero(steps > 5 * np.median(moving)) + 1 if len(moving) else np.empty(0, int)


def _spectrum_figure(traces: dict[str, Trace]) -> Figure | None:
    curves = []
    for sensor, trace in traces.items():
        if trace.measured is not None:
            frequency, power = relative_spectrum(trace.time, trace.measured - trace.after)
            if len(frequency):
                curves.append(Curve(sensor, frequency, power, "line"))
    if not curves:
        return None
    return Figure(
        "Residual spectrum",
        "frequency [Hz]",
        "power relative to white noise",
        curves,
        [Mark("y", 1.0)],
        log_x=True,
        log_y=True,
        caption="White noise lies along 1. A peak or a slope is motion that the model misses, or filtering.",
    )


def replay_sections(result: Result) -> list[Section]:
    replays = [
        (name, run.review.replay)
        for name, run in result.experiments.items()
        if run.review and run.review.replay
    ]
    return [
        Section("Replay" if len(replays) == 1 else f"Replay of {name}", [replay])
        for name, replay in replays[:MAX_REPLAYS]
    ]
