import re

import numpy as np
import pytest
from command_line import command
from small_cars import BEAMS, ELASTIC, NODES, sensor, study, write_log, write_model

import fitting
import jaxbeam
from jaxbeam.stability import stability

STEP = 0.0005


def hanging_bob(folder, **beam):
    nodes = [NODES, ["hook", 0, 0, 2, {"fixed": True}], ["bob", 0, 0, 1, {"nodeWeight": 1}]]
    beams = [BEAMS, ["hook", "bob", {"name": "cord", "beamDamp": 0, **ELASTIC, **beam}]]
    return write_model(folder / "bob.jbeam", nodes=nodes, beams=beams)


def test_a_model_past_the_limit_stops_with_the_time_the_node_and_the_cause(tmp_path, capsys):
    status, out, err = command(capsys, "simulate", hanging_bob(tmp_path, beamSpring=2e7), "--duration", 0.5)
    message = " ".join(err.split())
    assert (status, out) == (1, "")
    assert 0 < float(re.search(r"diverged at ([\d.]+) s, at node bob", message)[1]) < 0.01
    assert "stability number is 1.25" in message and "nodeWeight" in message


def test_a_model_that_shakes_its_beam_to_pieces_has_diverged_too(tmp_path):
    model = hanging_bob(tmp_path, beamSpring=1e8, beamStrength=5e4)
    with pytest.raises(jaxbeam.errors.SimulationError, match=r"0\.00\d+ s, at node bob.* is 6\.25"):
        fitting.simulate(study(model, settle=False, ground=False, duration=2))


def test_a_stop_that_is_too_stiff_is_blamed_when_it_is_reached(tmp_path):
    stops = {"beamType": "|BOUNDED", "longBoundRange": 0.05, "shortBoundRange": 0.05, "boundZone": 0.001}
    model = hanging_bob(tmp_path, beamSpring=0, beamLimitSpring=1e10, **stops)
    with pytest.raises(jaxbeam.errors.SimulationError, match=r"at node bob.*beamLimitSpring") as caught:
        fitting.simulate(study(model, settle=False, ground=False, duration=0.5))
    when = float(re.search(r"diverged at ([\d.]+) s", str(caught.value))[1])
    assert when == pytest.approx(np.sqrt(2 * 0.05 / 9.81), abs=0.005)


def test_a_fit_that_wants_an_unstable_spring_stops_short_of_the_limit(tmp_path):
    """The log shows the stretch of 3e7 N/m, and 1 kg is stable below about 1.5e7 N/m."""
    times = np.arange(41) / 200
    force = 3000 * np.sin(np.pi * times / 0.2) ** 2
    log = write_log(
        tmp_path / "pull.csv", Time=("s", times), Force=("N", -force), Length=("m", 1 + force / 3e7)
    )
    plan = study(
        hanging_bob(tmp_path, beamSpring=4e6, beamDamp=200),
        [{"name": "k", "beams": "cord", "key": "beamSpring", "bounds": [1e6, 1e8]}],
        data=log,
        gravity=0,
        ground=False,
        input=[{"kind": "force", "nodes": "bob", "axis": "z", "column": "Force"}],
        sensor=[sensor("length", beams="cord", column="Length", noise=1e-6)],
    )
    result = fitting.fit(plan, out=tmp_path / "out")
    limit = (4 - 2 * STEP * 200) / STEP**2
    assert 0.9 * limit < result.values["k"] < limit
    assert stability(jaxbeam.load(tmp_path / "out" / "model" / "bob.jbeam")).number < 1
    assert any("stab" in warning for warning in result.warnings)
