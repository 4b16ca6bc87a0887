"""A result as the terminal shows it."""

from collections.abc import Mapping

from jaxbeam.jbeam import about_wheels

from ..messages import logger
from ..result import Result
from ..result.settings import SettingsResult
from .overlay import overlay
from .terminal import show, show_table

_MOST_ROWS = 40
_MOST_DIFF_LINES = 60
_LONGEST_DIFF_LINE = 240
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_VERDICT_STYLES = {"good": "bold green", "warning": "bold yellow", "bad": "bold red"}


def show_result(result: Result, truth: Mapping[str, float]) -> None:
    """`truth` holds the values that synthetic data was made with, by name."""
    for warning in result.warnings:
        logger.warning("%s", warning)
    for note in result.notes:
        show(note, "dim")
    if isinstance(result, SettingsResult):
        for line in ["", *overlay(result)]:
            show(line)
    for table in result.tables(truth):
        show()
        show_table(
            table if table.header[0] in ("Point", "Setting") else table.head(_MOST_ROWS)
        )  # to pick from
    if result.design and result.design.front:
        show("To write one of these points, run again with --point and its number.", "dim")
    _show_diff(result.diff)
    if result.paste:
        show()
        show(result.paste)
    show()
    for warning in about_wheels(result.warnings):  # again, as the first time has scrolled away
        show(warning, "yellow")
    if result.model is not None and result.folder is not None:
        config = f" with the config {result.model.config}" if result.model.config else ""
        show(f"Model: {result.folder / 'model' / result.model.path}{config}")
    if result.mod:
        show(f"For the game's mods folder: {result.mod}")
    show(str(result.verdict), _VERDICT_STYLES[result.verdict.badge.tone])
    if result.method:
        show(f"Method: {result.method}", "dim")
    if result.folder:
        show(f"Report: {result.folder / 'report.html'}", "bold")


def _show_diff(diff: str) -> None:
    lines = [line for line in diff.splitlines() if not line.startswith(" ")]
    if lines:
        show()
    for line in lines[:_MOST_DIFF_LINES]:
        cut = line if len(line) <= _LONGEST_DIFF_LINE else line[:_LONGEST_DIFF_LINE] + " ..."
        show(cut, _DIFF_STYLES.get(line[:1], ""))
    if len(lines) > _MOST_DIFF_LINES:
        show(f"... and {len(lines) - _MOST_DIFF_LINES} more lines in changes.diff")
