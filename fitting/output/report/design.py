"""The design study's part of the report."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...notation import with_unit
from ...result import Estimate, Result
from ...result.findings import Findings, Outcome
from ...result.tables import design_tables, front_table, standing_tables
from .blocks import Block, Curve, Figure, Note, Ranking, Section
from .clicks import click_blocks

_MOST_BARS = 15
_MOST_RANKED = 8  # objectives and constraints
_SENSITIVITIES = (
    "How much each measure changes when one value rises by 1%. "
    "A value that can be zero or negative rises by 1% of its range instead."
)


def design_sections(result: Result) -> list[Section]:
    if (findings := result.design) is None:
        return []
    if result.kind == "simulate":
        return [Section("This design", list(standing_tables(findings)))]
    front, rankings = front_table(findings, result.parameters), list(_rankings(findings, result.parameters))
    return [
        Section("Before and after", list(design_tables(findings))),
        Section("Measured settings", click_blocks(findings)),
        Section("Trade-off", [_front_figure(findings), front] if findings.front else []),
        Section("Sensitivities", [Note(_SENSITIVITIES), *rankings] if rankings else []),
    ]


def _front_figure(findings: Findings) -> Figure:
    (across, first), (up, second) = findings.objectives.items()
    front = Curve(
        "front",
        [point.objectives[across] for point in findings.front],
        [point.objectives[up] for point in findings.front],
        "front",
        labels=[f"point {number}" for number in range(1, len(findings.front) + 1)],
    )
    start = Curve("starting design", [first.start], [second.start], "start")
    written = Curve("written design", [first.value], [second.value], "written")
    better = (
        f"{'lower' if one.goal == 'min' else 'higher'} {name}" for name, one in findings.objectives.items()
    )
    return Figure(
        "Pareto front",
        with_unit(across, first.unit),
        with_unit(up, second.unit),
        [front, start, written],
        wide=True,
        caption=f"Better is {' and '.join(better)}. Each point of the front meets the constraints, "
        "and none beats another in both.",
    )


def _rankings(findings: Findings, parameters: Mapping[str, Estimate]) -> Iterator[Block]:
    parameters = {name: one for name, one in parameters.items() if not one.setting}  # a click has no 1%
    binding = [(name, one) for name, one in findings.constraints.items() if one.status != "inactive"]
    ranked: list[tuple[str, Outcome]] = [*findings.objectives.items(), *binding]
    for name, outcome in ranked[:_MOST_RANKED]:
        for when, slopes in (
            ("at the start", outcome.slopes_at_start),
            ("in the new design", outcome.slopes),
        ):
            at_start = slopes is outcome.slopes_at_start
            changes = np.array([slopes[key] * _nudge(one, at_start) for key, one in parameters.items()])
            if not np.nan_to_num(changes).any():
                continue
            size = abs(outcome.start if at_start else outcome.value)
            relative = size > np.abs(changes).max()
            largest = np.argsort(-np.abs(changes), kind="stable")[:_MOST_BARS]
            yield Ranking(
                f"{name}, {when}",
                [list(parameters)[index] for index in largest],
                changes[largest] * (100 / size if relative else 1),
                with_unit("change", "%" if relative else outcome.unit),
                caption=f"The largest {_MOST_BARS} of {len(changes)}." if len(changes) > _MOST_BARS else "",
            )


def _nudge(estimate: Estimate, at_start: bool) -> float:
    lower, upper = estimate.bounds or (-np.inf, np.inf)
    value = (estimate.start or 0.0) if at_start else estimate.value
    return 0.01 * (upper - lower if lower <= 0 and np.isfinite(upper - lower) else abs(value))
