"""A mod with some files rewritten. The rest stay where they are until they are copied."""

import difflib
import filecmp
import os
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, groupby, islice
from pathlib import Path
from typing import IO

from ..errors import InputError
from ..staging import staging
from .files import File
from .game import refuse_inside
from .side_effects import Listener
from .strays import strays
from .syntax import Source, printable

_NO_LINE_END = "\n\\ No newline at end of file\n"
_DEFLATED = (".jbeam", ".pc", ".json", ".lua")  # textures and meshes would take many times as long as a copy


@dataclass(frozen=True)
class WrittenModel:
    """Names are relative paths. `path` and `config` are what to load from the folder it is written to."""

    files: Mapping[str, File | bytes]  # bytes for those that changed or are new
    patch: str  # a unified diff with the files' own line ends, and stray bytes as surrogates
    path: str
    config: str | None
    inputs: frozenset[Path]
    vehicle: str = "vehicle"  # the name of its folder in the game
    game: Path | None = None  # the game's folder, if the files are laid over it

    @property
    def diff(self) -> str:
        """The patch as text to show."""
        return re.sub(r"\r\n?", "\n", printable(self.patch).replace(_NO_LINE_END, "\n"))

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

    def as_mod(self) -> "WrittenModel":
        """The same files where the game looks for them: the vehicle in vehicles/NAME/, and no strays."""
        single = self.path in self.files
        folder = "" if single or self.path == "." else f"{self.path}/"
        home = f"vehicles/{self.vehicle}/"
        if laid_out := re.fullmatch(r"(?i)(.*/)?vehicles/[^/]+/", folder):
            moves = {folder: home, laid_out[1] or "": ""}
        else:  # other folders of parts, such as common, go beside it
            above = re.sub(r"[^/]+/$", "", folder)
            parts = (name.removeprefix(above) for name in self.files if name.lower().endswith(".jbeam"))
            beside = {name.partition("/")[0] for name in parts if "/" in name}
            moves = {folder: home} | {f"{above}{one}/": f"vehicles/{one}/" for one in beside if folder}

        def moved(name: str) -> str:
            return next(
                (new + name.removeprefix(old) for old, new in moves.items() if name.startswith(old)), name
            )

        files = {moved(name): content for name, content in self.files.items()}
        origins = {moved(name): name for name in self.files}
        for name in strays(origins, lambda name: self.read(origins[name])) - {moved(self.path)}:
            del files[name]
        return replace(self, files=files, path=moved(self.path) if single else home.rstrip("/"))

    def write_to(self, folder: str | Path, listener: Listener | None = None) -> None:
        """Writes all the files or none. One that is in the way is kept, as NAME.earlier-1."""
        self._write(Path(folder), {name: partial(self.copy_file, name) for name in self.files}, listener)

    def write_zip(self, path: str | Path) -> None:
        self._write(Path(path).parent, {Path(path).name: self.copy_as_zip})

    def _write(
        self, folder: Path, writers: Mapping[str, Callable[[Path], None]], listener: Listener | None = None
    ) -> None:
        self._refuse_inputs([folder / name for name in writers])
        with staging(folder) as stage:
            moves, kept = [], []
            for name, writer in writers.items():
                new, target = stage.add(writer), folder / name
                if target.is_dir():
                    raise InputError("This is a folder, so a file can't take its name.", target)
                if not target.exists():
                    moves.append((new, target))
                elif not filecmp.cmp(new, target, shallow=False):
                    names = (Path(f"{target}.earlier-{number}") for number in count(1))
                    kept.append((target, next(path for path in names if not os.path.lexists(path))))
                    moves.append((new, target))
            stage.commit([*kept, *moves])
        warn = listener.warn if listener else partial(warnings.warn, stacklevel=3)
        for target, aside in kept:
            warn(f"The file that was at {target} is now {aside}.")

    def copy_file(self, name: str, path: Path) -> None:
        with path.open("wb") as stream:
            self._copy(name, stream)

    def copy_as_zip(self, path: Path) -> None:
        """Entries have no date, so the same files always give the same bytes."""
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in sorted(self.files.items()):
                entry = zipfile.ZipInfo(name.encode(errors="surrogateescape").decode(errors="replace"))
                entry.file_size = len(content) if isinstance(content, bytes) else content.size
                entry.external_attr = 0o100644 << 16  # a plain file that all may read
                if name.lower().endswith(_DEFLATED):
                    entry.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(entry, "w") as stream:
                    self._copy(name, stream)

    def _copy(self, name: str, target: IO[bytes]) -> None:
        if isinstance(content := self.files[name], bytes):
            target.write(content)
        else:
            with content.open() as stream:
                shutil.copyfileobj(stream, target)

    def _refuse_inputs(self, targets: list[Path]) -> None:
        for target in targets:
            refuse_inside(self.game, target)
        if existing := [target.resolve() for target in targets if target.exists()]:
            for clash in sorted({path.resolve() for path in self.inputs}.intersection(existing)):
                raise InputError("This would overwrite an input. Choose another output folder.", clash)


def unified_diff(name: str, before: Source | None, after: Source) -> str:
    old, new = _lines(before) if before else [], _lines(after)
    # difflib takes quadratic time on many scattered changes, and edits to rows keep every line in place.
    hunks = _hunks(old, new) if len(old) == len(new) else islice(difflib.unified_diff(old, new, n=1), 2, None)
    end = "\t\n" if " " in name else "\n"  # without the tab, patch ends a name at its first space
    header = (f"--- a/{name}{end}" if before else "--- /dev/null\n", f"+++ b/{name}{end}")
    lines = (line if line.endswith("\n") else line + _NO_LINE_END for line in hunks)
    return "".join((*header, *lines))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The differences between lines that correspond one to one, with a line of context."""
    changed = [before != after for before, after in zip(old, new, strict=True)]
    for shown, group in groupby(range(len(old)), lambda line: any(changed[max(line - 1, 0) : line + 2])):
        if shown:
            lines = list(group)
            yield f"@@ -{lines[0] + 1},{len(lines)} +{lines[0] + 1},{len(lines)} @@\n"
            for differs, numbers in groupby(lines, changed.__getitem__):
                run = list(numbers)
                yield from (("-" if differs else " ") + old[line] for line in run)
                yield from ("+" + new[line] for line in run if differs)


def _lines(source: Source) -> list[str]:
    """As patch counts them: each ends at a line feed, and keeps it."""
    return re.findall(r"[^\n]*\n|[^\n]+", source.text)
