import re
import tomllib

import numpy as np
import pytest

import fitting
from jaxbeam.jbeam.loading import load_vehicle


def test_the_examples_run_and_find_the_truth(datasets, tmp_path):
    pytest.importorskip("numpyro")
    page = (datasets.parent / "docs/python.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example.replace('"datasets/', f'"{datasets.as_posix()}/'), names)
    truth = tomllib.loads((datasets / "damper/truth.toml").read_text())

    assert names["best"] == pytest.approx(truth, rel=0.02)
    written = load_vehicle(tmp_path / "tuned.zip").beams[0].values
    assert written["beamDamp"] == pytest.approx(float(names["best"]["beamDamp"]), rel=1e-5)

    estimates = fitting.fit(datasets / "damper/study.toml").parameters
    for name, samples in names["chain"].get_samples().items():
        sigma = np.ptp(estimates[name].interval) / 2 / 1.96
        assert abs(samples.mean() - estimates[name].value) < sigma
        assert 0.5 < samples.std() / sigma < 1.5

    for speed in (-0.3, -0.15, -0.05, 0.05):
        assert names["network"](names["weights"], speed) == pytest.approx(150 * np.tanh(speed / 0.05), abs=15)

    assert names["sweep"][5] == pytest.approx(float(names["load_variation"](names["settings"][5])), rel=1e-9)
    assert 0 < names["sweep"].argmin() < 15


def test_the_readme_example_finds_the_truth(datasets, tmp_path):
    (example,) = re.findall(
        r"```python\n(.*?)```", (datasets.parent / "README.md").read_text("utf-8"), re.DOTALL
    )
    names = {}
    exec(example.replace('"datasets/', f'"{datasets.as_posix()}/'), names)
    truth = tomllib.loads((datasets / "damper/truth.toml").read_text())
    assert names["values_at"](names["logs"]) == pytest.approx(truth, rel=0.02)
    assert load_vehicle(tmp_path / "fitted.zip").beams
