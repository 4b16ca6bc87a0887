"""Parses JBeam's relaxed JSON, keeping the place of every value."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from . import limits

Span = tuple[int, int]

_GAP = r"(?:[\x00-\x20,]++|//[^\r\n]*+|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+(?:\*/|\Z))*+"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SKIP = re.compile(_GAP)
_KEY = re.compile(rf"{_GAP}(?:({_STRING}|[A-Za-z0-9_]++){_GAP}([:=])?|(\}}))", re.DOTALL)
_VALUE = re.compile(
    rf"{_GAP}(?:(?P<string>{_STRING})|(?P<infinity>[+-]?(?:Infinity|1\#INF00))"
    r"|(?P<number>(?:[+-][0-9]*+|[0-9]++)(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]++)?)"
    r"|(?P<array>\[)|(?P<close>\])|(?P<object>\{)|(?P<word>true|false|null))",
    re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = dict(zip('tnrfb"\\90', '\t\n\r\f\b"\\\t\r', strict=True))
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


class Place(NamedTuple):
    """Where a value stands, in the order that `InputError` takes. Empty for values built in code."""

    file: str | None = None
    line: int | None = None
    column: int | None = None


class Source:
    """One file's text. Encoding it again gives the same bytes, even those that are not UTF-8."""

    def __init__(self, data: bytes, name: str) -> None:
        self.text = data.decode("utf-8", errors="surrogateescape")
        self.name = name

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def place(self, offset: int) -> Place:
        line = bisect_right(self._line_starts, offset)
        return Place(self.name, line, offset - self._line_starts[line - 1] + 1)


class Object(dict[str, Any]):
    """A parsed `{...}`. `start` is the offset of its bracket, and `spans` those of its values."""

    __slots__ = ("overwritten", "source", "spans", "start")

    def __init__(self, source: Source | None = None, start: int = 0) -> None:
        self.source, self.start = source, start
        self.spans: dict[str, Span] = {}
        self.overwritten: list[tuple[str, Span]] | None = None  # values whose key is given again below


class Array(list[Any]):
    """A parsed `[...]`, with the same record of places as `Object`."""

    __slots__ = ("source", "spans", "start")

    def __init__(self, source: Source | None = None, start: int = 0) -> None:
        self.source, self.start = source, start
        self.spans: dict[int, Span] = {}


def place(container: Object | Array, key: Any = None) -> Place:
    """The place of one of a container's values, or else of the container."""
    if container.source is None:
        return Place()
    return container.source.place(container.spans.get(key, (container.start,))[0])


def printable(text: str) -> str:
    """Text with any bytes that were not UTF-8 read as Latin-1."""
    return text if text.isascii() else text.translate(_STRAY_BYTES)


def read(path: str | PathLike[str]) -> Any:
    """The contents of a .jbeam or .pc file, as plain dicts and lists."""
    return plain(parse(read_source(Path(path))))


def read_source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            return checked_source(file.read(limits.FILE_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"Can't read the file: {error.strerror}. Check the path.", path) from error


def checked_source(data: bytes, name: str) -> Source:
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"The file is over the limit of {limits.FILE_BYTES // limits.MEGABYTE} MB.", name)
    return Source(data, name)


def plain(value: Any) -> Any:
    """A parsed value without its places."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def as_parsed(value: Any) -> Any:
    """Dicts and lists built in code, in the form that `parse` gives."""
    if isinstance(value, Mapping):
        members = Object()
        members.update((key, as_parsed(item)) for key, item in value.items() if item is not None)
        return members
    if isinstance(value, list | tuple):
        items = Array()
        items.extend(map(as_parsed, value))
        return items
    return value


def parse(source: Source) -> Object | Array:
    """The root value. Text that opens with no bracket is the inside of an object."""
    parser = _Parser(source)
    begin = int(source.text.startswith("\ufeff"))
    first = parser.skip(begin)
    if source.text.startswith("[", first):
        return parser.array(first, 1)[0]
    if source.text.startswith("{", first):
        return parser.object(first, 1)[0]
    return parser.object(begin - 1, 1, bare=True)[0]


def _string(token: str) -> str:
    text = token[1:-1]
    if "\\" in text:
        text = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), text, flags=re.DOTALL)
    return printable(text)


def _number(token: str) -> float:
    try:
        return int(token) if len(token) < 16 and token.lstrip("+-").isdigit() else float(token)
    except ValueError:  # a sign with no digits
        return 0


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text

    def skip(self, offset: int) -> int:
        return match.end() if (match := _SKIP.match(self.text, offset)) else offset

    def object(self, start: int, depth: int, bare: bool = False) -> tuple[Object, int]:
        result, offset = Object(self.source, start), start + 1
        while True:
            if (member := _KEY.match(self.text, offset)) is None:
                if bare and self.skip(offset) == len(self.text):
                    return result, len(self.text)
                raise self.unexpected(offset, 'a "key" or }', start)
            if member[3]:
                return result, member.end()
            if not member[2]:
                raise self.unexpected(member.end(), f"a colon after {printable(member[1][:40])}", start)
            match = _VALUE.match(self.text, member.end())
            if match is None or match.lastgroup == "close":
                raise self.unexpected(member.end(), "a value", start)
            key = _string(member[1]) if member[1][0] == '"' else member[1]
            value, begin, offset = self.value(match, depth)
            if key in result:
                result.overwritten = result.overwritten or []
                result.overwritten.append((key, result.spans[key]))
            result.spans[key] = begin, offset
            if value is None:
                result.pop(key, None)
            else:
                result[key] = value

    def array(self, start: int, depth: int) -> tuple[Array, int]:
        result, offset = Array(self.source, start), start + 1
        while True:
            if (match := _VALUE.match(self.text, offset)) is None:
                raise self.unexpected(offset, "a value or ]", start)
            if match.lastgroup == "close":
                return result, match.end()
            value, begin, offset = self.value(match, depth)
            result.spans[len(result)] = begin, offset
            result.append(value)

    def value(self, match: re.Match[str], depth: int) -> tuple[Any, int, int]:
        kind = match.lastgroup or ""
        token, (begin, end) = match[kind], match.span(kind)
        if kind == "string":
            return _string(token), begin, end
        if kind == "number":
            return _number(token), begin, end
        if kind == "word":
            return _WORDS[token], begin, end
        if kind == "infinity":
            return -math.inf if token[0] == "-" else math.inf, begin, end
        if depth >= limits.NESTING:
            message = f"Brackets are nested deeper than the limit of {limits.NESTING}."
            raise InputError(message, *self.source.place(begin))
        container, end = (self.array if kind == "array" else self.object)(begin, depth + 1)
        return container, begin, end

    def unexpected(self, offset: int, wanted: str, opened: int) -> InputError:
        offset = self.skip(offset)
        rest = self.text[offset : offset + 20]
        bracket = self.text[opened] if opened >= 0 and self.text[opened] in "[{" else ""
        since = f"The {bracket} on line {self.source.place(opened).line} is still open." if bracket else ""
        if not rest:
            message = f"The file ends where {wanted} should follow. {since}"
        elif rest.startswith("/*"):
            offset = self.text.index("/*", offset + 2)
            message = "A second /* stands inside a comment. Close the first with */."
        elif rest[0] == '"' and not re.compile(_STRING, re.DOTALL).match(self.text, offset):
            message = 'This string never ends. Look for a missing " here or above.'
        elif re.match(r"\.[0-9]", rest):
            message = "A number can't start with a point. Write 0.5 for .5."
        elif rest.startswith(("\udcff\udcfe", "\udcfe\udcff")):
            message = "The file is UTF-16 text. Save it as UTF-8."
        else:
            found = printable(re.split(r"[\x00-\x20,]", rest)[0])
            advice = since if rest[0] in "[]{}:" else "Text needs double quotes."
            message = f"Expected {wanted}, but found {found!r}. {advice}"
        return InputError(message.strip(), *self.source.place(offset))
