"""Lays a mod over the game's files and further sources of parts, as the game does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from .files import File, is_jbeam, list_files
from .game import COMMON, Game, child
from .mod import Mod
from .notes import Notes
from .syntax import Place

_Files = Iterable[tuple[str, File]]
_IN_VEHICLE = re.compile(r"(?i)(?:.*/)?vehicles/([^/]+)/(.+)")


def laid_over(mod: Mod, common: Sequence[Path], game: Game | None, notes: Notes) -> Mod:
    """A file hides a later one of the same path. Parts are sought in the vehicle's folder, then in common."""
    beside = [] if common else list(_common_beside(mod.path, notes))
    layers = [*beside, *(item for path in common for item in _further(path, mod.name, notes))]
    if game is not None:
        layers += _for_vehicle((*game.files(mod.name, notes), *game.files(COMMON, notes)), mod.name)
        mod = _without_game_files(mod, game)
    stock = [(inner, file) for name, file in layers if (inner := _within(name, mod.name))]
    if stock:
        mod = _in_game_layout(mod)
    # A changed common file is copied into the vehicle's folder. In vehicles/common it would change every car.
    shared = [(_as_common(name), file) for name, file in layers if not _within(name, mod.name)]
    taken = {name.lower() for name in mod.files}
    taken |= {(mod.folder + _as_common(name)).lower() for name in mod.common}
    own, others = (_not_hidden(files, mod.folder, taken) for files in (stock, shared))
    inside = [name for name in mod.common if name.startswith(mod.folder)]
    searched = (*inside, *filter(is_jbeam, own), *mod.common[len(inside) :], *filter(is_jbeam, others))
    return replace(
        mod,
        outside=own | others,
        stock=tuple(own),
        common=searched,
        companions={mod.folder + _as_common(name) for name, _ in beside},
        game=game.folder if game else None,
    )


def _within(name: str, vehicle: str) -> str | None:
    match = _IN_VEHICLE.fullmatch(name)
    return match[2] if match and match[1].lower() == vehicle.lower() != COMMON else None


def _as_common(name: str) -> str:
    return "common/" + re.sub(r"(?i)^(.*?/)??common/", "", name)


def _not_hidden(files: _Files, folder: str, taken: set[str]) -> dict[str, File]:
    shown = {}
    for name, file in files:
        if (key := (folder + name).lower()) not in taken:
            taken.add(key)
            shown[folder + name] = file
    return shown


def _for_vehicle(files: _Files, vehicle: str) -> _Files:
    """All but the files of other vehicles."""
    wanted = (vehicle.lower(), COMMON)
    return (item for item in files if not (at := _IN_VEHICLE.fullmatch(item[0])) or at[1].lower() in wanted)


def _common_beside(path: Path, notes: Notes) -> Iterator[tuple[str, File]]:
    above = path.resolve().parent
    if path.is_dir() and above.name.lower() == "vehicles" and (folder := child(above, COMMON)):
        yield from ((f"{COMMON}/{name}", file) for name, file in list_files(folder, notes).items())


def _further(path: Path, vehicle: str, notes: Notes) -> Iterator[tuple[str, File]]:
    """The files of a folder or zip, and then those of the zips in that folder."""
    if not path.exists():
        raise InputError("No such folder or zip of common parts.", path)
    files = list_files(path, notes)
    yield from files.items()
    for name, file in files.items():
        if name.lower().endswith(".zip") and file.archive is None:
            try:
                yield from _for_vehicle(list_files(file.path, notes).items(), vehicle)
            except InputError as error:
                notes.warn(f"{error.message} The file is skipped.", Place(str(file.path)))


def _without_game_files(mod: Mod, game: Game) -> Mod:
    """A stock car is no mod, so it is not copied into the results."""
    theirs = [path.resolve() for path, name in game.sources.items() if name in (mod.name.lower(), COMMON)]
    if mod.path.resolve() in game.folder.resolve().parents:
        theirs.append(game.folder.resolve())
    paths = {file.path for file in mod.files.values()}
    stock = {path for path in paths if any(map(path.resolve().is_relative_to, theirs))}
    files = {name: file for name, file in mod.files.items() if file.path not in stock}
    own, common = (tuple(name for name in names if name in files) for names in (mod.own, mod.common))
    return replace(mod, files=files, own=own, common=common)


def _in_game_layout(mod: Mod) -> Mod:
    """Only the name of its folder ties an add-on to its car, so loose files are given that folder."""
    if mod.folder:
        return mod
    folder = f"vehicles/{mod.name}/"
    own, common = (tuple(folder + name for name in names) for names in (mod.own, mod.common))
    files = {folder + name: file for name, file in mod.files.items()}
    return replace(mod, files=files, folder=folder, own=own, common=common, single=False)
