"""What a study must satisfy across its keys, checked before any model or log is read."""

from collections.abc import Iterable, Iterator, Sequence

from jaxbeam.suggestions import suggest

from .schema import Constraint, Experiment, Input, Measure, Parameter, Sensor, Study
from .signals import signal_fault
from .source import Place
from .target_checks import target_faults

MAX_EXPERIMENTS = 1_000
MAX_PARAMETERS = 10_000
MAX_STARTS = 4_096
MAX_SAMPLES = 50_000_000  # of one sensor in one run
MAX_STEPS = 200_000_000  # in one run; at the game's step, more than a 24-hour race
SECTIONS = ("beams", "nodes", "triangles", "wheels")

Fault = tuple[str, Place]


def check_study(study: Study) -> None:
    """Raises `InputError` for the first fault."""
    for message, place in _faults(study):
        raise study.source.error(message, *place)


def within(about: str, place: Place, faults: Iterable[Fault]) -> Iterator[Fault]:
    """The faults of a table, as faults of the one around it."""
    return ((f"{about}{message}", (*place, *inner)) for message, inner in faults)


def _faults(study: Study) -> Iterator[Fault]:
    for table, things, count, limit in (
        ("experiment", "experiments", len(study.experiments), MAX_EXPERIMENTS),
        ("parameter", "parameters", len(study.parameters), MAX_PARAMETERS),
        ("fit", "starts", study.fit.starts or 0, MAX_STARTS),
    ):
        if count > limit:
            yield f"{count:,} {things} is past the limit of {limit:,}.", (table,)
    yield from _repeats("experiment", [experiment.name for experiment in study.experiments])
    yield from _repeats("parameter", [parameter.name for parameter in study.parameters])
    yield from _repeats("object", [body.name for body in study.objects])
    for index, experiment in enumerate(study.experiments):
        yield from within(
            f'Experiment "{experiment.name}": ', ("experiment", index), _experiment_faults(experiment)
        )
    for index, parameter in enumerate(study.parameters):
        yield from within(
            f'Parameter "{parameter.name}": ', ("parameter", index), _parameter_faults(study, parameter)
        )
    for table, measures in (("objective", study.objectives), ("constraint", study.constraints)):
        for index, measure in enumerate(measures):
            yield from within("", (table, index), _measure_faults(study, measure))
    for index, target in enumerate(study.targets):
        yield from within("", ("target", index), target_faults(study, target))


def _repeats(table: str, names: Sequence[str]) -> Iterator[Fault]:
    seen = set()
    for index, name in enumerate(names):
        if not name.strip():
            yield f"Each {table} needs a name that is not empty.", (table, index, "name")
        if name in seen:
            yield f'Two {table}s are named "{name}". Give each its own name.', (table, index, "name")
        seen.add(name)


def _experiment_faults(experiment: Experiment) -> Iterator[Fault]:
    yield from _timing_faults(experiment)
    terrain = experiment.terrain
    if terrain and terrain.signal and (fault := signal_fault(terrain.signal, over_time=False)):
        yield f"the terrain can't be made: {fault}", ("terrain",)
    yield from _repeats("sensor", [sensor.name for sensor in experiment.sensors])
    for index, sensor in enumerate(experiment.sensors):
        yield from within(f'sensor "{sensor.name}" ', ("sensor", index), _sensor_faults(experiment, sensor))
    for index, drive in enumerate(experiment.inputs):
        yield from within(f"input {index + 1} ", ("input", index), _input_faults(experiment, drive))


def _timing_faults(experiment: Experiment) -> Iterator[Fault]:
    if experiment.window and not 0 <= experiment.window[0] < experiment.window[1]:
        yield "window is [from, to] in seconds after the first sample, with from before to.", ("window",)
    if experiment.data is None:
        if experiment.duration is None:
            yield "give data (a file), or duration (s) for a run without one.", ()
        if experiment.time is not None:
            yield "time names a column, but there is no data file.", ("time",)
    elif experiment.time is not None and experiment.rate is not None:
        yield "give time (a column) or rate (Hz), not both.", ("rate",)


def _sensor_faults(experiment: Experiment, sensor: Sensor) -> Iterator[Fault]:
    if sensor.column is not None and experiment.data is None:
        yield "names a column, but the experiment has no data file.", ("column",)
    if sensor.gain == 0:
        yield "has a gain of 0, so it would read nothing.", ("gain",)


def _input_faults(experiment: Experiment, drive: Input) -> Iterator[Fault]:
    if sum(source is not None for source in (drive.column, drive.value, drive.signal)) != 1:
        yield "needs exactly one of column, value and signal.", ()
    if drive.signal is not None and (fault := signal_fault(drive.signal, over_time=True)):
        yield f"has a signal that can't be made: {fault}", ("signal",)
    if drive.column is not None and experiment.data is None:
        yield "names a column, but the experiment has no data file.", ("column",)


def _parameter_faults(study: Study, parameter: Parameter) -> Iterator[Fault]:
    targets = [key for key in (*SECTIONS, "variable") if getattr(parameter, key) is not None]
    if len(targets) > 1:
        yield f"give only one of {' and '.join(targets)}.", (targets[1],)
    if targets and study.model is None and not study.objects:
        yield f"{targets[0]} refers to a model, but the study has no [model].", (targets[0],)
    yield from _settings_faults(parameter)
    if parameter.variable is not None and parameter.key is not None:
        yield "a variable takes no key.", ("key",)
    if parameter.variable is None and parameter.key is None and parameter.settings is None:
        yield 'give the key to fit, such as key = "beamDamp", or a variable.', ()
    if parameter.each and not set(targets) & set(SECTIONS):
        yield f"each needs rows to count: give one of {', '.join(SECTIONS)}.", ("each",)
    if parameter.scale and not targets:
        yield "scale needs present values to multiply: give a selector or a variable.", ("scale",)
    if parameter.bounds:
        lower, upper = parameter.bounds
        if lower >= upper:
            yield "bounds is [lower, upper], with lower below upper.", ("bounds",)
        if parameter.start is not None and not lower <= parameter.start <= upper:
            yield f"start = {parameter.start:g} is outside bounds = [{lower:g}, {upper:g}].", ("start",)


def _settings_faults(parameter: Parameter) -> Iterator[Fault]:
    if parameter.settings is None:
        for key in ("motion_ratio", "start_setting"):
            if getattr(parameter, key) is not None:
                yield f'{key} goes with measured settings, such as settings = "damper/result.json".', (key,)
        return
    if parameter.beams is None:
        yield 'settings go on a damper, so select its beams, such as beams = "shock_F*".', ("settings",)
    for key in ("key", "bounds", "scale", "each", "prior"):
        if getattr(parameter, key):
            yield f"settings give the whole curve of the selected damper. Remove {key}.", (key,)
    if parameter.start is not None:
        yield "beside settings, give the name of a setting as start_setting.", ("start",)
    if not parameter.settings.exists():
        message = f"there is no {parameter.settings}. Give the output folder of jaxbeam dyno --settings."
        yield message, ("settings",)


def _measure_faults(study: Study, measure: Measure) -> Iterator[Fault]:
    sensors = {run.name: [sensor.name for sensor in run.sensors] for run in study.experiments}
    if measure.function is None and (measure.sensor is None or measure.measure is None):
        yield "Give a sensor and its measure: rms, std, mean, peak, max, min, range, final or comfort.", ()
    if measure.function is not None and (measure.sensor is not None or measure.measure is not None):
        yield "Give a function, or a sensor and its measure, not both.", ()
    if measure.experiment == []:
        yield "The list of experiments is empty.", ("experiment",)
    for name in [measure.experiment] if isinstance(measure.experiment, str) else measure.experiment:
        if name not in sensors:
            yield f'No experiment is named "{name}".{suggest(name, sensors)}', ("experiment",)
        elif measure.sensor is not None and measure.sensor not in sensors[name]:
            hint = suggest(measure.sensor, sensors[name])
            yield f'Experiment "{name}" has no sensor "{measure.sensor}".{hint}', ("sensor",)
    if isinstance(measure, Constraint):
        if measure.max is None and measure.min is None:
            yield "A constraint needs max or min.", ()
        if measure.max is not None and measure.min is not None and measure.min > measure.max:
            yield "The constraint's min is above its max.", ("min",)
