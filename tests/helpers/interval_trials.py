"""Repeats a damper fit over fresh noise, to count how often the intervals hold the truth."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from solver_problems import curve_problem, damper_force, lagging_noise

from fitting.estimation.trust.intervals import assess
from fitting.solvers.gauss_newton import Tolerance
from fitting.solvers.jacobians import Linearizer
from fitting.solvers.records import Options
from fitting.solvers.search import Search, Solution
from fitting.solvers.space import Unknown

TRUTH = np.array([3000.0, 1200.0, 0.08, 6000.0, 2000.0, 0.12, 150.0])
NOISES = {
    "white": lambda generator, count: generator.normal(size=count),
    "lag 0.9": lambda generator, count: lagging_noise(generator, count, 0.9),
    "white and drift": lambda generator, count: (
        generator.normal(size=count) + 0.5 * lagging_noise(generator, count, 0.98)
    ),
}


class _Shifted:
    """The clean problem's compiled Jacobian against noisy data, to spare a compilation for each seed."""

    def __init__(self, linearizer, noise):
        self.linearizer, self.noise = linearizer, noise

    def __call__(self, scaled, horizon):
        for point in self.linearizer(scaled, horizon):
            yield replace(point, residuals=point.residuals - self.noise)

    at = Linearizer.at


def coverage(noise, fits, count=2000, loss="squares"):
    """For each parameter, the share of fits whose interval holds its true value."""
    times = np.linspace(0, 8, count)
    speed = 0.05 * (1 + times) * np.sin(4 * np.pi * times)
    clean = damper_force(speed, *TRUTH, xp=np)
    dimensions = [Unknown(str(index), 1.3 * value, value / 100) for index, value in enumerate(TRUTH)]
    law = lambda _, *values: damper_force(jnp.asarray(speed)[:, None], *values)  # noqa: E731
    linearizer, held = Linearizer(curve_problem(law, times, clean, dimensions)), []
    for seed in range(fits):
        errors = 10 * NOISES[noise](np.random.default_rng(seed), count)
        problem = curve_problem(law, times, clean + errors, dimensions)
        search = Search(problem, Options(loss=loss))
        search.linearizer = _Shifted(linearizer, errors)
        search.evaluate(problem.space.scaled_start[:, None])
        search.finish(Tolerance(1e-4, 1e-7), 100)
        point = search.leader()[0]
        values = problem.space.to_values(point.scaled)
        solution = Solution("converged", values, point.residuals, point.residuals, point.columns.T, loss)
        solution = replace(solution, linearizer=search.linearizer)
        low, high = np.array(list(assess(problem, solution).intervals.values())).T
        held.append((low <= TRUTH) & (high >= TRUTH))
    return np.mean(held, 0)
