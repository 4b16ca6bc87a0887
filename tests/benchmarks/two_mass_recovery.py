"""Is a lightly damped rig, logged for 30 s, recovered from starts 5x off?

python tests/benchmarks/two_mass_recovery.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

import fitting
import jaxbeam

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from two_mass_study import TRUTH, write_study

TOLERANCE = 0.02


def main(seeds=20):
    recovered = 0
    print("seed  status      worst error  iterations  over the whole log")
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            result = fitting.fit(write_study(Path(folder), seed))
        error = max(abs(result.values[name] / value - 1) for name, value in TRUTH.items())
        whole = sum("first" not in stage for stage, _ in result.history)
        print(f"{seed:4}  {result.status:13} {error:9.2%} {len(result.history):11} {whole:19}", flush=True)
        recovered += result.status == "converged" and error < TOLERANCE
    print(f"{recovered} of {seeds} within {TOLERANCE:.0%}")


if __name__ == "__main__":
    jaxbeam.tune_cpu()
    main(*map(int, sys.argv[1:]))
