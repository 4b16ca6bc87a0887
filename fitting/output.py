"""The output folder: checked before a run, written atomically after it, and never over an input."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError

from .provenance import input_paths
from .result import Result
from .result_file import result_json, write_run
from .study import Study

RESULT = "result.json"
CHECKPOINT = "checkpoint.json"
_LONGEST_STEM = 60  # characters, so that any script stays within 255 bytes
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)

Content = str | bytes | Callable[[Path], None]  # a function writes the file that it is given


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """A distinct file name for each name, valid on any system and with no way out of its folder."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        base = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name)[:_LONGEST_STEM].strip(". ") or "_"
        stem = base = f"_{base}" if _WINDOWS_DEVICE.fullmatch(base) else base
        copies = 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{base}-{copies}"
        stems[name] = stem
        taken.add(stem.casefold())
    return stems


class OutputFolder:
    """Refuses at once a folder that can't be written, or where an output would replace an input."""

    def __init__(self, path: str | Path, study: Study, *, writes_model: bool = True) -> None:
        self.path = Path(path)
        self._inputs = [source.resolve() for source in input_paths(study)]
        self._stems = file_stems(experiment.name for experiment in study.experiments)
        for name in (RESULT, "report.html", *(f"{stem}.csv" for stem in self._stems.values())):
            self._check(name)
        if writes_model and study.model is not None:
            self._check_model_folder()
        nearest = next(
            folder for folder in (self.path.absolute(), *self.path.absolute().parents) if folder.exists()
        )
        if not nearest.is_dir():
            raise InputError("This is a file, so the results can't go in it. Choose another --out.", nearest)
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError("This folder can't be written to. Choose another --out.", nearest)

    def write(
        self,
        result: Result,
        *,
        sections: Sequence[Any] = (),
        files: Mapping[str, Content] | None = None,
        vtk: bool = False,
    ) -> Result:
        """Writes the result, with further report `sections` and `files`. Returns it with its folder set."""
        from .devices import is_writer

        if result.model is not None:  # only now is it known which files the model includes
            self._inputs += [path for path in result.model.inputs if not self._is_input(path.resolve())]
        if is_writer():
            stale = self._earlier_files()
            written = self._publish(self._contents(result, sections, files or {}, vtk), result)
            self.remove(*(stale - set(written)), *([CHECKPOINT] if result.status == "converged" else []))
        return replace(result, folder=self.path)

    def save(self, name: str, content: Content) -> None:
        """Writes one file atomically."""
        self._publish([(name, content)])

    def remove(self, *names: str) -> None:
        """Deletes files of this folder, unless they are inputs."""
        for name in names:
            target = (self.path / name).resolve()
            inside = target.is_relative_to(self.path.resolve())
            if inside and not self._is_input(target):
                with suppress(OSError):
                    target.unlink()
                    target.parent.rmdir()

    def _contents(
        self, result: Result, sections: Sequence[Any], files: Mapping[str, Content], vtk: bool
    ) -> Iterator[tuple[str, Content]]:
        from jaxbeam.export.viewer import replay_page
        from jaxbeam.export.vtk import vtk_files

        from .report import render_report

        yield from files.items()
        yield "report.html", render_report(result, sections)
        if result.model is not None:
            yield from ((f"model/{name}", result.model.read(name)) for name in result.model.names)
        if result.diff:
            yield "changes.diff", result.diff
        replays = {name: run.review.replay for name, run in result.experiments.items() if run.review}
        for name, run in result.experiments.items():
            stem, replay = self._stems.get(name) or file_stems([name])[name], replays.get(name)
            if run.traces:
                yield f"{stem}.csv", partial(write_run, run)
            if replay is not None and result.kind == "simulate":
                yield "replay.html" if len(replays) == 1 else f"replay-{stem}.html", replay_page(replay, name)
            if replay is not None and vtk:
                yield from ((f"vtk/{path}", content) for path, content in vtk_files(replay, stem))

    def _publish(self, contents: Iterable[tuple[str, Content]], result: Result | None = None) -> list[str]:
        """Nothing is moved into place until everything is on disk, and result.json moves last."""
        names: list[str] = []
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".writing-", dir=self.path) as staging:

                def stage(name: str, content: Content) -> None:
                    self._check(name)
                    _write(Path(staging, str(len(names))), content)
                    names.append(name)

                for name, content in contents:
                    stage(name, content)
                if result is not None:
                    stage(RESULT, result_json(result, names))
                for number, name in enumerate(names):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    Path(staging, str(number)).replace(self.path / name)
        except OSError as error:
            raise InputError(f"The results can't be written: {error.strerror}.", self.path) from None
        return names

    def _earlier_files(self) -> set[str]:
        """What an earlier run wrote here, so that none of it is left to pass for this run's."""
        try:
            return {str(name) for name in json.loads((self.path / RESULT).read_bytes())["files"]}
        except (OSError, ValueError, KeyError, TypeError):
            return set()

    def _is_input(self, resolved: Path) -> bool:
        return any(resolved.is_relative_to(source) for source in self._inputs)

    def _check(self, name: str) -> None:
        target = self.path / name
        if target.exists() and any(target.samefile(source) for source in self._inputs):
            raise InputError("This input would be overwritten by the results. Choose another --out.", target)

    def _check_model_folder(self) -> None:
        copy = (self.path / "model").resolve()
        for source in self._inputs:
            if source.is_relative_to(copy):
                raise InputError(
                    "This input would be overwritten by the new model. Choose another --out.", source
                )
            if source.is_dir() and copy.is_relative_to(source):
                raise InputError(
                    f"The new model would be written inside this one, at {copy}, and its parts would then "
                    "be there twice. Choose an --out outside it.",
                    source,
                )


def _write(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
