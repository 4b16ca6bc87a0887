"""Reads a study from TOML and writes one back."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import tomli_w
from pydantic import BaseModel, ValidationError

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from ..decoding import decode
from .schema import Study
from .selectors import spell
from .source import Place, Source, index_lines

FORMAT = 1
MAX_BYTES = 4_000_000
# In double quotes, TOML reads the "\t" of "logs\test.csv" as a tab.
_WINDOWS_PATH = str.maketrans({"\\": "/", "\t": "/t", "\n": "/n", "\r": "/r", "\b": "/b", "\f": "/f"})


def read_study(path: str | Path) -> Study:
    """The study as written, with its paths made absolute. Each key is checked on its own."""
    path = Path(path)
    text = _read_text(path)
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(str(error), text, path) from None
    except RecursionError:
        raise InputError("The study is nested too deeply.", path) from None
    source = Source(path, index_lines(text))
    version = tables.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        message = f"This study has format {version}, and this jaxbeam reads up to {FORMAT}. Upgrade jaxbeam."
        raise source.error(message, "format")
    try:
        study = Study.model_validate(tables)
    except ValidationError as error:
        message, place = _explain(error, tables)
        raise source.error(message, *place) from None
    folder = path.absolute().parent
    study = _with_paths(study, lambda given: folder / Path(str(given).translate(_WINDOWS_PATH)).expanduser())
    study._source = source
    return study


def study_to_toml(study: Study, folder: str | Path) -> str:
    """The text of a study to be saved in `folder`. Keys at their defaults are left out."""
    moved = _with_paths(study, lambda given: relative_path(given, Path(folder)))
    tables = moved.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return "\n".join(_table_lines({"format": FORMAT, **tables}, ())) + "\n"


def _read_text(path: Path) -> str:
    if path.is_dir():
        hint = f" Did you mean {path / 'study.toml'}?" if (path / "study.toml").is_file() else ""
        raise InputError(f"This is a folder, not a study file.{hint}", path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"The study can't be read: {error.strerror}.", path) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"This is too large for a study: the limit is {MAX_BYTES // 10**6} MB.", path)
    decoded = decode(data)
    if decoded is None:
        raise InputError("This is not a text file. A study is TOML.", path)
    return re.sub(r"\r+\n?", "\n", decoded[0]).replace("\xa0", " ")


def _syntax_error(complaint: str, text: str, path: Path) -> InputError:
    found = re.search(r" \(at line (\d+), column (\d+)\)", complaint)
    if not found:
        return InputError(f"This is not valid TOML: {complaint}.", path)
    line = text.split("\n")[int(found[1]) - 1]
    hint = ""
    if "\\" in line:
        hint = " Write a Windows path with forward slashes, or in single quotes."
    elif re.search("[“”‘’]", line):
        hint = " Use straight quotes."
    elif re.search(r"=\s*-?\d+,\d", line):
        hint = " Write numbers with a decimal point and no thousands separator."
    elif re.search(r"=\s*[A-Za-z$]", line) and "Invalid value" in complaint:
        hint = " Text goes in quotes, and true and false are lower case."
    message = f"This is not valid TOML: {complaint[: found.start()]}.{hint}"
    return InputError(message, path, int(found[1]), int(found[2]))


def _explain(error: ValidationError, tables: dict[str, Any]) -> tuple[str, Place]:
    """One of pydantic's complaints in the study's own words. A misspelt key comes first: it causes others."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    first = faults[0]
    place, value = _locate(tables, first["loc"])
    names = [step for step in place if isinstance(step, str)]
    if first["type"] == "extra_forbidden":
        return _unknown_key(names[-1], names[:-1]), place
    if first["type"] == "missing" and isinstance(value, dict):
        return f'{_heading(names)} needs the key "{first["loc"][-1]}".', place
    if first["type"] == "list_type" and isinstance(value, dict):
        return f"Write [[{'.'.join(names)}]] with double brackets: a study can have several.", place
    if first["type"] == "value_error":
        return str(first["msg"]).removeprefix("Value error, "), place
    same = [fault for fault in faults if _locate(tables, fault["loc"])[0] == place]
    wanted = " or ".join(dict.fromkeys(_wanted(fault) for fault in same))
    hint = suggest(value, re.findall("'([^']+)'", wanted), listing=False) if isinstance(value, str) else ""
    return f"{names[-1]} should be {wanted}, not {spell(value)}.{hint}", place


def _wanted(fault: Any) -> str:
    if fault["type"] in ("missing", "too_long", "tuple_type"):
        key = next(step for step in reversed(fault["loc"]) if isinstance(step, str) and "[" not in step)
        return f"a list of {'three' if key in ('wind', 'velocity', 'position') else 'two'} numbers"
    if fault["type"] in ("model_type", "dict_type"):
        return "a table"
    if fault["type"] in ("path_type", "string_type"):
        return "text in quotes"
    return str(fault["msg"].removeprefix("Input should be ").split(", unable")[0].replace("a valid ", "a "))


def _locate(tables: Any, steps: Sequence[str | int]) -> tuple[Place, Any]:
    """The part of an error's location that is in the file, and what stands there."""
    place: Place = ()
    for step in steps:
        in_list = isinstance(tables, list) and isinstance(step, int) and step < len(tables)
        if in_list or (isinstance(tables, dict) and step in tables):
            place, tables = (*place, step), tables[step]
    return place, tables


def _heading(names: Sequence[str]) -> str:
    return f"[{'.'.join(names)}]" if names else "the study"


def _unknown_key(key: str, names: Sequence[str]) -> str:
    tables = dict(_keys_by_table(Study, ()))
    message = f'Unknown key "{key}" in {_heading(names)}.'
    hint = suggest(
        key, tables.get(tuple(names), ()), listing=not any(key in keys for keys in tables.values())
    )
    homes = [
        _heading(table) if table else "the top of the file" for table, keys in tables.items() if key in keys
    ]
    return message + hint + (f" It belongs in {' or '.join(homes[:3])}." if homes else "")


def _keys_by_table(
    table: type[BaseModel], names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    fields = {field.alias or name: field for name, field in table.model_fields.items()}
    yield names, list(fields)
    for key, field in fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys_by_table(kind, (*names, key))


def _with_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, list):
        return [_with_paths(item, change) for item in value]
    if isinstance(value, BaseModel):
        given = value.model_fields_set
        return value.model_copy(update={name: _with_paths(getattr(value, name), change) for name in given})
    return value


def relative_path(path: Path, folder: Path) -> Path:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:  # on another Windows drive
        return path.resolve()


def _table_lines(table: dict[str, Any], names: tuple[str, ...]) -> Iterator[str]:
    """Laid out as people write studies: a heading for each table, and short values on one line."""
    headed = {
        key: value
        for key, value in table.items()
        if (isinstance(value, dict) and not names)
        or (isinstance(value, list) and value and isinstance(value[0], dict))
    }
    yield from (f"{key} = {inline(value)}" for key, value in table.items() if key not in headed)
    for key, value in headed.items():
        heading = f"[{'.'.join([*names, key])}]"
        for entry in value if isinstance(value, list) else [value]:
            yield from ("", f"[{heading}]" if isinstance(value, list) else heading)
            yield from _table_lines(entry, (*names, key))


def inline(value: Any) -> str:
    """A value as TOML on one line."""
    if isinstance(value, dict):
        keys = (tomli_w.dumps({key: 0}).removesuffix(" = 0\n") for key in value)
        pairs = (f"{key} = {inline(item)}" for key, item in zip(keys, value.values(), strict=True))
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
