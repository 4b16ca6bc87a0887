"""The files of a mod, whether it is a folder, a zip or a single .jbeam file."""

from __future__ import annotations

import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..errors import InputError
from . import limits
from .notes import Notes
from .syntax import Place, Source, checked_source

_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip. Nothing is read until it is opened."""

    path: Path
    size: int
    archive: zipfile.ZipFile | None = None
    member: str = ""

    @property
    def label(self) -> str:
        return f"{self.path}/{self.member}" if self.archive else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.archive.open(self.member) if self.archive else self.path.open("rb") as stream:
                yield stream
        except _UNREADABLE as error:
            raise InputError(f"Can't read the file: {error}.", self.label) from error

    def source(self) -> Source:
        with self.open() as stream:
            return checked_source(stream.read(limits.FILE_BYTES + 1), self.label)


def file_on_disk(path: Path) -> File:
    return File(path, path.stat().st_size)


def on_disk(path: Path) -> Path:
    """The path itself, or the zip that it goes on inside."""
    archives = (above for above in path.parents if above.suffix.lower() == ".zip" and above.is_file())
    return next(archives, path)


def is_jbeam(name: str) -> bool:
    return name.lower().endswith(".jbeam") and not posixpath.basename(name).startswith("._")


def list_files(path: Path, notes: Notes) -> dict[str, File]:
    """Every file of a folder or a zip by its relative path, the shallowest first."""
    files: dict[str, File] = {}
    for name, file in _walk(path, notes) if path.is_dir() else _members(path):
        files[name] = file
        if len(files) > limits.FILES:
            raise InputError(f"There are over {limits.FILES:,} files here. Name the vehicle's folder.", path)
    return dict(sorted(files.items(), key=lambda item: (item[0].count("/"), item[0].lower(), item[0])))


def _walk(root: Path, notes: Notes) -> Iterator[tuple[str, File]]:
    inside = root.resolve()
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        # An earlier result holds a second copy of every part.
        if here != root and "result.json" in names and "report.html" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (here / name for name in (*folders, *names)):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(inside):
                notes.warn("This link leads out of the mod's folder, so it is skipped.", Place(str(path)))
            elif path.is_file():
                yield path.relative_to(root).as_posix(), file_on_disk(path)


def _members(path: Path) -> Iterator[tuple[str, File]]:
    try:
        archive = zipfile.ZipFile(path)
    except (*_UNREADABLE, ValueError) as error:
        raise InputError(f"Can't open the zip: {error}. Download it again, or unpack it.", path) from error
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > min(limits.ZIP_BYTES, max(limits.VEHICLE_BYTES, limits.ZIP_RATIO * path.stat().st_size)):
        raise InputError(
            f"The zip would expand to {unpacked // limits.MEGABYTE:,} MB. The limit is {limits.ZIP_RATIO} "
            f"times its size, and {limits.ZIP_BYTES // limits.MEGABYTE:,} MB at most.",
            path,
        )
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        if name.startswith("/") or re.match("[A-Za-z]:", name) or ".." in name.split("/"):
            raise InputError(f"The entry {member.filename!r} leads out of the mod's folder.", path)
        if not name.endswith("/") and not name.startswith("__MACOSX/"):
            yield posixpath.normpath(name), File(path, member.file_size, archive, member.filename)
