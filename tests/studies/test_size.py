"""A run is judged by its size before it begins, and a long one says how far it is."""

import logging

import pytest
from small_cars import quarter_cars, sensor, study

import fitting
from fitting import messages
from fitting.experiments import memory, trials
from fitting.experiments.rigs.stepping import rig
from jaxbeam.errors import InputError

HEIGHT = [sensor("position", nodes="body", axis="z")]


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2e9)
    monkeypatch.setattr(trials.rigs, "build_rig", lambda setup: pytest.fail("it was not refused in time"))


def test_a_run_that_cannot_fit_is_refused_before_anything_is_read(tmp_path, small_machine):
    post = [{"kind": "post", "nodes": "foot", "value": 0}]
    with pytest.raises(
        InputError, match=r'GB of memory, and there is 2.0 GB. Shorten "run", which lasts 50000 s'
    ):
        fitting.simulate(study(tmp_path / "quarter.jbeam", duration=5e4, sensor=HEIGHT, input=post))


def test_the_lanes_of_a_gradient_count(tmp_path, small_machine):
    plan = fitting.Study(
        model={"path": quarter_cars(tmp_path)},
        experiments=[{"name": "run", "duration": 600, "sensor": HEIGHT}],
        parameters=[{"name": "damping", "beams": "strut", "key": "beamDamp"}],
        objectives=[{"experiment": "run", "sensor": "position", "measure": "peak"}],
        fit={"starts": 200},
    )
    with pytest.raises(InputError, match="fewer starts"):
        fitting.optimize(plan)


def test_a_container_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "small").write_text("1000000\n")
    monkeypatch.setattr(
        memory, "_CONTAINER_LIMITS", [tmp_path / name for name in ("none", "absent", "small")]
    )
    assert memory.memory_limit() == 1e6


def test_a_long_simulation_reports_both_of_its_passes(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(messages, "INTERVAL", 0.0)
    monkeypatch.setattr(rig, "_LONG_RUN", 0.0)
    with caplog.at_level(logging.INFO, "fitting"):
        fitting.simulate(study(quarter_cars(tmp_path), duration=1, settle=False, sensor=HEIGHT))
    assert 'Experiment "run", checking: 0.5 of 1 s' in caplog.messages
    assert 'Experiment "run", recording: 0.5 of 1 s' in caplog.messages
