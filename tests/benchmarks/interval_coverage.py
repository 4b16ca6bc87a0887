"""How often do the 95% intervals of a damper fit hold the truth?

python tests/benchmarks/interval_coverage.py [FITS]
"""

import sys
from pathlib import Path

import jax

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from interval_trials import NOISES, coverage


def main(fits=200):
    print("noise            loss     all values  lowest  highest")
    for noise, loss in [*((noise, "squares") for noise in NOISES), ("lag 0.9", "huber")]:
        shares = coverage(noise, fits, loss=loss)
        print(
            f"{noise:16} {loss:8} {shares.mean():10.1%} {shares.min():7.1%} {shares.max():8.1%}", flush=True
        )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    main(*map(int, sys.argv[1:]))
