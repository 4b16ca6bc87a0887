"""Fits a synthetic three-value curve with every optimizer of Optax and optax.contrib."""

import inspect
import sys
from collections import defaultdict
from pathlib import Path

import jax
import numpy as np
import optax
from optax import contrib

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from solver_problems import decay_problem

from fitting.solvers.records import Options
from fitting.solvers.solve import solve
from jaxbeam.errors import InputError

ADAM = optax.adam(0.1)
SETTINGS = {
    "learning_rate": 0.1,
    "optimizer": ADAM,
    "base_optimizer": ADAM,
    "fast_optimizer": ADAM,
    "inner": ADAM,
}
SETTINGS |= {"adv_optimizer": optax.sgd(0.01), "sync_period": 5, "slow_step_size": 0.5}
SETTINGS |= {"l2_norm_clip": 1.0, "noise_multiplier": 0.1, "key": 0}
LINKS = (
    "scale_by",
    "normalize",
    "reduce_on_plateau",
    "differentially",
)  # parts of a chain, with no step size


def optimizers():
    for module in (optax, contrib):
        for name, make in inspect.getmembers(module, inspect.isfunction):
            signature = inspect.signature(make)
            whole = module is contrib or make.__module__.endswith(("alias", "lookahead"))
            if whole and "Transformation" in str(signature.return_annotation) and not name.startswith(LINKS):
                given = [key for key, one in signature.parameters.items() if one.default in (one.empty, None)]
                yield name, make(**{key: SETTINGS[key] for key in given if key in SETTINGS})


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    best, outcomes = solve(decay_problem()).values, defaultdict(list)
    for name, optimizer in optimizers():
        try:
            solution = solve(decay_problem(), Options(optimizer=optimizer, starts=1))
        except InputError:
            outcomes["refused"].append(name)
            continue
        near = np.abs(solution.values - best).max() < 5e-3  # about a standard error
        outcomes[f"{solution.status}, {'at' if near else 'short of'} the optimum"].append(name)
    for outcome, names in outcomes.items():
        print(f"{len(names)} {outcome}: {', '.join(names)}")
