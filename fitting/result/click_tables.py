"""The tables of a design study that chose among a damper's measured settings."""

from collections.abc import Iterator

from ..notation import with_unit
from ..table import Badge, Cell, Table
from .findings import Findings

_CHOSEN = Badge("chosen", "good")
_REMARKS = {"infeasible": Badge("infeasible", "bad"), "unstable": Badge("unstable", "bad")}


def curves_table(findings: Findings) -> Table:
    """A column for each chosen setting."""
    chosen = findings.clicks.values()
    keys = next(iter(chosen)).curve if chosen else ()
    rows: list[list[Cell]] = [
        [key, *(one.curve[key] for one in chosen), "m/s" if "Split" in key else "N·s/m"] for key in keys
    ]
    names = [f"{name}: {one.setting}" for name, one in findings.clicks.items()]
    return Table(["Measured curve", *names, "Unit"], rows, "The chosen settings, as the dyno measured them")


def compared_tables(findings: Findings) -> Iterator[Table]:
    groups = findings.objectives, findings.constraints, findings.targets
    headings = [with_unit(key, group[key].unit) for group in groups for key in group]
    for name, chosen in findings.clicks.items():
        rows: list[list[Cell]] = [
            [
                one.setting,
                *(one.objectives.get(key) for key in findings.objectives),
                *(one.constraints.get(key) for key in (*findings.constraints, *findings.targets)),
                _CHOSEN if one.setting == chosen.setting else _REMARKS.get(one.status),
            ]
            for one in chosen.compared
        ]
        header = ["Setting", *headings, name]
        if rows:
            yield Table(header, rows, f"The best design found with each setting of {name}")
