"""Writes the study behind `jaxbeam lap`, and runs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from ...experiments.lap_log import Lap, choose_laps, parse_channels
from ...experiments.models import load_model
from ...experiments.rigs.lap.corners import standing_of
from ...experiments.rigs.lap.reading import lap_log_of, sharing_logs
from ...frames import Frame
from ...messages import Messages
from ...output.folder import file_stems
from ...result import Result
from ...solvers.records import Progress
from ...study.schema import Experiment, ModelFile, Parameter, Simulation, Study
from ..generated_study import FitArguments, GeneratedStudy, given_files
from ..logs import Files, Logs, check_above_zero, naming_keywords, sources_in
from .values import damper_parameters, downforce_parameters, with_rebound_splits

LapNumbers = str | int | Sequence[int] | None


@naming_keywords
def lap(
    model: str | Path,
    *files: Files,
    laps: LapNumbers = None,
    validate_laps: LapNumbers = None,
    channel: str | Sequence[str] | Mapping[str, str] = (),
    wings: Sequence[str] = (),
    air_density: float = 1.225,
    config: str | None = None,
    game: str | Path | None = None,
    common: str | Path | Sequence[str | Path] | None = None,
    stand_in_wheels: bool = False,
    time: str | None = None,
    rate: float | None = None,
    sheet: str | None = None,
    out: str | Path | None = None,
    method: str = "auto",
    precision: str | None = None,
    resume: bool = False,
    profile: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Fits a car's dampers and downforce to logs of its laps.

    Each keyword is the option of `jaxbeam lap` of that name. Nothing is written unless `out` names a folder.
    """
    sources, messages = Logs(sources_in(*files), [], time, rate, None, sheet).sources, Messages()
    check_above_zero("--air-density", air_density)
    if isinstance(wings, str) or len(wings) not in (0, 2):
        raise InputError("--wings takes two selectors of triangles: the front wing's, then the rear's.")
    overrides = parse_channels([channel] if isinstance(channel, str) else channel)
    channels = {role: vars(one) for role, one in overrides.items()}
    keys = {"rig": "lap", "time": time, "rate": rate, "sheet": sheet, "air_density": air_density}
    parts = {"config": config, "game": game, "common": common, "stand_in_wheels": stand_in_wheels}
    car = ModelFile.model_validate({"path": model, **parts})
    vehicle = load_model(Study(), car, {})
    with sharing_logs():
        logs = [
            Experiment.model_validate({"name": "", "data": one, "channels": channels, **keys})
            for one in sources
        ]
        chosen = choose_laps(
            [lap_log_of(log, messages) for log in logs], _spelled(laps), _spelled(validate_laps)
        )
        if validate_laps is None and not any(held for _, held in chosen):
            messages.note("There is too little driving to hold a lap back, so no lap checks the fit.")
        for source, pair in zip(sources, chosen, strict=True):
            if not any(pair):
                messages.warn(f"No lap of {source.name if isinstance(source, Path) else 'one log'} is used.")
        experiments = [
            log.model_copy(
                update={"name": prefix + _title(own), "role": role, "laps": [one.number for one in own]}
            )
            for log, prefix, pair in zip(logs, _prefixes(sources), chosen, strict=True)
            for role, own in zip(("fit", "validate"), pair, strict=True)
            if own
        ]
        parameters = [
            *damper_parameters(vehicle, standing_of(vehicle, Simulation()), messages),
            *downforce_parameters(vehicle, wings, messages),
        ]
        given = given_files(experiments, [run.data for run in experiments if run.data is not None], model=car)
        arguments = FitArguments(out, method, precision, resume, profile, on_progress)

        def fitted(arguments: FitArguments, parameters: list[Parameter]) -> Result:
            generated = GeneratedStudy(arguments, given)
            study = generated.study("squares", model=car, experiment=experiments, parameter=parameters)
            return generated.run(study, messages, lambda result: (result, {}))

        result = fitted(arguments, parameters)
        further = with_rebound_splits(parameters, result.extra.get("unfitted_rebound_splits", ()))
        return result if further == parameters else fitted(replace(arguments, resume=False), further)


def _spelled(numbers: LapNumbers) -> str | None:
    return None if numbers is None else ",".join(np.ravel(numbers).astype(str)) or "none"


def _prefixes(sources: Sequence[Path | Frame]) -> list[str]:
    stems = [one.stem if isinstance(one, Path) else "log" for one in sources]
    distinct = len(file_stems(stems)) == len(stems)
    names = [stem if distinct else f"{stem} {number}" for number, stem in enumerate(stems, 1)]
    return [f"{name}, " for name in names] if len(names) > 1 else [""]


def _title(laps: Sequence[Lap]) -> str:
    """Such as "laps 1-2,4"."""
    numbers = np.sort([lap.number for lap in laps])
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    spelled = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"lap{'s' * (len(numbers) > 1)} {spelled}"
