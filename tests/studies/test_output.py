import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ringing import MODEL, write_study

from fitting import load_study, output
from fitting.output import OutputFolder, file_stems
from fitting.provenance import provenance
from fitting.result import Estimate, Result, Run, Trace
from jaxbeam.errors import InputError

TRACE = Trace("m", np.arange(3.0), np.arange(3.0))


def result_of(*names, sensor="height"):
    return Result("converged", experiments={name: Run("fit", "free", {sensor: TRACE}) for name in names})


def study_with(tmp_path, old="", new=""):
    path = write_study(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    return load_study(path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@given(
    st.lists(
        st.text("aA./\\:\0 é*") | st.sampled_from(["..", "a", "A", "a.", "../x", "NUL", "a-2"]), unique=True
    )
)
def test_any_names_make_distinct_safe_files(names):
    stems = list(file_stems(names).values())
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(stem.strip(". ") == stem != "NUL" and stem and not set(stem) & set("/\\:\0") for stem in stems)


@pytest.mark.parametrize(
    ("old", "new", "out", "message"),
    [
        ('"ring"', '"log"', ".", "overwritten by the results"),
        ('"ring"', '"log"', "link", "overwritten by the results"),
        ("rig.jbeam", "earlier/model", "earlier", "overwritten by the new model"),
        ("rig.jbeam", "earlier/model/rig.jbeam", "earlier", "overwritten by the new model"),
        ("rig.jbeam", "earlier/model", "earlier/model", "inside this one"),
        ("", "", "log.csv/out", "This is a file"),
    ],
)
def test_a_folder_that_would_harm_an_input_is_refused(tmp_path, old, new, out, message):
    (tmp_path / "earlier/model").mkdir(parents=True)
    (tmp_path / "earlier/model/rig.jbeam").write_text(MODEL)
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match=message):
        OutputFolder(tmp_path / out, study_with(tmp_path, old, new))


def test_a_rerun_removes_only_what_an_earlier_run_wrote(tmp_path):
    study = study_with(tmp_path)
    before = contents(tmp_path)
    OutputFolder(tmp_path, study).write(result_of("first"))
    listed = json.loads((tmp_path / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps({"files": [*listed["files"], "log.csv"]}))
    (tmp_path / "notes.txt").write_text("mine")
    OutputFolder(tmp_path, study).write(result_of("second"))
    assert before.items() <= contents(tmp_path).items()
    added = {path.name for path in tmp_path.iterdir()} - {path.name for path in before}
    assert added == {"notes.txt", "report.html", "result.json", "second.csv"}


def test_a_failure_while_writing_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    folder = OutputFolder(tmp_path / "out", study_with(tmp_path))
    folder.write(result_of("ring"))
    before = contents(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(output, "result_json", full_disk)
    with pytest.raises(InputError, match="No space left"):
        folder.write(result_of("other"))
    assert contents(tmp_path) == before


def test_the_json_is_strict_and_names_stay_text(tmp_path):
    study = study_with(tmp_path, '"ring"', '"../up"')
    estimate = Estimate(np.float32(2), "m", None, "not_determined", bounds=(0, np.inf))
    result = replace(
        result_of("../up", sensor="=1+1"), parameters={"p": estimate}, provenance=provenance(study, "cpu")
    )
    OutputFolder(tmp_path / "out", study).write(replace(result, correlation=np.full((1, 1), np.nan)))
    saved = json.loads((tmp_path / "out/result.json").read_text(), parse_constant=pytest.fail)
    assert saved["parameters"]["p"] == {
        "value": 2,
        "unit": "m",
        "interval": None,
        "status": "not_determined",
        "bounds": [0, None],
    }
    assert saved["inputs"]["rig.jbeam"] == hashlib.sha256(MODEL.encode()).hexdigest()
    assert (tmp_path / "out/_up.csv").read_text().splitlines()[:2] == ["time [s],'=1+1 [m]", "0,0"]
