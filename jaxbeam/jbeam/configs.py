"""Reads a .pc file: which part goes in each slot, and the values of variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..suggestions import suggest
from .files import file_on_disk
from .mod import Mod
from .notes import Notes
from .syntax import Object, Place, place

_SECTIONS = ("parts", "partsTree", "vars")


@dataclass(frozen=True)
class Config:
    parts: Mapping[str, Any] = field(default_factory=dict)  # by slot name, or by path: "/slot/slot/"
    variables: Object = field(default_factory=Object)
    main: str | None = None
    where: Place = field(default_factory=Place)


def is_slot_map(root: Object) -> bool:
    """Whether a config has the old form, in which the whole file maps slots to parts."""
    return "format" not in root and not any(isinstance(root.get(key), dict) for key in _SECTIONS)


def config_from(root: Object) -> Config:
    where = Place(place(root).file)
    if is_slot_map(root):
        return Config(root, where=where)
    parts, tree, variables = (root[key] if isinstance(root.get(key), dict) else Object() for key in _SECTIONS)
    main = root.get("mainPartName") or tree.get("chosenPartName")
    return Config({**_paths(tree, "/"), **parts}, variables, main if isinstance(main, str) else None, where)


def _paths(tree: Mapping[str, Any], path: str) -> dict[str, Any]:
    choices = {}
    children = tree.get("children")
    for slot, child in children.items() if isinstance(children, dict) else ():
        if isinstance(child, dict):
            choices[f"{path}{slot}/"] = child.get("chosenPartName")
            choices.update(_paths(child, f"{path}{slot}/"))
    return choices


def configs_in(mod: Mod) -> list[str]:
    names = (*mod.files, *mod.stock)
    return [name for name in names if name.startswith(mod.folder) and name.lower().endswith(".pc")]


def find_config(mod: Mod, config: str | None, notes: Notes) -> str | None:
    """The name in the mod of the config asked for, or else of the one that info.json makes the default."""
    present = configs_in(mod)
    short = [name.removeprefix(mod.folder) for name in present]
    if config is None:
        default = _default_config(mod, notes)
        if mod.stock and mod.find(mod.folder + "info.json") not in mod.files:
            default = _add_ons_config(mod, default, notes)
        if default is None and present:
            notes.warn(
                f"No config is chosen, so each slot has its default. There is: {', '.join(short[:12])}."
            )
        return default
    for name in (config.replace("\\", "/"), config.replace("\\", "/") + ".pc"):
        if found := mod.find(mod.folder + name) or next((n for n in present if n.endswith("/" + name)), None):
            return found
        if found := mod.find(name):
            return found
    for path in (mod.path.parent / config, Path(config)):
        if path.is_file():
            return _adopt(mod, path)
    raise InputError(f'There is no config "{config}".{suggest(config, short)}', mod.path)


def _add_ons_config(mod: Mod, default: str | None, notes: Notes) -> str | None:
    """The stock car's default config has none of an add-on's parts, so the add-on's only config beats it."""
    own = [name for name in configs_in(mod) if name in mod.files]
    if not own or default in own:
        return default
    names = ", ".join(name.removeprefix(mod.folder) for name in own[:12])
    if len(own) == 1:
        notes.warn(f"No config is chosen, so the add-on's own is used: {names}.")
        return own[0]
    if default:
        notes.warn(f"No config is chosen, so the stock car's default is used. The add-on has: {names}.")
    return default


def _adopt(mod: Mod, path: Path) -> str:
    """Names a config that was given by its path on disk."""
    for name, file in mod.files.items():
        if file.path.name == path.name and file.path.samefile(path):
            return name
    name = mod.folder + path.name
    while mod.find(name):
        name = f"{name.removesuffix('.pc')}_2.pc"
    mod.outside[name] = file_on_disk(path)
    mod.companions.add(name)
    return name


def _default_config(mod: Mod, notes: Notes) -> str | None:
    if (info := mod.find(mod.folder + "info.json")) is None:
        return None
    try:
        root = mod.root(info)
    except InputError as error:
        notes.warn(f"{error.message} The file is skipped.", Place(str(error.file), error.line))
        if configs_in(mod) and "default_pc" in mod.legible_text(info):
            notes.lose("its default config", error)
        return None
    if not isinstance(name := root.get("default_pc"), str) or not name:
        return None
    found = mod.find(f"{mod.folder}{name.removesuffix('.pc')}.pc")
    if found is None:
        notes.warn(f'The default config "{name}" is not in the folder.', place(root, "default_pc"))
    return found
