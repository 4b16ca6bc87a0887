"""Racelogic's .vbo logs: sections in brackets, then numbers between spaces."""

from pathlib import Path

from jaxbeam.errors import InputError

from .cells import build_table
from .delimited import read_body, read_head
from .layout import Layout
from .names import trailing_unit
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
    body = read_body(path, encoding, " ", [line.split() for line in sections["data"]], skip, len(names))
    units = _units(names, described, sections.get("channel units", []))
    table = build_table(path, Layout(0, names, units), body)
    for channel in table.channels:
        if channel.name.lower() == "time":
            channel.values, channel.unit, channel.stamped = unpacked(channel.values), "s", True
    return table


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
