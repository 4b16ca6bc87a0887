"""Tells which of many files may define a part, without parsing them or keeping their text."""

import re
from collections.abc import Iterable, Iterator

from ..errors import InputError
from . import limits
from .files import File

_MAIN_PART = re.compile(rb'slotType"?\s*+[:=][\s\[]*+"main"')
# A key's last word stands before a colon, a brace or a comment. Read backwards, it is found far sooner.
_KEY_REVERSED = re.compile(rb"[:={/]\s*+[\"']?([\w.+()-]+)")
_PLAIN_NAME = re.compile(r"[\w .+()-]*[\w.+()-]", re.ASCII)


class PartIndex:
    """Each file is read once, and only when the search gets that far."""

    def __init__(self, files: Iterable[tuple[str, File]]) -> None:
        self._files = list(files)
        self._waiting = self._files[::-1]
        self._holders: dict[bytes, list[str]] = {}
        self.unreadable: list[InputError] = []

    def files_with(self, part: str) -> Iterator[str]:
        """In the order given."""
        if not _PLAIN_NAME.fullmatch(part):
            yield from (name for name, file in self._files if _may_spell(file, part))
            return
        holders, given = self._holders.setdefault(part.split()[-1].encode()[::-1], []), 0
        while given < len(holders) or self._waiting:
            if given < len(holders):
                yield holders[given]
                given += 1
            else:
                self._add(*self._waiting.pop())

    def _add(self, name: str, file: File) -> None:
        try:
            with file.open() as stream:
                data = stream.read(limits.FILE_BYTES)
        except InputError as error:
            self.unreadable.append(error)
            return
        for word in set(_KEY_REVERSED.findall(data[::-1])):
            self._holders.setdefault(word, []).append(name)


def _may_spell(file: File, part: str) -> bool:
    """For a name with letters or signs that can be spelt in several ways."""
    data = _legible(file)
    return all(piece.encode() in data for piece in re.findall(r"\w+", part, re.ASCII))


def has_main_part(file: File) -> bool:
    return _MAIN_PART.search(_legible(file)) is not None


def _legible(file: File) -> bytes:
    try:
        with file.open() as stream:
            return stream.read(limits.FILE_BYTES)
    except InputError:
        return b""
