"""A result as the terminal shows it."""

from collections.abc import Mapping

import numpy as np

from ..messages import logger
from ..notation import digits_for, limits, percent, printed_unit, readable
from ..output.report.blocks import Badge
from ..result import Estimate, Result
from ..result.design_tables import design_tables, front_table
from .terminal import show, show_table

_MOST_ROWS = 40
_MOST_DIFF_LINES = 60
_LONGEST_DIFF_LINE = 240
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show_result(result: Result, truth: Mapping[str, float]) -> None:
    """`truth` holds the values that synthetic data was made with, by name."""
    for warning in result.warnings:
        logger.warning("%s", warning)
    for note in result.notes:
        show(note, "dim")
    unknowns = {
        f"{name} ({experiment})": estimate
        for experiment, run in result.experiments.items()
        for name, estimate in run.unknowns.items()
    }
    _show_estimates("Parameter", result.parameters, truth)
    _show_estimates("Derived", result.further_figures, truth)
    _show_estimates("Each run's own", unknowns, truth)
    _show_design(result)
    _show_errors(result)
    _show_recorded(result)
    _show_diff(result.diff)
    if result.paste:
        show()
        show(result.paste)
    show()
    if result.model is not None and result.folder is not None:
        config = f" with the config {result.model.config}" if result.model.config else ""
        show(f"Model: {result.folder / 'model' / result.model.path}{config}")
    ending = result.status.replace("_", " ").capitalize() + (f" ({result.method})" if result.method else "")
    show(f"{ending}. Report: {result.folder / 'report.html'}" if result.folder else f"{ending}.", "bold")


def _show_estimates(heading: str, estimates: Mapping[str, Estimate], truth: Mapping[str, float]) -> None:
    rows = []
    for name, estimate in list(estimates.items())[:_MOST_ROWS]:
        digits = digits_for(estimate.value, estimate.interval)
        true = truth.get(name)
        status = "" if estimate.status == "ok" else estimate.status.replace("_", " ")
        rows.append(
            [
                name,
                _optional(estimate.start),
                readable(estimate.value, digits),
                printed_unit(estimate.unit),
                limits(estimate.interval, digits) or "",
                _optional(true, digits),
                f"{estimate.value / true - 1:+.1%}" if true else "",
                f"{status}: {estimate.reason}" if status and estimate.reason else status,
            ]
        )
    if rows:
        show()
        header = [heading, "Start", "Value", "Unit", "95% interval", "True", "Off by", "Status"]
        show_table(header, rows, right=("Start", "Value", "True", "Off by"))
    if len(estimates) > _MOST_ROWS:
        show(f"... and {len(estimates) - _MOST_ROWS} more in result.json")


def _show_design(result: Result) -> None:
    if result.design is None:
        return
    for table in [*design_tables(result.design), *([front_table(result)] if result.design.front else [])]:
        cells = [[cell.text if isinstance(cell, Badge) else cell for cell in row] for row in table.rows]
        numbers = [name for name, cell in zip(table.header, cells[0], strict=True) if isinstance(cell, float)]
        rows = [[cell if isinstance(cell, str) else _optional(cell) for cell in row] for row in cells]
        show()
        show_table(table.header, rows, [*numbers, *table.numeric])
    if result.design.front:
        show("To write one of these points, run again with --point and its number.", "dim")


def _show_errors(result: Result) -> None:
    rows = [
        [
            name,
            run.role,
            sensor,
            *(_optional(value) for value in (trace.rms_before, trace.rms, trace.noise)),
            printed_unit(trace.unit),
            _optional(trace.chi_square, 3),
            percent(trace.explained),
        ]
        for name, run in result.experiments.items()
        for sensor, trace in run.traces.items()
        if trace.rms is not None
    ]
    if rows:
        show()
        numbers = ["RMS before", "RMS error", "Noise"]
        shares = ["χ²/sample", "Explained"]
        show_table(["Experiment", "Role", "Sensor", *numbers, "Unit", *shares], rows, [*numbers, *shares])


def _show_recorded(result: Result) -> None:
    rows = [
        [
            name,
            sensor,
            *(
                readable(float(value))
                for value in (np.min(trace.after), np.max(trace.after), trace.after[-1])
            ),
            printed_unit(trace.unit),
        ]
        for name, run in result.experiments.items()
        for sensor, trace in run.traces.items()
        if trace.rms is None
    ]
    if rows and result.kind != "optimize":
        show()
        show_table(["Experiment", "Sensor", "Min", "Max", "Final", "Unit"], rows, ("Min", "Max", "Final"))


def _show_diff(diff: str) -> None:
    lines = [line for line in diff.splitlines() if not line.startswith(" ")]
    if lines:
        show()
    for line in lines[:_MOST_DIFF_LINES]:
        cut = line if len(line) <= _LONGEST_DIFF_LINE else line[:_LONGEST_DIFF_LINE] + " ..."
        show(cut, _DIFF_STYLES.get(line[:1], ""))
    if len(lines) > _MOST_DIFF_LINES:
        show(f"... and {len(lines) - _MOST_DIFF_LINES} more lines in changes.diff")


def _optional(value: float | None, digits: int = 4) -> str:
    return "" if value is None else readable(value, digits)
