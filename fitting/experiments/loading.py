"""Opens a study, and checks it against the rigs and sensors that there are. It imports no JAX."""

from collections.abc import Collection, Iterator
from pathlib import Path

from jaxbeam.suggestions import suggest

from ..study.checks import Fault, check_study, within
from ..study.file import read_study
from ..study.schema import Experiment, Input, Sensor, Study, data_of
from .rigs import rig_kinds
from .sensors import INPUTS, SENSORS, kind_of

_TARGET_KEYS = ("nodes", "beams", "group", "wheel", "axis", "channel")


def load_study(path: str | Path) -> Study:
    """Reads and checks a study. Its paths are made absolute."""
    return open_study(path, needs_experiments=False)


def open_study(study: Study | str | Path, needs_experiments: bool = True) -> Study:
    """A checked study, from a file or from code."""
    study = study if isinstance(study, Study) else read_study(study)
    if needs_experiments and not (study.experiments or study.targets):
        raise study.source.error("The study has no [[experiment]].")
    # `model_copy` validates nothing, and is how a user puts a DataFrame into a loaded study.
    runs = [run.model_copy(update={"data": data_of(run.name, run.data)}) for run in study.experiments]
    study = study.model_copy(update={"experiments": runs})
    check_study(study)
    for index, experiment in enumerate(study.experiments):
        for message, place in _faults(study, experiment):
            raise study.source.error(
                f'Experiment "{experiment.name}": {message}', "experiment", index, *place
            )
    return study


def _faults(study: Study, experiment: Experiment) -> Iterator[Fault]:
    """Only the first is taken, so each check may rely on those before it."""
    yield from _unknown("rig", experiment.rig, rig_kinds())
    rig = rig_kinds()[experiment.rig]
    if rig.steps and study.model is None and not study.objects:
        yield f"the {experiment.rig} rig needs a model. Add [model] with its path.", ()
    for name, other in rig_kinds().items():
        for key in other.own_keys:
            if key not in rig.own_keys and getattr(experiment, key) != Experiment.model_fields[key].default:
                yield f'{key} is a key of rig = "{name}" only.', (key,)
    yield from rig.faults(experiment)
    for index, sensor in enumerate(experiment.sensors):
        yield from within(
            f'sensor "{sensor.name}" ', ("sensor", index), _kind_faults(sensor, SENSORS, rig.steps)
        )
        if sensor.offset == "rest" and not rig.steps:
            advice = f'The {experiment.rig} rig settles no model, so give a number or "fit".'
            yield f'sensor "{sensor.name}" has offset = "rest". {advice}', ("sensor", index, "offset")
    for index, drive in enumerate(experiment.inputs):
        yield from within(f"input {index + 1} ", ("input", index), _kind_faults(drive, INPUTS, rig.steps))
        if rig.steps and drive.kind == "velocity":
            advice = f'The {experiment.rig} rig takes "motion", with a displacement.'
            yield (
                f'input {index + 1} of kind "velocity" is for a dyno only. {advice}',
                ("input", index, "kind"),
            )


def _unknown(key: str, name: str, known: Collection[str]) -> Iterator[Fault]:
    if name not in known:
        hint = suggest(name, known, listing=False)
        yield f'{key} should be one of {", ".join(known)}, not "{name}".{hint}', (key,)


def _kind_faults(table: Sensor | Input, known: Collection[str], is_mounted: bool) -> Iterator[Fault]:
    yield from _unknown("kind", table.kind, known)
    if not is_mounted:
        return
    mounting = kind_of(table).mounting
    keys = (*mounting.needs, *mounting.takes)
    for key in _TARGET_KEYS:
        if getattr(table, key, None) is not None and key not in keys:
            yield f'of kind "{table.kind}" has no use for {key}: it takes {" and ".join(keys)}.', (key,)
    if missing := [key for key in mounting.needs if getattr(table, key) is None]:
        yield f'of kind "{table.kind}" needs {" and ".join(missing)}.', ()
