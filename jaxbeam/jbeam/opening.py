"""Finds the vehicle that a path stands for, among a mod's files or in the game."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from . import limits
from .files import File, file_on_disk, is_jbeam, list_files, on_disk
from .game import Game, game_folder, open_game
from .mod import Mod
from .notes import Notes
from .overlay import laid_over
from .part_index import has_main_part
from .syntax import Object, parse


def open_mod(path: Path, config: str | None, common: Sequence[Path], game: Path | None, notes: Notes) -> Mod:
    """`config` serves to choose among several vehicles, as does a path that goes on inside a zip."""
    if not (found := on_disk(path)).exists():
        raise InputError("No such file or folder. Give a .jbeam file, a vehicle folder or a zip.", path)
    path, inner = found, "" if found == path else path.relative_to(found).as_posix()
    stock = open_game(folder) if (folder := game_folder(path, game)) else None
    if path.is_file() and path.suffix.lower() != ".zip":
        mod = Mod(path, {path.name: file_on_disk(path)}, "", (path.name,), (), single=True)
    else:
        mod = _vehicle_among(path, list_files(path, notes), inner, config, stock)
    mod = laid_over(replace(mod, name=_name(mod, config, stock)), common, stock, notes)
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


def _is_common(name: str) -> bool:
    return "common" in name.lower().split("/")[:-1]


def _name(mod: Mod, config: str | None, game: Game | None) -> str:
    """That of the vehicle's folder or, where it has none, of its file. A loose add-on's config tells it."""
    place = mod.path.resolve() / mod.folder
    if mod.single and place.parent.parent.name.lower() == "vehicles":
        place = place.parent
    name = place.stem if place.is_file() else place.name
    if game is None:
        return name
    if name.lower() in game.vehicles:
        return name.lower()
    if place.parent.name.lower() == "vehicles":
        return name
    models = _models_named(mod.path, mod.files, config, game)
    return models[0] if len(models) == 1 else name


def _models_named(path: Path, files: Mapping[str, File], config: str | None, game: Game) -> list[str]:
    """The stock cars that the config is for, or else the mod's configs."""
    configs = [file for name, file in files.items() if name.lower().endswith(".pc")]
    if config:
        given = [file_on_disk(one) for one in (path.parent / config, Path(config)) if one.is_file()]
        configs = [files[name] for name in _configs_called(config, files)] or given
    models = set()
    for file in configs:
        with suppress(InputError):  # a config's faults are told once it is in use
            if isinstance(root := parse(file.source()), Object):
                models.add(str(root.get("model")).lower())
    return sorted(models.intersection(game.vehicles))


def _configs_called(config: str, names: Iterable[str]) -> list[str]:
    ending = "/" + config.replace("\\", "/").lower().removesuffix(".pc") + ".pc"
    return [name for name in names if f"/{name}".lower().endswith(ending)]


def _vehicle_among(
    path: Path, files: Mapping[str, File], inner: str, config: str | None, game: Game | None
) -> Mod:
    jbeams = list(filter(is_jbeam, files))
    specific = [name for name in jbeams if not _is_common(name)]
    configs = [name for name in files if name.lower().endswith(".pc") and not _is_common(name)]
    if not specific and not (game and (jbeams or configs)):
        raise _no_vehicle(path, files, bool(jbeams), bool(configs))
    pattern = r"[^/]+/" if path.resolve().name.lower() == "vehicles" else r"(?i)(.*/)?vehicles/[^/]+/"
    folders = _folders(pattern, specific)
    if game and (folders or not specific):  # over a stock car, a config alone is a mod
        folders = _folders(pattern, [*specific, *configs])
    if not folders and (specific or configs):
        marks = [name for name in files if re.search(r"(?i)\.pc$|(^|/)info\.json$", name)]
        shared = posixpath.commonpath([posixpath.dirname(name) for name in (*specific, *marks)])
        folders = [shared + "/" if shared else ""]
    if game and (not folders or (inner and not _named(folders, inner))):
        folders += _stock_folders(path, files, inner, config, game)
    folder = _choose(path, files, folders, inner, config, game)
    common = sorted(filter(_is_common, jbeams), key=lambda name: not name.startswith(folder))
    return Mod(path, files, folder, tuple(n for n in specific if n.startswith(folder)), tuple(common))


def _no_vehicle(path: Path, files: Iterable[str], has_parts: bool, has_configs: bool) -> InputError:
    found = "are only common parts" if has_parts else "is no .jbeam file"
    message = f"There {found} here. Give a vehicle's folder or zip"
    if has_parts or has_configs:
        message += " or, for an add-on to a stock car, the game's folder with --game"
    elif path.is_dir() and (zips := [name for name in files if name.lower().endswith(".zip")]):
        message += f", such as {path / zips[0]}"
    return InputError(f"{message}.", path)


def _folders(pattern: str, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(match[0] for name in names if (match := re.match(pattern, name))))


def _named(folders: list[str], inner: str) -> list[str]:
    return [folder for folder in folders if f"/{folder}".lower().endswith(f"/{inner.lower()}/")]


def _stock_folders(
    path: Path, files: Mapping[str, File], inner: str, config: str | None, game: Game
) -> list[str]:
    """For a car that the mod has no folder for, as when all its parts are common ones."""
    if inner:
        return _named([f"vehicles/{name}/" for name in game.vehicles], inner)
    names = _models_named(path, files, config, game) or game.vehicles
    if len(names) != 1:
        raise InputError(
            'These common parts fit any car. Give a --config whose "model" names one, or give the car\'s '
            "zip in the game's content/vehicles as the model, and this as --common.",
            path,
        )
    return [f"vehicles/{names[0]}/"]


def _choose(
    path: Path,
    files: Mapping[str, File],
    folders: list[str],
    inner: str,
    config: str | None,
    game: Game | None,
) -> str:
    chosen = _named(folders, inner) if inner else folders
    if len(chosen) > 1 and config:
        holders = _configs_called(config, files)
        chosen = [folder for folder in chosen if any(name.startswith(folder) for name in holders)] or chosen
    if len(chosen) > 1:  # the other folders may hold only add-ons for stock vehicles
        mains = [name for name, file in files.items() if is_jbeam(name) and has_main_part(file)]
        chosen = [folder for folder in chosen if any(name.startswith(folder) for name in mains)] or chosen
    if len(chosen) > 1 and game:
        models = (config and _models_named(path, files, config, game)) or game.vehicles
        whole = [folder for folder in chosen if any(name.startswith(folder) for name in mains)]
        chosen = whole or [folder for folder in chosen if Path(folder).name.lower() in models] or chosen
    if len(chosen) != 1:
        problem = "holds several vehicles" if chosen else f'has no vehicle "{inner}"'
        options = ", ".join(f"{path}/{folder}".rstrip("/") for folder in chosen or folders)
        raise InputError(f"The mod {problem}. Name one of: {options}.", path)
    return chosen[0]
