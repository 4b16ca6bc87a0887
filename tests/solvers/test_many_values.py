"""Fits in reverse mode, on a sum of bumps whose optimum and intervals have closed forms."""

import json
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from solver_problems import curve_part, curve_problem

from fitting.estimation.trust.intervals import assess
from fitting.solvers import effort, jacobians
from fitting.solvers.gradients import Gradients
from fitting.solvers.likelihood import Likelihood
from fitting.solvers.records import LeastSquares, Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Space, Unknown

NOISE = 1e-3


def bumps(count):
    """The problem, its least-squares optimum and the standard errors. Effects differ thirtyfold."""
    generator, times = np.random.default_rng(count), np.linspace(0, count - 1, 8 * count)
    shapes = np.exp(-((times[:, None] - np.arange(count)) ** 2)) * 30 ** generator.random(count)
    measured = shapes @ generator.uniform(1, 2, count) + NOISE * generator.normal(size=len(times))
    unknowns = [Unknown(f"c{index}", 1.0, 0.1, 10) for index in range(count)]
    problem = curve_problem(lambda _, *c: shapes @ jnp.stack(c), times, measured, unknowns, NOISE)
    errors = NOISE * np.sqrt(np.diag(np.linalg.inv(shapes.T @ shapes)))
    return problem, np.linalg.lstsq(shapes, measured)[0], errors


@pytest.fixture
def formed(monkeypatch):
    """The points at which a Jacobian was formed."""
    points, evaluate = [], jacobians.Linearizer._evaluate
    monkeypatch.setattr(
        jacobians.Linearizer, "_evaluate", lambda *args: points.append(args[1]) or evaluate(*args)
    )
    return points


@pytest.mark.parametrize(
    ("count", "options", "method"),
    [
        (200, Options(), "lbfgs"),
        (30, Options("lbfgs", loss="huber", starts=3), "lbfgs"),
        (30, Options("adam"), "adam"),
        (30, Options(optimizer=optax.sgd(0.1, momentum=0.5)), "optax"),
    ],
    ids=["auto", "robust, three starts", "adam", "sgd"],
)
def test_one_jacobian_at_the_end_gives_the_intervals_of_a_linear_fit(formed, count, options, method):
    problem, optimum, errors = bumps(count)
    solution = solve(problem, options)
    trust = assess(problem, solution)
    assert (solution.status, solution.method, len(formed)) == ("converged", method, 1)
    assert np.abs((solution.values - optimum) / errors).max() < (0.15 if options.loss == "squares" else 1)
    assert set(trust.status.values()) == {"ok"}
    np.testing.assert_allclose(np.ptp(list(trust.intervals.values()), axis=1), 2 * 1.96 * errors, rtol=0.3)


def test_a_jacobian_that_is_too_large_is_never_formed_and_the_values_say_so(formed, monkeypatch):
    monkeypatch.setattr(effort, "MANY_VALUES", 30)
    monkeypatch.setattr(effort, "MOST_ENTRIES", 1000)
    problem, optimum, errors = bumps(30)
    solution = solve(problem)
    trust = assess(problem, solution)
    assert solution.status == "converged" and np.abs((solution.values - optimum) / errors).max() < 0.15
    assert set(trust.status.values()) == {"unchecked"} and not any(trust.intervals.values())
    assert trust.derived(sum).status == "unchecked"
    assert solve(problem, Options(optimizer=optax.sgd(1e-9))).status == "not_converged" and not formed


def test_a_stopped_search_forms_no_jacobian_and_resumes(formed):
    (problem, optimum, errors), seen = bumps(30), []
    stopped = solve(problem, Options("lbfgs", iterations=8, on_progress=seen.append))
    assert set(assess(problem, stopped).status.values()) == {"unfinished"} and not formed
    resumed = solve(problem, Options("lbfgs", resume=json.loads(json.dumps(seen[-1].checkpoint))))
    assert resumed.history[0][1] == pytest.approx(stopped.history[-1][1])
    assert np.abs((resumed.values - optimum) / errors).max() < 0.15


def test_a_bound_the_stability_limit_an_idle_value_and_a_distant_offset():
    problem, optimum, _ = bumps(30)
    limit, upper = 0.99 * optimum[3], 0.9 * optimum[20]
    unknowns = [*problem.space.dimensions, Unknown("idle", 2.0, 0.1), Unknown("offset", 0.0, direct=True)]
    unknowns[20], (plain,) = replace(unknowns[20], upper=upper), problem.parts
    level = curve_part(lambda t, *values: values[31] + 0 * t, np.arange(9.0), np.full(9, 1e4), "level", NOISE)
    parts = [replace(plain, residuals=lambda values, horizon: plain.residuals(values[:30], horizon)), level]
    problem = LeastSquares(Space(unknowns), parts, stability=lambda values: values[3] / limit)
    solution = solve(problem, Options("lbfgs"))
    status = assess(problem, solution).status
    assert solution.held_by_stability == ("c3",) and solution.values[3] < limit
    assert solution.values[[3, 20, 30, 31]] == pytest.approx([limit, upper, 2.0, 1e4], rel=2e-3)
    assert [status[name] for name in ("c3", "c20", "idle")] == ["at_bound", "at_bound", "not_determined"]


def test_reverse_mode_agrees_with_the_jacobian():
    problem, *_ = bumps(30)
    likelihood, scaled = Likelihood(problem), problem.space.scaled_start + 0.2
    exact, gradients = likelihood(jacobians.Linearizer(problem).at(scaled)), Gradients(likelihood)
    np.testing.assert_allclose((point := gradients.at(scaled)).gradient, exact.gradient, rtol=1e-9)
    assert np.median(gradients.diagonal(point) / np.diag(exact.curvature)) == pytest.approx(1, abs=0.25)
