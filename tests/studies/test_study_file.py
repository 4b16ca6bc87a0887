import codecs
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ringing import table, write_study

from fitting import Experiment, ModelFile, Sensor, Study, load_study
from fitting.experiments.loading import open_study
from fitting.study.file import inline, study_to_toml
from jaxbeam.errors import InputError


def refusal(path, old, new):
    """The message and the text of the line that it names."""
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    with pytest.raises(InputError) as caught:
        load_study(path)
    assert caught.value.file == path
    return caught.value.message, path.read_text().split("\n")[caught.value.line - 1]


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ('key = "', 'kye = "', 'Did you mean "key"', "kye"),
        ("column =", "colum =", 'Unknown key "colum" in [experiment.sensor]. Did you mean "column"', "colum"),
        ('axis = "z"', 'axis = "z"\nwindow = [0, 1]', "It belongs in [experiment]", "window"),
        ("[[parameter]]", "[[paramter]]", 'Did you mean "parameter"', "[[paramter]]"),
        ("[[parameter]]", "[parameter]", "double brackets", "[parameter]"),
        ('"position"', '"positon"', 'Did you mean "position"', "kind"),
        ('kind = "position"\n', "", 'needs the key "kind"', "[[experiment.sensor]]"),
        ('axis = "z"\n', "", "needs axis", "[[experiment.sensor]]"),
        ('nodes = "mass"', 'beams = "spring"', "has no use for beams", "beams"),
        ('axis = "z"', 'axis = "z"\noffset = "auto"', "should be a number or 'fit'", "offset"),
        ('axis = "z"', 'axis = "z"\nnoise = -1', "greater than 0", "noise"),
        ('axis = "z"', 'axis = "z"\nnoise = nan', "finite", "noise"),
        ('axis = "z"', 'axis = "z"\nnoise = true', "not true", "noise"),
        ('axis = "z"', 'axis = "z"\nnoise = 0,1', "decimal point", "noise"),
        ('"beamDamp"', '"beamDamp"\nbounds = [9, 1]', "lower below upper", "bounds"),
        ('"beamDamp"', '"beamDamp"\nbounds = [1]', "a list of two numbers", "bounds"),
        ('"beamDamp"', '"beamDamp"\nbounds = [1, 9]\nstart = 10', "outside bounds", "start"),
        ('"beamDamp"', '"beamDamp"\nnodes = "*"', "only one of beams and nodes", "nodes"),
        ('"beamDamp"', "beamDamp", "Text goes in quotes", "key"),
        ("[fit]", table("parameter", name="damping", key="sag") + "[fit]", "Two parameters", "name"),
        ("settle = false", "window = [2, 1]", "from before to", "window"),
        ("settle = false", 'time = "t"\nrate = 100', "not both", "rate"),
        ("settle = false", "grade = 0.1", 'rig = "coastdown" only', "grade"),
        ('data = "log.csv"', "duration = 1", "no data file", "column"),
        ("log.csv", "data\\log.csv", "forward slashes", "data"),
        ("format = 1", "format = 2\nnew_key = 1", "Upgrade jaxbeam", "format"),
        ("starts = 1", "starts = 100000", "limit of 4,096", "[fit]"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message, line):
    found, text = refusal(write_study(tmp_path), old, new)
    assert message in found
    assert text.startswith(line)


def test_the_line_is_found_in_a_later_table_of_the_same_kind(tmp_path):
    sensors = [table("experiment.sensor", name=name, kind="length", beams=name) for name in "ab"]
    path = write_study(tmp_path, rest=table("experiment", name="second", duration=1) + "".join(sensors))
    assert refusal(path, 'beams = "b"', 'beams = "b"\naxis = "y"')[1] == 'axis = "y"'


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: (
            text.replace('"position"', '"Position"').replace('"z"', '"Z"').replace('"fit"', '"FIT"').encode()
        ),
        lambda text: text.replace('"log.csv"', "'.\\log.csv'").encode(),
    ],
)
def test_a_study_reads_the_same_however_it_was_saved(tmp_path, saved):
    path = write_study(tmp_path, sensor='offset = "fit"')
    text = path.read_text().replace('"ring"', '"Dämpfer bei 20 °C"')
    path.write_bytes(text.encode())
    clean = load_study(path)
    path.write_bytes(saved(text))
    assert load_study(path) == clean
    assert clean.experiments[0].name == "Dämpfer bei 20 °C"


def test_a_windows_path_survives_the_escapes_of_double_quotes(tmp_path):
    path = write_study(tmp_path)
    path.write_text(path.read_text().replace("log.csv", "runs\\test\\new.csv"))
    assert load_study(path).experiments[0].data == tmp_path / "runs/test/new.csv"


def test_a_written_study_reads_back_from_another_folder(tmp_path):
    path = write_study(
        tmp_path, 'velocity = [0, "fit", 1]\nvariables = { "$load" = 20 }', 'gain = "fit"', "bounds = [1, 99]"
    )
    path.write_text(path.read_text().replace('"shock_main"', '{ between = ["top", "mass"], beamSpring = 0 }'))
    study, copy = load_study(path), tmp_path / "out" / "study.toml"
    copy.parent.mkdir()
    copy.write_text(study_to_toml(study, copy.parent))
    assert 'data = "../log.csv"' in copy.read_text()
    assert study_to_toml(load_study(copy), tmp_path) == study_to_toml(study, tmp_path)
    assert load_study(copy).parameters == study.parameters


LETTERS = "a1 $.\"'\\\n\t\x00é#="
scalars = st.text(LETTERS) | st.integers(-(2**62), 2**62) | st.floats(allow_nan=False) | st.booleans()


@given(
    st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(LETTERS), inner), max_leaves=6
    )
)
def test_any_value_is_written_on_one_line_and_reads_back(value):
    assert "\n" not in inline(value)
    assert tomllib.loads(f"key = {inline(value)}") == {"key": value}


@given(st.data())
def test_a_damaged_study_is_read_or_refused(tmp_path_factory, data):
    path = write_study(tmp_path_factory.mktemp("damaged"))
    lines = path.read_text().split("\n")
    row = data.draw(st.integers(0, len(lines) - 1))
    value = data.draw(
        st.sampled_from(["[]", "{}", "[[1]]", '""', "-1", "1e999", "true", "1979-05-27", "[{a=1}]"])
    )
    lines[row] = f"{lines[row].partition('=')[0].strip('[]') or 'model'} = {value}"
    path.write_text("\n".join(lines))
    try:
        assert load_study(path).experiments
    except InputError as error:
        assert error.file == path


def test_a_study_built_in_code_is_checked_too():
    sensor = Sensor(name="travel", kind="length")
    study = Study(
        model=ModelFile(path=Path("car")), experiments=[Experiment(name="a", duration=1, sensors=[sensor])]
    )
    with pytest.raises(InputError, match='sensor "travel" of kind "length" needs beams'):
        open_study(study)
