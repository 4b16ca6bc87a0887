"""Published measurements through whole studies, as docs/validation.md lists them."""

from pathlib import Path

import numpy as np
import pytest

import fitting
from fitting.experiments.loading import load_study

pytestmark = pytest.mark.usefixtures("shared")

HERE = Path(__file__).parent
BALL_SECTION = 0.2075**2 / (4 * np.pi)  # m², from its circumference
EMPS = {"mass": 95.1, "viscous": 203.5, "coulomb": 20.4}  # by inverse dynamics, Janot et al. 2019


def rewritten(name, sensor, **keys):
    """A study with some keys of its experiment and of its sensor changed."""
    study = load_study(HERE / name)
    (run,) = study.experiments
    run = run.model_copy(update={**keys, "sensors": [run.sensors[0].model_copy(update=sensor)]})
    return study.model_copy(update={"experiments": [run]})


@pytest.mark.parametrize(
    ("name", "sensor", "keys", "reference", "error"),
    [("tennis-1.toml", {}, {}, 0.431, 0.15), ("tennis-2.toml", {}, {"velocity": "fit"}, 0.545, 0.25)],
)
def test_a_falling_tennis_ball(name, sensor, keys, reference, error):
    result = fitting.fit(rewritten(name, sensor, **keys))
    assert result.status == "converged"
    assert result.derived["drag_area"].value / BALL_SECTION == pytest.approx(reference, rel=0.03)
    assert set(result.experiments["drop"].unknowns) == {"velocity z", "height offset"}
    assert result.experiments["drop"].traces["height"].rms == pytest.approx(error, abs=0.01)


@pytest.mark.parametrize("name", ["emps-damper.toml", "emps-ground.toml"])
def test_a_carriage_with_friction(name):
    result = fitting.fit(HERE / name)
    values = dict(result.values)
    if "frictionCoef" in values:
        values["coulomb"] = values["frictionCoef"] * values["mass"] * 9.81
    assert result.status == "converged"
    assert {key: values[key] for key in EMPS} == pytest.approx(EMPS, rel=0.1)
    assert result.experiments["emps"].traces["position"].rms < 0.003
