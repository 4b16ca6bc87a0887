"""Estimates the memory that a study needs, so that one that can't fit is refused before it begins."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from math import sqrt
from pathlib import Path

import psutil

from jaxbeam.jbeam import Vehicle

from ..solvers.effort import MANY_VALUES, MOST_COLUMNS, MOST_ENTRIES
from ..study.schema import EXTREMES, Experiment, Study
from .measurements import DEFAULT_RATE, Measurements
from .rigs import rig_kinds

# Bytes, with the copies that are alive at once. tests/benchmarks/memory.py compares them with real runs.
_PROGRAM = 400e6  # Python, JAX and the compiler
_INPUT_STEP = 60  # one input at one step
_SAMPLE = 40  # one sample of the clock or of a sensor
_DERIVATIVE = 32  # one entry of a Jacobian, or one sample in one lane of a design's gradient
_STATE_ROW = 40  # a node or a beam in a state
_REPLAY_ROW = 250 * 40  # a node or a beam in all frames of a replay; VTK files are written from it one by one

_COLUMNS_AT_ONCE, _LANES_AT_ONCE = 32, 256  # the most that a fit and a design study run together
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

Need = tuple[float, str]  # bytes, and how to need fewer


def memory_limit() -> float:
    """The bytes that this process may use: the machine's, or less in a container or under `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(
    study: Study, logs: Sequence[Measurements] = (), model: Vehicle | None = None, values: int = 0
) -> None:
    """Refuses a study that can't fit. Before its files are read, it is judged by what it states."""
    needs, limit = memory_needs(study, logs, model, values), memory_limit()
    if (total := sum(size for size, _ in needs)) > limit:
        raise study.source.error(
            f"This run needs about {total / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB. "
            + max(needs)[1]
        )


def memory_needs(
    study: Study, logs: Sequence[Measurements], model: Vehicle | None, values: int
) -> list[Need]:
    rows = 0 if model is None else len(model.nodes) + len(model.beams)
    runs = list(zip_longest(study.experiments, logs))
    needs = [(_PROGRAM, "Give it more memory.")]
    passing = [(0.0, "")]  # what is freed again before the next experiment runs
    for experiment, log in runs:
        seconds, rate = _span(experiment, log)
        shorten = f'Shorten "{experiment.name}", which lasts {seconds:g} s at {rate:g} Hz.'
        shorten += " Or run fewer experiments at once." if len(runs) > 1 else ""
        steps = seconds / study.simulation.step if rig_kinds()[experiment.rig].steps else 0
        samples = seconds * rate * (1 + len(experiment.sensors))
        kept = _SAMPLE * samples + (
            _INPUT_STEP * steps * len(experiment.inputs) + _REPLAY_ROW * rows * bool(steps)
        )
        needs.append((kept, shorten))
        if values and study.objectives:
            passing.append(
                (_design_pass(study, experiment, samples, steps, rows), f"{shorten} Or use fewer starts.")
            )
        elif values:
            passing.append((_DERIVATIVE * samples * min(values, _COLUMNS_AT_ONCE), shorten))
    return [*needs, max(passing), *_fit_needs(study, logs, values)]


def _span(experiment: Experiment, log: Measurements | None) -> tuple[float, float]:
    """Seconds and Hz. A log that is not yet read may be shorter than stated, so it counts as empty."""
    if log is not None:
        return log.duration, log.rate
    seconds = 0.0 if experiment.data else experiment.duration or 0.0
    closes = experiment.window[1] if experiment.window else seconds
    return min(seconds, closes), experiment.rate or DEFAULT_RATE


def _design_pass(study: Study, experiment: Experiment, samples: float, steps: float, rows: int) -> float:
    """Reverse mode keeps every sample, and states in number as the square root of the steps."""
    designs = 1 + study.optimize.front if study.optimize.front else study.fit.starts or 1
    alike = sum(other.duration == experiment.duration for other in study.experiments)
    if any(one.measure in EXTREMES for one in (*study.objectives, *study.constraints)):
        samples = max(samples, steps * (1 + len(experiment.sensors)))
    return min(designs * alike, _LANES_AT_ONCE) * (
        _DERIVATIVE * samples + _STATE_ROW * rows * 2 * sqrt(steps)
    )


def _fit_needs(study: Study, logs: Sequence[Measurements], values: int) -> Iterator[Need]:
    fitted = [pair for pair in zip(study.experiments, logs, strict=False) if pair[0].role == "fit"]
    rows = sum(len(series.time) for _, log in fitted for series in log.measured.values())
    too_large = values >= MANY_VALUES and (rows * values > MOST_ENTRIES or values > MOST_COLUMNS)
    if rows and values and (study.fit.method == "gauss-newton" or not too_large):  # a Jacobian is formed
        sensors = [sensor for experiment, _ in fitted for sensor in experiment.sensors]
        values += sum(setting == "fit" for sensor in sensors for _, setting in sensor)
        yield (
            _DERIVATIVE * rows * values,
            f"Fit fewer than {values:,} values, or fewer than {rows:,} samples.",
        )
        starts = study.fit.starts or 1  # each holds its curvature, in float64
        yield (
            (_DERIVATIVE + 8 * starts) * values**2,
            f"Fit fewer than {values:,} values, or use fewer starts.",
        )
