"""Remembers where each key of a study stands in its file, so that any later message can name the line."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

Place = tuple[str | int, ...]  # such as ("experiment", 0, "sensor", 2, "beams")

_HEADER = re.compile(r"\s*(\[\[?)\s*([\w.\s-]+?)\s*\]\]?\s*(#.*)?$")
_KEY = re.compile(r"""\s*["']?([^\s"'=#.]+)["']?[\w.\s]*=""")


@dataclass(frozen=True)
class Source:
    """Empty for a study built in code. Two studies are equal wherever they came from."""

    file: Path | None = field(default=None, compare=False)
    lines: dict[Place, int] = field(default_factory=dict, compare=False, repr=False)

    def error(self, message: str, *place: str | int) -> InputError:
        """An error at that key or, if the file leaves the key out, at the table around it."""
        enclosing = (place[:length] for length in range(len(place), 0, -1))
        line = next((self.lines[prefix] for prefix in enclosing if prefix in self.lines), None)
        return InputError(message, self.file, line)

    @contextmanager
    def at(self, *place: str | int, about: str = "") -> Iterator[None]:
        """Gives this place to each `InputError` raised inside that names no file of its own."""
        try:
            yield
        except InputError as error:
            if error.file is not None:
                raise
            raise self.error(f"{about}: {error.message}" if about else error.message, *place) from None


def index_lines(text: str) -> dict[Place, int]:
    """The line of each table and key in valid TOML, which `tomllib` does not report."""
    lines: dict[Place, int] = {}
    entries: Counter[Place] = Counter()
    table: Place = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = ()
            names = [name.strip() for name in header[2].split(".")]
            for depth, name in enumerate(names, 1):
                table += (name,)
                lines.setdefault(table, number)
                if header[1] == "[[" and depth == len(names):
                    entries[table] += 1
                if entries[table]:
                    table += (entries[table] - 1,)
            lines[table] = number
        elif key := _KEY.match(line):
            lines.setdefault((*table, key[1]), number)
    return lines


def missing_file(key: str, path: Path) -> str:
    """The message for a path in a study that leads nowhere."""
    neighbours = sorted(entry.name for entry in path.parent.iterdir()) if path.parent.is_dir() else []
    return f"{key}: {path} does not exist. Paths are relative to the study.{suggest(path.name, neighbours)}"
