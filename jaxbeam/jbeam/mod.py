"""Finds a vehicle among a mod's files, and serves its parts."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from . import limits
from .edit import Editor
from .files import File, file_on_disk, list_files
from .notes import Notes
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
    stand_in_wheels: bool = False  # whether missing stock wheels are made up
    sources: dict[str, Source] = field(default_factory=dict)  # the files read so far
    _roots: dict[Source, Object | Array] = field(default_factory=dict)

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


def open_mod(path: Path, config: str | None, common: Sequence[Path], notes: Notes) -> Mod:
    """`config` serves to choose among several vehicles, as does a path that goes on inside a zip."""
    inner = ""
    if not path.exists():
        archive = next((parent for parent in path.parents if parent.is_file()), None)
        if archive is None or archive.suffix.lower() != ".zip":
            raise InputError("No such file or folder. Give a .jbeam file, a vehicle folder or a zip.", path)
        path, inner = archive, path.relative_to(archive).as_posix()
    if path.is_file() and path.suffix.lower() != ".zip":
        mod = Mod(path, {path.name: file_on_disk(path)}, "", (path.name,), (), single=True)
    else:
        mod = _vehicle_among(path, list_files(path, notes), inner, config)
    sibling = path.resolve().parent / "common"
    for source in common:
        if not source.exists():
            raise InputError("No such folder or zip of common parts.", source)
        mod = _with_common(mod, list_files(source, notes))
    if not common and path.is_dir() and sibling.parent.name.lower() == "vehicles" and sibling.is_dir():
        mod = _with_common(mod, list_files(sibling, notes))
        mod.companions.update(mod.outside)
    _check_size(mod, mod.own, limits.VEHICLE_BYTES)
    _check_size(mod, mod.common, limits.COMMON_BYTES)
    return mod


def _check_size(mod: Mod, names: Iterable[str], total: int) -> None:
    files = [mod.file(name) for name in names]
    for file in files:
        if file.size > limits.FILE_BYTES:
            limit = limits.FILE_BYTES // limits.MEGABYTE
            raise InputError(f"The file is over the limit of {limit} MB.", file.label)
    if sum(file.size for file in files) > total:
        raise InputError(f"The .jbeam files are over the limit of {total // limits.MEGABYTE} MB.", mod.path)


def _is_jbeam(name: str) -> bool:
    return name.lower().endswith(".jbeam") and not posixpath.basename(name).startswith("._")


def _is_common(name: str) -> bool:
    return "common" in name.lower().split("/")[:-1]


def _with_common(mod: Mod, files: Mapping[str, File]) -> Mod:
    outside = {}
    for name, file in files.items():
        copy = mod.folder + "common/" + re.sub(r"(?i)^(.*/)?common/", "", name)
        if copy not in mod.files and copy not in mod.outside:
            outside[copy] = file
    return replace(mod, outside=mod.outside | outside, common=(*mod.common, *filter(_is_jbeam, outside)))


def _vehicle_among(path: Path, files: Mapping[str, File], inner: str, config: str | None) -> Mod:
    jbeams = list(filter(_is_jbeam, files))
    specific = [name for name in jbeams if not _is_common(name)]
    if not specific:
        found = "are only common parts" if jbeams else "is no .jbeam file"
        raise InputError(f"There {found} here. Give a vehicle's folder or zip.", path)
    pattern = r"[^/]+/" if path.resolve().name.lower() == "vehicles" else r"(?i)(.*/)?vehicles/[^/]+/"
    folders = list(dict.fromkeys(match[0] for name in specific if (match := re.match(pattern, name))))
    if not folders:
        marks = [name for name in files if re.search(r"(?i)\.pc$|(^|/)info\.json$", name)]
        shared = posixpath.commonpath([posixpath.dirname(name) for name in (*specific, *marks)])
        folders = [shared + "/" if shared else ""]
    folder = _choose(path, files, folders, inner, config)
    common = sorted(filter(_is_common, jbeams), key=lambda name: not name.startswith(folder))
    return Mod(path, files, folder, tuple(n for n in specific if n.startswith(folder)), tuple(common))


def _choose(path: Path, files: Mapping[str, File], folders: list[str], inner: str, config: str | None) -> str:
    chosen = [folder for folder in folders if not inner or f"/{folder}".endswith(f"/{inner}/")]
    if len(chosen) > 1 and config:
        ending = "/" + config.replace("\\", "/").removesuffix(".pc") + ".pc"
        holders = [name for name in files if f"/{name}".endswith(ending)]
        chosen = [folder for folder in chosen if any(name.startswith(folder) for name in holders)] or chosen
    if len(chosen) > 1:  # the other folders may hold only add-ons for stock vehicles
        chosen = [folder for folder in chosen if _has_main_part(files, folder)] or chosen
    if len(chosen) != 1:
        problem = "holds several vehicles" if chosen else f'has no vehicle "{inner}"'
        options = ", ".join(f"{path}/{folder}".rstrip("/") for folder in chosen or folders)
        raise InputError(f"The mod {problem}. Name one of: {options}.", path)
    return chosen[0]


def _has_main_part(files: Mapping[str, File], folder: str) -> bool:
    texts = (
        file.source().text for name, file in files.items() if name.startswith(folder) and _is_jbeam(name)
    )
    return any(re.search(r'slotType"?\s*[:=][\s\[]*"main"', text) for text in texts)
