"""The parts of a damper's force that depend on the past. The first axis of every array is time."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_STEADY_STEPS = 2.0  # the most that one step may exceed the last for second-order differences to be stable


def filtered_rate(rate: Array, cutoff: Array, times: np.ndarray, step: float) -> Array:
    """What the simulator's damping filter holds at `times`, for a cutoff in Hz; 0 is no filter.

    The filter's recursion is summed over the steps between two samples, along which the rate is a line.
    """
    turn = 2 * np.pi * step * jnp.where(cutoff > 0, cutoff, 1.0)
    widths = np.diff(times).reshape(-1, *(1,) * (rate.ndim - 1))
    decay = jnp.exp(-jnp.log1p(turn) * widths / step)
    lag = step / turn * jnp.diff(rate, axis=0) / widths
    return rate - jnp.where(cutoff > 0, _relax(decay, lag, jnp.zeros(())), 0.0)


def seal_share(length: Array, travel: Array | float) -> Array:
    """Dahl's friction as a share of its sliding value, extension positive. It turns over `travel` m."""
    moves = jnp.diff(length, axis=0)
    return _relax(jnp.exp(-jnp.abs(moves) / travel), jnp.sign(moves), jnp.zeros(()))


def _relax(decay: Array, target: Array, first: Array) -> Array:
    decay, target = jnp.broadcast_arrays(decay, target)

    def advance(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        state = now[1] + now[0] * (state - now[1])
        return state, state

    start = jnp.broadcast_to(first, target.shape[1:]).astype(target.dtype)
    return jnp.concatenate([start[None], jax.lax.scan(advance, start, (decay, target))[1]])


def behind_spring(
    damper: Callable[[Array], Array], knots: Array, rate: Array, stiffness: Array, times: np.ndarray
) -> Array:
    """The force of a damper with a spring in series, (times, lanes), while the pair extends at `rate`.

    `damper` gives the force at a (lanes,) speed for every time. It never falls, and is straight between the
    rising `knots` and beyond them, so each implicit step is solved exactly by adding up the segments passed.
    """
    forces = jnp.moveaxis(jax.vmap(damper)(knots), 0, 1)  # (times, knots, lanes)
    reach, last, before_last = _backward_differences(times)
    spring = stiffness * reach[:, None]
    rises = jnp.diff(forces, axis=1)
    # F = history + spring * (rate - speed) and F = damper(speed) meet where this sum has the value below.
    sums = forces + spring[:, None] * knots
    widths = jnp.diff(sums, axis=1)
    slopes = rises / jnp.where(widths > 0, widths, 1.0)
    bends = jnp.diff(slopes, axis=1)
    corners = sums[:, 1:-1] - (spring * rate)[:, None]
    base = forces[:, 1] - slopes[:, 0] * corners[:, 0]

    def advance(past: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        weights, base, slope, corners, bends = now
        history = weights[0] * past[0] + weights[1] * past[1]
        force = base + slope * history
        for corner, bend in zip(corners, bends, strict=True):
            force += jnp.where(history > corner, bend * (history - corner), 0.0)
        return jnp.stack([force, past[0]]), force

    weights = jnp.asarray(np.stack([last, before_last], -1), base.dtype)
    start = jnp.zeros((2, base.shape[-1]), base.dtype)
    return jax.lax.scan(advance, start, (weights, base, slopes[:, 0], corners, bends))[1]


def _backward_differences(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights for F[n] = reach * F'[n] + last * F[n-1] + before_last * F[n-2].

    Second order, since backward Euler alone leads by half a step and so reads the spring as too soft or stiff.
    The first step is long, which starts the damper in its steady state.
    """
    widths = np.concatenate([[1e3], np.diff(times)])
    growth = np.concatenate([[0.0], widths[1:] / widths[:-1]])
    growth = np.where(growth <= _STEADY_STEPS, growth, 0.0)
    share = 1 / (1 + 2 * growth)
    return widths * (1 + growth) * share, (1 + growth) ** 2 * share, -(growth**2) * share
