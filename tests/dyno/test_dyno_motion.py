"""Velocity from a logged displacement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_dampers import motion

from fitting.experiments.rigs.dyno.motion import from_displacement, from_velocity
from fitting.experiments.rigs.rig import Series


def sweep(time):
    return motion("sweep", time, 0.025, 0.5, np.random.default_rng(0))


def error(found, true):
    return np.sqrt(np.mean((found.values - true) ** 2))


def test_a_clean_log_loses_no_speed_even_at_twelve_samples_a_stroke():
    time = np.arange(400) / 100
    position, rate = motion("sine", time, 0.01, 0.5, np.random.default_rng(0))
    assert np.abs(from_displacement(Series(time, position))[1].values - rate)[5:-5].max() < 0.001 * 0.5


@pytest.mark.parametrize("rate", [200, 1000, 5000])
@pytest.mark.parametrize(("noise", "step"), [(5e-5, 0), (0, 1e-4)])
def test_noise_and_coarse_counts_leave_the_velocity_unbiased(rate, noise, step):
    time = np.arange(6 * rate) / rate
    position, true = sweep(time)
    logged = position + np.random.default_rng(1).normal(0, noise, len(time))
    logged = np.round(logged / step) * step if step else logged
    found = from_displacement(Series(time, logged))[1]
    assert error(found, true) < min(0.002, np.std(np.gradient(logged, time) - true) / 4)
    assert found.values @ true / (found.values @ found.values) == pytest.approx(1, abs=1e-3)


def test_rounded_stamps_do_not_count_as_uneven_motion():
    time = np.arange(4000) / 512
    position, true = sweep(time)
    assert error(from_displacement(Series(np.round(time, 3), position))[1], true) < 1e-4


def test_truly_uneven_stamps_are_followed():
    random = np.random.default_rng(2)
    time = np.cumsum(random.uniform(0.0005, 0.0035, 3000))
    position, true = sweep(time)
    assert error(from_displacement(Series(time, position + random.normal(0, 1e-5, 3000)))[1], true) < 1e-3


def test_nothing_is_smoothed_across_a_gap():
    time = np.arange(3000) / 500
    position, true = sweep(time)
    kept = (time < 2) | (time > 3.3)
    assert error(from_displacement(Series(time[kept], position[kept]))[1], true[kept]) < 1e-4


def test_a_velocity_column_gives_the_displacement():
    time = np.arange(1200) / 200
    position, true = sweep(time)
    assert error(from_velocity(Series(time, true))[0], position - position[0]) < 1e-6


@given(st.integers(2, 200), st.floats(-1, 1), st.floats(-1, 1))
def test_a_steady_speed_is_exact_at_any_length(count, speed, offset):
    time = np.arange(count) / 100
    found = from_displacement(Series(time, offset + speed * time))[1]
    np.testing.assert_allclose(found.values, speed, atol=1e-8)
