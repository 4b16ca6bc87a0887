"""What a serial monitor shows: `14:26:19.123 -> 512,3.5`, or labelled values as in `t: 120 Force: 3.5 N`."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .cells import Body, build_table
from .layout import Layout, find_layout
from .table import MAX_CHANNELS, Table
from .units import is_unit

_RECEIVED = re.compile(r"(?:(\d\d:\d\d:\d\d[.:]\d{3}) -?> ?)?(.*)")
_NUMBER = re.compile(r"(?<![\w.^])([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|nan)")
_SEPARATOR = re.compile(r"\s*[,;\t|]\s*")
_LABEL = re.compile(r"([^\s,;|]*)([\s,;|]*)(.*?)\s*[:=]")  # the last value's unit, then the next one's name
_ALIKE = 0.8  # of the lines with numbers; where labels take turns, a line is not a sample

Pattern = tuple[str, ...]  # the text around a line's numbers


def read_serial(path: Path, head: list[str], encoding: str) -> Table | None:
    """None for text of any other kind."""
    if sum(":" in line or "=" in line for line in head) < len(head) / 4:  # spares a plain table the rest
        return None
    lines = [_parts(line) for line in head]
    patterns = Counter(pattern for _, pattern, numbers in lines if numbers)
    if not patterns:
        return None
    pattern, count = patterns.most_common(1)[0]
    is_stamped = 2 * sum(bool(stamp) for stamp, own, _ in lines if own == pattern) > count
    if count < max(_ALIKE * patterns.total(), 2) or len(pattern) > MAX_CHANNELS:
        return None
    layout = _labelled(pattern) or (_headed(head, pattern) if is_stamped else None)
    if layout is None:
        return None
    with path.open(encoding=encoding, errors="replace") as file:
        body, others = _samples(file, pattern)
    layout.names = [*(layout.names + [""] * len(pattern))[: len(pattern) - 1], "Received" * is_stamped]
    table = build_table(path, layout, body)
    if others:
        table.warnings.append(f"left out {len(others)} line(s) unlike the rest, from line {others[0]}")
    return table


def _parts(line: str) -> tuple[str | None, Pattern, list[str]]:
    """A line's time of arrival, its pattern and its numbers."""
    stamp, text = _RECEIVED.findall(line)[0]
    parts = _NUMBER.split(text)
    return stamp or None, tuple(part.strip() for part in parts[::2]), parts[1::2]


def _labelled(pattern: Pattern) -> Layout | None:
    names: list[str] = []
    units = []
    for text in pattern[:-1]:
        if not (label := _LABEL.fullmatch(text)):
            return None
        has_unit = bool(names and label[3] and is_unit(label[1]))
        units.append(label[1] if has_unit else "")
        names.append(label[3] if has_unit else "".join(label.groups()).strip(" \t,;|>"))
    if not all(re.search(r"[^\W\d]", name) for name in names):
        return None
    return Layout(0, names, [*units[1:], pattern[-1].strip(" ,;|")])


def _headed(head: list[str], pattern: Pattern) -> Layout | None:
    """Plain rows, under their header if they have one."""
    if any(text and not _SEPARATOR.fullmatch(text) for text in pattern):
        return None
    texts = [_RECEIVED.findall(line)[0][1].strip() for line in head]
    return find_layout([_SEPARATOR.split(t) if _SEPARATOR.search(t) else t.split() for t in texts])


def _samples(lines: Iterable[str], pattern: Pattern) -> tuple[Body, list[int]]:
    """The samples, and the lines among them that are none. One with numbers is torn, and keeps its place."""
    rows: list[list[float]] = []
    stamps, places, others = [], [], []
    for place, line in enumerate(lines, 1):
        stamp, own, numbers = _parts(line)
        if rows and own != pattern and any(own + tuple(numbers)):
            others.append(place)
        if own == pattern or (rows and numbers):
            rows.append(list(map(float, numbers)) if own == pattern else [np.nan] * (len(pattern) - 1))
            stamps.append(stamp or np.nan)
            places.append(place)
    return Body([*np.array(rows).T, np.array(stamps, object)], np.array(places), {"."}), others
