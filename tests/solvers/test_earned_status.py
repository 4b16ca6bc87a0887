"""A value is ok only if the search finished, the data sees it, and the error rises at both its ends."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from solver_problems import DECAY_DIMENSIONS, curve_problem, decay, decay_data, decay_problem

from fitting.estimation.trust import ends
from fitting.estimation.trust.intervals import assess
from fitting.solvers.records import LeastSquares, Options
from fitting.solvers.solve import solve
from fitting.solvers.space import Unknown

TIMES = np.linspace(0, 1, 400)
NOISE = 0.01 * np.random.default_rng(3).normal(size=400)


def fitted(problem: LeastSquares, **options):
    solution = solve(problem, Options(**{"starts": 1, **options}))
    return problem.space.by_name(solution.values), assess(problem, solution)


def capped(times, slope, cap):
    return slope * jnp.minimum(times, cap)


def test_a_search_that_stops_early_has_no_ok_value_and_blames_no_model():
    _, trust = fitted(decay_problem(), optimizer=optax.adam(1e-4), iterations=5)
    assert set(trust.status.values()) == {"unfinished"} and not any(trust.intervals.values())
    assert trust.warnings == [] and trust.derived(lambda values: values[0]).status == "unfinished"


def test_a_faint_part_in_an_unseen_direction_counts_and_the_values_stay_near_their_starts():
    def law(t, mass, spring, damper):
        return jnp.cos(jnp.sqrt(spring / mass) * t) * jnp.exp(-damper / mass * t)

    measured = np.cos(20 * TIMES) * np.exp(-0.01 * TIMES) + 0.001 * NOISE
    starts = {"mass": 1.0, "spring": 380.0, "damper": 0.05}
    dimensions = [Unknown(name, start, 0.0) for name, start in starts.items()]
    values, trust = fitted(curve_problem(law, TIMES, measured, dimensions))
    assert set(trust.status.values()) == {"not_determined"}
    # Nearest by ratio, among all multiples of one answer, is where the logarithms' changes sum to zero.
    assert sum(np.log(values[name] / start) for name, start in starts.items()) == pytest.approx(0, abs=0.02)
    ratio = trust.derived(lambda values: values[1] / values[0])
    assert ratio.status == "ok" and ratio.interval == pytest.approx((400, 400), rel=1e-4)
    assert trust.derived(lambda values: values[2] * values[0]).status == "not_determined"


@pytest.mark.parametrize("quick", [0.15, 0.001], ids=["each end", "corners first"])
def test_a_value_with_no_rise_above_it_has_only_a_lower_limit(monkeypatch, quick):
    monkeypatch.setattr(ends, "_QUICK", quick)
    measured = np.minimum(TIMES, 0.992) + NOISE * (TIMES < 0.98)
    dimensions = [Unknown("slope", 1.2, 0.01, 100), Unknown("cap", 0.8, 0.01, 100)]
    _, trust = fitted(curve_problem(capped, TIMES, measured, dimensions))
    assert trust.status == {"slope": "ok", "cap": "not_determined"}
    low, high = trust.intervals["cap"]
    assert 0.96 < low < 0.99 and high == np.inf
    assert trust.derived(lambda values: 2 * values[1])[:2] == (
        "not_determined",
        (pytest.approx(2 * low), high),
    )


def test_a_value_that_starts_beyond_its_limit_stays_there_and_still_gets_the_limit():
    dimensions = [Unknown("slope", 1.2, 0.01, 100), Unknown("cap", 3.0, 0.01, 100)]
    values, trust = fitted(curve_problem(capped, TIMES, TIMES + NOISE, dimensions))
    assert values["cap"] == pytest.approx(3.0) and trust.status["cap"] == "not_determined"
    assert 0.95 < trust.intervals["cap"][0] <= 1.0 and trust.intervals["cap"][1] == np.inf


@pytest.mark.parametrize("bounds", [(0.01, 100), (0.0, np.inf), (-np.inf, np.inf)])
def test_a_value_with_no_effect_is_tried_elsewhere_while_the_misfit_is_large(bounds):
    dimensions = [Unknown("slope", 1.2, 0.01, 100), Unknown("cap", 3.0, *bounds)]
    values, trust = fitted(curve_problem(capped, TIMES, np.minimum(TIMES, 0.6) + NOISE, dimensions))
    assert values == pytest.approx({"slope": 1.0, "cap": 0.6}, rel=0.01)
    assert set(trust.status.values()) == {"ok"}


def test_a_value_on_zero_has_the_interval_of_a_linear_fit_and_so_has_a_figure_made_from_it():
    measured = NOISE - NOISE.mean() - 1e-4
    problem = curve_problem(lambda t, level: level + 0 * t, TIMES, measured, [Unknown("level", 1e-4, 0.0)])
    _, trust = fitted(problem)
    assert trust.status["level"] == "at_bound"
    assert trust.intervals["level"] == pytest.approx((0, 1.96 * 0.01 / 20), rel=0.25)
    figure = trust.derived(lambda values: 3 * values[0])
    assert figure[:2] == ("at_bound", pytest.approx(3 * np.array(trust.intervals["level"])))


def test_a_value_whose_interval_runs_into_its_bound_is_not_ok():
    free, trust = fitted(decay_problem())
    bound = free["rate"] + 0.3 * (trust.intervals["rate"][1] - free["rate"])
    dimensions = [DECAY_DIMENSIONS[0], Unknown("rate", 0.5, 0.1, bound), DECAY_DIMENSIONS[2]]
    _, trust = fitted(curve_problem(decay, *decay_data(), dimensions))
    assert trust.status["rate"] == "at_bound" and trust.intervals["rate"][1] == bound


def test_progress_is_shown_within_a_pass_over_many_starts():
    seen = []
    fitted(decay_problem(), starts=600, method="gauss-newton", on_progress=seen.append)
    assert seen[0].stage == "start 512 of 600" and len(seen[0].checkpoint["lanes"]) == 600
