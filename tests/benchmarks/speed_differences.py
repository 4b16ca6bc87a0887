"""Fits a study by SciPy's least squares with finite differences of our simulator; prints the values as JSON.

    python tests/benchmarks/speed_differences.py STUDY.toml LANES

The columns run LANES at a time on every core. It has the rig that `jaxbeam fit` has, but gives no intervals,
checks, report or written model.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import jax
import numpy as np
from scipy.optimize import least_squares
from speed_timing import cores

import fitting
import jaxbeam
from fitting.experiments.least_squares import differences
from fitting.experiments.problem import Problem
from fitting.messages import Messages

NUDGE = 1e-6  # in the logarithm of a value
TOLERANCE = 1e-3  # of the cost and of the step; the noise hides anything finer


def fit(study, lanes):
    built = Problem(fitting.load_study(study), Messages())
    parameters, (trial,) = built.parameters, built.trials
    names = [one.name for one in parameters.free]
    start, lower, upper = np.array([(one.start, one.lower, one.upper) for one in parameters.free]).T
    noise = np.concatenate([np.full(len(trial.times(one)), one.noise) for one in trial.experiment.sensors])

    @jax.jit
    def simulate(values):
        readings = trial.readings(dict(zip(names, values, strict=True)))
        return differences(trial, readings, np.inf, values.shape[1:]) / noise[:, None]

    with ThreadPoolExecutor(cores()) as pool:
        lowered = {width: simulate.lower(np.ones((len(names), width))) for width in {1, lanes}}
        programs = dict(zip(lowered, pool.map(lambda one: one.compile(), lowered.values()), strict=True))

        def run(points):
            return np.asarray(programs[points.shape[1]](start[:, None] * np.exp(points)))

        @lru_cache(1)
        def residuals(*point):
            return run(np.array(point)[:, None])[:, 0]

        def jacobian(point):
            batches = np.hsplit(point[:, None] + NUDGE * np.eye(len(point)), len(point) // lanes)
            return (np.hstack(list(pool.map(run, batches))) - residuals(*point)[:, None]) / NUDGE

        bounds = np.log(lower / start), np.log(upper / start)
        found = least_squares(
            lambda point: residuals(*point), 0 * start, jacobian, bounds, ftol=TOLERANCE, xtol=TOLERANCE
        )
    return {"values": dict(zip(names, start * np.exp(found.x), strict=True)), "jacobians": found.njev}


if __name__ == "__main__":
    jaxbeam.tune_cpu()
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each thread then runs its own rollout
    print(json.dumps(fit(sys.argv[1], int(sys.argv[2]))))
