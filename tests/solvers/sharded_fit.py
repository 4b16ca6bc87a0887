"""Run as a program: fits two experiments on whatever devices it is given, and prints the outcome as JSON."""

import json
import sys
from pathlib import Path

import jax
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from solver_problems import DECAY_DIMENSIONS, curve_part, decay, decay_data

from fitting import devices
from fitting.solvers.records import LeastSquares, Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Space, Unknown


def outcome():
    space = Space([*DECAY_DIMENSIONS, Unknown("second level", 0.0, direct=True)])
    parts = [
        curve_part(lambda t, a, b, c, _: decay(t, a, b, c), *decay_data(0), uses=[0, 1, 2], cost=0.01),
        curve_part(lambda t, a, b, _, d: decay(t, a, b, d), *decay_data(1, 150), uses=[0, 1, 3], cost=0.004),
    ]
    solution = solve(LeastSquares(space, parts), Options("gauss-newton", starts=3))
    return {
        "values": solution.values.tolist(),
        "busy": sum(len(one.devices.local) for one in solution.linearizer.programs),
        "lanes": devices.over_lanes(lambda x: x.sum(0) ** 2, 3)(np.arange(10.0).reshape(2, 5)).tolist(),
        "writer": devices.is_writer(),
    }


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    devices.prepare("cpu")
    Path(sys.argv[1]).write_text(json.dumps(outcome()))
