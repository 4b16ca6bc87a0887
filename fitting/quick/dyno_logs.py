"""Turns a dyno file into an experiment: which columns, which signs, and whether it is a table."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxbeam.errors import InputError

from .. import telemetry
from ..messages import Messages
from ..resampling import lowpass
from ..rigs.dyno_motion import from_displacement, from_velocity
from ..rigs.rig import Series
from ..study import Experiment, Input, Sensor
from .logs import Logs, check_above_zero

BEAM, MOVING_NODE = "damper", "top"
TABLE_HEADER = ("velocity [m/s]", "force [N]")
_LONGEST_STROKE = 2.0  # m
_FAST, _TOO_FAST = 6.0, 30.0  # m/s
_LEAST_CORRELATION = 0.3


@dataclass(frozen=True)
class Channels:
    """The arguments that say what the columns hold."""

    displacement: str | None
    velocity: str | None
    force: str | None
    positive: Literal["bump", "rebound"]
    lowpass: float | None


@dataclass(frozen=True)
class DynoRun:
    """The samples that are compared, with extension and tension positive."""

    experiment: Experiment
    time: np.ndarray
    travel: np.ndarray
    rate: np.ndarray
    tension: np.ndarray


def read_runs(logs: Logs, channels: Channels, messages: Messages) -> list[DynoRun]:
    check_above_zero("--lowpass", channels.lowpass)
    runs = []
    for experiment, log in logs.runs("dyno", messages):
        timed = logs.time or logs.rate or channels.displacement or log.has_time()
        if timed or (channels.velocity is None and _has_only_displacement(log)):
            runs.append(_time_series(experiment, log, logs, channels))
        else:
            runs.append(_table(experiment, log, channels))
    return runs


def table_text(run: DynoRun) -> str:
    """A table as its experiment reads it: one signed pair of columns, with bump positive."""
    rows = zip(-run.rate, run.tension * float(run.experiment.sensors[0].gain), strict=True)
    return "".join(
        [",".join(TABLE_HEADER) + "\n", *(f"{speed:.10g},{force:.10g}\n" for speed, force in rows)]
    )


def _has_only_displacement(log: telemetry.Log) -> bool:
    try:
        return log.find("speed") is None and log.find("length") is not None
    except InputError:  # several speeds, as in a sheet with a pair of columns for each direction
        return False


def _time_series(experiment: Experiment, log: telemetry.Log, logs: Logs, channels: Channels) -> DynoRun:
    columns = {"motion": channels.displacement, "velocity": channels.velocity}
    if not channels.displacement and not channels.velocity:
        only_speed = log.find("length") is None and log.find("speed") is not None
        columns = {"velocity" if only_speed else "motion": None}
    else:
        columns = {kind: column for kind, column in columns.items() if column}
    logged = log.series(channels.force, "force", logs.time, logs.rate)
    force = logs.within(logged, log.path)
    gain = -1.0 if channels.positive == "bump" else 1.0
    inputs, motions, covered = [], [], np.ones(len(force.time), bool)
    for kind, column in columns.items():
        series = log.series(column, "length" if kind == "motion" else "speed", logs.time, logs.rate)
        values = gain * series.values
        if channels.lowpass:
            values = lowpass(series.times, channels.lowpass)(values[:, None])[:, 0]
        motion = (from_displacement if kind == "motion" else from_velocity)(Series(series.times, values))
        motions.append([np.interp(force.time, one.time, one.values) for one in motion])
        covered &= series.covers(force.time)
        keys = {
            "kind": kind,
            "nodes": MOVING_NODE,
            "axis": "z",
            "column": column or series.label,
            "gain": gain,
        }
        inputs.append(Input.model_validate({**keys, "lowpass": channels.lowpass}))
    if covered.sum() < 4:
        raise InputError("the force and the motion are not logged at the same times", log.path)
    travel, rate = motions[0][0][covered], motions[-1][1][covered]
    if len(motions) > 1:
        _check_agreement(log, motions[0][1][covered], rate)
    if "motion" in columns and (stroke := float(np.ptp(travel))) > _LONGEST_STROKE:
        fix = f"Give its unit, as in --displacement '{str(inputs[0].column).split(' [')[0]} [mm]'"
        raise InputError(f"the displacement spans {stroke:.3g} m, which no damper does. {fix}", log.path)
    sign = _force_sign(log, rate, force.values[covered], travel)
    sensor = Sensor(name="force", kind="force", beams=BEAM, column=channels.force or logged.label, gain=sign)
    experiment = experiment.model_copy(update={"inputs": inputs, "sensors": [sensor]})
    log.note(f"the motion rises in {channels.positive}; if it doesn't, change --positive")
    return DynoRun(experiment, force.time[covered], travel, rate, sign * force.values[covered])


def _table(experiment: Experiment, log: telemetry.Log, channels: Channels) -> DynoRun:
    speed, force = telemetry.force_velocity(log, channels.velocity, channels.force, channels.positive)
    if len(np.unique(speed)) < 3:
        raise InputError("a force-velocity table needs three different speeds at least", log.path)
    if experiment.window or channels.lowpass:
        log.warn("a table has no time, so --window and --lowpass leave it as it is")
    order = np.lexsort((force, speed))
    rate, force, still = -speed[order], force[order], np.zeros(len(speed))
    sign = _force_sign(log, rate, force, still)
    table = Experiment(
        name=experiment.name,
        rig="dyno",
        role=experiment.role,
        table=True,
        input=[Input(kind="velocity", nodes=MOVING_NODE, axis="z", column=TABLE_HEADER[0], gain=-1.0)],
        sensor=[Sensor(name="force", kind="force", beams=BEAM, column=TABLE_HEADER[1], gain=sign)],
    )
    log.note(f"there is no time, so it is read as a force-velocity table of {len(rate)} points")
    return DynoRun(table, np.arange(len(rate), dtype=float), still, rate, sign * force)


def _check_agreement(log: telemetry.Log, derived: np.ndarray, logged: np.ndarray) -> None:
    ratio = float(derived @ logged / max(derived @ derived, 1e-300))
    if not 0.8 < ratio < 1.25:
        raise InputError(
            f"the velocity column is {ratio:.3g} times the displacement's slope. Check the sign and unit of "
            "each, and of the time, or give only one of the two",
            log.path,
        )


def _force_sign(log: telemetry.Log, rate: np.ndarray, force: np.ndarray, travel: np.ndarray) -> float:
    """1 if the force is logged as a tension and -1 if as a compression: a damper can only absorb energy."""
    top = float(np.quantile(np.abs(rate), 0.99))
    if top < 1e-6 or not np.ptp(force):
        raise InputError(
            f"the {'motion' if top < 1e-6 else 'force'} never changes. Check the columns", log.path
        )
    if top > _TOO_FAST:
        raise InputError(
            f"the damper reaches {top:.3g} m/s, which none does. Give the units of the motion and the time, "
            "as in '1 [mm/s]'",
            log.path,
        )
    if top > _FAST:
        log.warn(f"the damper reaches {top:.3g} m/s, which is very fast. Check the units of motion and time")
    basis = np.stack(
        [np.ones(len(rate)), travel - travel.mean()], 1
    )  # gas and springs give back what they take
    clipped = np.stack([np.clip(one, *np.quantile(one, [0.02, 0.98])) for one in (rate, force)], 1)
    speeds, forces = (clipped - basis @ np.linalg.lstsq(basis, clipped)[0]).T
    correlation = float(speeds @ forces / max(np.linalg.norm(speeds) * np.linalg.norm(forces), 1e-300))
    if abs(correlation) < _LEAST_CORRELATION:
        log.warn(
            f"the force hardly follows the speed (correlation {correlation:+.2f}). Check the columns, "
            "and that a table has a sign on its forces"
        )
    resisted = "rebound (tension)" if correlation >= 0 else "bump (compression)"
    log.note(f"force sign: positive in {resisted}, since a damper absorbs energy")
    return 1.0 if correlation >= 0 else -1.0
