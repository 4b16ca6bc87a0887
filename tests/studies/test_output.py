import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ringing import MODEL, write_study

from fitting import load_study
from fitting.output.folder import OutputFolder, file_stems
from fitting.output.provenance import input_hashes, provenance
from fitting.result import Estimate, Result, Run, Trace
from jaxbeam.errors import InputError

TRACE = Trace("m", np.arange(3.0), np.arange(3.0))


def result_of(*names, sensor="height"):
    return Result("converged", experiments={name: Run("fit", "free", {sensor: TRACE}) for name in names})


def study_with(tmp_path, old="", new=""):
    path = write_study(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    return load_study(path)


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


def test_the_json_is_strict_and_names_stay_text(tmp_path):
    study = study_with(tmp_path, '"ring"', '"../up"')
    estimate = Estimate(np.float32(2), "m", None, "not_determined", bounds=(0, np.inf))
    result = replace(
        result_of("../up", sensor="=1+1"),
        parameters={"p": estimate},
        provenance=provenance(study, input_hashes(study)),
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
