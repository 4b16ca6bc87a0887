"""Does `jaxbeam dyno` find the best optimum with no tuning?

    python tests/benchmarks/dyno_optima.py [COUNT [FIRST]]

Each fit's values are scored on the true motion, against SciPy started from the true values.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import jax

import jaxbeam

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from made_up_dampers import KEYS, WAVEFORMS, best_error, command, seeded_run, values_of

TOLERANCE = 1.01


def main(count=50, first=0):
    jaxbeam.tune_cpu()
    ratios = []
    print("seed  waveform  samples  error/best  reported/best  worst fast slope")
    for seed in range(first, first + count):
        run = seeded_run(seed)
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            result = command("dyno", run.save(Path(folder, "run.csv")), out=Path(folder, "out"))
        values, best = values_of(result), best_error(run)
        ratios.append(run.error(values) / best)
        reported = result["experiments"]["run"]["rms"]["force"] / best
        off = max(abs(values[key] / run.values[key] - 1) for key in KEYS[2:4])
        print(
            f"{seed:4}  {WAVEFORMS[seed % 5]:8}  {len(run.time):7}  "
            f"{ratios[-1]:10.4f}  {reported:13.3f}  {off:16.1%}",
            flush=True,
        )
        jax.clear_caches()
    reached = sum(ratio <= TOLERANCE for ratio in ratios)
    print(
        f"{reached} of {count} within {TOLERANCE - 1:.0%} of the best error; "
        f"the worst is {max(ratios):.4f} of it"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
