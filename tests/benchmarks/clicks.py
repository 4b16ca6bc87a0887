"""The chosen setting against an exhaustive search: python tests/benchmarks/clicks.py [SEED...]"""

import sys
import tempfile
import time
from pathlib import Path

import jax

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from click_cases import FAMILIES, Exhaustive, contest


def main(seeds):
    jax.config.update("jax_enable_x64", True)
    wins = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            folder, road, began = Path(scratch), {"road_seed": seed, "duration": 20}, time.process_time()
            result, best = contest(folder, seed, Exhaustive(folder / "plain", **road), **road)
        chosen = result.parameters["clicks"].setting
        wins += chosen == best and result.status == "converged"
        print(
            f"seed {seed:2}  {FAMILIES[seed % len(FAMILIES)]:9} limits {len(result.design.constraints)}  "
            f"chosen {chosen:9} best {best:9} {time.process_time() - began:.1f} CPU s for both"
        )
    print(f"The best of 12 synthetic settings was chosen in {wins} of {len(seeds)} seeds.")
    return wins != len(seeds)


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or range(20)))
