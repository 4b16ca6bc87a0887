"""Numbers as people write them: decimal commas, grouped thousands, and words for a missing value."""

import math
import re
import unicodedata
from collections.abc import Iterable

from .units import is_unit

MISSING = frozenset(
    ("", "nil", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "–", "—", "?", "??")
) | {"inf", "-inf", "+inf", "infinity", "-infinity", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
BOOLEANS = {"true": 1.0, "false": 0.0}

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WRITTEN = {
    ".": re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d\d?)*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}", re.A
    ),
    ",": re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}", re.A),
}
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?")
_QUOTED = re.compile(r"""^=?(["'])([^"']*)\1$|^'""")
_WITH_UNIT = re.compile(r"([-+]?[\d.,]*\d)\s?([^\d\s.,\"].{0,10})")


def plain(cell: str) -> str:
    """A cell without padding, spreadsheet quoting, or a typographic or accountant's minus."""
    cell = unicodedata.normalize("NFKC", cell).strip(" \t\r\n\u200b\ufeff\x1a")
    cell = _QUOTED.sub(r"\2", cell)
    if len(cell) > 1:
        cell = cell.replace("−", "-").replace("–", "-")
        if cell[0] == "(" and cell[-1] == ")" and cell[1].isdigit():
            cell = "-" + cell[1:-1]
        elif cell[-1] == "-" and cell[0].isdigit():
            cell = "-" + cell[:-1]
    return re.sub(r"[^-+\d.,]", "", cell) if _SPACED_THOUSANDS.fullmatch(cell) else cell


def without_unit(cell: str) -> tuple[str, str | None]:
    """`12.5 mm` as its number and unit."""
    match = _WITH_UNIT.fullmatch(cell)
    return (match[1], match[2]) if match and is_unit(match[2]) else (cell, None)


def marks_of(cell: str) -> str:
    """The decimal marks under which a cell is a number: none, one, or both."""
    return "".join(mark for mark, written in _WRITTEN.items() if written.fullmatch(cell))


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks in use, going by the cells that can be read only one way."""
    return {marks for marks in map(marks_of, cells) if len(marks) == 1}


def is_ambiguous(cell: str) -> bool:
    """True of `1,234` and `1.234`."""
    return ("," in cell or "." in cell) and len(marks_of(cell)) == 2


def value_of(cell: str, mark: str) -> float:
    """A cell's number, NaN if it has none. `mark` is the decimal mark to assume where both would do."""
    marks = marks_of(cell)
    if not marks:
        return BOOLEANS.get(cell.lower(), math.nan)
    if (mark if mark in marks else marks) == ",":
        return float(cell.replace(".", "").replace(",", "."))
    return float(cell.replace(",", ""))
