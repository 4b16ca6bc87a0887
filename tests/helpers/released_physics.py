"""Short runs of models with every term, through documented names only, so that any release can make them."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxbeam

FOLDER = Path(__file__).parents[1] / "released" / "0.1.0" / "physics"
STEPS, EVERY = 200, 40
BUMPS = jaxbeam.HeightMap(
    0.01 * np.sin(np.arange(48.0)).reshape(8, 6),
    np.array([-6.01, -1.03]),
    np.array([[4.0, 0.5], [-0.5, 3.0]]),
)
CASES = {
    "afloat": ("every_term", {"wind": (0, 12, 0), "water_level": 0.3}),
    "rough": ("wreck", {"rules": "game", "contact": "compliant", "slope": (0.0, 0.05), "height_map": BUMPS}),
}
# A derivative is taken along a factor on each of these, one for each term.
SCALED = (
    ".nodes.mass", ".beams.spring", ".beams.bounded.damp_rebound", ".beams.yielding.force", ".aero.lift",
    ".fill_pressure", ".friction.static", ".torsion_bars.spring", ".slide_nodes.spring", ".fire.burn_rate",
)  # fmt: skip


def observe(model, state):
    return jnp.concatenate(
        [state.position.ravel(), state.velocity.ravel() / 10, state.fire.temperature / 100]
    )


def steer(number):
    return jaxbeam.Inputs(controls=jnp.sin(0.02 * number)[None])


def trajectory_of(case):
    """A function from the factors of `SCALED` to (samples, signals)."""
    name, settings = CASES[case]
    model = jaxbeam.load(FOLDER / f"{name}.jbeam", settings=jaxbeam.Settings(**settings))
    count = len(model.structure.node_names)
    velocity = np.sin(np.arange(3.0 * count)).reshape(count, 3) * 0.5 + (0.5, 1, -2)

    def trajectory(factors):
        scales = dict(zip(SCALED, factors, strict=True))
        params = jax.tree.map_with_path(
            lambda path, x: x * scales.get(jax.tree_util.keystr(path), 1), model.params
        )
        scaled = jaxbeam.Model(model.structure, params)
        state = jaxbeam.initial_state(scaled, velocity=velocity)
        return jaxbeam.rollout(scaled, state, STEPS, observe, every=EVERY, inputs=steer)[1]

    return trajectory


def with_jacobian(trajectory):
    jacobian, values = jax.jit(jax.jacfwd(lambda x: (trajectory(x),) * 2, has_aux=True))(np.ones(len(SCALED)))
    return values, jacobian
