import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as systems

from fitting.design import measures
from fitting.design.measures import comfort_gain
from fitting.design.rounding import rounded
from fitting.solvers.space import Space, Unknown

TIMES = np.arange(2000) / 200
KINDS = ("rms", "std", "mean", "peak", "final", "comfort", "max", "min", "range")
soft_peak = jax.jit(lambda signal, softness: measures.soft_extreme("peak", signal, softness))


def measure(kind, times, signal):
    return np.asarray(jax.jit(lambda signal: measures.measure(kind, times, signal))(signal))


@pytest.mark.parametrize(("frequency", "gain"), [(1, 0.482), (2, 0.531), (6.3, 1.054)])
def test_comfort_has_the_gains_of_the_standard(frequency, gain):
    assert comfort_gain(frequency) == pytest.approx(gain, abs=6e-4)
    accelerometer = 9.81 + np.sqrt(2) * np.sin(2 * np.pi * frequency * TIMES)
    assert measure("comfort", TIMES, accelerometer[:, None])[0] == pytest.approx(gain, abs=6e-4)


def test_comfort_agrees_with_the_filter_run_over_time_also_on_an_uneven_log():
    def pair(frequency, quality):
        return [1, 2 * np.pi * frequency / quality, (2 * np.pi * frequency) ** 2]

    def shaking(times):
        return sum(np.sin(2 * np.pi * f * times + f) for f in (0.73, 1.9, 4.4, 11.3))

    w3, w2 = 2 * np.pi * 12.5, 2 * np.pi * 100
    above = np.polymul(np.polymul([w2**2, 0, 0], [w3, w3**2]), pair(2.37, 0.91))
    below = np.polymul(np.polymul(pair(0.4, 0.5**0.5), pair(100, 0.5**0.5)), pair(12.5, 0.63))
    fine = np.arange(0, 30, 0.002)
    weighted = systems.lsim((above, np.polymul(below, pair(3.35, 0.91))), shaking(fine), fine)[1]
    logged = np.arange(0, 30, 0.005) + np.random.default_rng(0).uniform(0, 0.003, 6000)
    assert measure("comfort", logged, shaking(logged)[:, None])[0] == pytest.approx(weighted.std(), rel=0.01)


def test_plain_measures():
    signal = jnp.array([[1.0], [-5.0], [1.0], [-1.0]])
    found = [float(measure(kind, TIMES[:4], signal)[0]) for kind in KINDS[:5]]
    assert found == pytest.approx([7**0.5, 6**0.5, -1, 5, -1])


def test_a_still_signal_has_a_finite_slope_and_a_diverged_one_stays_nan():
    def every(signal):
        values = jnp.stack(
            [*(measures.measure(kind, TIMES[:8], signal) for kind in KINDS), soft_peak(signal, 1.0)]
        )
        return values.sum(), values

    slopes, values = jax.jit(jax.grad(every, has_aux=True))(np.tile([0, np.nan], (8, 1)))
    assert np.isfinite(np.asarray(slopes)[:, 0]).all() and np.isnan(np.asarray(values)[:, 1]).all()


def test_the_soft_peak_rises_to_the_peak_whatever_the_offset():
    signal = 100 + np.sin(2 * np.pi * TIMES)[:, None] * np.ones(3)
    shortfall = 101 - np.asarray(soft_peak(signal, np.array([0.2, 0.02, 0.002])))
    assert (np.diff(shortfall) < 0).all() and 0 < shortfall[-1] < 0.01


@given(lower=st.floats(-1e3, 1e6), width=st.floats(1e-2, 1e2), share=st.floats(0, 1))
def test_rounding_stays_in_bounds_and_keeps_a_narrow_range_resolved(lower, width, share):
    upper = lower + width * max(abs(lower), 1)
    value = min(lower + share * (upper - lower), upper)
    near = rounded(np.array([[value]]), Space([Unknown("x", value, lower, upper)]), 4)[0, 0]
    assert lower <= near <= upper
    assert abs(near - value) <= 1e-3 * (upper - lower)
