"""One compiled program for many fits of a plain damper, which differ only in their samples.

A fit's own program holds its samples as constants. Without hysteresis each sample stands alone, so here they
are arguments, in batches of one size.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import padded_batches, precise
from ..solvers.jacobians import PrecompiledPart
from ..solvers.records import LeastSquares
from .rigs.dyno.rig import DynoRig
from .trials import Trial

_BATCH = 512  # samples; about where a call's arithmetic costs as much as the call


class SharedLaw:
    """For studies as `dyno` writes them: one run, the same beam and parameters, a sensor with only a gain."""

    def __init__(self) -> None:
        self._programs: dict[tuple, Callable[..., Array]] = {}

    def adopt(self, trials: list[Trial], problem: LeastSquares) -> LeastSquares:
        """The same problem, with nothing left to compile. One whose damper has a state stays as it is."""
        (trial,), (part,), names = trials, problem.parts, tuple(problem.space.names)
        if not isinstance(rig := trial.rig, DynoRig) or rig.has_state or jax.process_count() > 1:
            return problem
        placed, length, rate = rig.sensed_motion()
        if (key := (names, placed)) not in self._programs:
            self._programs[key] = jax.jit(precise(partial(_force_and_slopes, rig, names, placed)))
        program, dtype = self._programs[key], jnp.result_type(float)
        motion = np.stack([length, rate]).astype(dtype)
        batches = [jax.device_put(motion[:, rows]) for rows in padded_batches(len(rate), _BATCH)]

        def forces(values: np.ndarray) -> np.ndarray:
            tables = [program(values.astype(dtype), batch) for batch in batches]
            return np.concatenate(tables, 1, dtype=float)[:, : len(rate)]

        def signal(values: Mapping[str, float]) -> np.ndarray:
            return forces(np.array([values[name] for name in names]))[0]

        (sensor,), (block,) = trial.experiment.sensors, part.blocks
        logged = np.rint(np.interp(block.times, rig.times, np.arange(len(rate)))).astype(int)

        def linearized(values: np.ndarray) -> np.ndarray:
            table = float(sensor.gain) * forces(values)[:, logged]
            table[0] -= block.measured
            return table

        rig.precompiled_force = signal
        return replace(problem, parts=[PrecompiledPart(**vars(part), linearized=linearized)])


def _force_and_slopes(
    rig: DynoRig, names: tuple[str, ...], placed: float, values: Array, motion: Array
) -> Array:
    def force(values: Array) -> Array:
        return rig.force_at(dict(zip(names, values[:, None], strict=True)), placed, *motion)

    return jnp.concatenate([force(values)[None], jax.jacfwd(force)(values).T])
