"""Racelogic's .vbo logs: sections in brackets, then numbers between spaces."""

import re
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .cells import Body, build_table
from .delimited import read_body, read_head
from .layout import Layout
from .names import split_unit, trailing_unit
from .stamps import unpacked
from .table import Table

_STANDARD_UNITS = {"heading": "deg", "height": "m", "lat": "arcmin", "long": "arcmin"}


def read_vbox(path: Path) -> Table:
    lines, encoding = read_head(path)
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for line in map(str.strip, lines):
        if line.startswith("[") and line.endswith("]"):
            section = sections[line[1:-1].lower()] = []
        else:
            section.append(line)
    described = [line for line in sections.get("header", []) if line]
    names = " ".join(sections.get("column names", [])).split() or described
    if not names or not any(sections.get("data", [])):
        raise InputError("no [column names] or no [data]. Save the file again from VBOX Tools", path)
    skip = [line.strip().lower() for line in lines].index("[data]") + 1
    rows = [line.split() for line in sections["data"]]
    if len(names) != len(next(filter(None, rows))) == len(described):  # a name with a space in it
        names = described
    body = read_body(path, encoding, " ", rows, skip, len(names))
    _check_widths(path, body, len(names))
    units = _units(names, described, sections.get("channel units", []))
    for index, name in enumerate(names):
        if name.lstrip("_").lower() == "velocity":
            units[index] = _speed_unit(name, described) or units[index] or "km/h"
    table = build_table(path, Layout(0, names, units), body)
    for channel in table.channels:
        if channel.name.lower() == "time":
            channel.values, channel.unit, channel.stamped = unpacked(channel.values), "s", True
    return table


def _check_widths(path: Path, body: Body, names: int) -> None:
    """A cell that is missing leaves no trace between spaces, so the rest would take the wrong names."""
    cells = np.zeros(len(body.lines), int)
    for number, column in enumerate(body.columns, 1):
        cells[column == column] = number
    first = body.columns[0]
    is_sample = (
        np.array([not str(cell)[0].isalpha() for cell in first]) if first.dtype == object else cells > 0
    )
    # A last column of NaN reads as a short row, so the file's own line decides.
    suspects = set(body.lines[is_sample & (cells != names)].tolist())
    if not suspects:
        return
    with path.open(encoding="ascii", errors="ignore") as file:
        for line, text in enumerate(file, 1):
            if line in suspects and (count := len(text.replace("\0", "").split())) != names:
                if line == body.lines[-1] and count < names:  # the logger lost power
                    body.keep(body.lines != line)
                    return
                raise InputError(
                    f"[column names] has {names} names, but this row has {count} cells. "
                    "Make the names match the cells, or save the file again from VBOX Tools",
                    path,
                    line,
                )


def _speed_unit(name: str, described: list[str]) -> str | None:
    """What [header] says after the speed's name, wherever its line stands."""
    said = (re.fullmatch(rf"{name}\b\s*(?!\s|quality)(.*)", line, re.IGNORECASE) for line in described)
    ending = next((match[1] for match in said if match), "")
    return split_unit(ending)[1] or ending or None


def _units(names: list[str], described: list[str], listed: list[str]) -> list[str]:
    """Standard channels end their description in a unit. [channel units] lists those of the others."""
    described = described if len(described) == len(names) else names
    units = [
        (trailing_unit(text) if " " in text else None) or _STANDARD_UNITS.get(name.lstrip("_"), "")
        for name, text in zip(names, described, strict=True)
    ]
    listed = listed[:-1] if listed and not listed[-1] else listed
    # A VBOX 3i's analogue inputs sit among the standard channels; every module's channels come last.
    analogue = [index for index, name in enumerate(names) if name.upper().startswith("VB3I_AD")]
    rest = [index for index in range(len(names)) if index not in analogue]
    if len(analogue) <= len(listed) < len(names):
        places = analogue + rest[len(names) - len(listed) :]
    else:
        places = list(range(len(names))) if len(listed) == len(names) else []
    for index, unit in zip(places, listed, strict=False):
        units[index] = units[index] or unit
    return units
