"""How well each sensor is matched, in the units of its log."""

from collections.abc import Mapping
from dataclasses import replace

from ..notation import percent, printed_unit, readable
from ..table import Badge, Cell, Table
from .records import Estimate, Run, Trace

Traces = Mapping[tuple[str, str, str], Trace]  # by experiment, its role and sensor

_MISFIT = 2.0  # χ² per sample; below it a fit never warns that the model limits it
_SAME_ERROR = 0.01  # an error before the fit that is within this share of the final one says nothing
_CHI_SQUARE, _EXPLAINED = "χ²/sample", "Explained"


def errors_table(traces: Traces) -> Table:
    compared = {names: trace for names, trace in traces.items() if trace.measured is not None}
    measure, worst = _worst(compared)
    mark = Badge("worst fit", "warning" if measure == _CHI_SQUARE else "plain")
    rows: list[list[Cell]] = []
    for names, trace in compared.items():
        unit = trace.shown_unit
        errors = [e if e is None else e / unit.scale for e in (trace.rms_before, trace.rms, trace.noise)]
        chi_square = None if trace.chi_square is None else readable(trace.chi_square, 3)
        shares = [chi_square, percent(trace.explained), mark if names == worst else ""]
        rows.append([*names, *errors, printed_unit(unit.name), *shares])
    header = ["Experiment", "Role", "Sensor", "RMS before", "RMS error", "Noise", "Unit"]
    header += [_CHI_SQUARE, _EXPLAINED, "Status"]
    table = Table(header, rows, "Agreement with the data", (_CHI_SQUARE, _EXPLAINED), lead=measure)
    return table.filled(without=() if any(map(_has_changed, compared.values())) else ("RMS before",))


def _worst(traces: Traces) -> tuple[str, tuple[str, str, str] | None]:
    """The measure that tells, and its worst row. Where only noise is left, χ² differs by chance alone."""
    misfits = {names: one.chi_square for names, one in traces.items() if (one.chi_square or 0) > _MISFIT}
    unexplained = {names: 1 - share for names, one in traces.items() if (share := one.explained) is not None}
    measure, scores = (_CHI_SQUARE, misfits) if misfits else (_EXPLAINED, unexplained)
    return measure, max(scores, key=lambda names: scores[names] or 0) if scores and len(traces) > 1 else None


def _has_changed(trace: Trace) -> bool:
    if trace.rms is None or trace.rms_before is None:
        return False
    return abs(trace.rms_before - trace.rms) > _SAME_ERROR * trace.rms


def ranges_table(traces: Traces) -> Table:
    rows: list[list[Cell]] = []
    for (experiment, _, sensor), trace in traces.items():
        if len(trace.after):
            values = trace.shown_unit.from_si(trace.after)
            figures = [values.min(), values.max(), values.mean(), values.std(), values[-1]]
            rows.append([experiment, sensor, *map(float, figures), printed_unit(trace.shown_unit.name)])
    header = ["Experiment", "Sensor", "Min", "Max", "Mean", "Standard deviation", "Final", "Unit"]
    return Table(header, rows, "Sensors").filled()


def own_values(run: Run) -> dict[str, Estimate]:
    """A run's offsets, drifts and start speeds in the units of its log."""
    return {name: _as_logged(name, estimate, run.traces) for name, estimate in run.unknowns.items()}


def _as_logged(name: str, estimate: Estimate, traces: Mapping[str, Trace]) -> Estimate:
    sensor, _, key = name.rpartition(" ")
    if key in ("offset", "offset_drift") and sensor in traces:  # differences, which no zero point moves
        unit, per = traces[sensor].shown_unit, "/s" * (key == "offset_drift")
    else:
        units = {one.logged_unit for one in traces.values() if one.unit == estimate.unit}
        if len(units) != 1 or (only := units.pop()) is None or only.offset:
            return estimate
        unit, per = only, ""

    def ends(pair: tuple[float, float] | None) -> tuple[float, float] | None:
        return pair and (pair[0] / unit.scale, pair[1] / unit.scale)

    return replace(
        estimate,
        value=estimate.value / unit.scale,
        unit=unit.name + per if unit.name else estimate.unit,
        interval=ends(estimate.interval),
        start=estimate.start and estimate.start / unit.scale,
        bounds=ends(estimate.bounds),
    )
