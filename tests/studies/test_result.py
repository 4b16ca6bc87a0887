import copy
import json
import pickle
from dataclasses import replace

import pytest
from made_up_results import dyno_result
from ringing import write_study

from fitting import load_study
from fitting.output.folder import OutputFolder
from fitting.output.provenance import input_hashes, provenance
from fitting.result import Estimate
from fitting.result.findings import Findings, ObjectiveOutcome, Point


def design_result():
    slopes = dict.fromkeys(dyno_result().parameters, 1.0)
    dose = ObjectiveOutcome(1.0, 2.0, 1.0, "m", {}, {}, slopes, slopes, "min", 1.0)
    findings = Findings({"dose": dose, "grip": dose}, {}, [Point({"dose": 1.0, "grip": 1.0}, {"k": 3.0})])
    return replace(dyno_result(), kind="optimize", design=findings)


@pytest.mark.parametrize("make", [dyno_result, design_result])
def test_a_result_has_every_name_of_its_json(tmp_path, make):
    study = load_study(write_study(tmp_path))
    result = replace(make(), provenance=provenance(study, input_hashes(study)), extra={"causes": []})
    result = OutputFolder(tmp_path / "out", study).write(result)
    saved = json.loads((tmp_path / "out/result.json").read_text())
    assert result.as_json() == saved
    assert set(saved) <= set(dir(result))
    for key in ("format", "seed", "inputs", "causes", "files", "run", "checksums"):
        assert getattr(result, key) == saved[key]
    for name, run in saved["experiments"].items():
        assert all(hasattr(result.experiments[name], key) for key in run)
        assert result.experiments[name].samples == run["samples"]


def test_a_result_can_be_copied_and_a_wrong_name_is_an_error():
    result = design_result()
    for twin in (copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert twin.objectives["dose"].start == 2.0
    with pytest.raises(AttributeError, match="objectivs"):
        _ = result.objectivs


def test_a_result_prints_in_a_few_lines_however_large():
    many = {f"beam {number}": Estimate(1234.5, "N/m", (1200.0, 1300.0)) for number in range(500)}
    result = replace(dyno_result(), parameters=many)
    text = repr(result)
    assert "1,200 to 1,300" in text and "492 more" in text
    assert len(text.splitlines()) < 25 and len(text) < 2000
    assert len(repr(result.experiments)) < 2000


def test_names_stay_text_in_a_notebook_and_on_a_terminal():
    name = "<script>\x1b[2J$a & $b"
    result = replace(dyno_result(), title=name, warnings=[name], paste=name, parameters={name: Estimate(1.0)})
    page = result._repr_html_()
    assert "<table" in page and "<script" not in page
    assert page.count("&lt;script&gt;?[2J$a &amp; $b") == 4
    assert "\x1b" not in repr(result)
