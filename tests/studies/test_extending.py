"""A new sensor is one entry of a table, and a new rig one module."""

import subprocess
import sys

import numpy as np
import pytest

import fitting
from fitting.experiments import rigs, sensors
from jaxbeam import InputError

COOLING_RIG = """
import numpy as np

from .rig import Rig, RigKind


class Cooling(Rig):
    def __init__(self, setup):
        from ...solvers.space import Unknown

        self.experiment, self.times = setup.experiment, np.linspace(0, setup.duration, 201)
        self.constants = (Unknown("time_constant", 1.0, 0.1, 100.0, 1.0, unit="s"),)

    def simulate(self, values, horizon=np.inf):
        excess = 80 * np.e ** (-self.times[:, None] / values["time_constant"])
        return {one.name: self.experiment.ambient_temperature + excess for one in self.experiment.sensors}


RIG = RigKind(Cooling)
"""


@pytest.fixture
def cooling_rig(tmp_path, monkeypatch):
    (tmp_path / "cooling.py").write_text(COOLING_RIG)
    monkeypatch.setattr(rigs, "__path__", [*rigs.__path__, str(tmp_path)])
    rigs.rig_kinds.cache_clear()
    yield
    rigs.rig_kinds.cache_clear()
    sys.modules.pop(f"{rigs.__name__}.cooling", None)


def test_one_module_is_a_rig_that_fits(cooling_rig, tmp_path):
    time = np.linspace(0, 10, 201)
    logged = 20 + 80 * np.exp(-time / 4) + np.random.default_rng(0).normal(0, 0.1, len(time))
    np.savetxt("synthetic.csv", np.c_[time, logged], delimiter=",", header="time [s],oil [degC]", comments="")
    sensor = {"name": "oil", "kind": "temperature", "column": "oil"}
    run = {"name": "run", "rig": "Cooling", "data": "synthetic.csv", "sensor": [sensor]}
    study = fitting.Study(experiment=[run], parameter=[{"name": "tau", "key": "time_constant"}])
    assert fitting.fit(study, out=tmp_path / "out").values["tau"] == pytest.approx(4, rel=0.002)


def test_one_entry_is_a_sensor_that_is_checked_and_recorded(datasets, monkeypatch):
    def read(now, at):
        return now.length(at.rows)[0] * now.loads.tension[at.rows[0]]

    monkeypatch.setitem(
        sensors.SENSORS, "moment", sensors.SensorKind("torque", sensors.BEAMS, read, "tension")
    )
    study = fitting.load_study(datasets / "damper-design" / "study.toml")

    def traces(**keys):
        chosen = [fitting.Sensor(name=kind, kind=kind, **keys) for kind in ("moment", "length", "force")]
        run = study.experiments[0].model_copy(update={"sensors": chosen, "duration": 1.0, "window": None})
        return fitting.simulate(fitting.Study(model=study.model, experiment=[run])).experiments["road"].traces

    found = traces(beams="tyre")
    assert found["moment"].unit == "N*m" and np.ptp(found["moment"].after) > 10
    assert found["moment"].after == pytest.approx(found["length"].after * found["force"].after)
    with pytest.raises(InputError, match='of kind "moment" needs beams'):
        traces()


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ({"rig": "dino"}, 'rig should be one of .*shaker, not "dino". Did you mean "dyno"'),
        ({"rig": "shaker", "mass": 900}, 'mass is a key of rig = "coastdown" only'),
        ({"input": [{"kind": "forse", "value": 1}]}, 'input 1 kind should be .* Did you mean "force"'),
        ({"input": [{"kind": "velocity", "nodes": "*", "axis": "z", "value": 1}]}, "for a dyno only"),
    ],
)
def test_a_study_built_in_code_is_checked_against_the_tables(keys, refusal):
    study = fitting.Study(model={"path": "car"}, experiment=[{"name": "run", "duration": 1, **keys}])
    with pytest.raises(InputError, match=refusal):
        fitting.simulate(study)


def test_checking_a_study_imports_no_jax(datasets):
    program = "import sys, fitting; fitting.load_study(sys.argv[1]); sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, datasets / "damper" / "study.toml"], check=True)
