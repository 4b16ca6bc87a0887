import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares, lsq_linear
from solver_problems import (
    DECAY_DIMENSIONS,
    DECAY_TRUTH,
    TWO_MASS_TRUTH,
    curve_part,
    curve_problem,
    damper_force,
    damper_problem,
    decay,
    decay_data,
    decay_problem,
    two_mass_problem,
)

from fitting.estimation.trust.intervals import assess
from fitting.solvers.gauss_newton import bounded_step
from fitting.solvers.jacobians import Linearizer
from fitting.solvers.likelihood import Likelihood
from fitting.solvers.records import LeastSquares, Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Space, Unknown
from jaxbeam.errors import InputError, SimulationError

ONE_START = Options(starts=1)


def scipy_decay(lower=(0.01, 0, -np.inf), upper=(100, np.inf, np.inf)):
    times, measured = decay_data()
    error = lambda x: x[0] * np.exp(-x[1] * times) + x[2] - measured  # noqa: E731
    return least_squares(error, [1, 0.5, 0], bounds=(lower, upper), xtol=1e-14, ftol=1e-14).x


@given(st.integers(0, 10_000))
def test_a_bounded_step_is_the_minimum_in_its_box(seed):
    generator = np.random.default_rng(seed)
    matrix, target = generator.normal(size=(9, 5)), 3 * generator.normal(size=9)
    low, high = -generator.random(5) * (generator.random(5) > 0.3), generator.random(5) + 1e-3
    step = bounded_step(-matrix.T @ target, matrix.T @ matrix, low, high)
    np.testing.assert_allclose(step, lsq_linear(matrix, target, (low, high), method="bvls").x, atol=1e-8)


def test_scaling_goes_there_and_back_and_hits_bounds_exactly():
    space = Space([Unknown("a", 3, 0.1, 7), Unknown("b", 50, 0), Unknown("c", -2, typical=0.1)])
    assert space.logarithmic.tolist() == [True, True, False]
    np.testing.assert_allclose(space.to_values(space.scaled_start), space.start)
    np.testing.assert_allclose(space.traced_values(jnp.asarray(space.scaled_start)), space.start)
    assert space.to_values(space.clip(np.array([99.0, -99.0, 0.0]))).tolist() == [7, 0, 0]


@pytest.mark.parametrize(
    ("options", "method"),
    [
        (Options(), "adam + gauss-newton"),
        (Options("gauss-newton", starts=1), "gauss-newton"),
        (Options("adam", starts=2), "adam"),
        (Options("lbfgs", starts=2), "lbfgs"),
        (Options(optimizer=optax.sgd(0.1, momentum=0.5), starts=1), "optax"),
        (
            Options(optimizer=optax.chain(optax.adam(0.05), optax.contrib.reduce_on_plateau()), starts=1),
            "optax",
        ),
        (Options(optimizer=optax.lbfgs(), starts=1), "optax"),
    ],
    ids=["auto", "gauss-newton", "adam", "lbfgs", "sgd", "needs value", "needs value_fn"],
)
def test_every_method_reaches_scipys_optimum(options, method):
    solution = solve(decay_problem(), options)
    assert solution.status == "converged"
    np.testing.assert_allclose(solution.values, scipy_decay(), atol=5e-4)  # a tenth of a standard error
    assert solution.method == method


@pytest.mark.parametrize("method", ["gauss-newton", "adam"])
def test_an_optimum_beyond_a_bound_ends_on_it(method):
    dimensions = [DECAY_DIMENSIONS[0], Unknown("rate", 0.5, 0.1, 1.2), DECAY_DIMENSIONS[2]]
    problem = decay_problem(dimensions=dimensions)
    solution = solve(problem, Options(method, starts=1))
    np.testing.assert_allclose(solution.values, scipy_decay(upper=(100, 1.2, np.inf)), rtol=2e-3)
    assert assess(problem, solution).status == {"size": "ok", "rate": "at_bound", "level": "ok"}


def test_an_optimizer_that_never_moves_leaves_the_start():
    solution = solve(decay_problem(), Options(optimizer=optax.set_to_zero()))
    assert solution.status == "not_converged"
    np.testing.assert_allclose(solution.values, [1.0, 0.5, 0.0])


@pytest.mark.parametrize("loss", ["squares", "huber", "soft_l1", "cauchy"])
def test_the_traced_objective_and_the_hosts_agree_with_their_gradients(loss):
    times, measured = decay_data()
    parts = [
        curve_part(decay, times, measured, integrates=True),
        curve_part(decay, times, measured, noise=0.3),
    ]
    space = Space([*DECAY_DIMENSIONS[:2], Unknown("level", 0.0, prior=(1.0, 0.1))])
    problem, scaled = LeastSquares(space, parts), space.scaled_start + 0.3
    likelihood = Likelihood(problem, loss)
    host = likelihood(Linearizer(problem).at(scaled, 2.0))

    def traced(x):
        return likelihood.traced(list(space.traced_values(x[:, None])), *likelihood.arguments(2.0, 1))[0][0]

    value, gradient = jax.jit(jax.value_and_grad(traced))(scaled)
    np.testing.assert_allclose([host.value, *host.gradient], [value, *gradient], rtol=1e-9)


@pytest.mark.parametrize("seed", [3, 11, 20])
def test_a_damper_with_kinks_is_fitted_at_least_as_well_as_by_its_true_values(seed):
    problem, truth = damper_problem(seed, 1000)
    block = problem.blocks[0]
    speed = 0.6 * block.times / 4 * np.sin(4 * np.pi * block.times)
    assert solve(problem).residuals.std() <= (damper_force(speed, *truth, xp=np) - block.measured).std()


@pytest.mark.parametrize("seed", [1, 3, 6])
def test_a_growing_horizon_recovers_a_ringing_rig_from_one_start(seed):
    solution = solve(two_mass_problem(seed), ONE_START)
    np.testing.assert_allclose(solution.values, TWO_MASS_TRUTH, rtol=0.02)
    assert sum("first" not in stage for stage, _ in solution.history) <= 4
    assert solution.useful_horizon is None


def test_an_expensive_problem_takes_one_trace_and_few_jacobians():
    traces = []

    def law(*args):
        traces.append(1)
        return decay(*args)

    dimensions = [
        Unknown("size", 6.0, 0.01),
        Unknown("rate", 0.75, 0.01),
        Unknown("level", 0, direct=True),
    ]
    part = curve_part(law, *decay_data(), cost=0.5, integrates=True)
    solution = solve(LeastSquares(Space(dimensions), [part]))
    np.testing.assert_allclose(solution.values, scipy_decay(), atol=2e-3)
    assert len(traces) == 1 and solution.linearizer.evaluations <= 6


def test_an_expensive_short_fit_does_not_search_again_for_a_moderate_misfit():
    times, measured = decay_data()
    part = curve_part(decay, times, measured + 0.4 * np.sin(20 * times), cost=0.5, integrates=True)
    solution = solve(LeastSquares(Space(DECAY_DIMENSIONS), [part]))
    assert solution.status == "converged" and {stage for stage, _ in solution.history} == {"gauss-newton"}


def test_a_distant_offset_is_solved_before_the_search():
    times, measured = decay_data()
    dimensions = [*DECAY_DIMENSIONS[:2], Unknown("level", 0.0, typical=0.01, direct=True)]
    solution = solve(curve_problem(decay, times, measured + 1e4, dimensions), ONE_START)
    assert abs(solution.start_residuals.mean()) < 1e-8
    np.testing.assert_allclose(solution.values - [0, 0, 1e4], scipy_decay(), atol=1e-4)


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_a_robust_loss_ignores_outliers(loss):
    times, measured = decay_data()
    measured[::15] += 5.0
    problem = curve_problem(decay, times, measured, DECAY_DIMENSIONS)
    solution = solve(problem, Options(loss=loss, starts=1))
    np.testing.assert_allclose(solution.values, DECAY_TRUTH, atol=0.02)
    trust = assess(problem, solution)
    assert np.ptp(trust.intervals["rate"]) < 0.04 and not trust.warnings


def test_a_prior_and_the_data_combine_by_their_variances():
    dimensions = [Unknown("level", 0.0, prior=(2.0, 0.1))]
    problem = curve_problem(lambda t, level: level + 0 * t, np.arange(4.0), np.ones(4), dimensions, noise=0.2)
    solution = solve(problem)
    assert solution.values[0] == pytest.approx(1.5, abs=1e-3)


def test_a_noisy_sensor_counts_for_less_than_a_quiet_one():
    parts = [curve_part(decay, *decay_data(seed, sigma=sigma)) for seed, sigma in ((0, 1e-3), (1, 1.0))]
    solution = solve(LeastSquares(Space(DECAY_DIMENSIONS), parts), ONE_START)
    np.testing.assert_allclose(solution.values, DECAY_TRUTH, atol=1e-3)


@pytest.mark.parametrize("method", ["gauss-newton", "adam"])
def test_the_search_backs_off_from_values_that_diverge(method):
    law = lambda t, size, rate, level: jnp.where(rate > 1.55, jnp.nan, decay(t, size, rate, level))  # noqa: E731
    solution = solve(curve_problem(law, *decay_data(), DECAY_DIMENSIONS), Options(method, starts=3))
    np.testing.assert_allclose(solution.values, scipy_decay(), atol=1e-3)


@pytest.mark.parametrize(
    "options", [Options(), ONE_START, Options("adam", starts=1)], ids=["many", "one", "adam"]
)
def test_a_stable_start_gives_stable_values(options):
    problem = decay_problem(stability=lambda values: values[1] / 1.2)
    solution = solve(problem, options)
    assert solution.values[1] < 1.2
    np.testing.assert_allclose(solution.values, scipy_decay(upper=(100, 1.2, np.inf)), rtol=5e-3)
    assert "stability" in assess(problem, solution).reasons["rate"]


def test_two_values_that_share_one_limit_both_reach_it():
    times = np.linspace(-1, 1, 41)

    def slopes(t, bump, rebound):
        return (bump * (t > 0) + rebound * (t < 0)) * t

    dimensions = [Unknown("bump", 0.2, 0.01, 100), Unknown("rebound", 0.9, 0.01, 100)]
    problem = curve_problem(slopes, times, slopes(times, 2, 5), dimensions, stability=max)
    assert solve(problem, ONE_START).values == pytest.approx([1, 1], rel=2e-3)


def test_values_that_the_data_leaves_open_stay_near_their_start():
    dimensions = [Unknown(name, 1.5, 0.01, 100) for name in ("a", "b", "rate", "idle")]
    problem = curve_problem(lambda t, a, b, rate, _: decay(t, a * b, rate, -0.4), *decay_data(), dimensions)
    assert solve(problem, Options("gauss-newton")).values == pytest.approx(
        [3**0.5, 3**0.5, 1.5, 1.5], rel=0.02
    )


def test_failures_are_named():
    with pytest.raises(SimulationError, match="diverged"):
        solve(curve_problem(lambda t, *_: jnp.nan * t, *decay_data(), DECAY_DIMENSIONS))
    with pytest.raises(InputError, match="huber"):
        solve(decay_problem(), Options(loss="hubert"))


def test_nothing_to_fit_gives_the_residuals():
    times, measured = decay_data()
    problem = curve_problem(lambda t: decay(t, *DECAY_TRUTH), times, measured, [])
    assert assess(problem, solve(problem)).blocks[0].rms == pytest.approx(0.02, rel=0.1)


def test_the_same_seed_gives_the_same_fit():
    first, second = (solve(decay_problem(), Options("gauss-newton", seed=4)) for _ in range(2))
    assert first.values.tolist() == second.values.tolist() and first.history == second.history


@pytest.mark.parametrize("last", ["gauss-newton, first", "gauss-newton"])
def test_an_interrupted_fit_keeps_its_best_values_and_resumes(last):
    problem, seen = two_mass_problem(2), []

    def interrupt(progress):
        seen.append(progress)
        if len(seen) > 8 and (progress.stage == last or "first" in last):
            raise KeyboardInterrupt

    stopped = solve(problem, Options(on_progress=interrupt))
    assert stopped.status == "interrupted" and stopped.residuals.std() < stopped.start_residuals.std()
    assert set(assess(problem, stopped).intervals.values()) == {None}
    resumed = solve(problem, Options(resume=json.loads(json.dumps(seen[-1].checkpoint, allow_nan=False))))
    np.testing.assert_allclose(resumed.values, TWO_MASS_TRUTH, rtol=0.02)
    assert len(resumed.history) < len(seen)


def test_gradients_that_blow_up_are_reported():
    def chaos(growth):
        step = lambda x, _: (growth * x * (1 - x), x)  # noqa: E731
        return jax.lax.scan(step, 0.3 + 0 * growth, length=100)[1]

    times = np.arange(100.0)
    part = curve_part(lambda _, growth: chaos(growth), times, np.asarray(chaos(3.9)), integrates=True)
    solution = solve(LeastSquares(Space([Unknown("growth", 3.9, 3.8, 4.0)]), [part]), ONE_START)
    assert 0 < solution.useful_horizon < 30 and "blow up" in solution.warnings[0]


def test_float32_agrees_with_float64_within_the_interval():
    problem = two_mass_problem(0, duration=10)
    trust = assess(problem, solve(problem))
    with jax.enable_x64(False):
        solution = solve(problem)
        assert solution.linearizer.programs[0].dtype == np.float32 and solution.status == "converged"
        assert set(assess(problem, solution).status.values()) == {"ok"}
    for value, (low, high) in zip(solution.values, trust.intervals.values(), strict=True):
        assert low < value < high
