"""The output folder: checked before a run, and replaced whole after it with nothing lost."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.jbeam import file_on_disk, refuse_inside
from jaxbeam.staging import Content, Move, Staging, exclusive, refuse_held, staging

from ..devices import is_writer
from ..messages import logger
from ..result import MOD, RESULT, Result, Run
from ..study.schema import Study
from ..telemetry import write_csv
from .ownership import CHECKPOINT, Earlier, document_checksum, is_checkpoint, read_earlier
from .provenance import game_folders, input_paths, run_hash, sha256

if TYPE_CHECKING:
    from jaxbeam.jbeam import WrittenModel

EARLIER = "earlier"
_LONGEST_STEM = 60  # characters, so that any script stays within 255 bytes
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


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


def _write_run(run: Run, path: Path) -> None:
    """A CSV of time and every simulated sensor, with NaN where a sensor has no sample at that time."""
    time = np.unique(np.concatenate([trace.time for trace in run.traces.values()]))
    channels = {}
    for name, trace in run.traces.items():
        column = np.full(len(time), np.nan)
        column[np.searchsorted(time, trace.time)] = trace.after
        channels[name] = (trace.unit, column)
    write_csv(path, time, channels)


def _model_files(model: "WrittenModel", zipped: bool) -> Iterator[tuple[str, Content]]:
    """The zip is made from the copies, so that a zipped input is unpacked only once."""
    copies = dict(model.files)

    def copy(name: str, path: Path) -> None:
        model.copy_file(name, path)
        copies[name] = file_on_disk(path)

    yield from ((f"model/{name}", partial(copy, name)) for name in model.names)
    if zipped:
        yield MOD, lambda path: replace(model, files=copies).as_mod().copy_as_zip(path)


class OutputFolder:
    """Refuses at once a folder that can't be written, or where an output would replace someone's file.

    `further` names the files that the command adds to the usual ones, and `given` any further inputs.
    """

    def __init__(
        self,
        path: str | Path,
        study: Study,
        command: str = "fit",
        *,
        vtk: bool = False,
        further: Iterable[str] = (),
        given: Iterable[Path] = (),
    ) -> None:
        self.path, self._study, self._command, self._vtk = Path(path), study, command, vtk
        self._inputs = [source.resolve() for source in (*input_paths(study), *given)]
        self._stems = file_stems(experiment.name for experiment in study.experiments)
        self._writes_model = command != "simulate" and study.model is not None
        self._writes_mod = self._writes_model and command != "dyno"  # whose model is a rig, not a vehicle
        self._drafted: dict[str, str] = {}  # checksums of what this run wrote ahead of its result
        self.fit: Mapping[str, Any] = {}  # the entries that mark a checkpoint as this run's
        self._aside: Path | None = None
        for game in game_folders(study):
            refuse_inside(game, self.path)
        if self._writes_model:
            self._check_model_folder()
        nearest = next(
            folder for folder in (self.path.absolute(), *self.path.absolute().parents) if folder.exists()
        )
        if not nearest.is_dir():
            raise InputError("This is a file, so the results can't go in it. Choose another --out.", nearest)
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError("This folder can't be written to. Choose another --out.", nearest)
        with exclusive(self.path) if self.path.exists() else nullcontext():
            self._check_outputs(further)

    def write(self, result: Result, *, files: Mapping[str, Content] | None = None) -> Result:
        """Writes the result, with further `files`. Returns it with its folder set."""
        if result.model is not None:  # only now is it known which files the model includes
            self._inputs += [path for path in result.model.inputs if not self._is_input(path.resolve())]
            result = replace(result, files=[MOD] * self._writes_mod)  # for the report to name
        if is_writer():
            with self._staging() as stage:
                result = self._publish(stage, result, self._contents(result, files or {}))
        return replace(result, folder=self.path)

    def draft(self, files: Mapping[str, Content]) -> None:
        """Leaves files that are of use even if the run fails, unless they would mix with a result."""
        if not is_writer():
            return
        with self._staging() as stage:
            earlier = read_earlier(self.path)
            if earlier.document:
                return
            new = self._staged(stage, files.items(), earlier)
            checksums = {name: sha256(path) for name, path in new.items()}
            old = [name for name in earlier.checksums if not self._reads(name)]
            differs = any(sha256(self.path / name) != checksums.get(name) for name in old)
            aside = self._aside_folder() if differs else None
            stage.commit([*self._clearing(stage, old, aside), *self._placing(new)])
        self._drafted = checksums
        if aside:
            logger.warning("The files of an unfinished run are now in %s.", aside)

    def save_checkpoint(self, state: Mapping[str, Any]) -> None:
        """Replaces this fit's checkpoint, and sets aside that of another."""
        target = self.path / CHECKPOINT
        with self._staging() as stage:
            new = stage.add(json.dumps({**self.fit, "state": state}))
            if self._has_own_checkpoint():
                new.replace(target)
            elif target.is_file() and is_checkpoint(target):
                aside = self._aside_folder()
                stage.commit([(target, aside / CHECKPOINT), (new, target)])
                logger.warning("The checkpoint of another fit is now in %s.", aside)
            else:
                stage.commit([(new, target)])

    def _contents(self, result: Result, files: Mapping[str, Content]) -> Iterator[tuple[str, Content]]:
        from jaxbeam.export import replay_page, vtk_files

        from .report import render_report

        yield from files.items()
        yield "report.html", render_report(result)
        if result.model is not None:
            yield from _model_files(result.model, self._writes_mod)
        if result.diff:
            yield "changes.diff", result.model.patch if result.model else result.diff
        replays = {name: run.review.replay for name, run in result.experiments.items() if run.review}
        for name, run in result.experiments.items():
            stem, replay = self._stems.get(name) or file_stems([name])[name], replays.get(name)
            if run.traces:
                yield f"{stem}.csv", partial(_write_run, run)
            if replay is not None and result.kind == "simulate":
                yield "replay.html" if len(replays) == 1 else f"replay-{stem}.html", replay_page(replay, name)
            if replay is not None and self._vtk:
                yield from ((f"vtk/{path}", content) for path, content in vtk_files(replay, stem))

    def _publish(self, stage: Staging, result: Result, contents: Iterable[tuple[str, Content]]) -> Result:
        """result.json leaves first and arrives last, so it is never there with another run's files."""
        earlier = read_earlier(self.path)
        if not earlier.document:
            drafted = {name: digest for name, digest in self._drafted.items() if (self.path / name).is_file()}
            earlier = replace(earlier, checksums=earlier.checksums | drafted)
        new = self._staged(stage, contents, earlier)
        self._check(RESULT, earlier)
        run = run_hash(self._study, self._command, result.provenance.get("inputs", {}))
        staying = {name: checksum for name, checksum in earlier.checksums.items() if self._reads(name)}
        old = sorted(earlier.checksums.keys() - staying.keys(), key=lambda name: name != RESULT)
        aside, copies = None, []
        if reason := self._why_kept(earlier, old, result, run):
            aside = self._aside_folder()
            copies = [
                (stage.add(partial(shutil.copyfile, self.path / name)), aside / name) for name in staying
            ]
            result = replace(result, notes=[*result.notes, f"{reason}, so it was set aside in {aside}"])
        checksums = staying | {name: sha256(path) for name, path in new.items()}
        result = replace(result, files=list(new), run=run)
        result = replace(result, checksums=checksums | {RESULT: document_checksum(result.as_json())})
        new[RESULT] = stage.add(json.dumps(result.as_json(), indent=2, allow_nan=False) + "\n")
        finished = [CHECKPOINT] if result.status == "converged" and self._has_own_checkpoint() else []
        leaving = [*self._clearing(stage, old, aside), *self._clearing(stage, finished, None)]
        stage.commit([*leaving, *copies, *self._placing(new)])
        return result

    def _why_kept(self, earlier: Earlier, old: Sequence[str], result: Result, run: str) -> str:
        """Empty if nothing is lost with the `old` files."""
        if any(not earlier.checksums[name] for name in old):
            return "The earlier result has no checksums to show that it is unedited"
        if edited := [name for name in old if not earlier.is_untouched(name)]:
            return f"The earlier result was edited ({', '.join(edited)})"
        if not earlier.document or earlier.is_repeated_by(result, run):
            return ""
        if earlier.document.get("run") != run:
            return "The earlier result is of another command or other inputs"
        if earlier.document["status"] == "converged" != result.status:
            return "The earlier result had converged"
        return "The earlier result has other values"

    def _staged(
        self, stage: Staging, contents: Iterable[tuple[str, Content]], earlier: Earlier
    ) -> dict[str, Path]:
        new = {}
        for name, content in contents:
            self._check(name, earlier)
            new[name] = stage.add(content)
        return new

    def _clearing(self, stage: Staging, names: Iterable[str], aside: Path | None) -> list[Move]:
        return [(self.path / name, aside / name if aside else stage.slot()) for name in names]

    def _placing(self, new: Mapping[str, Path]) -> list[Move]:
        return [(path, self.path / name) for name, path in new.items()]

    def _aside_folder(self) -> Path:
        """A new folder, or the one that holds nothing but the checkpoint that this run moved."""
        if self._aside is None or [path.name for path in self._aside.glob("*")] != [CHECKPOINT]:
            names = [path.name for path in (self.path / EARLIER).glob("*")]
            last = max((int(name) for name in names if name.isdecimal()), default=0)
            self._aside = self.path / EARLIER / str(last + 1)
        return self._aside

    def _has_own_checkpoint(self) -> bool:
        try:
            saved = json.loads((self.path / CHECKPOINT).read_bytes())
            return bool(self.fit) and all(saved[key] == value for key, value in self.fit.items())
        except (OSError, ValueError, KeyError, TypeError):
            return False

    @contextmanager
    def _staging(self) -> Iterator[Staging]:
        try:
            with staging(self.path) as stage:
                yield stage
        except OSError as error:
            message = f"This folder can't be written ({error.strerror or error}), and is as it was."
            raise InputError(message, self.path) from None

    def _is_input(self, resolved: Path) -> bool:
        return any(resolved.is_relative_to(source) for source in self._inputs)

    def _reads(self, name: str) -> bool:
        """Whether this file of the folder is an input, or part of a model in the folder that is one."""
        path = self.path / name
        places = [path, *(self.path / parent for parent in Path(name).parents[:-1])]
        return path.exists() and any(place.samefile(source) for place in places for source in self._inputs)

    def _check_outputs(self, further: Iterable[str]) -> None:
        earlier = read_earlier(self.path)
        names = [RESULT, "report.html", *(f"{stem}.csv" for stem in self._stems.values()), *further]
        if self._command == "simulate":
            names += ["replay.html", *(f"replay-{stem}.html" for stem in self._stems.values())]
        elif (checkpoint := self.path / CHECKPOINT).is_file() and not is_checkpoint(checkpoint):
            names.append(CHECKPOINT)
        if self._vtk:
            found = (path.relative_to(self.path) for path in self.path.glob("vtk/**/*.*"))
            stems = tuple(self._stems.values())
            names += [path.as_posix() for path in found if path.parts[1].startswith(stems)]
        if self._writes_model:
            names += ["changes.diff", *[MOD] * self._writes_mod, *self._model_names(earlier)]
        for name in names:
            self._check(name, earlier)
        if earlier.checksums:
            self._check_parents(f"{EARLIER}/1")
        refuse_held(self.path / name for name in earlier.checksums if not self._reads(name))

    def _model_names(self, earlier: Earlier) -> list[str]:
        """Only loading the model tells them, which is worth the time if model/ holds someone's files."""
        self._check_parents("model/*")
        files = (path for path in (self.path / "model").rglob("*") if not path.is_dir())
        if self._study.model is None or all(
            path.relative_to(self.path).as_posix() in earlier.checksums for path in files
        ):
            return []
        from jaxbeam.jbeam import write_back

        from ..experiments.models import load_model

        vehicle = load_model(self._study, self._study.model, {}, "model")
        return [f"model/{name}" for name in write_back(vehicle).names]

    def _check(self, name: str, earlier: Earlier) -> None:
        target = self.path / name
        self._check_parents(name)
        if self._reads(name):
            raise InputError("This input would be overwritten by the results. Choose another --out.", target)
        if os.path.lexists(target) and not (target.exists() and earlier.owns(name)):
            raise InputError(
                "The results would replace this file, which jaxbeam did not write or which is damaged. "
                "Choose another --out, or move the file.",
                target,
            )

    def _check_parents(self, name: str) -> None:
        for parent in (self.path / parent for parent in Path(name).parents[:-1]):
            if parent.is_symlink() or parent.is_file():
                raise InputError("The results need a folder of this name. Choose another --out.", parent)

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
