"""Finds the fit that wrote a study's model, and sees that the model is still what it wrote."""

import hashlib
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.jbeam import on_disk

from ...messages import Messages
from ...result import MOD, Estimate
from ...study.schema import Study
from ...study.source import missing_file

_HASHED = (".jbeam", ".pc", ".json")  # the files that count in a folder's checksum


@dataclass(frozen=True)
class StoredFit:
    path: Path  # of its result.json
    estimates: dict[str, Estimate]
    correlation: np.ndarray  # in their order; NaN where it is not known
    places: dict[str, Any] | None  # None in a result of version 0.1.0, like `checksums`
    checksums: dict[str, str] | None
    inputs: dict[str, str]
    chi_square: float  # per sample, in the fitted run where it is largest

    def files_before(self) -> dict[str, bytes] | None:
        """The files of its model/ with changes.diff undone; None if that no longer fits them."""
        files, patch = _files_in(self.path.parent / "model"), self.path.with_name("changes.diff")
        sections = re.split(
            rb"(?m)^--- (.*)\n\+\+\+ b/(.*?)\t?\n", patch.read_bytes() if patch.is_file() else b""
        )
        for old_name, new_name, hunks in zip(sections[1::3], sections[2::3], sections[3::3], strict=True):
            name = new_name.decode(errors="surrogateescape")
            if name not in files or (before := _undone(files.pop(name), hunks)) is None:
                return None
            if old_name != b"/dev/null":
                files[name] = before
        return files


def fit_behind(study: Study, messages: Messages) -> StoredFit | None:
    """None if the model is not from a fit or, with a warning, if it has changed since."""
    if study.model is None:
        return None
    model, named = on_disk(study.model.path).resolve(), study.model.result
    if named is not None and not named.exists():
        raise study.source.error(missing_file("result", named), "model", "result")
    path = _beside(model) if named is None else named / "result.json" if named.is_dir() else named
    if path is None or not model.exists():
        return None
    try:
        fit = _read(path)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError):
        fit = None
        if named is None:
            messages.warn(f"{path} can't be read as a result, so the gain has no interval.")
    if fit is None and named is not None:
        message = f"{path} is not the result.json of a fit. Name the one that wrote this model."
        raise study.source.error(message, "model", "result")
    if fit is not None and (change := _change(fit, model, messages)):
        messages.warn(
            f"The model is no longer what the fit in {path.parent} wrote ({change}), so the gain has no "
            "interval. To get one, fit again, or set other values with variables in [model]."
        )
        return None
    return fit


def _beside(model: Path) -> Path | None:
    outputs = (
        [model] if model.name == MOD else [one for one in (model, *model.parents) if one.name == "model"]
    )
    return next((path for one in outputs if (path := one.with_name("result.json")).is_file()), None)


def _read(path: Path) -> StoredFit | None:
    document = json.loads(path.read_bytes())
    if document["kind"] != "fit" or not document["parameters"]:
        return None

    def pair(ends: list[float | None]) -> tuple[float, float]:
        return -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])

    estimates = {
        name: Estimate(
            float(one["value"]),
            interval=one["interval"] and pair(one["interval"]),
            status=one["status"],
            start=float(one["start"]),
            bounds=pair(one["bounds"]),
            target=str(one["target"]),
        )
        for name, one in document["parameters"].items()
    }
    shape = (len(estimates),) * 2
    correlation = np.array(document["correlation"] or np.full(shape, np.nan), float).reshape(shape)
    misfits = [run["chi_square"] or 0.0 for run in document["experiments"].values() if run["role"] == "fit"]
    records = (document.get("places"), document.get("checksums"), dict(document["inputs"]))
    return StoredFit(path, estimates, correlation, *records, max(misfits, default=0.0))


def _change(fit: StoredFit, model: Path, messages: Messages) -> str:
    """In words; empty if there is none. Files count by their contents, since they may have been moved."""
    written = fit.path.resolve().with_name("model")
    in_place = model.is_relative_to(written)
    if fit.checksums is None:
        if change := _change_without_checksums(fit, messages):
            return change
        recorded = {name: _hash(content) for name, content in _files_in(written).items()}
    else:
        files = fit.checksums.items()
        recorded = {name.removeprefix("model/"): one for name, one in files if name.startswith("model/")}
    names = {name.rpartition("/")[2] for name in recorded}
    present, known = _files_in(written if in_place else model), set(recorded.values())
    for name, content in present.items():
        # A further config is no change: the values that it sets are compared with the fitted ones.
        if _hash(content) not in known and (_is_jbeam(name) or name.rpartition("/")[2] in names):
            return f"{name} differs"
    lost = [name for name in recorded if in_place and _is_jbeam(name) and name not in present]
    return f"{lost[0]} is missing" if lost else ""


def _change_without_checksums(fit: StoredFit, messages: Messages) -> str:
    """Undoing the fit's changes must give the model that it read, whose checksum it did record."""
    if not (before := fit.files_before()):
        return "model/ and changes.diff don't agree"
    hashes = {name: _hash(before[name]) for name in sorted(before, key=Path)}
    listing = "".join(f"{digest}  {name}\n" for name, digest in hashes.items())
    known = set(fit.inputs.values())
    if _hash(listing.encode(errors="surrogateescape")) in known or known >= set(hashes.values()):
        return ""
    kinds = [Path(name).suffix.lower() for name in fit.inputs]
    if ".zip" not in kinds and kinds.count("") + kinds.count(".jbeam") + kinds.count(".pc") == 1:
        return "it has edits beyond changes.diff"
    messages.note(f"{fit.path} has no checksums, so only its own changes could be checked in the model.")
    return ""


def _undone(content: bytes, hunks: bytes) -> bytes | None:
    lines = re.findall(rb"[^\n]*\n|[^\n]+", content)
    pieces = re.split(rb"(?m)^@@ -\S+ \+(\d+)\S* @@.*\n", hunks)
    for number, hunk in reversed(list(zip(pieces[1::2], pieces[2::2], strict=True))):
        marked = re.findall(rb"(?m)^([ +-])(.*)(\n\\.*|\n?)", hunk)
        old, new = (
            [text + b"\n" * (end == b"\n") for mark, text, end in marked if mark != other]
            for other in (b"+", b"-")
        )
        span = slice(int(number) - 1, int(number) - 1 + len(new))
        if lines[span] != new:
            return None
        lines[span] = old
    return b"".join(lines)


def _files_in(path: Path) -> dict[str, bytes]:
    """Those that describe the model, in a folder, a zip or a single file."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.suffix.lower() in _HASHED and file.is_file())
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.lower().endswith(_HASHED)}
    return {path.name: path.read_bytes()} if path.is_file() else {}


def _is_jbeam(name: str) -> bool:
    return name.lower().endswith(".jbeam")


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
