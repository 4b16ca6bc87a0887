"""The output folder of a quick command, which also holds the study that it wrote."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxbeam.staging import Content, write_file

from ..cli.running import output_path, run_fit
from ..experiments.parameters import as_written
from ..messages import Messages
from ..output.folder import OutputFolder
from ..output.ownership import STUDY, STUDY_HEADING
from ..output.provenance import input_paths, provenance
from ..result import Result
from ..study.file import relative_path, study_to_toml
from ..study.schema import Experiment, Study

Conclusion = Callable[[Result], tuple[Result, Mapping[str, Content]]]


class Workshop:
    """The files that the study reads wait in a temporary folder, so that an earlier result stays whole."""

    def __init__(self, out: Path | None, given: Study) -> None:
        """`given` names the user's own files, which nothing may overwrite."""
        self.path = output_path(out, given.experiments[0].name)
        self._given = given
        self._files: dict[str, Content] = {}
        self._scratch = Path(tempfile.mkdtemp(prefix="jaxbeam-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def save(self, name: str, content: Content) -> Path:
        """Adds a file to the result. Returns where to read it until then."""
        path, self._files[name] = self._scratch / name, content
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, content)
        return path

    def text(self, study: Study, heading: str) -> str:
        model = study.model and study.model.model_copy(update={"path": self._final(study.model.path)})
        runs = [
            run.model_copy(update={"data": run.data and self._final(run.data)}) for run in study.experiments
        ]
        placed = study.model_copy(update={"model": model, "experiments": runs})
        return f"# {heading}\n{study_to_toml(placed, self.path)}"

    def run(
        self,
        study: Study,
        messages: Messages,
        conclude: Conclusion,
        further: Iterable[str] = (),
        **options: Any,
    ) -> None:
        """Fits the study and leaves it in the folder. `conclude` gives the result and the `further` files."""
        files = {**self._files, STUDY: self.text(study, STUDY_HEADING)}
        command = study.experiments[0].rig
        folder = OutputFolder(
            self.path, study, command, further=[*files, *further], given=input_paths(self._given)
        )

        def amend(result: Result) -> Result:
            files[STUDY] = self.text(with_fitted_constants(study, result), STUDY_HEADING)
            result, concluding = conclude(result)
            files.update(concluding)
            final = {_listed(path): _listed(self._final(path)) for path in input_paths(study)}
            inputs = provenance(self._given, "")["inputs"] | {
                final.get(name, name): digest for name, digest in result.provenance["inputs"].items()
            }
            return replace(
                result,
                notes=list(dict.fromkeys([*messages.notes, *result.notes])),
                warnings=list(dict.fromkeys([*messages.warnings, *result.warnings])),
                provenance={**result.provenance, "inputs": inputs},
            )

        run_fit(study, folder, amend=amend, files=files, **options)

    def _final(self, path: Path) -> Path:
        return self.path / path.relative_to(self._scratch) if path.is_relative_to(self._scratch) else path


def _listed(path: Path) -> str:
    """As the `inputs` of result.json spell it."""
    return relative_path(path, Path()).as_posix()


def given_files(experiments: list[Experiment], paths: list[Path], **tables: Any) -> Study:
    """A study that names just the user's own files."""
    pairs = zip(experiments, paths, strict=True)
    return Study(experiment=[Experiment(name=run.name, data=path) for run, path in pairs], **tables)


def with_fitted_constants(study: Study, result: Result) -> Study:
    """No model file can hold a rig's constants, so the study keeps them as their starts."""
    parameters = [
        parameter
        if parameter.beams or parameter.triangles
        else parameter.model_copy(update={"start": as_written(result.values[parameter.name])})
        for parameter in study.parameters
    ]
    return study.model_copy(update={"parameters": parameters})
