"""An experiment's inputs, as a table with a row for each step."""

from dataclasses import field, replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle
from jaxbeam.model import Inputs, Model
from jaxbeam.records import record
from jaxbeam.suggestions import suggest

from ....study import signals
from ....study.schema import Input
from ....study.selectors import nodes_under
from ..rig import Series, Setup
from .surroundings import heading, placed_positions


@record
class Drives:
    """Each map gives what one unit of an input does to the nodes or controls; None if no input does."""

    table: Array  # (steps + 2, inputs, scenarios), from one step before the start
    force: Array | None  # (inputs, nodes, 3), and lanes once it is shared by fitted masses
    motion: Array | None  # (inputs, nodes, 3)
    post: Array | None  # (inputs, nodes)
    control: Array | None  # (inputs, channels)
    kinds: tuple[str, ...] = field(metadata={"static": True})
    step: float = field(metadata={"static": True})

    def shared_by(self, mass: Array) -> "Drives":
        """With each total force shared by these masses, which a fit may have changed."""
        if self.force is None:
            return self
        shares = (self.force != 0)[..., None] * mass.reshape(len(mass), 1, -1)
        total = shares.sum(axis=(1, 2), keepdims=True)
        return replace(self, force=shares / jnp.where(total > 0, total, 1))

    def row(self, number: Array | int, scenario: Array | None) -> Array:
        """(inputs, lanes) at the start of a step. `number` is one for all lanes, or one for each."""
        index = jnp.clip(jnp.asarray(number) + 1, 0, len(self.table) - 1)
        if index.ndim == 0:
            return self.table[index] if scenario is None else self.table[index][:, scenario]
        return self.table[index, :, 0 if scenario is None else scenario].T

    def at(self, number: Array | int, scenario: Array | None = None, moving: Array | int = 1) -> Inputs:
        """The inputs during one step. With `moving` 0 they stay as they are at its start."""
        if not self.kinds:
            return Inputs()
        now, after = self.row(number, scenario), self.row(number + moving, scenario)

        def spread(kind: str, values: Array) -> Array | None:
            maps = getattr(self, kind)
            terms = [
                (maps[i] if maps.ndim == 4 else maps[i][..., None]) * values[i]
                for i, own in enumerate(self.kinds)
                if own == kind
            ]
            return sum(terms[1:], terms[0]) if terms else None

        return Inputs(
            force=spread("force", now),
            driven=None if self.motion is None else (self.motion != 0).any(axis=0),
            displacement=spread("motion", after),
            ground_height=spread("post", now),
            ground_speed=spread("post", (after - now) / self.step),
            controls=spread("control", now),
        )


def _resampled(series: Series, times: np.ndarray, smooth: bool) -> np.ndarray:
    """A spline, so that speeds and accelerations are continuous, but a straight line across a gap."""
    straight, spacing = np.interp(times, series.time, series.values), np.diff(series.time)
    if not smooth or len(spacing) < 3:
        return straight
    from scipy.interpolate import CubicSpline

    result, usual = straight, np.median(spacing)
    for stretch in np.split(np.arange(len(series.time)), np.flatnonzero(spacing > 3 * usual) + 1):
        if len(stretch) > 3:
            ends = series.time[stretch[[0, -1]]] + np.array([-1, 1]) * min(usual, times[1] - times[0]) * 1.5
            inside = slice(*np.searchsorted(times, ends))
            result[inside] = CubicSpline(series.time[stretch], series.values[stretch])(times[inside])
    return result


def _history(drive: Input, logged: Series | None, times: np.ndarray, behind: float) -> np.ndarray:
    if logged is not None:
        return _resampled(logged, times, smooth=drive.kind != "control")
    if drive.signal is None:
        return np.full(len(times), drive.gain * (drive.value or 0.0))
    return drive.gain * signals.generate(
        drive.signal, times - (behind / drive.signal.speed if drive.signal.speed else 0)
    )


def build_drives(setup: Setup, vehicle: Vehicle, model: Model, steps: int) -> Drives:
    inputs, channels, step = setup.experiment.inputs, model.structure.channels, setup.simulation.step
    mass, count = np.asarray(model.params.nodes.mass, float), len(vehicle.nodes)
    shapes = {"force": (count, 3), "motion": (count, 3), "post": (count,), "control": (len(channels),)}
    maps = {drive.kind: np.zeros((len(inputs), *shapes[drive.kind])) for drive in inputs}
    along, ahead = placed_positions(vehicle) @ heading(vehicle, setup.experiment), {}
    for number, drive in enumerate(inputs):
        own = maps[drive.kind][number]
        if drive.kind == "control":
            name = "steering" if drive.channel == "steering_input" else drive.channel or ""
            if name not in channels:
                raise InputError(
                    f'no hydro or thruster listens to the channel "{name}".{suggest(name, channels)}'
                )
            own[channels.index(name)] = 1
            continue
        nodes = nodes_under(vehicle, drive.wheel, drive.nodes)
        if drive.kind == "post":
            own[nodes], ahead[number] = 1, along[nodes].mean()
        else:  # a total force is shared by mass, so that it twists nothing
            own[nodes, "xyz".index(drive.axis or "z")] = (
                mass[nodes] / mass[nodes].sum() if drive.kind == "force" else 1
            )
    times = step * np.arange(-1, steps + 1 if inputs else 0)
    front = max(ahead.values(), default=0.0)
    table = np.zeros((len(times), len(inputs), 1), model.params.nodes.mass.dtype)
    for number, drive in enumerate(inputs):
        table[:, number, 0] = _history(
            drive, setup.inputs.get(number), times, front - ahead.get(number, front)
        )
    arrays = {kind: jnp.asarray(maps[kind], table.dtype) if kind in maps else None for kind in shapes}
    return Drives(jnp.asarray(table), kinds=tuple(drive.kind for drive in inputs), step=step, **arrays)
