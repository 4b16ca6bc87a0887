from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from interval_trials import NOISES, coverage
from scipy import signal, stats
from solver_problems import DECAY_DIMENSIONS, curve_problem, decay, decay_data, decay_problem, lagging_noise

from fitting.estimation.trust.intervals import assess
from fitting.estimation.trust.profile import profile
from fitting.estimation.trust.residuals import judge
from fitting.solvers.noise import white_noise
from fitting.solvers.records import Block, Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Unknown

TIMES = np.linspace(0, 4, 2000)
WAVE = np.sin(9 * TIMES)
WHITE = 0.01 * np.random.default_rng(0).normal(size=2000)


def fitted(problem, **options):
    solution = solve(problem, Options(starts=1, **options))
    return solution, assess(problem, solution)


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_hold_the_truth_about_95_times_in_100(noise):
    assert 0.90 <= coverage(noise, 60).mean() <= 0.99


def test_a_short_straight_line_has_the_textbook_interval():
    times, measured = np.arange(8.0), np.array([0.1, 1.3, 1.8, 3.2, 4.1, 4.7, 6.3, 6.9])
    dimensions = [Unknown("slope", 0.5), Unknown("level", 0.0)]
    _, trust = fitted(curve_problem(lambda t, slope, level: slope * t + level, times, measured, dimensions))
    line = stats.linregress(times, measured)
    np.testing.assert_allclose(
        trust.intervals["slope"], stats.t.interval(0.95, 6, line.slope, line.stderr), 1e-3
    )
    assert trust.correlation[0, 1] == pytest.approx(-times.mean() / np.sqrt(np.mean(times**2)))


def test_stated_noise_sets_the_interval_of_a_perfect_fit():
    problem = curve_problem(
        lambda t, a: a + 0 * t, np.arange(25.0), np.ones(25), [Unknown("a", 0.0)], noise=0.5
    )
    assert fitted(problem)[1].intervals["a"] == pytest.approx((1 - 0.196, 1 + 0.196), abs=2e-3)


def test_what_the_data_cannot_tell_is_named_before_and_after():
    law = lambda t, a, b, rate, idle: decay(t, a * b, rate, -0.4) + 0 * idle  # noqa: E731
    dimensions = [Unknown(name, 1.0, 0.01, 100) for name in ("a", "b", "rate", "idle")]
    before = []
    solution, trust = fitted(curve_problem(law, *decay_data(), dimensions), on_start=before.append)
    assert [set(found.undetermined) for found in before] == [{"a", "b", "idle"}]
    assert before[0].trade_offs == trust.trade_offs == [("a", "b", pytest.approx(-1))]
    assert [name for name, interval in trust.intervals.items() if interval] == ["rate"]
    assert "no effect" in trust.reasons["idle"] and "by b" in trust.reasons["a"]
    assert solution.values[3] == 1.0 and np.isnan(trust.correlation[0]).all()
    low, high = trust.derived(lambda values: values[0] * values[1]).interval
    assert 2.95 < low < 3.0 < high < 3.05
    assert trust.derived(lambda values: values[0] / values[1]).status == "not_determined"


def test_an_effect_far_below_the_noise_is_not_determined():
    law = lambda t, size, rate, level, faint: decay(t, size, rate, level) + 1e-6 * faint * jnp.sin(40 * t)  # noqa: E731
    _, trust = fitted(curve_problem(law, *decay_data(), [*DECAY_DIMENSIONS, Unknown("faint", 1.0, 0.5, 2.0)]))
    assert list(trust.status.values()) == ["ok", "ok", "ok", "not_determined"]


def test_the_profile_crosses_its_threshold_at_the_ends_of_the_interval():
    problem = decay_problem()
    solution, trust = fitted(problem)
    values, rise = profile(problem, solution, trust, "rate")
    assert rise.min() == 0 and values[rise.argmin()] == pytest.approx(solution.values[1])
    np.testing.assert_allclose(np.interp(trust.intervals["rate"], values, rise), 3.84, rtol=0.03)


@pytest.mark.parametrize("stated", [None, 0.01])
def test_chi_square_exposes_a_wrong_model_and_clears_a_right_one(stated):
    block = Block("run", "force", TIMES, WAVE + WHITE, stated)
    right, wrong = judge(block, WHITE), judge(block, WHITE + 0.05 * WAVE**3)
    assert right.chi_square == pytest.approx(1, abs=0.1) and not right.model_limited
    assert wrong.chi_square == pytest.approx(1 + 25 * np.mean(WAVE**6), rel=0.1) and wrong.model_limited


def test_a_misfit_with_a_value_on_its_bound_names_that_bound():
    problem = decay_problem(dimensions=[Unknown("size", 1.0, 0.01, 1.5), *DECAY_DIMENSIONS[1:]])
    assert fitted(problem)[1].warnings[0].startswith('The bound of "size"')


def test_a_wrong_model_gets_a_plain_warning():
    problem = curve_problem(lambda t, a, b: a * t + b, *decay_data(), [Unknown("a", 0.0), Unknown("b", 0.0)])
    assert "model, not noise" in fitted(problem)[1].warnings[0]


def test_lagging_noise_is_not_blamed_on_the_model():
    noise = 0.01 * lagging_noise(np.random.default_rng(1), 2000, 0.9)
    fit = judge(Block("run", "force", TIMES, WAVE + noise), noise)
    assert fit.chi_square == pytest.approx(1) and not fit.model_limited


@pytest.mark.parametrize(("jolt", "limited"), [(0.04, False), (0.6, True)])
def test_only_a_large_jolt_in_lagging_noise_is_a_misfit(jolt, limited):
    residuals = 0.01 * lagging_noise(np.random.default_rng(1), 2000, 0.9)
    for row in (500, 1400):
        residuals[row : row + 8] += jolt * np.array([1, 2, 1, -1, -2, -1, 0, 1])
    assert judge(Block("run", "force", TIMES, WAVE + residuals), residuals).model_limited == limited


def test_noise_is_estimated_through_spikes_steps_and_a_filter():
    block = Block("run", "force", TIMES, WAVE + WHITE)
    spiked = block.measured + (np.arange(2000) % 100 == 0)
    assert white_noise(replace(block, measured=spiked)) == pytest.approx(0.01, rel=0.1)
    assert white_noise(replace(block, measured=np.round(WAVE, 1))) == pytest.approx(0.1 / 12**0.5, rel=0.7)
    smooth = lambda x: signal.sosfiltfilt(signal.butter(2, 0.1, output="sos"), x)  # noqa: E731
    filtered = replace(block, measured=smooth(block.measured), unfiltered=block.measured)
    assert white_noise(filtered) == pytest.approx(smooth(WHITE).std(), rel=0.15)
