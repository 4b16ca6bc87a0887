"""Sets real mods on the ground for 10 s. Name some to run only those. Exits with 1 if one blows up."""

import sys
from pathlib import Path

import jax
import numpy as np

import jaxbeam
from jaxbeam.analysis.stability import stability

VEHICLES = Path(__file__).resolve().parents[3] / "shared" / "vehicles"
CONFIGS = {"automation-charger": None, "supercar": "config.pc", "bicycle": None, "square-donut": "normal.pc"}
SECONDS, STEPS_A_SECOND = 10, 2000
BLOWN_UP = 20.0  # m/s, of any node in the last second


def squared_speeds(_, state):
    return (state.velocity**2).sum(axis=1)


def last_second(model):
    """(steps, nodes) of squared speed."""
    placed = np.asarray(model.params.nodes.position)
    state = jaxbeam.initial_state(model, position=placed - [0, 0, placed[:, 2].min()])
    samples = jaxbeam.rollout(model, state, steps=SECONDS * STEPS_A_SECOND, observe=squared_speeds)[1]
    return np.asarray(samples)[-STEPS_A_SECOND:]


def main(names):
    jaxbeam.tune_cpu()
    jax.config.update("jax_enable_x64", True)
    failed = False
    print("RMS speeds in the last second, m/s")
    print("| Vehicle | Stability number | All nodes | By mass | Median node | Fastest nodes |")
    for name in names:
        model = jaxbeam.load(VEHICLES / name, CONFIGS[name])
        squares = last_second(model)
        each = squares.mean(axis=0)
        overall = np.sqrt([each.mean(), np.average(each, weights=model.params.nodes.mass), np.median(each)])
        fastest = ", ".join(
            f"{model.structure.node_names[i]} {each[i] ** 0.5:.2g}" for i in np.argsort(-each)[:4]
        )
        cells = [name, f"{stability(model).number:.3f}", *(f"{speed:.2g}" for speed in overall), fastest]
        print(f"| {' | '.join(cells)} |", flush=True)
        failed |= not squares.max() < BLOWN_UP**2
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or CONFIGS))
