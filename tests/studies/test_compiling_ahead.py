import threading
from contextlib import nullcontext
from pathlib import Path

import jax
import pytest
from ringing import RingingRig, write_study

import fitting
from fitting.estimation.ahead import compiling_ahead
from fitting.estimation.causes.step_error import _finer_run
from fitting.experiments.rigs.rig import one_lane

TWO_MASS = Path(__file__).parents[2] / "datasets" / "two-mass" / "study.toml"


def test_the_checks_after_a_fit_find_their_programs_ready(monkeypatch):
    problem, done, compiled = fitting.problem(TWO_MASS), threading.Event(), []
    (trial,), start = problem.fitted, problem.start
    compile_finer_run = fitting.estimation.ahead.compile_finer_run
    monkeypatch.setattr(
        "fitting.estimation.ahead.compile_finer_run", lambda *given: (compile_finer_run(*given), done.set())
    )

    def count(event, *_, **__):
        compiled.extend([event] * event.endswith("backend_compile_duration"))

    with jax.enable_x64():
        with compiling_ahead([trial], start):
            jax.jit(lambda x: 3 * x)(1.0)  # stands for the fit's own program
            assert done.wait(120)
        jax.monitoring.register_event_duration_secs_listener(count)
        try:
            trial.review(start)
            _finer_run(trial)(one_lane(start))
            assert not compiled
            jax.jit(lambda x: 5 * x)(1.0)
            assert compiled
        finally:
            jax.monitoring.unregister_event_duration_listener(count)


@pytest.mark.usefixtures("closed_form")
def test_a_failure_ahead_changes_nothing_and_leaves_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(RingingRig, "compile_review", lambda *_: 1 / 0)
    study, threads = write_study(tmp_path), set(threading.enumerate())
    values = fitting.fit(study).values
    assert set(threading.enumerate()) <= threads
    monkeypatch.setattr("fitting.workflows.fit.compiling_ahead", lambda *_: nullcontext())
    assert fitting.fit(study).values == values
