"""A vehicle's files, from its mod and from what the mod is laid over."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from . import limits
from .edit import Editor
from .files import File, file_on_disk
from .part_index import PartIndex
from .syntax import Array, Object, Place, Source, parse, place


@dataclass(frozen=True)
class Mod:
    """A vehicle's files. Those from elsewhere are named by where a copy would go in the mod."""

    path: Path
    files: Mapping[str, File]
    folder: str  # the vehicle's folder within `files`, with its final slash
    own: tuple[str, ...]  # the vehicle's .jbeam files
    common: tuple[str, ...]  # .jbeam files that supply missing parts, the first winning
    outside: dict[str, File] = field(default_factory=dict)
    companions: set[str] = field(default_factory=set)  # outside files that a reload could not find
    single: bool = False  # one .jbeam file rather than a folder
    name: str = ""  # of the vehicle's folder in the game
    game: Path | None = None
    stock: tuple[str, ...] = ()  # the outside files that are in the folder of the same vehicle
    stand_in_wheels: bool = False  # whether missing stock wheels are made up
    sources: dict[str, Source] = field(default_factory=dict)  # the files read so far
    _roots: dict[Source, Object | Array] = field(default_factory=dict)
    _indexes: dict[tuple[str, ...], PartIndex] = field(default_factory=dict)  # shared with edited copies

    @cached_property
    def index(self) -> PartIndex:
        """Of the `common` files."""
        if self.common not in self._indexes:
            self._indexes[self.common] = PartIndex((name, self.file(name)) for name in self.common)
        return self._indexes[self.common]

    def file(self, name: str) -> File:
        return self.files.get(name) or self.outside[name]

    def source(self, name: str) -> Source:
        if name not in self.sources:
            self.sources[name] = self.file(name).source()
        return self.sources[name]

    def legible_text(self, name: str) -> str:
        """What can be made out in a broken file. Without its zeros, UTF-16 shows its names."""
        try:
            with self.file(name).open() as stream:
                return stream.read(limits.FILE_BYTES).replace(b"\0", b"").decode(errors="replace")
        except (InputError, OSError):
            return ""

    def root(self, name: str) -> Object:
        source = self.source(name)
        if source not in self._roots:
            self._roots[source] = parse(source)
        if not isinstance(root := self._roots[source], Object):
            raise InputError('Expected an object, { "name": ... }, but found a list.', *place(root))
        return root

    def with_texts(self, texts: Mapping[str, Source]) -> Mod:
        """The mod as it would be with these files rewritten."""
        return replace(self, sources={**self.sources, **texts}, _roots=dict(self._roots))

    def edited(self, editor: Editor) -> Mod:
        return self.with_texts({name: editor.edited(source) for name, source in self.sources.items()})

    def find(self, name: str) -> str | None:
        """A file's listed name. As on Windows, letter case need not match."""
        if name in self.files or name in self.outside:
            return name
        return next((known for known in (*self.files, *self.outside) if known.lower() == name.lower()), None)

    def included(self, name: str, where: Place) -> Source:
        """The file that an `include` names, relative to the including file, the vehicle or the mod."""
        wanted = name.replace("\\", "/")
        beside = [posixpath.dirname(key) for key, source in self.sources.items() if source.name == where.file]
        paths = [posixpath.join(folder, wanted) for folder in (*beside, self.folder, "")]
        if in_vehicle := re.fullmatch(r"/?vehicles/([^/.][^/]*)/(.+)", wanted):
            paths += [f"{self.folder}../{in_vehicle[1]}/{in_vehicle[2]}"]
            paths += [self.folder + ("common/" if in_vehicle[1] == "common" else "") + in_vehicle[2]]
        inside = [path for path in map(posixpath.normpath, paths) if not re.match(r"/|\.\.(/|$)|\w:", path)]
        for path in inside:
            if self.single and _is_file_within(self.path.parent, path):
                self.outside[path] = file_on_disk(self.path.parent / path)
                self.companions.add(path)
            if found := self.find(path):
                return self.source(found)
        problem = "is not in the mod" if inside else "leads out of the mod's folder"
        raise InputError(f'The include "{name}" {problem}. Put the file in the vehicle\'s folder.', *where)


def _is_file_within(folder: Path, name: str) -> bool:
    try:
        return (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError):
        return False
