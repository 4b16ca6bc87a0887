"""The first screen of a report, and the record at its end of how the result was made."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...result import Result
from ...result.tables import errors_table, estimates_table, ranges_table
from ...table import Table
from .blocks import Block, Code, Note, Section
from .experiments import display_unit

MAX_DIFF_LINES = 4000


def answer_section(result: Result) -> Section:
    blocks: list[Block] = [
        *(Note(warning, "warning") for warning in result.warnings),
        estimates_table(result.parameters),
        estimates_table(result.further_figures, "Derived"),
        *([Code("JBeam to paste", result.paste)] if result.paste else []),
        errors_table(result.traces, display_unit),
        *(_diff(result.diff) if result.diff else []),
        ranges_table(result.traces if result.kind == "simulate" else {}, display_unit),
    ]
    return Section("Result", [block for block in blocks if not isinstance(block, Table) or block.rows])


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
