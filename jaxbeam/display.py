"""Tables of text, for a terminal and for a notebook. Users' text stays text in both."""

import re
from collections.abc import Collection, Sequence
from html import escape

from rich.cells import cell_len

Rows = Sequence[Sequence[str]]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # or a notebook typesets what stands between two $variables


def printable(text: str) -> str:
    """Without what would send commands to a terminal, or could not be encoded."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n"))


def text_table(rows: Rows, right: Collection[int] = ()) -> list[str]:
    """Lines whose columns are never wrapped or cut. `right` has the places of those that hold numbers."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - cell_len(cell))
        return gap + cell if place in right else cell + gap

    return ["  ".join(padded(place, cell) for place, cell in enumerate(row)).rstrip() for row in rows]


def html_text(text: str, tag: str = "p") -> str:
    return f'<{tag} class="{_NO_MATHS}">{escape(printable(text))}</{tag}>'


def html_table(rows: Rows, right: Collection[int] = ()) -> str:
    """The first row is the header."""

    def line(row: Sequence[str], tag: str) -> str:
        sides = ("right" if place in right else "left" for place in range(len(row)))
        cells = (
            f'<{tag} style="text-align:{side}">{escape(printable(cell))}</{tag}>'
            for side, cell in zip(sides, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f'<table class="{_NO_MATHS}"><thead>{line(rows[0], "th")}</thead><tbody>{body}</tbody></table>'
