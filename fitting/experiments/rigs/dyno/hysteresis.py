"""The parts of a damper's force that depend on the past. The first axis of every array is time."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.physics import TINY

_STEADY_STEPS = 2.0  # the most that one step may exceed the last for second-order differences to be stable


def filtered_rate(rate: Array, cutoff: Array, times: np.ndarray, step: float) -> Array:
    """What the simulator's damping filter holds at `times`, for a cutoff in Hz; 0 is no filter.

    The filter's recursion is summed over the steps between two samples, along which the rate is a line.
    """
    turn = 2 * np.pi * step * jnp.where(cutoff > 0, cutoff, 1.0)
    widths = np.diff(times).reshape(-1, *(1,) * (rate.ndim - 1))
    decay = jnp.exp(-jnp.log1p(turn) * widths / step)
    lag = step / turn * jnp.diff(rate, axis=0) / widths
    return rate - jnp.where(cutoff > 0, _relax(decay, lag), 0.0)


def dahl_friction(length: Array, travel: Array | float) -> Array:
    """Dahl's friction as a share of its sliding value, extension positive. It turns over `travel` m."""
    moves = jnp.diff(length, axis=0)
    return _relax(jnp.exp(-jnp.abs(moves) / travel), jnp.sign(moves))


def _relax(decay: Array, target: Array) -> Array:
    decay, target = jnp.broadcast_arrays(decay, target)

    def advance(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        state = now[1] + now[0] * (state - now[1])
        return state, state

    start = jnp.zeros(target.shape[1:], target.dtype)
    return jnp.concatenate([start[None], jax.lax.scan(advance, start, (decay, target))[1]])


def maxwell_speed(knots: Array, forces: Array, rate: Array, stiffness: Array, times: np.ndarray) -> Array:
    """The damper's own speed, (times, lanes), in a Maxwell element (damper and spring) extending at `rate`.

    The damper gives `forces` at the rising speeds `knots`, both (knots, lanes), and is straight between and
    beyond them. Its force never falls, so each implicit step is solved exactly, with no iteration.
    """
    slopes = jnp.diff(forces, axis=0) / jnp.maximum(jnp.diff(knots, axis=0), TINY)
    # Each segment's line, as force = level + slope * speed.
    levels = forces[:-1] - slopes * knots[:-1]
    segments = list(zip(knots[:-1], forces[:-1], levels, slopes, strict=True))

    def advance(past: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        reach, last, before_last = now[0]
        spring = stiffness * reach
        # The spring's force is drive - spring * speed, and it has to equal the damper's.
        drive = last * past[0] + before_last * past[1] + spring * now[1]
        level, slope = segments[0][2:]
        for knot, force, its_level, its_slope in segments[1:]:
            passed = drive > force + spring * knot
            level, slope = jnp.where(passed, its_level, level), jnp.where(passed, its_slope, slope)
        speed = (drive - level) / (slope + spring)
        return (level + slope * speed, past[0]), speed

    weights = jnp.asarray(np.stack(_backward_differences(times), -1), forces.dtype)
    start = jnp.zeros(jnp.broadcast_shapes(rate.shape[1:], forces.shape[1:], stiffness.shape), forces.dtype)
    return jax.lax.scan(advance, (start, start), (weights, rate))[1]


def _backward_differences(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights for F[n] = reach * F'[n] + last * F[n-1] + before_last * F[n-2].

    Second order, since backward Euler alone leads by half a step, which biases the spring.
    The first step is long, which starts the damper in its steady state.
    """
    widths = np.concatenate([[1e3], np.diff(times)])
    growth = np.concatenate([[0.0], widths[1:] / widths[:-1]])
    growth = np.where(growth <= _STEADY_STEPS, growth, 0.0)
    share = 1 / (1 + 2 * growth)
    return widths * (1 + growth) * share, (1 + growth) ** 2 * share, -(growth**2) * share
