"""The figures of each experiment: its sensors and its replay."""

from dataclasses import replace

import numpy as np

from ...notation import with_unit
from ...result import Result, Run, Trace
from ...result.tables import estimates_table
from .blocks import Block, Curve, Figure, Mark, Section
from .spectrum import relative_spectrum

MAX_REPLAYS = 4
LONG_LOG = 20_000  # samples; beyond it single cycles may no longer show, so a close-up is added
CLOSE_UP = 2000  # samples


def display_unit(unit: str, values: np.ndarray) -> tuple[str, float]:
    """The unit to show and the factor to it: millimetres for suspension-sized lengths, otherwise SI."""
    return ("mm", 1000.0) if unit == "m" and not np.any(np.abs(values) >= 1) else (unit, 1.0)


def experiment_sections(result: Result) -> list[Section]:
    unused = "validation, not used to fit the parameters"
    return [
        Section(name, _run_blocks(run, result.kind), unused if run.role == "validate" else f"{run.rig} rig")
        for name, run in result.experiments.items()
        if not run.laps
    ]


def _run_blocks(run: Run, kind: str) -> list[Block]:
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
    if run.unknowns:
        blocks.append(replace(estimates_table(run.unknowns, "Name"), title="Fitted for this run alone"))
    return blocks


def _worst_stretch(trace: Trace, measured: np.ndarray) -> Trace:
    total = np.cumsum(np.nan_to_num(measured - trace.after) ** 2)
    start = int(np.argmax(total[CLOSE_UP:] - total[:-CLOSE_UP])) + 1
    part = slice(start, start + CLOSE_UP)
    before = None if trace.before is None else trace.before[part]
    return Trace(trace.unit, trace.time[part], trace.after[part], before, measured[part])


def is_table(trace: Trace) -> bool:
    """A force-velocity table or speed bins: there is no position, and the order of rows means nothing."""
    return list(trace.axes) in (["velocity"], ["speed"])


def _sensor_figure(
    sensor: str, trace: Trace, kind: str, x_name: str, x: np.ndarray, x_unit: str, wide: bool
) -> Figure:
    table = is_table(trace)
    order = np.argsort(x, kind="stable") if table else slice(None)
    breaks = np.empty(0, int) if table else gaps(trace.time)
    unit, factor = display_unit(trace.unit, trace.after if trace.measured is None else trace.measured)
    x_unit, x_factor = display_unit(x_unit, x)

    def drawn(values: np.ndarray, scale: float) -> np.ndarray:
        scaled = np.asarray(values, float)[order] * scale
        return np.insert(scaled, breaks, np.nan) if len(breaks) else scaled

    x, after = drawn(x, x_factor), drawn(trace.after, factor)
    curves, below = [], []
    if trace.measured is not None:
        measured = drawn(trace.measured, factor)
        curves.append(Curve("measured", x, measured, "measured", joined=x_name == "time"))
        below.append(Curve("measured − simulated", x, measured - after, "residual", joined=x_name == "time"))
    if trace.left_out is not None and x_name == "time":
        times, values = trace.left_out
        curves.append(Curve("left out", times, values * factor, "left out", joined=False))
    if trace.before is not None and kind != "simulate":
        curves.append(Curve("before", x, drawn(trace.before, factor), "before"))
        curves.append(Curve("after", x, after, "after"))
    else:
        curves.append(Curve("simulated", x, after, "after"))
    title = sensor if x_name == "time" and not trace.axes else f"{sensor} against {x_name}"
    return Figure(title, with_unit(x_name, x_unit), with_unit(sensor, unit), curves, below=below, wide=wide)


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
                curves.append(Curve(sensor, frequency, power))
    if not curves:
        return None
    return Figure(
        "Residual spectrum",
        "frequency [Hz]",
        "power relative to white noise",
        curves,
        [Mark("y", 1.0, "white noise")],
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
