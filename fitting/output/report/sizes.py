"""What the page needs to know to show its blocks whole at any width."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby

import numpy as np

from ...notation import readable
from ...table import Badge, Cell, Table
from .blocks import Block, Correlation, Figure, Ranking, Strips
from .charts import MAX_BARS

SHORT_ROWS = 12  # a table of no more is kept on one sheet
LONG_ROWS = 40  # a table of more scrolls in a box
_SHEET = 110  # an A4 sheet's width inside its margins, in digits' widths
_GAP = 2  # between columns, in digits' widths
_BADGE_EDGES = 1.5  # its padding, less what its smaller letters save
_SMALL = 0.87  # a heading's letters, against a cell's
_UNBROKEN_LETTERS = 32  # a longer word, such as a hash or a path, may break anywhere
_PROSE_LETTERS = 18  # a sentence in a narrower column is hard to read
_STRONGEST_PAIRS = 6
_FEW_PARAMETERS = 10  # whose matrix has room for its numbers on a phone, or in half a sheet


def with_widths(blocks: Sequence[Block]) -> Iterator[tuple[Block, str]]:
    """Each block as "half" or "wide". One that would be alone in its row fills it."""
    for fits, neighbours in groupby(blocks, _fits_half):
        run = list(neighbours)
        paired = len(run) // 2 * 2 if fits else 0
        yield from ((block, "half" if place < paired else "wide") for place, block in enumerate(run))


def _fits_half(block: Block) -> bool:
    if isinstance(block, Correlation):
        return len(block.labels) <= _FEW_PARAMETERS
    return isinstance(block, Ranking) or (isinstance(block, Figure) and not block.wide)


def chart_height(block: Figure | Strips | Ranking) -> int:
    """In px, with the axes and the legend."""
    if isinstance(block, Strips):
        return 80 + 105 * len(block.strips)
    if isinstance(block, Ranking):
        return 150 + 20 * min(len(block.labels), MAX_BARS)
    return 420 if block.below else 330


def least_width(table: Table, printed: bool = False) -> int:
    """In digits' widths. With less room the page stacks each row, so that no column is out of view.

    In print an interval may take two lines, which keeps most tables in columns.
    """
    right = table.right
    total = 0.0
    for i, heading in enumerate(table.header):
        line = _PROSE_LETTERS if i not in right else 0 if printed else math.inf
        least = _SMALL * _width(" ".join(camel_parts(heading)), 0)
        total += _GAP + max([least, *(_width(row[i], line) for row in table.rows)])
    return math.ceil(total)


def keeps_to_one_sheet(table: Table) -> bool:
    return len(table.rows) <= SHORT_ROWS and least_width(table, printed=True) <= _SHEET


def camel_parts(heading: str) -> list[str]:
    """Where a heading such as beamDampReboundFast may wrap."""
    return re.split(r"(?<=[a-z]{2})(?=[A-Z][a-z])", heading)


def length_class(cell: Cell) -> str:
    """A "brief" text keeps to one line, and a "long" one may break inside a word."""
    if cell is None or cell == "":
        return "blank"
    if not isinstance(cell, str) or len(cell) <= _PROSE_LETTERS:
        return "brief"
    return "long" if any(len(word) > _UNBROKEN_LETTERS for word in cell.split()) else "prose"


def _width(cell: Cell, line: float) -> float:
    """When wrapped to `line` letters."""
    if isinstance(cell, Badge):
        return len(cell.text) + _BADGE_EDGES
    if length_class(cell) == "long":
        return _PROSE_LETTERS
    text = cell if isinstance(cell, str) else readable(cell)
    return max([min(len(text), line), *map(len, text.split())])


def strongest_pairs(block: Correlation) -> list[tuple[str, str, float]]:
    """For a matrix so large that a narrow page shows its colours without its numbers."""
    if len(block.labels) <= _FEW_PARAMETERS:
        return []
    pairs = [
        (block.labels[i], block.labels[j], float(block.matrix[i, j]))
        for i, j in combinations(range(len(block.labels)), 2)
        if np.isfinite(block.matrix[i, j])
    ]
    return sorted(pairs, key=lambda pair: -abs(pair[2]))[:_STRONGEST_PAIRS]
