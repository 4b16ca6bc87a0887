"""A design study's tables."""

from collections.abc import Iterator

from ..notation import printed_unit, readable, with_unit
from ..table import Badge, Table, Tone
from .findings import Change, ConstraintOutcome, Findings, Outcome

_MOST_VALUE_COLUMNS = 8
_TONES: dict[str, Tone] = {"active": "warning", "inactive": "good", "violated": "bad"}
_BADGES = {status: Badge(status, tone) for status, tone in _TONES.items()}


def design_tables(findings: Findings) -> Iterator[Table]:
    header = ["Objective", "Goal", "Start", "Value", "Change", "Sharp laws", "Unit"]
    rows: list[list] = [
        [name, one.goal, *_before_and_after(one), one.sharp, printed_unit(one.unit)]
        for name, one in findings.objectives.items()
    ]
    yield Table(header, rows, "Objectives", numeric={"Change"}, lead="Value")
    header = ["Constraint", "Limit", "Start", "Value", "Sharp laws", "Unit", "Status"]
    rows = [
        [name, _limit(one), one.start, one.value, one.sharp, printed_unit(one.unit), _BADGES[one.status]]
        for name, one in findings.constraints.items()
    ]
    if rows:
        title = "Constraints: an active one holds the design back"
        yield Table(header, rows, title, numeric={"Limit"}, lead="Value")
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


def front_table(findings: Findings) -> Table:
    names = list(findings.front[0].parameters) if findings.front else []
    names = names if len(names) <= _MOST_VALUE_COLUMNS else []
    header = ["Point", *(with_unit(name, one.unit) for name, one in findings.objectives.items()), *names]
    rows: list[list] = [
        [
            f"{number}{' (written)' if number == findings.point else ''}",
            *point.objectives.values(),
            *(point.parameters[name] for name in names),
        ]
        for number, point in enumerate(findings.front, 1)
    ]
    return Table(header, rows, "To write one of these, run again with --point and its number")


def _before_and_after(one: Outcome | Change) -> tuple[float, float, str]:
    comparable = one.start * one.value > 0 and abs(one.value) < 100 * abs(one.start)
    return one.start, one.value, f"{one.value / one.start - 1:+.1%}" if comparable else ""


def _limit(constraint: ConstraintOutcome) -> str:
    ends = (("min", constraint.min), ("max", constraint.max))
    return ", ".join(f"{word} {readable(end)}" for word, end in ends if end is not None)
