"""Changes values in parsed text and keeps every other byte."""

import json
import math
import re
from collections import defaultdict
from typing import Any

from .syntax import Array, Object, Source, Span

_FUSES = re.compile(r"[\w.#+-]{2}")


def spelt(value: Any) -> str:
    """A value as JBeam text. A float keeps every digit."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelt(key)}:{spelt(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(spelt, value)) + "]"
    if not isinstance(value, float):
        return json.dumps(value, ensure_ascii=False)
    if math.isinf(value):
        return '"FLT_MAX"' if value > 0 else '"MINUS_FLT_MAX"'
    return repr(float(value)).removesuffix(".0")


def written_text(container: Object | Array, key: Any) -> str | None:
    """The characters of one value in its file."""
    if container.source is None or key not in container.spans:
        return None
    return container.source.text[slice(*container.spans[key])]


class Editor:
    """Collects edits against the original offsets, so their order does not matter."""

    def __init__(self, add_lines: bool = False) -> None:
        self._add_lines = add_lines  # whether a new key may take a line of its own, like its neighbours
        self._replaced: dict[Source, dict[Span, str]] = defaultdict(dict)
        self._inserted: dict[Source, dict[int, str]] = defaultdict(lambda: defaultdict(str))

    def set(self, container: Object | Array, key: Any, value: Any) -> None:
        """Replaces a value, or adds a key that an object lacks. An equal number keeps its spelling."""
        if key not in container.spans:
            self.append(container, f"{spelt(key)}:{spelt(value)}")
        elif container.source and not _is_same_number(written_text(container, key), value):
            self._replaced[container.source][container.spans[key]] = spelt(value)

    def append(self, container: Object | Array, text: str) -> None:
        """Adds text after the last value."""
        if (source := container.source) is None:
            return
        last, end = max(container.spans.values(), default=(0, container.start + 1))
        separator = ", " if container.spans or end in self._inserted[source] else ""
        line_start = source.text.rfind("\n", max(container.start, 0), last)
        if self._add_lines and container.spans and line_start >= 0:
            line = source.text[line_start + 1 : last]
            line_end = "\r\n" if source.text[line_start - 1] == "\r" else "\n"
            separator = "," + line_end + line[: len(line) - len(line.lstrip(" \t"))]
        self.insert(source, end, separator + text)

    def insert(self, source: Source, offset: int, text: str) -> None:
        self._inserted[source][offset] += text

    def edited(self, source: Source) -> Source:
        """The file with its edits made; the same object if it has none."""
        insertions = {(offset, offset): text for offset, text in self._inserted[source].items()}
        if not (edits := sorted((self._replaced[source] | insertions).items())):
            return source
        pieces, done = [], 0
        for (begin, end), text in edits:
            pieces += [source.text[done:begin], text]
            done = end
        joined: list[str] = []
        for piece in filter(None, [*pieces, source.text[done:]]):
            # Commas are optional, so in [1-2] or ["a"3] a new number could run into its neighbour.
            joined += [" ", piece] if joined and _FUSES.match(joined[-1][-1] + piece[0]) else [piece]
        return Source("".join(joined).encode("utf-8", errors="surrogateescape"), source.name)


def _is_same_number(text: str | None, value: Any) -> bool:
    try:
        return not isinstance(value, bool) and float(text or "") == value
    except ValueError:
        return False
