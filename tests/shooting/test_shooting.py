"""Multiple shooting, on synthetic logs made with SciPy."""

import numpy as np
import optax
import pytest
import snapping

import fitting
from fitting.estimation.shooting import plan
from fitting.estimation.shooting.windows import RestartedRig, Windows
from fitting.experiments.least_squares import least_squares
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from fitting.notation import as_written
from fitting.solvers.gauss_newton import Tolerance
from fitting.solvers.search import Search
from jaxbeam.errors import InputError


def test_a_chaotic_log_defeats_single_shooting_and_is_then_fitted_in_windows(tmp_path, monkeypatch):
    solutions, solve = [], plan.solve
    monkeypatch.setattr(plan, "solve", lambda *args: solutions.append(solve(*args)) or solutions[-1])
    study = snapping.study(tmp_path, seconds=20, starts=1)
    result = fitting.fit(study)
    (single,) = solutions
    assert single.residuals.std() > 30 * snapping.NOISE
    assert result.status == "converged" and result.method == "multiple shooting"
    assert result.values == pytest.approx(snapping.TRUTH, rel=0.01)
    (trace,) = result.experiments["snap"].traces.values()
    assert (trace.rms_in_windows / trace.noise) ** 2 == pytest.approx(1, abs=0.15)
    (trial,) = Problem(study, Messages()).trials
    (fresh,) = trial.record({name: as_written(value) for name, value in result.values.items()}).values()
    early = trace.time < 5  # later on, chaos has grown the last bit of a value
    np.testing.assert_allclose(trace.after[early], fresh.after[early], atol=0.01 * snapping.NOISE)
    assert trace.rms == pytest.approx(np.sqrt(np.mean((trace.after - trace.measured) ** 2)))
    assert trace.rms > 10 * trace.rms_in_windows
    for name, true in snapping.TRUTH.items():
        assert result.parameters[name].interval == pytest.approx((true, true), rel=0.01)
    assert any("blow up" in warning and "in windows of" in warning for warning in result.warnings)


def test_the_block_jacobian_matches_finite_differences_through_a_delay_and_a_filter(tmp_path):
    study = snapping.study(tmp_path, seconds=2, sensor={"delay": "fit", "gain": "fit", "lowpass": 30})
    built = Problem(study, Messages())
    parameters, (trial,) = built.parameters, built.trials
    space = least_squares([trial], parameters.free).space
    values = space.start + 0.033 * space.direct
    rig = RestartedRig(trial.rig, round(0.3 / trial.rig.times[1]))
    windows = Windows(trial, rig, space.by_name(values), space.direct)
    assert windows.size == 2  # the mass moves along one axis
    shot = windows.shoot(values, windows.first_starts)
    assert np.abs(shot.residuals[-len(shot.starts) :]).max() < 1e-10  # a plain run has no jumps

    generator = np.random.default_rng(0)
    move, shift = values * generator.normal(size=len(values)), 0.1 * generator.normal(size=len(shot.starts))
    ahead, behind = (windows.shoot(values + h * move, shot.starts + h * shift) for h in (1e-6, -1e-6))
    slope = (ahead.residuals - behind.residuals) / 2e-6
    np.testing.assert_allclose(shot.by_values @ move + shot.by_starts @ shift, slope, atol=1e-4 * slope.max())


def test_windows_that_were_not_needed_end_in_the_plain_answer(tmp_path, monkeypatch):
    def and_plainly(trials, window, problem, options):
        solution = plan.solve_long_runs(trials, window, problem, options)
        search = Search(problem, options)
        search.linearizer = solution.linearizer  # spares a compilation
        search.lead_with(search.linearizer.at(problem.space.to_scaled(list(snapping.TRUTH.values()))))
        search.finish(Tolerance(1e-4, 1e-7), 30)
        plain.extend(problem.space.to_values(search.leader()[0].scaled))
        return solution

    plain = []
    monkeypatch.setattr("fitting.workflows.fit.solve_long_runs", and_plainly)
    result = fitting.fit(snapping.study(tmp_path, seconds=1, shooting_window=0.25))
    assert result.status == "converged" and result.method == "multiple shooting + gauss-newton"
    assert list(result.values.values()) == pytest.approx(plain, rel=2e-3)
    assert not any("window" in warning for warning in result.warnings)


def test_restarts_recover_a_trend_that_a_chaotic_rattle_hides(tmp_path, monkeypatch):
    monkeypatch.setattr("fitting.estimation.shooting.windows.MOST_JOINED_NODES", 0)
    result = fitting.fit(snapping.coasting_study(tmp_path))
    assert result.status == "converged" and result.method == "multiple shooting"
    assert result.values["dampers"] == pytest.approx(1, rel=0.02)
    assert any("restart from a plain run" in warning for warning in result.warnings)


def test_a_stopped_fit_keeps_its_values(tmp_path):
    def stop(progress):
        seen.append(progress.values)
        raise KeyboardInterrupt

    seen = []
    result = fitting.fit(snapping.study(tmp_path, seconds=1, shooting_window=0.25), on_progress=stop)
    assert result.status == "interrupted"
    assert list(result.values.values()) == pytest.approx(seen[0])


def test_the_two_mass_case_is_recovered_with_no_windows(datasets, monkeypatch):
    monkeypatch.delattr(plan, "_in_windows")
    result = fitting.fit(datasets / "two-mass/study.toml")
    assert list(result.values.values()) == pytest.approx([900, 400, 0.6, 0.3], rel=0.01)


def test_windows_refuse_another_optimizer(tmp_path):
    with pytest.raises(InputError, match="Gauss-Newton"):
        fitting.fit(snapping.study(tmp_path, seconds=1, shooting_window=0.25), optimizer=optax.adam(0.1))
