"""A report's first section: the verdict, the warnings, the values and what to do with them."""

from dataclasses import replace

from ...result import MOD, Estimate, Result
from ...result.agreement import errors_table, ranges_table
from ...result.lap_tables import undetermined_table
from ...result.tables import estimates_table
from ...table import Table
from .blocks import Block, Code, Note, Section, Warnings
from .damper_curves import applied_figures
from .settings import settings_overview

MAX_DIFF_LINES = 4000


def answer_section(result: Result) -> Section:
    verdict = result.verdict
    blocks: list[Block] = [
        Note(str(verdict), verdict.badge.tone, stressed=True),
        *([Warnings(result.warnings)] if result.warnings else []),
        *settings_overview(result),
        *(result.tables() if result.kind == "apply" else []),
        *applied_figures(result),
        *_value_tables(result, verdict.doubts_all),
        estimates_table(result.road_load, "Road load", doubted=verdict.doubts_all),
        *([Code("JBeam to paste", result.paste)] if result.paste else []),
        errors_table(result.traces),
        *(_diff(result.diff) if result.diff else []),
        *(
            [Note(_mod_note(result.model.config))]
            if result.model and MOD in result.files and verdict.badge.tone != "bad"
            else []
        ),
        ranges_table(result.traces if result.kind == "simulate" else {}),
    ]
    return Section("Result", [block for block in blocks if not isinstance(block, Table) or block.rows])


def _value_tables(result: Result, doubted: bool) -> list[Table]:
    """A lap log leaves many values open for one reason, which is then given once."""
    groups = {"Parameter": result.parameters, "Derived": result.further_figures}
    if not any(run.laps for run in result.experiments.values()):
        return [estimates_table(group, heading, doubted=doubted) for heading, group in groups.items()]

    def brief(one: Estimate) -> Estimate:
        return replace(one, reason="") if one.status == "not_determined" else one

    return [
        *(
            estimates_table({k: brief(one) for k, one in group.items()}, name, doubted=doubted)
            for name, group in groups.items()
        ),
        undetermined_table(result.parameters | result.further_figures),
    ]


def _mod_note(config: str | None) -> str:
    choice = f", and choose the config {config}" if config else ""
    return f"To drive it, put {MOD}, beside this report, in the game's mods folder{choice}."


def _diff(diff: str) -> list[Block]:
    lines = diff.splitlines()
    blocks: list[Block] = [Code("Changes to the model", "\n".join(lines[:MAX_DIFF_LINES]), diff=True)]
    if len(lines) > MAX_DIFF_LINES:
        blocks.append(Note(f"{len(lines) - MAX_DIFF_LINES:,} more lines. See changes.diff."))
    return blocks
