"""Which files of an output folder jaxbeam wrote, and whether they are still as it wrote them."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxbeam.staging import is_inside

from ..result import RESULT, Result
from .provenance import sha256

CHECKPOINT = "checkpoint.json"
STUDY = "study.toml"
STUDY_HEADING = f"Edit this, then run: jaxbeam fit {STUDY}"
_BESIDE_A_STUDY = ("start/*.jbeam", "start-fuller/*.jbeam", "tables/*.csv")
_SAME_VALUE = 1e-6  # relative; a written model shows no more


@dataclass(frozen=True)
class Earlier:
    """What earlier runs left. `checksums` has each of their files as written, or "" if none was recorded."""

    folder: Path
    checksums: dict[str, str] = field(default_factory=dict)
    document: dict[str, Any] = field(default_factory=dict)  # result.json

    def owns(self, name: str) -> bool:
        """Where the file system ignores letter case, that includes another spelling of a file's name."""
        if name in self.checksums:
            return True
        spellings = (own for own in self.checksums if own.casefold() == name.casefold())
        return any((self.folder / own).samefile(self.folder / name) for own in spellings)

    def is_untouched(self, name: str) -> bool:
        path = self.folder / name
        if name == RESULT:
            return self.checksums[name] == document_checksum(self.document)
        return not path.is_symlink() and self.checksums[name] == sha256(path)

    def is_repeated_by(self, result: Result, run: str) -> bool:
        """Whether the result is this one over again, or finishes it."""
        if self.document.get("run") != run:
            return False
        if self.document["status"] == "interrupted":
            return True
        values = {name: entry["value"] for name, entry in self.document["parameters"].items()}
        return self.document["status"] == result.status and all(
            values.get(name) is not None and math.isclose(values[name], value, rel_tol=_SAME_VALUE)
            for name, value in result.values.items()
        )


def read_earlier(folder: Path) -> Earlier:
    document = _result_document(folder / RESULT)
    checksums = document.get("checksums")
    if not isinstance(checksums, dict):
        listed = [RESULT, *map(str, document["files"])] if document else []
        checksums = dict.fromkeys([*listed, *_generated_study_files(folder)], "")
    present = {
        name: checksum
        for name, checksum in checksums.items()
        if is_inside(name, folder) and (folder / name).is_file()
    }
    return Earlier(folder, present, document)


def is_checkpoint(path: Path) -> bool:
    """A damaged one counts, as long as it begins like one."""
    with path.open("rb") as file:
        start = b"".join(file.read(64).rstrip(b"\0").split())
    opening = b'{"format":1,"unknowns":'
    return start.startswith(opening) or opening.startswith(start)


def document_checksum(document: Mapping[str, Any]) -> str:
    """result.json can't hold the hash of its own bytes, so this is of its other entries."""
    entries = {key: value for key, value in document.items() if key != "checksums"}
    return hashlib.sha256(json.dumps(entries).encode()).hexdigest()


def _result_document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    is_result = isinstance(document, dict) and {"format", "status", "parameters"} <= document.keys()
    return document if is_result and isinstance(document.get("files"), list) else {}


def _generated_study_files(folder: Path) -> list[str]:
    """A study and the files that it names. No record lists them after a killed run, or one of 0.1.0."""
    text = (folder / STUDY).read_bytes() if (folder / STUDY).is_file() else b""
    if STUDY_HEADING.encode() not in text:
        return []
    text += text.replace(b'"start-fuller/', b'"start/')  # a fuller model always comes with the plain one
    names = (path.relative_to(folder).as_posix() for kind in _BESIDE_A_STUDY for path in folder.glob(kind))
    return [STUDY, *(name for name in names if f'"{name}"'.encode(errors="replace") in text)]
