"""A table that the terminal, a notebook and the report can all show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from jaxbeam.display import html_table, text_table

from .notation import readable

Tone = Literal["plain", "good", "warning", "bad"]


@dataclass(frozen=True)
class Badge:
    """A status word in a table's cell."""

    text: str
    tone: Tone = "plain"


Cell = str | float | Badge | None


@dataclass(frozen=True)
class Table:
    """Numbers are rounded for reading, and None is a missing one."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    numeric: Collection[str] = ()  # headings of text columns that are aligned like numbers
    lead: str = ""  # heading of the column to stress

    @property
    def right(self) -> set[int]:
        """The places of the columns that are aligned like numbers."""
        numbers = {i for row in self.rows for i, cell in enumerate(row) if isinstance(cell, int | float)}
        return numbers | {i for i, heading in enumerate(self.header) if heading in self.numeric}

    def filled(self, without: Collection[str] = ()) -> Self:
        """Less the columns that no row fills, and those named."""
        kept = [
            i
            for i, heading in enumerate(self.header)
            if heading not in without and any(row[i] not in (None, "") for row in self.rows)
        ]
        return replace(
            self, header=[self.header[i] for i in kept], rows=[[row[i] for i in kept] for row in self.rows]
        )

    def head(self, count: int) -> Self:
        """The first rows, and one that counts the others."""
        more = [f"... and {len(self.rows) - count} more", *[None] * (len(self.header) - 1)]
        return self if len(self.rows) <= count else replace(self, rows=[*self.rows[:count], more])

    def lines(self) -> list[str]:
        return text_table(self._texts(), self.right) if self.rows else []

    def html(self) -> str:
        return html_table(self._texts(), self.right) if self.rows else ""

    def _texts(self) -> list[Sequence[str]]:
        return [self.header, *([_text(cell) for cell in row] for row in self.rows)]


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return cell.text if isinstance(cell, Badge) else readable(cell)
