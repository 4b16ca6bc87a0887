"""Small synthetic problems for the solvers, with data made by NumPy or SciPy and known true values."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import linalg, signal

from fitting.solvers.records import Block, LeastSquares, Part
from fitting.solvers.space import Space, Unknown


def curve_part(law, times, measured, name="run", noise=None, **keywords):
    """`law(times (rows, 1), *values)` against one sensor."""

    def residuals(values, horizon):
        return law(jnp.asarray(times)[:, None], *values) - jnp.asarray(measured)[:, None]

    return Part(residuals, [Block(name, "signal", times, measured, noise)], **keywords)


def curve_problem(law, times, measured, dimensions, noise=None, **keywords):
    return LeastSquares(Space(dimensions), [curve_part(law, times, measured, noise=noise)], **keywords)


def lagging_noise(generator, count, memory):
    """Unit noise in which each sample keeps a share `memory` of the last."""
    white = generator.normal(size=count + 2000)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], white)[2000:]


def decay(times, size, rate, level):
    return size * jnp.exp(-rate * times) + level


DECAY_TRUTH = np.array([3.0, 1.5, -0.4])
DECAY_DIMENSIONS = [Unknown("size", 1.0, 0.01, 100), Unknown("rate", 0.5, 0.0), Unknown("level", 0.0)]


def decay_data(seed=0, count=400, sigma=0.02):
    times = np.linspace(0, 4, count)
    clean = DECAY_TRUTH[0] * np.exp(-DECAY_TRUTH[1] * times) + DECAY_TRUTH[2]
    return times, clean + sigma * np.random.default_rng(seed).normal(size=count)


def decay_problem(seed=0, dimensions=DECAY_DIMENSIONS, **keywords):
    return curve_problem(decay, *decay_data(seed), dimensions, **keywords)


def damper_force(speed, bump, bump_fast, bump_split, rebound, rebound_fast, rebound_split, gas, xp=jnp):
    def side(speed, slow, fast, split):
        return slow * xp.minimum(speed, split) + fast * xp.maximum(speed - split, 0)

    extending = side(xp.maximum(speed, 0), rebound, rebound_fast, rebound_split)
    return extending - side(xp.maximum(-speed, 0), bump, bump_fast, bump_split) + gas


def damper_problem(seed, count=2000):
    """A random damper with a knee each way, 1% noise, and ordinary starting values. Returns its truth too."""
    generator = np.random.default_rng(seed)
    times = np.linspace(0, 4, count)
    speed = 0.6 * times / 4 * np.sin(4 * np.pi * times)
    low, high = np.log([300, 300, 0.005] * 2), np.log([20000, 20000, 0.4] * 2)
    truth = np.append(np.exp(generator.uniform(low, high)), generator.uniform(-200, 200))
    clean = damper_force(speed, *truth, xp=np)
    measured = clean + 0.01 * clean.std() * generator.normal(size=count)
    dimensions = [
        Unknown(f"{side} {name}", *limits)
        for side in ("bump", "rebound")
        for name, limits in (
            ("slow", (2000, 10, 2e5)),
            ("fast", (2000, 10, 2e5)),
            ("split", (0.1, 0.002, 0.5)),
        )
    ]
    dimensions.append(Unknown("gas", 0.0, typical=100.0))
    law = lambda _, *values: damper_force(jnp.asarray(speed)[:, None], *values)  # noqa: E731
    return curve_problem(law, times, measured, dimensions), truth


TWO_MASS_TRUTH = np.array([900.0, 400.0, 0.6, 0.3])  # springs in N/m and dampers in N*s/m


def _two_mass_matrix(k1, k2, c1, c2, xp):
    zero, one = 0 * k1, 0 * k1 + 1
    first = [-(k1 + k2) / 2, k2 / 2, -(c1 + c2) / 2, c2 / 2]
    return xp.array([[zero, zero, one, zero], [zero, zero, zero, one], first, [k2, -k2, c2, -c2]])


def two_mass_problem(seed, duration=30.0, rate=100):
    """Masses of 2 and 1 kg ringing on two springs, with every value starting five times too high or low."""
    generator = np.random.default_rng(seed)
    times, start = np.arange(int(duration * rate)) / rate, np.array([0.0, 0.02, 0.0, 0.0])
    advance = linalg.expm(_two_mass_matrix(*TWO_MASS_TRUTH, np) / rate)
    clean = signal.dlsim(
        (advance, np.zeros((4, 1)), np.eye(4)[:2], np.zeros((2, 1)), 1), 0 * times, x0=start
    )[1]
    measured = clean + 1e-4 * generator.normal(size=clean.shape)

    def residuals(values, horizon):
        slope = _two_mass_matrix(*values, jnp) / rate / 64
        product = lambda a, b: (a[:, :, None] * b[None]).sum(1)  # noqa: E731
        step = jnp.eye(4)[..., None] + slope + product(slope, slope / 2 + product(slope, slope) / 6)
        step = jax.lax.fori_loop(0, 6, lambda _, step: product(step, step), step)
        first = jnp.asarray(start)[:, None] * jnp.ones_like(values[0])
        _, path = jax.lax.scan(lambda state, _: ((step * state).sum(1), state[:2]), first, length=len(times))
        return jnp.concatenate([path[:, 0], path[:, 1]]) - jnp.asarray(measured.T.reshape(-1, 1))

    starts = TWO_MASS_TRUTH * 5.0 ** generator.choice([-1, 1], 4)
    names = ("k1", "k2", "c1", "c2")
    space = Space([Unknown(name, x, x / 30, x * 30) for name, x in zip(names, starts, strict=True)])
    blocks = [Block("ring", f"mass {i + 1}", times, measured[:, i]) for i in range(2)]
    return LeastSquares(space, [Part(residuals, blocks, cost=1e-3, integrates=True)])
