"""A mod with some files rewritten. The rest stay where they are until they are copied."""

import difflib
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import IO

from ..errors import InputError
from .files import File
from .syntax import Source, printable


@dataclass(frozen=True)
class WrittenModel:
    """Names are relative paths. `path` and `config` are what to load from the folder it is written to."""

    files: Mapping[str, File | bytes]  # bytes for those that changed or are new
    diff: str
    path: str
    config: str | None
    inputs: frozenset[Path]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.files)

    @property
    def changed(self) -> tuple[str, ...]:
        return tuple(name for name, content in self.files.items() if isinstance(content, bytes))

    def read(self, name: str) -> bytes:
        if isinstance(content := self.files[name], bytes):
            return content
        with content.open() as stream:
            return stream.read()

    def write_to(self, folder: str | Path) -> None:
        targets = {name: Path(folder) / name for name in self.files}
        self._refuse_inputs(list(targets.values()))
        for name, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as stream:
                self._copy(name, stream)

    def write_zip(self, path: str | Path) -> None:
        self._refuse_inputs([Path(path)])
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in self.files:
                with archive.open(name, "w") as stream:
                    self._copy(name, stream)

    def _copy(self, name: str, target: IO[bytes]) -> None:
        if isinstance(content := self.files[name], bytes):
            target.write(content)
        else:
            with content.open() as stream:
                shutil.copyfileobj(stream, target)

    def _refuse_inputs(self, targets: list[Path]) -> None:
        if existing := [target.resolve() for target in targets if target.exists()]:
            for clash in sorted({path.resolve() for path in self.inputs}.intersection(existing)):
                raise InputError("This would overwrite an input. Choose another output folder.", clash)


def unified_diff(name: str, before: Source | None, after: Source) -> str:
    old, new = _lines(before) if before else [], _lines(after)
    # difflib takes quadratic time on many scattered changes, and edits to rows keep every line in place.
    hunks = (
        _hunks(old, new)
        if len(old) == len(new)
        else islice(difflib.unified_diff(old, new, n=1, lineterm=""), 2, None)
    )
    header = (f"--- a/{name}" if before else "--- /dev/null", f"+++ b/{name}")
    return "".join(line + "\n" for line in (*header, *hunks))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The differences between lines that correspond one to one, with a line of context."""
    changed = [before != after for before, after in zip(old, new, strict=True)]
    for shown, group in groupby(range(len(old)), lambda line: any(changed[max(line - 1, 0) : line + 2])):
        if shown:
            lines = list(group)
            yield f"@@ -{lines[0] + 1},{len(lines)} +{lines[0] + 1},{len(lines)} @@"
            for differs, numbers in groupby(lines, changed.__getitem__):
                run = list(numbers)
                yield from (("-" if differs else " ") + old[line] for line in run)
                yield from ("+" + new[line] for line in run if differs)


def _lines(source: Source) -> list[str]:
    return re.split(r"\r\n?|\n", printable(source.text).removesuffix("\n").removesuffix("\r"))
