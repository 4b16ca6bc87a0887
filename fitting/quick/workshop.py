"""The output folder of a quick command, which also holds the study that it wrote."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cli.running import output_path, run_fit
from ..messages import Messages
from ..output import Content, OutputFolder
from ..parameters import as_written
from ..provenance import provenance
from ..result import Result
from ..study import Experiment, Study
from ..study_file import study_to_toml

STUDY = "study.toml"
Conclusion = Callable[[Result], tuple[Result, Mapping[str, Content]]]


class Workshop:
    def __init__(self, out: Path | None, given: Study) -> None:
        """`given` names the user's own files, which nothing may overwrite."""
        self.path = output_path(out, given.experiments[0].name)
        self._given, self._folder = given, OutputFolder(self.path, given)

    def save(self, name: str, content: Content) -> Path:
        self._folder.save(name, content)
        return self.path / name

    def text(self, study: Study, heading: str) -> str:
        return f"# {heading}\n{study_to_toml(study, self.path)}"

    def run(self, study: Study, messages: Messages, conclude: Conclusion, **options: Any) -> None:
        """Fits the study and leaves it in the folder. `conclude` gives the result and any further files."""
        heading = f"Edit this, then run: jaxbeam fit {STUDY}"
        self.save(STUDY, self.text(study, heading))
        files: dict[str, Content] = {}

        def amend(result: Result) -> Result:
            self.save(STUDY, self.text(with_fitted_constants(study, result), heading))
            result, further = conclude(result)
            files.update(further)
            inputs = provenance(self._given, "")["inputs"] | result.provenance["inputs"]
            return replace(
                result,
                notes=list(dict.fromkeys([*messages.notes, *result.notes])),
                warnings=list(dict.fromkeys([*messages.warnings, *result.warnings])),
                provenance={**result.provenance, "inputs": inputs},
            )

        run_fit(study, self.path, amend=amend, files=files, **options)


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
