"""Writes the values of `$variables` where a reload finds them."""

from collections.abc import Mapping

from ..errors import InputError
from .configs import is_slot_map
from .edit import Editor, spelt
from .loaded import Loaded
from .mod import Mod
from .syntax import Object, Source


def write_variables(loaded: Loaded, main_part: str, values: Mapping[str, float]) -> tuple[Mod, str | None]:
    """The edited mod, and the name of its config."""
    mod, editor = loaded.mod, Editor(add_lines=True)
    if loaded.config is not None:
        _edit_config(mod.root(loaded.config), values, editor)
    elif mod.single:
        _edit_defaults(loaded, values, editor)
    else:
        return _with_new_config(mod, main_part, values)
    return mod.edited(editor), loaded.config


def _edit_config(root: Object, values: Mapping[str, float], editor: Editor) -> None:
    if is_slot_map(root) and root.source:  # the old form has no room for variables
        editor.insert(root.source, root.start + 1, '"format":2, "parts":{')
        end = max(root.spans.values(), default=(0, root.start + 1))[1]
        editor.insert(root.source, end, f'}}, "vars":{spelt(dict(values))}')
    elif isinstance(root.get("vars"), Object):
        for name, value in values.items():
            editor.set(root["vars"], name, value)
    else:
        editor.set(root, "vars", dict(values))


def _edit_defaults(loaded: Loaded, values: Mapping[str, float], editor: Editor) -> None:
    for name, value in values.items():
        entry = loaded.declarations.get(name)
        if entry is None:
            message = (
                f'{name} has no default to write to. Declare it in a "variables" table, or use a config.'
            )
            raise InputError(message, loaded.mod.path)
        if "default" in entry.table.columns:
            editor.set(entry.cells, entry.table.columns["default"], value)


def _with_new_config(mod: Mod, main_part: str, values: Mapping[str, float]) -> tuple[Mod, str]:
    stem = "fitted"
    while mod.find(f"{mod.folder}{stem}.pc"):
        stem += "_2"
    model = mod.folder.rstrip("/").rpartition("/")[2] or mod.path.resolve().stem
    variables = ",\n".join(f"    {spelt(name)}:{spelt(value)}" for name, value in values.items())
    config = f"{mod.folder}{stem}.pc"
    texts = {
        config: f'{{\n  "format":2,\n  "model":{spelt(model)},\n  "mainPartName":{spelt(main_part)},\n'
        f'  "parts":{{}},\n  "vars":{{\n{variables}\n  }}\n}}\n'
    }
    editor = Editor(add_lines=True)
    if info := mod.find(mod.folder + "info.json"):
        editor.set(mod.root(info), "default_pc", stem)
    else:
        texts[mod.folder + "info.json"] = spelt({"default_pc": stem}) + "\n"
    new = {name: Source(text.encode(errors="surrogateescape"), name) for name, text in texts.items()}
    return mod.edited(editor).with_texts(new), config
