"""How often the 95% intervals of `jaxbeam dyno` hold the true values.

    python tests/benchmarks/dyno_coverage.py [COUNT]

One damper and one motion, with fresh force noise in every fit. Each fit has the command's own starts, bounds,
solver and intervals; only the compiled Jacobian is shared, which saves nearly all of the time.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from made_up_dampers import command, noise, road_run

from fitting import load_study
from fitting.estimation.trust.intervals import assess
from fitting.experiments.least_squares import least_squares
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from fitting.solvers.jacobians import Linearizer
from fitting.solvers.records import Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Space
from fitting.workflows.dyno.logs import DynoRun
from fitting.workflows.dyno.start import plain_curve
from fitting.workflows.dyno.study import parameters_for

MEMORIES = (0.0, 0.9)  # the correlation of each sample's noise with the next


class WithNoise:
    """A compiled Jacobian, for data with this noise added."""

    def __init__(self, compiled, space, added):
        self._compiled, self._added, self.space = compiled, added, space

    def __getattr__(self, name):
        return getattr(self._compiled, name)

    def __call__(self, scaled, horizon=np.inf):
        self._compiled.space = self.space
        for point in self._compiled(scaled, horizon):
            yield replace(point, residuals=point.residuals - self._added)

    def at(self, scaled, horizon=np.inf):
        return next(self(scaled[:, None], horizon))


def space_for(space, run):
    starts, parameters = parameters_for(plain_curve([run], robust=False))
    return Space(
        [
            replace(one, start=starts[one.name], lower=given.bounds[0], upper=given.bounds[1])
            if given.bounds
            else replace(one, start=given.start)
            for one, given in zip(space.dimensions, parameters, strict=True)
        ]
    )


def coverage(count, folder):
    """For each kind of noise, whether each fit's intervals held each true value, as (fits, values)."""
    true = road_run(size=0)
    command("dyno", true.save(folder / "run.csv"), out=folder / "out")
    held = {memory: [] for memory in MEMORIES}
    with jax.enable_x64(True):
        built = Problem(load_study(folder / "out/study.toml"), Messages())
        parameters, trials = built.parameters, built.trials
        clean = least_squares(trials, parameters.free)
        compiled, (part,) = Linearizer(clean), clean.parts
        for memory, seed in ((memory, seed) for memory in MEMORIES for seed in range(count)):
            added = noise(np.random.default_rng(seed), len(true.time), 8.0, memory)
            run = DynoRun(trials[0].experiment, true.time, true.extension, true.rate, true.force + added)
            block = replace(part.blocks[0], measured=run.tension)
            problem = replace(clean, space=space_for(clean.space, run), parts=[replace(part, blocks=[block])])
            with patch(
                "fitting.solvers.search.Linearizer", return_value=WithNoise(compiled, problem.space, added)
            ):
                intervals = assess(problem, solve(problem, Options(starts=1))).intervals
            held[memory].append(
                [bool(ends) and ends[0] <= true.values[k] <= ends[1] for k, ends in intervals.items()]
            )
    return {memory: np.array(rows) for memory, rows in held.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for memory, held in coverage(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch)).items():
            print(
                f"correlation {memory}: {held.mean():.1%} of all; by value",
                *(f"{x:.1%}" for x in held.mean(0)),
            )
