"""Results go to stdout; progress, warnings and errors to stderr. No text is ever read as markup."""

from __future__ import annotations

import io
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from jaxbeam.display import printable

from ..messages import logger
from ..table import Table

if TYPE_CHECKING:
    from ..solvers.records import Progress

_LOG_INTERVAL = 10.0  # s between progress lines where stderr is not a terminal

stdout, stderr = (
    Console(stderr=is_stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    for is_stderr in (False, True)
)


def plain(text: str, style: str = "") -> Text:
    """Text from a user's file can't send commands to the terminal."""
    return Text(printable(text), style)


def show(text: str = "", style: str = "") -> None:
    stdout.print(plain(text, style))


def show_error(text: str) -> None:
    stderr.print(Text.assemble(("Error: ", "bold red"), plain(text)))


def show_table(table: Table) -> None:
    for number, line in enumerate(table.filled().lines()):
        show(line, "" if number else "bold")


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text not in self.shown:
            self.shown.add(text)
            warning = record.levelno >= logging.WARNING
            stderr.print(
                Text.assemble(("Warning: ", "yellow"), plain(text)) if warning else plain(text, "dim")
            )


@contextmanager
def showing_messages() -> Iterator[None]:
    """Prints the library's warnings as they arise, each once."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page lacks some unit signs
    handler, level, propagate = _Handler(), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def progress_bar(label: str, measure: str = "error") -> Iterator[Callable[[Progress], None]]:
    """Yields the listener for a solver: a bar on a terminal, an occasional line in a log file."""
    from rich import progress as bars

    columns = (bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    display = bars.Progress(*columns, bars.TimeElapsedColumn(), console=stderr, transient=True)
    task = display.add_task(label, total=None)
    due = time.monotonic()

    def advance(progress: Progress) -> None:
        nonlocal due
        text = f"{progress.stage}: {measure} {progress.loss:.4g}"
        display.update(task, description=text, total=1.0, completed=min(progress.fraction, 0.99))
        if not stderr.is_terminal and time.monotonic() >= due:
            due = time.monotonic() + _LOG_INTERVAL
            stderr.print(plain(text))

    if stderr.is_terminal:
        with display:
            yield advance
    else:
        yield advance
