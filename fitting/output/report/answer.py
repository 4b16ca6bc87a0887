"""The first screen of a report, and the record at its end of how the result was made."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ...notation import digits_for, limits, percent, printed_unit, readable, span
from ...result import Estimate, Result
from .blocks import Badge, Block, Code, Note, Section, Table
from .experiments import display_unit

MAX_DIFF_LINES = 4000

_VERDICTS = {
    "converged": Badge("Converged", "good"),
    "simulated": Badge("Simulated", "good"),
    "not_converged": Badge("Did not converge", "bad"),
    "infeasible": Badge("Infeasible", "bad"),
    "interrupted": Badge("Interrupted: best values so far", "warning"),
}
_STATUSES = {
    "ok": Badge("ok", "good"),
    "at_bound": Badge("at bound", "warning"),
    "not_determined": Badge("not determined", "bad"),
    "unfinished": Badge("unfinished", "bad"),
}
_TITLES = {"fit": "Fit", "optimize": "Design study", "simulate": "Simulation"}


def title_of(result: Result) -> str:
    return f"{_TITLES[result.kind]}: {result.title}" if result.title else _TITLES[result.kind]


def verdict_of(result: Result) -> Badge:
    return _VERDICTS[result.status]


def answer_section(result: Result) -> Section:
    blocks: list[Block] = [Note(warning, "warning") for warning in result.warnings]
    if result.parameters:
        blocks.append(estimates_table(result.parameters))
    if result.further_figures:
        blocks.append(estimates_table(result.further_figures, "Derived"))
    if result.paste:
        blocks.append(Code("JBeam to paste", result.paste))
    blocks += _agreement(result)
    if result.diff:
        blocks += _diff(result.diff)
    if result.kind == "simulate":
        blocks += _ranges(result)
    return Section("Result", blocks)


def estimates_table(estimates: Mapping[str, Estimate], heading: str = "Parameter") -> Table:
    """Columns that no row fills are left out."""
    header = [heading, "Value", "Unit", "95% interval", "±", "Status", "Start", "Bounds", "Remarks"]
    rows = []
    for name, estimate in estimates.items():
        digits = digits_for(estimate.value, estimate.interval)
        rows.append(
            [
                name,
                readable(estimate.value, digits),
                printed_unit(estimate.unit),
                limits(estimate.interval, digits),
                _relative_width(estimate),
                _STATUSES[estimate.status],
                estimate.start,
                None if estimate.bounds == (-math.inf, math.inf) else span(estimate.bounds),
                estimate.reason or ("" if name in estimate.target.split() else estimate.target),
            ]
        )
    return _filled_columns(header, rows, numeric={"Value", "95% interval", "±", "Bounds"}, lead="Value")


def _relative_width(estimate: Estimate) -> str | None:
    if estimate.interval is None or estimate.value == 0 or estimate.status == "not_determined":
        return None
    half = 50 * (estimate.interval[1] - estimate.interval[0]) / abs(estimate.value)
    return f"{readable(half, 2)}%" if half < 100 else "over 100%"


def _filled_columns(header: list[str], rows: list[list[Any]], **options: Any) -> Table:
    kept = [i for i in range(len(header)) if any(row[i] is not None and row[i] != "" for row in rows)]
    return Table([header[i] for i in kept], [[row[i] for i in kept] for row in rows], **options)


def _agreement(result: Result) -> list[Block]:
    header = ["Experiment", "Role", "Sensor", "RMS before", "RMS error", "Noise, 1σ", "Unit", "χ² per sample"]
    rows: list[list[Any]] = []
    for name, run in result.experiments.items():
        for sensor, trace in run.traces.items():
            if trace.measured is not None:
                unit, factor = display_unit(trace.unit, trace.measured)
                errors = [e if e is None else e * factor for e in (trace.rms_before, trace.rms, trace.noise)]
                shares = [trace.chi_square, percent(trace.explained)]
                rows.append([name, run.role, sensor, *errors, printed_unit(unit), *shares])
    options = {"title": "Agreement with the data", "lead": "RMS error", "numeric": {"Explained"}}
    return [_filled_columns([*header, "Explained"], rows, **options)] if rows else []


def _ranges(result: Result) -> list[Block]:
    rows: list[list[Any]] = []
    for name, run in result.experiments.items():
        for sensor, trace in run.traces.items():
            if len(trace.after):
                unit, factor = display_unit(trace.unit, trace.after)
                values = trace.after * factor
                figures = [values.min(), values.max(), values.mean(), values.std(), values[-1]]
                rows.append([name, sensor, *map(float, figures), printed_unit(unit)])
    header = ["Experiment", "Sensor", "Minimum", "Maximum", "Mean", "Standard deviation", "Final", "Unit"]
    return [Table(header, rows, "Sensors")] if rows else []


def _diff(diff: str) -> list[Block]:
    lines = diff.splitlines()
    blocks: list[Block] = [Code("Changes to the model", "\n".join(lines[:MAX_DIFF_LINES]), diff=True)]
    if len(lines) > MAX_DIFF_LINES:
        blocks.append(Note(f"{len(lines) - MAX_DIFF_LINES:,} more lines. See changes.diff."))
    return blocks


def provenance_section(result: Result) -> Section:
    rows = list(_flattened({"method": result.method or None, **result.provenance}))
    blocks: list[Block] = [Note(note) for note in result.notes]
    return Section("Provenance", [*blocks, Table(["Item", "Value"], rows)] if rows else blocks)


def _flattened(entries: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}: ")
        elif value is not None:
            yield [f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
