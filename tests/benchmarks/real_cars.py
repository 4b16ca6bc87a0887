"""Sets real mods on the ground for 10 s: none may blow up, and the Charger must come to rest."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxbeam
from jaxbeam.stability import stability

VEHICLES = Path(__file__).resolve().parents[3] / "shared" / "vehicles"
CONFIGS = {"automation-charger": None, "supercar": "config.pc", "bicycle": None, "square-donut": "normal.pc"}
SECONDS, STEPS_A_SECOND = 10, 2000
BLOWN_UP, AT_REST = 20.0, 0.01  # m/s: of the fastest node, and RMS over all nodes


def speeds(model):
    """Each step's RMS and highest node speed, and the final state."""
    placed = np.asarray(model.params.nodes.position)
    state = jaxbeam.initial_state(model, position=placed - [0, 0, placed[:, 2].min()])

    def observe(_, now):
        squares = (now.velocity**2).sum(axis=1)
        return jnp.sqrt(jnp.stack([squares.mean(), squares.max()]))

    state, samples = jaxbeam.rollout(model, state, steps=SECONDS * STEPS_A_SECOND, observe=observe)
    return *np.asarray(samples).T, state


def main():
    jaxbeam.tune_cpu()
    jax.config.update("jax_enable_x64", True)
    failed = False
    print(
        "| Vehicle | Stability number | Fastest node, m/s | RMS speed in the last second, m/s | Broken beams |"
    )
    for name, config in CONFIGS.items():
        model = jaxbeam.load(VEHICLES / name, config)
        rms, fastest, end = speeds(model)
        last = rms[-STEPS_A_SECOND:].mean()
        broken = 0 if end.beams.intact is None else int((end.beams.intact == 0).sum())
        print(
            f"| {name} | {stability(model).number:.3f} | {fastest.max():.3g} | {last:.2g} | {broken} |",
            flush=True,
        )
        failed |= not fastest[-STEPS_A_SECOND:].max() < BLOWN_UP or ("charger" in name and last > AT_REST)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
