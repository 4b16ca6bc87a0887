"""How do the solver's time and memory grow with the rows of a log?

python tests/benchmarks/long_log_solver.py
"""

import resource
import sys
import time
from pathlib import Path

import jax

from fitting.estimation.trust.intervals import assess
from fitting.solvers.records import Options
from fitting.solvers.solve import solve

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from solver_problems import DECAY_DIMENSIONS, curve_problem, decay, decay_data


def main():
    print("     rows  fit (CPU s)  intervals (CPU s)  peak memory (MB)")
    for rows in (10**4, 10**5, 10**6):
        problem = curve_problem(decay, *decay_data(count=rows), DECAY_DIMENSIONS)
        began = time.process_time()
        solution = solve(problem, Options(starts=1))
        fitted = time.process_time()
        assess(problem, solution)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{rows:9} {fitted - began:12.2f} {time.process_time() - fitted:18.2f} {peak:17.0f}")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    main()
