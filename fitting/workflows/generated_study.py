"""The study that `dyno` or `coastdown` writes from its arguments, fits, and leaves in the output folder."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from jaxbeam.staging import Content, write_file

from .. import telemetry
from ..experiments.loading import open_study
from ..frames import Frame
from ..messages import Messages
from ..notation import as_written
from ..output.folder import OutputFolder, file_stems
from ..output.ownership import STUDY, STUDY_HEADING
from ..output.provenance import input_hashes, input_paths
from ..result import Result
from ..solvers.records import Options, Progress
from ..study.file import relative_path, study_to_toml
from ..study.schema import Experiment, Study
from .fit import Adaptation, fit_study

Conclusion = Callable[[Result], tuple[Result, Mapping[str, Content]]]


@dataclass(frozen=True)
class FitArguments:
    """The arguments that say how to fit, and where the result goes."""

    out: str | Path | None
    method: str
    precision: str | None
    resume: bool
    profile: bool
    on_progress: Callable[[Progress], None] | None


class GeneratedStudy:
    """The files that the study reads wait in a temporary folder, so that an earlier result stays whole."""

    def __init__(self, arguments: FitArguments, given: Study) -> None:
        """`given` names the user's own files, which nothing may overwrite."""
        self.path = Path(arguments.out or "")
        self._arguments, self._given = arguments, given
        self._files: dict[str, Content] = {}
        self._scratch = Path(tempfile.mkdtemp(prefix="jaxbeam-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def study(self, loss: str, **tables: Any) -> Study:
        """One start is enough: a coast has one optimum, and a damper's splits have been searched."""
        method, precision = self._arguments.method, self._arguments.precision
        tables["simulation"] = {"precision": precision} if precision else {}
        return Study.model_validate({"fit": {"method": method, "loss": loss, "starts": 1}, **tables})

    def save(self, name: str, content: Content) -> Path:
        """Adds a file to the result. Returns where to read it until then."""
        path, self._files[name] = self._scratch / name, content
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, content)
        return path

    def text(self, study: Study, heading: str) -> str:
        model = study.model and study.model.model_copy(update={"path": self._final(study.model.path)})
        runs = [run.model_copy(update={"data": self._data_file(run)}) for run in study.experiments]
        placed = study.model_copy(update={"model": model, "experiments": runs})
        return f"# {heading}\n{study_to_toml(placed, self.path)}"

    def run(
        self, study: Study, messages: Messages, conclude: Conclusion, further: Iterable[str] = ()
    ) -> Result:
        """Fits the study and leaves it in any folder. `conclude` gives the result and the `further` files."""
        arguments, study, folder = self._arguments, open_study(study), None
        files = {STUDY: self.text(study, STUDY_HEADING), **self._files}  # the text adds to those
        if arguments.out is not None:
            command, given = study.experiments[0].rig, input_paths(self._given)
            folder = OutputFolder(self.path, study, command, further=[*files, *further], given=given)
            folder.draft(files)
        result, files = self.fitted(study, messages, conclude, folder)
        return result if folder is None else folder.write(result, files=files)

    def fitted(
        self,
        study: Study,
        messages: Messages,
        conclude: Conclusion,
        folder: OutputFolder | None = None,
        adapt: Adaptation | None = None,
    ) -> tuple[Result, dict[str, Content]]:
        """The result and its files, not yet written: `folder` only receives checkpoints."""
        arguments, study = self._arguments, open_study(study)
        options = Options(on_progress=arguments.on_progress)
        result = fit_study(
            study, options, folder, resume=arguments.resume, profile=arguments.profile, adapt=adapt
        )
        files = {STUDY: self.text(with_fitted_constants(study, result), STUDY_HEADING), **self._files}
        result, concluding = conclude(result)
        final = {_listed(path): _listed(self._final(path)) for path in input_paths(study)}
        inputs = input_hashes(self._given) | {
            final.get(name, name): digest for name, digest in result.inputs.items()
        }
        result = replace(
            result,
            notes=list(dict.fromkeys([*messages.notes, *result.notes])),
            warnings=list(dict.fromkeys([*messages.warnings, *result.warnings])),
            provenance={**result.provenance, "inputs": inputs},
        )
        return result, {**files, **concluding}

    def _data_file(self, run: Experiment) -> Path | None:
        """A study file can't hold data in memory, so the result gets a copy as a file."""
        if not isinstance(run.data, Frame):
            return run.data and self._final(run.data)
        name = f"data/{file_stems(one.name for one in self._given.experiments)[run.name]}.csv"
        self._files[name] = partial(telemetry.write_copy, run.data)
        return self.path / name

    def _final(self, path: Path) -> Path:
        return self.path / path.relative_to(self._scratch) if path.is_relative_to(self._scratch) else path


def _listed(path: Path) -> str:
    """As the `inputs` of result.json spell it."""
    return relative_path(path, Path()).as_posix()


def given_files(experiments: list[Experiment], sources: list[Path | Frame], **tables: Any) -> Study:
    """A study that names just the user's own files."""
    pairs = zip(experiments, sources, strict=True)
    return Study(experiment=[Experiment(name=run.name, data=data) for run, data in pairs], **tables)


def with_fitted_constants(study: Study, result: Result) -> Study:
    """No model file can hold a rig's constants, so the study keeps them as their starts."""
    parameters = [
        parameter
        if parameter.beams or parameter.triangles
        else parameter.model_copy(update={"start": as_written(result.values[parameter.name])})
        for parameter in study.parameters
    ]
    return study.model_copy(update={"parameters": parameters})
