"""Turns a dyno file into an experiment: which columns, which signs, and whether it is a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxbeam.errors import InputError

from ... import telemetry
from ...experiments.resampling import lowpass
from ...experiments.rigs.dyno.motion import from_displacement, from_velocity
from ...experiments.rigs.rig import Series
from ...experiments.screening.stage import Channel, screen
from ...result.units import Unit
from ...study.schema import Experiment, Input, Sensor
from ...telemetry import plausibility
from ...telemetry.units import conversion
from ..logs import Logs

BEAM, MOVING_NODE = "damper", "top"
TABLE_HEADER = ("velocity [m/s]", "force [N]")
_MOTIONS: dict[str, telemetry.Quantity] = {"motion": "length", "velocity": "speed"}
_LEAST_CORRELATION = 0.3


@dataclass(frozen=True)
class Channels:
    """The arguments that say what the columns hold."""

    displacement: str | None
    velocities: Sequence[str]  # several only for the pairs of a table, or for settings side by side
    forces: Sequence[str]
    positive: Literal["bump", "rebound"]
    lowpass: float | None
    units: tuple[str, str] | None = None  # of the motion and the force, where their columns have none

    @property
    def velocity(self) -> str | None:
        return next(iter(self.velocities), None)

    @property
    def force(self) -> str | None:
        return next(iter(self.forces), None)

    def default_units(self) -> dict[telemetry.Quantity, str]:
        if self.units is None:
            return {}
        motion, force = (unit.strip(" []") for unit in self.units)
        quantity: telemetry.Quantity = "length" if conversion(motion, "length") else "speed"
        if not conversion(motion, quantity) or not conversion(force, "force"):
            raise InputError(
                "--units takes the motion's unit and then the force's, such as mm N or in/s lbf, "
                f"not {motion} {force}."
            )
        return {quantity: motion, "force": force}


@dataclass(frozen=True)
class DynoRun:
    """The samples that are compared, with extension and tension positive."""

    experiment: Experiment
    time: np.ndarray
    travel: np.ndarray
    rate: np.ndarray
    tension: np.ndarray
    force_unit: Unit | None = None  # of a table, whose copy for the study is in SI


def is_timed(log: telemetry.Log, logs: Logs, channels: Channels) -> bool:
    """Whether it is a run against time, and not a force-velocity table."""
    timed = logs.time or logs.rate or channels.displacement or log.has_time()
    return bool(timed) or (channels.velocity is None and _has_only_displacement(log))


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


def _is_velocity_log(log: telemetry.Log, channels: Channels) -> bool:
    """A displacement is preferred, unless it has no unit and --units gives one for the velocity."""
    label = log.find("length")
    is_unusable = label is None or ("speed" in channels.default_units() and not log.has_unit(label, "length"))
    return is_unusable and log.find("speed") is not None


def timed_run(experiment: Experiment, log: telemetry.Log, logs: Logs, channels: Channels) -> DynoRun:
    columns = {"motion": channels.displacement, "velocity": channels.velocity}
    if not channels.displacement and not channels.velocity:
        only_speed = _is_velocity_log(log, channels)
        columns = {"velocity" if only_speed else "motion": None}
    else:
        columns = {kind: column for kind, column in columns.items() if column}
    logged = log.series(channels.force, "force", logs.time, logs.rate)
    read = [Channel(logged, "force")]
    for kind, column in columns.items():
        read.append(Channel(log.series(column, _MOTIONS[kind], logs.time, logs.rate), _MOTIONS[kind], True))
    # The fit screens them again, and says what it left out.
    try:
        logged, *driving = (one.series for one in screen(read, logs.window, damper=True))
    except InputError as error:
        raise InputError(error.message, log.path) from None
    plausibility.check_clock(log, logged.times)
    plausibility.check_siblings(log, "force")
    force = logs.within(logged, log.path)
    gain = -1.0 if channels.positive == "bump" else 1.0
    inputs, motions, covered = [], [], np.ones(len(force.time), bool)
    for (kind, column), series in zip(columns.items(), driving, strict=True):
        if len(columns) == 1:
            plausibility.check_siblings(log, _MOTIONS[kind])
        values = gain * series.values
        if channels.lowpass:
            values = lowpass(series.times, channels.lowpass)(values[:, None])[:, 0]
        motion = (from_displacement if kind == "motion" else from_velocity)(Series(series.times, values))
        motions.append([np.interp(force.time, one.time, one.values) for one in motion])
        covered &= series.covers(force.time)
        spec, cutoff = log.spec(column, _MOTIONS[kind]), channels.lowpass
        inputs.append(Input(kind=kind, nodes=MOVING_NODE, axis="z", column=spec, gain=gain, lowpass=cutoff))
    if covered.sum() < 4:
        raise InputError("the force and the motion are not logged at the same times", log.path)
    travel, rate = motions[0][0][covered], motions[-1][1][covered]
    if len(motions) > 1:
        _check_agreement(log, motions[0][1][covered], rate)
    _check_sizes(log, _MOTIONS[next(iter(columns))], travel, rate, force.values[covered])
    sign = _force_sign(log, rate, force.values[covered], travel)
    sensor = Sensor(
        name="force", kind="force", beams=BEAM, column=log.spec(channels.force, "force"), gain=sign
    )
    experiment = experiment.model_copy(update={"inputs": inputs, "sensors": [sensor]})
    log.note(f"the motion rises in {channels.positive}; if it doesn't, change --positive")
    return DynoRun(experiment, force.time[covered], travel, rate, sign * force.values[covered])


def table_run(
    experiment: Experiment,
    log: telemetry.Log,
    channels: Channels,
    points: tuple[np.ndarray, np.ndarray] | None = None,
) -> DynoRun:
    """`points` are the velocities and forces of one setting among several."""
    speed, force = points or telemetry.force_velocity(
        log, channels.velocity, channels.force, channels.positive
    )
    if len(np.unique(speed)) < 3:
        raise InputError("a force-velocity table needs three different speeds at least", log.path)
    if experiment.window or channels.lowpass:
        log.warn("a table has no time, so --window and --lowpass leave it as it is")
    order = np.lexsort((force, speed))
    rate, force, still = -speed[order], force[order], np.zeros(len(speed))
    _check_sizes(log, "speed", still, rate, force)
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
    unit = log.used["force"].logged_unit
    return DynoRun(table, np.arange(len(rate), dtype=float), still, rate, sign * force, unit)


def _check_agreement(log: telemetry.Log, derived: np.ndarray, logged: np.ndarray) -> None:
    ratio = float(derived @ logged / max(derived @ derived, 1e-300))
    if not 0.8 < ratio < 1.25:
        raise InputError(
            f"the velocity column is {ratio:.3g} times the displacement's slope. Check the sign and unit of "
            "each, and of the time, or give only one of the two",
            log.path,
        )


def _check_sizes(
    log: telemetry.Log, motion: telemetry.Quantity, travel: np.ndarray, rate: np.ndarray, force: np.ndarray
) -> None:
    stroke, top = float(np.ptp(travel)), float(np.quantile(np.abs(rate), 0.99))
    if top < 1e-9 or not np.ptp(force):
        raise InputError(
            f"the {'motion' if top < 1e-9 else 'force'} never changes. Check the columns", log.path
        )
    plausibility.check_ram(log, motion, stroke, top)
    plausibility.check_damper_force(log, motion, stroke, top, force)


def _force_sign(log: telemetry.Log, rate: np.ndarray, force: np.ndarray, travel: np.ndarray) -> float:
    """1 if the force is logged as a tension and -1 if as a compression: a damper can only absorb energy."""
    # Gas and springs give back what they take.
    basis = np.stack([np.ones(len(rate)), travel - travel.mean()], 1)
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
