"""What release 0.1.0 computed and stored, on synthetic inputs. Never edit or regenerate those files."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from released_physics import CASES, FOLDER, SCALED, trajectory_of, with_jacobian

import fitting
from fitting.output.checkpoint import study_hash


@pytest.mark.parametrize("case", CASES)
def test_trajectories_and_their_jacobians_are_the_released_ones(case):
    stored = np.load(FOLDER / f"{case}.npz")
    trajectory, jacobian = with_jacobian(trajectory_of(case))
    assert_allclose(trajectory, stored["trajectory"], rtol=0, atol=1e-8)
    assert_allclose(jacobian, stored["jacobian"], rtol=0, atol=1e-6)


def test_a_gradient_is_the_released_one():
    stored, trajectory = np.load(FOLDER / "rough.npz")["jacobian"], trajectory_of("rough")
    weights = np.random.default_rng(0).normal(size=stored.shape[:2])
    gradient = jax.jit(jax.grad(lambda x: (weights * trajectory(x)).sum()))(np.ones(len(SCALED)))
    assert_allclose(gradient, np.tensordot(weights, stored), rtol=1e-5, atol=1e-6)


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(FOLDER.parent / "fit", tmp_path / "fit"))


def keys_of(tree, path=()):
    if not isinstance(tree, dict):
        return {path}
    return {path}.union(*(keys_of(value, (*path, key)) for key, value in tree.items()))


@pytest.mark.parametrize("folder", ["finished", "stopped"])
def test_a_released_study_and_checkpoint_give_the_released_result(stored, folder):
    old = json.loads((stored / "finished" / "result.json").read_text())
    result = fitting.fit(stored / "study.toml", out=stored / folder, resume=folder == "stopped")
    new = json.loads((stored / folder / "result.json").read_text())
    assert ("Resumed from a checkpoint." in result.notes) == (folder == "stopped")
    assert (new["format"], new["status"], new["inputs"]) == (1, "converged", old["inputs"])
    assert keys_of(old) <= keys_of(new)
    for name, was in old["parameters"].items():
        now, width = new["parameters"][name], np.ptp(was["interval"])
        assert now["status"] == "ok"
        assert now["value"] == pytest.approx(was["value"], abs=0.05 * width)
        assert np.ptp(now["interval"]) == pytest.approx(width, rel=0.2)


EVERY_TABLE = {
    "model": {"path": "car", "common": "parts", "variables": {"$a": 1}},
    "object": [{"name": "cone", "path": "cone.jbeam"}],
    "experiment": [
        {
            "name": "road",
            "rig": "shaker",
            "duration": 2,
            "terrain": {"slope": [0, 1e-7]},
            "input": [{"kind": "post", "signal": {"kind": "road", "class": "B"}}],
            "sensor": [{"name": "body", "kind": "acceleration"}],
            "initial": [{"axis": "z"}],
        }
    ],
    "parameter": [{"name": "beamDamp", "beams": {"name": "shock"}}],
    "objective": [{"experiment": "road", "measure": "rms"}],
    "constraint": [{"experiment": "road", "max": 1}],
}
RELEASED_HASH = "6162283877120a81883b170348cd88bfd03192a02412f47fe7e07155c7788162"


def test_a_released_front_is_recognised_until_a_later_key_is_set():
    def hash_with(**keys):
        study = {**EVERY_TABLE, "model": {**EVERY_TABLE["model"], **keys}}
        return study_hash(fitting.Study.model_validate(study), {"car": "ab"})

    assert hash_with() == hash_with(stand_in_wheels=False) == RELEASED_HASH
    assert len({RELEASED_HASH, hash_with(stand_in_wheels=True), hash_with(cargo={"tank": 1})}) == 3
