"""A result's tables. Columns that no row fills are left out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..notation import change, digits_for, limits, printed_unit, readable, span, with_unit
from ..table import Badge, Cell, Table, Tone
from .findings import Change, ConstraintOutcome, Findings, Outcome, TargetOutcome
from .records import SPARE, Estimate

OK, DOUBTED = Badge("ok", "good"), Badge("ok, see warnings", "warning")
_STATUSES = {
    "ok": OK,
    "at_bound": Badge("at bound", "warning"),
    "not_determined": Badge("not determined", "bad"),
    "unfinished": Badge("unfinished", "bad"),
    "unchecked": Badge("unchecked", "bad"),
}
_MOST_VALUE_COLUMNS = 8
_TONES: dict[str, Tone] = {"active": "warning", "inactive": "good", "violated": "bad"}
_TONES |= {"met": "good", "missed": "bad"}
_GAINS = {
    "established": Badge("a real gain", "good"),
    "loss": Badge("a real loss", "warning"),
    "within_uncertainty": Badge("within the uncertainty", "bad"),
    "not_established": Badge("not established", "bad"),
}
_BADGES = {status: Badge(status, tone) for status, tone in _TONES.items()}


def estimates_table(
    estimates: Mapping[str, Estimate], heading: str = "Parameter", *, doubted: bool = False
) -> Table:
    """`doubted` says that even the values with the status ok may be off."""
    header = [heading, "Value", "Unit", "95% interval", "±", "Status", "Start", "Bounds", "Remarks"]
    rows: list[list[Cell]] = [
        [
            name,
            *_figures(estimate),
            _relative_width(estimate),
            None if _is_held(estimate) else _badge(estimate, doubted),
            estimate.start_setting or estimate.start,
            None if estimate.setting or estimate.bounds == (-math.inf, math.inf) else span(estimate.bounds),
            estimate.reason or ("" if name in estimate.target.split() else estimate.target),
        ]
        for name, estimate in estimates.items()
    ]
    return Table(header, rows, numeric={"Value", "95% interval", "±", "Bounds"}, lead="Value").filled()


def brief_table(estimates: Mapping[str, Estimate], heading: str, truth: Mapping[str, float]) -> Table:
    """Narrow enough for a terminal. `truth` holds the values that synthetic data was made with."""
    rows: list[list[Cell]] = []
    last = ""
    for name, estimate in estimates.items():
        true, status = truth.get(name), _badge(estimate).text
        reason, last = "as above" if last and last == estimate.reason else estimate.reason, estimate.reason
        rows.append(
            [
                name,
                estimate.start_setting or estimate.start,
                *_figures(estimate),
                None if true is None else readable(true, digits_for(estimate.value, estimate.interval)),
                f"{estimate.value / true - 1:+.1%}" if true else None,
                None if status == "ok" else f"{status}: {reason}".removesuffix(": "),
            ]
        )
    header = [heading, "Start", "Value", "Unit", "95% interval", "True", "Off by", "Status"]
    return Table(header, rows, numeric={"Value", "True", "Off by"}).filled()


def _badge(estimate: Estimate, doubted: bool = False) -> Badge:
    if estimate.reason == SPARE:
        return Badge("no effect")
    return DOUBTED if doubted and estimate.status == "ok" else _STATUSES[estimate.status]


def _figures(estimate: Estimate) -> list[Cell]:
    digits = digits_for(estimate.value, estimate.interval)
    interval = "held" if _is_held(estimate) else limits(estimate.interval, digits)
    return [estimate.setting or readable(estimate.value, digits), printed_unit(estimate.unit), interval]


def _is_held(estimate: Estimate) -> bool:
    """Whether it is a derived figure that no fitted value moves, such as a stated f1."""
    return estimate.start is None and estimate.interval is not None and len(set(estimate.interval)) == 1


def _relative_width(estimate: Estimate) -> str | None:
    if (
        estimate.interval is None
        or estimate.value == 0
        or estimate.status == "not_determined"
        or _is_held(estimate)
    ):
        return None
    half = 50 * (estimate.interval[1] - estimate.interval[0]) / abs(estimate.value)
    return f"{readable(half, 2)}%" if half < 100 else "over 100%"


def targets_table(targets: Mapping[str, TargetOutcome], *, with_start: bool = True) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            one.wanted,
            one.start if with_start else None,
            one.value,
            f"{round(one.value / one.wanted - 1, 3) + 0:+.1%}" if one.wanted else None,
            printed_unit(one.unit),
            _BADGES[one.status],
        ]
        for name, one in targets.items()
    ]
    header = ["Target", "Wanted", "Start", "Value", "Off by", "Unit", "Status"]
    return Table(header, rows, "Targets", numeric={"Off by"}, lead="Value").filled()


def design_tables(findings: Findings) -> Iterator[Table]:
    if findings.targets:
        yield targets_table(findings.targets)
    broken = any(one.broken_at_start for one in findings.constraints.values())
    start = "Start (breaks a limit)" if broken else "Start"
    header = ["Objective", "Goal", start, "Value", "Change", "No smoothing", "Unit"]
    rows: list[list] = [
        [name, one.goal, *_before_and_after(one), one.sharp, printed_unit(one.unit)]
        for name, one in findings.objectives.items()
    ]
    if rows:
        yield Table(header, rows, "Objectives", numeric={"Change"}, lead="Value")
    header = ["Constraint", "Limit", "Start", "At the start", "Value", "No smoothing", "Unit", "Status"]
    rows = [
        [
            *(name, _limit(one), one.start, _BADGES["violated"] if one.broken_at_start else None),
            *(one.value, one.sharp, printed_unit(one.unit), _BADGES[one.status]),
        ]
        for name, one in findings.constraints.items()
    ]
    if rows:
        title = "Constraints: an active one holds the design back"
        yield Table(header, rows, title, numeric={"Limit"}, lead="Value").filled()
    yield from (table for table in (_gains_table(findings), _leeway_table(findings)) if table.rows)
    outcomes: list[tuple[str, Outcome]] = [*findings.objectives.items(), *findings.constraints.items()]
    for heading, title, runs_of in (
        ("Optimized on", "Run by run", lambda one: one.experiments if len(one.experiments) > 1 else {}),
        ("Not optimized on", "On runs that it was not optimized for", lambda one: one.unseen),
    ):
        rows = [
            [run, name, *_before_and_after(seen), printed_unit(one.unit)]
            for name, one in outcomes
            for run, seen in runs_of(one).items()
        ]
        if rows:
            header = [heading, "Measure", "Start", "Value", "Change", "Unit"]
            yield Table(header, rows, title, numeric={"Change"}, lead="Value")


def _gains_table(findings: Findings) -> Table:
    rows: list[list[Cell]] = [
        [name, gain.value, limits(gain.interval), printed_unit(one.unit), _GAINS[gain.status], gain.largest]
        for name, one in findings.objectives.items()
        if (gain := one.gain)
    ]
    header = ["Gain in", "Gain", "95% interval", "Unit", "Verdict", "Mostly from"]
    return Table(header, rows, "Gains, with the fit's uncertainty", {"95% interval"}, "Gain").filled()


def _leeway_table(findings: Findings) -> Table:
    verdicts = {True: Badge("could be broken", "bad"), False: Badge("holds", "good")}
    rows: list[list[Cell]] = [
        [
            *(name, _limit(one), limits(leeway.interval), printed_unit(one.unit)),
            *(verdicts[leeway.could_be_passed], leeway.largest),
        ]
        for name, one in findings.constraints.items()
        if (leeway := one.leeway) and one.status != "violated"
    ]
    header = ["Limit on", "Limit", "95% interval", "Unit", "Verdict", "Mostly from"]
    return Table(header, rows, "Limits, with the fit's uncertainty", {"Limit", "95% interval"}).filled()


def standing_tables(findings: Findings) -> list[Table]:
    """For a model that was only simulated."""
    objectives: list[list[Cell]] = [
        [name, one.goal, one.value, printed_unit(one.unit)] for name, one in findings.objectives.items()
    ]
    verdicts = {True: _BADGES["violated"], False: Badge("met", "good")}
    constraints: list[list[Cell]] = [
        [name, _limit(one), one.value, printed_unit(one.unit), verdicts[one.status == "violated"]]
        for name, one in findings.constraints.items()
    ]
    tables = [
        targets_table(findings.targets, with_start=False),
        Table(["Objective", "Goal", "Value", "Unit"], objectives, "Objectives", lead="Value"),
        Table(
            ["Constraint", "Limit", "Value", "Unit", "Status"], constraints, "Constraints", {"Limit"}, "Value"
        ),
    ]
    return [table for table in tables if table.rows]


def front_table(findings: Findings, parameters: Mapping[str, Estimate]) -> Table:
    """The start and the written design, then the points to choose from."""
    varied = findings.front[0].parameters if findings.front else {}
    shown = {name: one for name, one in parameters.items() if name in varied}
    shown = shown if len(shown) <= _MOST_VALUE_COLUMNS else {}
    columns: list[tuple[str, Outcome | Estimate]] = [*findings.objectives.items(), *shown.items()]
    objectives, written = findings.objectives.values(), Badge("written", "good")
    start: list[Cell] = [
        Badge("start"),
        *(one.start for one in objectives),
        *(one.start_setting or one.start for one in shown.values()),
    ]
    own: list[Cell] = [
        written,
        *(one.value for one in objectives),
        *(one.setting or one.value for one in shown.values()),
    ]
    points: list[list[Cell]] = [
        [
            replace(written, text=f"{number} (written)") if number == findings.point else str(number),
            *point.objectives.values(),
            *(point.settings.get(name, point.parameters[name]) for name in shown),
        ]
        for number, point in enumerate(findings.front, 1)
    ]
    rows = [start, *[own] * (findings.point is None), *points] if points else []
    header = ["Point", *(with_unit(name, one.unit) for name, one in columns)]
    return Table(header, rows, "To write a numbered point, run again with --point and its number")


def _before_and_after(one: Outcome | Change) -> tuple[float, float, str]:
    return one.start, one.value, change(one.start, one.value)


def _limit(constraint: ConstraintOutcome) -> str:
    ends = (("min", constraint.min), ("max", constraint.max))
    return ", ".join(f"{word} {readable(end)}" for word, end in ends if end is not None)
