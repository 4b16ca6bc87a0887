"""Turns trials into the residuals that the solvers minimize."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..solvers.jacobians import PrecompiledPart
from ..solvers.records import Block, LeastSquares, Part
from ..solvers.space import Space, Unknown
from .trials import Trial


def least_squares(
    trials: Sequence[Trial], shared: Sequence[Unknown], held: Mapping[str, float] | None = None
) -> LeastSquares:
    """Fits the `shared` dimensions and each trial's own unknowns, with the `held` values fixed."""
    dimensions, parts = list(shared), []
    for trial in trials:
        uses = [*range(len(shared)), *range(len(dimensions), len(dimensions) + len(trial.unknowns))]
        dimensions += [replace(one, name=name) for name, one in trial.unknowns.items()]
        parts.append(_part(trial, {dimensions[index].name: index for index in uses}, held or {}))
    space = Space(dimensions)
    return LeastSquares(space, parts, stability=worst_stability(trials, space) if shared else None)


def differences(
    trial: Trial, readings: Mapping[str, Array], horizon: Array | float, lanes: tuple[int, ...]
) -> Array:
    """Simulated minus measured, (rows, lanes), one sensor after another."""
    measured = trial.measurements.measured
    sensors = [sensor for sensor in trial.experiment.sensors if sensor.name in measured]
    rows = []
    for sensor in sensors:
        series, reading = measured[sensor.name], readings[sensor.name]
        error = reading - series.values[:, None].astype(reading.dtype)
        if sensor.lowpass:
            # The filter is linear, so filtering the difference treats data and simulation alike.
            # It would also spread backwards whatever lies past the horizon.
            error = trial.filtered(sensor, jnp.where(series.time[:, None] > horizon, 0.0, error))
        rows.append(jnp.broadcast_to(error, (len(series.time), *lanes)))
    return jnp.concatenate(rows)


def _part(trial: Trial, uses: Mapping[str, int], held: Mapping[str, float]) -> Part:
    measured = trial.measurements.measured
    sensors = [sensor for sensor in trial.experiment.sensors if sensor.name in measured]

    def residuals(values: Sequence[Array], horizon: Array) -> Array:
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values))
        named: dict[str, Array | float] = {**held, **{name: values[index] for name, index in uses.items()}}
        return differences(trial, trial.readings(named, horizon), horizon, lanes)

    blocks = [
        Block(
            trial.experiment.name,
            sensor.name,
            measured[sensor.name].time,
            trial.filtered(sensor, measured[sensor.name].values[:, None])[:, 0],
            sensor.noise,
            unfiltered=measured[sensor.name].values if sensor.lowpass else None,
        )
        for sensor in sensors
    ]
    part = Part(residuals, blocks, list(uses.values()), trial.rig.cost, trial.rig.integrates)
    if trial.rig.linearized is None or jax.process_count() > 1:
        return part
    return PrecompiledPart(**vars(part), linearized=partial(_linearized, trial, blocks, uses, held))


def _linearized(
    trial: Trial,
    blocks: Sequence[Block],
    uses: Mapping[str, int],
    held: Mapping[str, float],
    values: np.ndarray,
) -> np.ndarray:
    """The rig's own slopes, as a `PrecompiledPart` gives them."""
    assert trial.rig.linearized is not None
    sources = {**trial.sources, **{one.name: (name, 1.0) for name, one in trial.unknowns.items()}}
    names = [name for name, (source, _) in sources.items() if source in uses]
    given = trial.rig_values({**held, **{name: float(values[index]) for name, index in uses.items()}})
    signals = trial.rig.linearized(given, names)
    table = np.zeros((1 + len(values), sum(len(block.times) for block in blocks)))
    ends = np.cumsum([len(block.times) for block in blocks])
    for block, rows in zip(blocks, np.split(table, ends[:-1], 1), strict=True):
        rows[0] = signals[block.sensor][0] - block.measured
        for name, slope in zip(names, signals[block.sensor][1:], strict=True):
            rows[1 + uses[sources[name][0]]] += sources[name][1] * slope
    return table


def worst_stability(trials: Sequence[Trial], space: Space) -> Callable[[np.ndarray], float]:
    distinct = {(id(trial.setup.vehicle), trial.experiment.rig): trial for trial in trials}.values()

    def worst(values: np.ndarray) -> float:
        named = space.by_name(values)
        return max(trial.stability(named) for trial in distinct)

    return worst
