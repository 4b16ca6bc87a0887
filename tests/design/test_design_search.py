"""The search, on a rig whose sensors are closed forms of its constants, so that every optimum is known."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import fitting
from fitting.experiments.rigs.rig import Rig
from fitting.solvers.space import Unknown
from fitting.workflows import optimize as optimize_study
from jaxbeam.errors import InputError, SimulationError


@pytest.fixture(autouse=True, scope="module")
def quick_compiles():
    """These programs run for microseconds, so optimizing them only costs time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def study_of(monkeypatch):
    """Each formula takes x, y, the times and the setup, and is read as the sensor of its name."""

    def make(formulas, objectives, constraints=(), experiments=("run",), stability=None, **tables):
        class Formulas(Rig):
            times = np.linspace(0, 1, 21)
            constants = tuple(Unknown(name, 0.5, -3, 3, 1.0, unit="m") for name in "xy")
            cost = 1.0

            def __init__(self, setup):
                self.setup = setup

            def simulate(self, values, horizon=np.inf):
                x, y, time = values["x"], values["y"], self.times[:, None]
                return {name: law(x, y, time, self.setup) + 0 * time * x for name, law in formulas.items()}

            def stability(self, values):
                return stability(values["x"], values["y"]) if stability else 0.0

        monkeypatch.setattr("fitting.experiments.rigs.build_rig", Formulas)
        sensors = [{"name": name, "kind": "force"} for name in formulas]
        runs = [one if isinstance(one, dict) else {"name": one} for one in experiments]
        common = {"experiment": [run["name"] for run in runs if "role" not in run], "measure": "mean"}
        return fitting.Study(
            experiments=[
                {"rig": "dyno", "duration": 1, "rate": 20, "sensors": sensors} | run for run in runs
            ],
            parameters=[{"name": name, "key": name} for name in "xy"],
            objectives=[common | one for one in objectives],
            constraints=[common | one for one in constraints],
            **{"simulation": {"smoothing": 0}} | tables,
        )

    return make


DISC = {"height": lambda x, y, *_: x + 2 * y, "radius": lambda x, y, *_: x**2 + y**2, "x": lambda x, *_: x}


@pytest.mark.parametrize(
    ("method", "optimizer"), [("auto", None), ("adam", None), ("lbfgs", None), ("auto", optax.rmsprop(0.05))]
)
def test_every_method_reaches_a_constrained_optimum_from_inside(study_of, method, optimizer):
    limits = [{"sensor": "radius", "max": 5}, {"sensor": "x", "min": -2}]
    study = study_of(DISC, [{"sensor": "height", "goal": "max"}], limits, fit={"method": method})
    result = fitting.optimize(study, optimizer=optimizer)
    x, y = result.values.values()
    assert result.status == "converged"
    assert x**2 + y**2 <= 5 and x + 2 * y == pytest.approx(5, rel=2e-3)
    assert (x, y) == pytest.approx((1, 2), abs=0.01 if optimizer is None and method == "auto" else 0.05)
    assert [limit.status for limit in result.design.constraints.values()] == ["active", "inactive"]
    assert result.design.objectives["mean of height"].slopes == pytest.approx({"x": 1, "y": 2})
    assert result.design.constraints["mean of radius"].slopes_at_start == pytest.approx({"x": 1, "y": 1})


@pytest.mark.parametrize("seed", range(28, 36))
def test_the_search_follows_a_curved_limit_to_its_end(study_of, seed):
    """The steep curvature across a limit makes steps along it look pointless."""
    angle, radius = np.random.default_rng(seed).uniform([0, 1], [2 * np.pi, 2.8])
    formulas = DISC | {"height": lambda x, y, *_: 1 + np.cos(angle) * x + np.sin(angle) * y}
    study = study_of(
        formulas, [{"sensor": "height", "goal": "max"}], [{"sensor": "radius", "max": radius**2}]
    )
    x, y = fitting.optimize(study).values.values()
    assert np.cos(angle) * x + np.sin(angle) * y == pytest.approx(radius, rel=2e-3)


def test_units_and_offsets_do_not_matter_and_an_equality_holds(study_of):
    formulas = {"cost": lambda x, y, *_: 1e-6 * ((x - 2) ** 2 + y**2), "sum": lambda x, y, *_: 1e5 * (x + y)}
    result = fitting.optimize(
        study_of(formulas, [{"sensor": "cost"}], [{"sensor": "sum", "min": 0, "max": 0}])
    )
    (about_start,) = result.warnings
    assert result.status == "converged" and about_start.startswith("The start breaks the limit")
    assert result.values == pytest.approx({"x": 1, "y": -1}, abs=0.01)


def test_an_impossible_constraint_is_named_and_a_possible_one_is_not(study_of):
    limits = [{"sensor": "radius", "max": 20}, {"sensor": "x", "min": 4}]
    result = fitting.optimize(study_of(DISC, [{"sensor": "height"}], limits))
    assert result.status == "infeasible"
    assert result.parameters["x"].value == 3 and result.parameters["x"].status == "at_bound"
    about_start, *others = result.warnings
    assert about_start.startswith('The start breaks the limit on "mean of x"')
    assert others == [
        'The constraint "mean of x" can\'t be met within the bounds: '
        'in "run" the nearest design gives 3 N against a min of 4 N.'
    ]


def test_least_peak_gives_the_chebyshev_line(study_of):
    study = study_of({"error": lambda x, y, t, _: t**2 - x * t - y}, [{"sensor": "error", "measure": "peak"}])
    result = fitting.optimize(study)
    assert result.values == pytest.approx({"x": 1, "y": -0.125}, abs=0.003)
    assert result.design.objectives["peak of error"].value == pytest.approx(0.125, rel=0.01)


@pytest.mark.parametrize(("over", "best"), [("mean", 2 / 3), ("worst", 1.0)])
def test_a_robust_design_by_mean_or_worst_case(study_of, over, best):
    def miss(x, y, time, setup):
        return (x - {"far": 2.0, "held out": -1.0}.get(setup.experiment.name, 0.0)) ** 2 + (y - 1) ** 2

    runs = ("near", "also near", "far", {"name": "held out", "role": "validate"})
    result = fitting.optimize(study_of({"miss": miss}, [{"sensor": "miss", "over": over}], experiments=runs))
    assert result.values == pytest.approx({"x": best, "y": 1}, abs=0.01)
    unseen = result.design.objectives["mean of miss"].unseen["held out"]
    assert (unseen.start, unseen.value) == pytest.approx((2.5, (best + 1) ** 2), rel=0.01)
    assert "gets worse" in result.warnings[0]


def test_any_function_of_the_signals(study_of):
    def tracking(time, signals):
        return jnp.mean((signals["line"] - (2 * time - 1)) ** 2)

    study = study_of({"line": lambda x, y, t, _: x * t + y}, [{"function": tracking, "measure": None}])
    result = fitting.optimize(study)
    assert result.values == pytest.approx({"x": 2, "y": -1}, abs=2e-3)
    assert result.design.objectives["tracking"].value < 1e-6


def test_a_limit_holds_with_the_sharp_laws_too(study_of):
    formulas = DISC | {"load": lambda x, y, t, setup: x - 0.1 * setup.simulation.smoothing}
    study = study_of(
        formulas, [{"sensor": "height", "goal": "max"}], [{"sensor": "load", "max": 1}], simulation={}
    )
    result = fitting.optimize(study)
    limit = result.design.constraints["mean of load"]
    assert result.status == "converged" and limit.status == "active" and 0.99 < limit.sharp <= 1


@pytest.mark.parametrize("method", ["auto", "adam"])
def test_a_design_stays_stable_and_the_other_values_still_move(study_of, method):
    formulas = {"cost": lambda x, y, *_: (y + 1) ** 2 - x}
    study = study_of(formulas, [{"sensor": "cost"}], stability=lambda x, y: x / 2, fit={"method": method})
    result = fitting.optimize(study)
    assert 1.9 < result.values["x"] < 2
    if method == "auto":
        assert result.values["y"] == pytest.approx(-1, abs=0.01) and "stability" in result.warnings[0]


def test_several_starts_find_the_deeper_valley_and_leave_an_idle_value_alone(study_of):
    formulas = {"cost": lambda x, y, *_: (x**2 - 1) ** 2 + 0.3 * x + 1}
    result = fitting.optimize(study_of(formulas, [{"sensor": "cost"}], fit={"starts": 4}))
    assert result.values == pytest.approx({"x": -1.036, "y": 0.5}, abs=0.003)
    assert result.parameters["y"].status == "not_determined"


def test_a_step_into_divergence_is_taken_back_and_a_diverged_start_fails(study_of):
    cliff = {"cost": lambda x, y, *_: jnp.where(x > 1.05, jnp.nan, (x - 1) ** 2 + y**2)}
    assert fitting.optimize(study_of(cliff, [{"sensor": "cost"}])).values["x"] == pytest.approx(1, abs=0.01)
    with pytest.raises(SimulationError, match="not a number at the start"):
        fitting.optimize(study_of({"cost": lambda x, *_: jnp.nan * x}, [{"sensor": "cost"}]))


def test_a_hollow_front_is_even_and_any_point_is_written_without_a_second_search(
    study_of, tmp_path, monkeypatch
):
    """The front is a quarter circle that bulges away from the origin: weighted sums find only its ends."""

    def polar(wave):
        return lambda x, y, *_: (1 + (y - 1) ** 2) * wave(np.pi / 4 + x / 4)

    formulas = {"first": polar(jnp.sin), "second": polar(jnp.cos)}
    study = study_of(formulas, [{"sensor": "first"}, {"sensor": "second"}], optimize={"front": 7})
    result = fitting.optimize(study, out=tmp_path)
    first, second = np.array([list(point.objectives.values()) for point in result.design.front]).T
    np.testing.assert_allclose(np.hypot(first, second), 1, atol=2e-3)
    np.testing.assert_allclose(np.diff(first - second), np.ptp(first - second) / 6, rtol=0.25)
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("Pareto front", "starting design", "Sensitivities"))

    monkeypatch.delattr(optimize_study, "Search")
    assert fitting.optimize(study, out=tmp_path, point=3).values == result.design.front[2].parameters
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stored["point"] == 3 and len(stored["front"]) == 7
    assert stored["objectives"]["mean of first"]["value"] == pytest.approx(first[2])


def test_ctrl_c_keeps_the_best_design_and_resume_goes_on_from_it(study_of, tmp_path):
    seen = []

    def stop(progress):
        seen.append(progress.values)
        if len(seen) == 4:
            raise KeyboardInterrupt

    study = study_of({"cost": lambda x, y, *_: (x - 2) ** 4 + 9 * (y + x) ** 2 + 1}, [{"sensor": "cost"}])
    stopped = fitting.optimize(study, out=tmp_path, on_progress=stop)
    cost = stopped.design.objectives["mean of cost"]
    assert stopped.status == "interrupted" and cost.value < cost.start
    assert fitting.optimize(study, out=tmp_path, resume=True, on_progress=stop).status == "converged"
    np.testing.assert_allclose(seen[4], seen[3])
    assert fitting.optimize(study, iterations=3).status == "not_converged"


@pytest.mark.parametrize(
    ("objectives", "tables", "message"),
    [
        ([], {}, "Add an [[objective]]"),
        ([{"sensor": "x", "weight": 0}], {}, "weight of 0"),
        ([{"sensor": "x", "measure": "comfort"}], {}, "comfort weights an acceleration"),
        ([{"sensor": "x", "measure": None}], {}, "Give a sensor and its measure"),
        ([{"sensor": "x"}], {"optimize": {"front": 5}}, "between two objectives"),
        ([{"function": lambda time, signals: signals["x"], "measure": None}], {}, "must return one number"),
        (
            [{"sensor": "x", "experiment": "b"}],
            {"experiments": ["a", {"name": "b", "role": "validate"}]},
            "validate",
        ),
    ],
)
def test_a_study_that_cannot_be_optimized_says_why(study_of, objectives, tables, message):
    with pytest.raises(InputError, match=re.escape(message)):
        fitting.optimize(study_of(DISC, objectives, **tables))


@pytest.fixture
def optimized(study_of, monkeypatch):
    """By the search for costly stepped runs."""
    monkeypatch.setattr(Rig, "integrates", True)

    def run(*arguments, **tables):
        result = fitting.optimize(study_of(*arguments, **tables))
        assert result.method == "trust region"
        return result

    return run


def test_a_trust_region_follows_a_curved_limit_in_few_runs(optimized):
    result = optimized(DISC, [{"sensor": "height", "goal": "max"}], [{"sensor": "radius", "max": 5}])
    x, y = result.values.values()
    assert result.status == "converged" and len(result.history) < 30
    assert x**2 + y**2 <= 5 and x + 2 * y == pytest.approx(5, rel=2e-3)
    assert result.design.constraints["mean of radius"].slopes == pytest.approx({"x": 2 * x, "y": 2 * y})


def test_least_range_under_a_limit_on_the_min_gives_the_shifted_chebyshev_line(optimized):
    """Over two runs, so that the slopes of each come back to their own place."""

    def error(x, y, t, _):
        return t**2 - x * t - y

    objectives = [{"sensor": "error", "measure": kind} for kind in ("range", "max")]
    limits = [{"sensor": "error", "measure": "min", "min": 0.5}]
    result = optimized({"error": error}, objectives, limits, experiments=("one", "two"))
    assert result.values == pytest.approx({"x": 1, "y": -0.75}, abs=0.01)


def test_an_impossible_limit_gives_the_nearest_stable_design(optimized):
    limits = [{"sensor": "x", "min": 2.5}]
    result = optimized(DISC, [{"sensor": "radius"}], limits, stability=lambda x, y: x / 2)
    assert result.status == "infeasible" and 1.9 < result.values["x"] < 2
    assert result.values["y"] == pytest.approx(0, abs=0.1)


def test_each_start_descends_into_its_own_valley(optimized):
    valleys = {"cost": lambda x, y, *_: (x**2 - 4) ** 2 + x + y**2}
    result = optimized(valleys, [{"sensor": "cost"}], fit={"starts": 4})
    assert result.values["x"] == pytest.approx(min(np.roots([4, 0, -16, 1])), abs=0.03)


def test_a_distant_limit_is_reached_against_the_pull_of_the_objective(optimized):
    """The limit takes much of the objective for each step towards it, so a light penalty would stay put."""
    formulas = {"cost": lambda x, y, *_: x + y**2, "slight": lambda x, *_: 100 + x}
    result = optimized(formulas, [{"sensor": "cost"}], [{"sensor": "slight", "min": 102.9}])
    assert result.status == "converged" and result.values["x"] == pytest.approx(2.9, abs=0.02)
