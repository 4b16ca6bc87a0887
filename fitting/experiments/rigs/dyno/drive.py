"""How a dyno's inputs move the nodes, and when the rig is sampled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle

from ....study.selectors import select
from ....study.signals import generate
from ..rig import Series, Setup
from .motion import from_displacement, from_velocity

MOTIONS = ("motion", "velocity")
_SAME_TIME = 1e-9  # s
_MOST_SUBSTEPS = 16  # so that a pause in the log costs nothing


@dataclass(frozen=True)
class Drive:
    """The driven nodes' displacement (m) and velocity (m/s), each (times, 3), by node name."""

    displacement: dict[str, np.ndarray]
    velocity: dict[str, np.ndarray]


def driven_nodes(setup: Setup, vehicle: Vehicle) -> dict[int, list[str]]:
    """The names of the nodes that each motion input moves, by the input's position."""
    driven = {}
    for index, drive in enumerate(setup.experiment.inputs):
        if drive.kind in MOTIONS:
            if drive.nodes is None or drive.axis is None:
                raise InputError(f'input {index + 1} of kind "{drive.kind}" needs nodes and axis.')
            driven[index] = [vehicle.nodes[row].values["id"] for row in select(vehicle, "nodes", drive.nodes)]
    return driven


def sample_times(setup: Setup, longest_step: float | None) -> np.ndarray:
    """Every logged time. A damper with a state is followed from the start, in steps of `longest_step`."""
    clocks = [series.time for series in (*setup.inputs.values(), *setup.measured.values())]
    if not setup.inputs and (longest_step or not setup.measured):
        clocks.append(np.arange(int(setup.duration * setup.rate + 1e-6) + 1) / setup.rate)
    times = np.unique(np.concatenate(clocks))
    times = times[np.diff(times, prepend=-np.inf) > _SAME_TIME]
    if longest_step is None:
        delayed = any(sensor.delay for sensor in setup.experiment.sensors)
        opens = setup.experiment.window[0] if setup.experiment.window and not delayed else 0.0
        return times[max(int(np.searchsorted(times, opens)) - 1, 0) :]
    parts = np.clip(np.ceil(np.diff(times) / longest_step - 1e-3), 1, _MOST_SUBSTEPS)
    marks = np.concatenate([[0.0], np.cumsum(parts)])
    return np.interp(np.arange(marks[-1] + 1), marks, times)


def drive_at(setup: Setup, driven: dict[int, list[str]], times: np.ndarray) -> Drive:
    """Where a node has both kinds of input on one axis, each gives its own quantity."""
    found: dict[tuple[str, int], dict[str, np.ndarray]] = {}
    for index, names in driven.items():
        drive, motion = setup.experiment.inputs[index], _motion(setup, index, times)
        for name in names:
            kinds = found.setdefault((name, "xyz".index(drive.axis or "z")), {})
            kinds[drive.kind] = kinds.get(drive.kind, 0.0) + motion
    displacement, velocity = ({name: np.zeros((len(times), 3)) for name, _ in found} for _ in range(2))
    for (name, axis), kinds in found.items():
        displacement[name][:, axis] = kinds["motion" if "motion" in kinds else "velocity"][0]
        velocity[name][:, axis] = kinds["velocity" if "velocity" in kinds else "motion"][1]
    return Drive(displacement, velocity)


def with_displacements(setup: Setup) -> Setup:
    """The same run for a rig that steps, which takes clean displacements only."""
    drives, series = list(setup.experiment.inputs), dict(setup.inputs)
    moved = [(drive.nodes, drive.axis) for drive in drives if drive.kind == "motion"]
    for index, drive in enumerate(drives):
        if drive.kind in MOTIONS and (drive.kind == "velocity" or index in series):
            times = series[index].time if index in series else _steps(setup)
            if drive.kind == "velocity" and (drive.nodes, drive.axis) in moved:
                raise InputError(
                    f"input {index + 1}: with free nodes, give displacement or velocity, not both."
                )
            series[index] = Series(times, _motion(setup, index, times)[0])
            logged = {"kind": "motion", "column": drive.column or "", "value": None, "signal": None}
            drives[index] = drive.model_copy(update=logged)
    return replace(setup, experiment=setup.experiment.model_copy(update={"inputs": drives}), inputs=series)


def _steps(setup: Setup) -> np.ndarray:
    return np.arange(int(setup.duration / setup.simulation.step) + 4) * setup.simulation.step


def _motion(setup: Setup, index: int, times: np.ndarray) -> np.ndarray:
    """One input's displacement and velocity, (2, times)."""
    drive = setup.experiment.inputs[index]
    if index not in setup.inputs:
        steps = _steps(setup)
        level = generate(drive.signal, steps) if drive.signal else np.full(len(steps), drive.value)
        curve = CubicSpline(steps, drive.gain * level)
        curve = curve if drive.kind == "motion" else curve.antiderivative()
        return np.stack([curve(times), curve(times, 1)])
    log = setup.inputs[index]
    if setup.experiment.table:
        if drive.kind != "velocity":
            raise InputError('a table has no time to take a velocity from. Give its input kind = "velocity".')
        return np.stack([np.zeros(len(times)), np.interp(times, log.time, log.values)])
    if len(log.time) < 2:
        raise InputError(f"input {index + 1} has only one sample.")
    position, velocity = from_displacement(log) if drive.kind == "motion" else from_velocity(log)
    inside = np.clip(times, log.time[0], log.time[-1])
    pause = np.diff(log.time) > 4 * np.median(np.diff(log.time))
    paused = pause[np.clip(np.searchsorted(log.time, inside) - 1, 0, len(pause) - 1)]
    curve = CubicHermiteSpline(log.time, position.values, velocity.values)
    straight = [np.interp(inside, log.time, series.values) for series in (position, velocity)]
    return np.where(paused, straight, [curve(inside), curve(inside, 1)])
