"""`fitting.dyno` and `fitting.coastdown`, which return what their commands print."""

import gc
import inspect

import numpy as np
import pytest

import fitting
from fitting import cli
from jaxbeam.errors import InputError


@pytest.mark.parametrize("name", ["dyno", "coastdown"])
def test_every_option_is_a_keyword_with_the_same_default(name):
    options = inspect.signature(getattr(cli, name)).parameters
    keywords = inspect.signature(getattr(fitting, name)).parameters
    assert options.keys() - keywords.keys() == {"device"}
    for key in options.keys() - {"files", "device"}:
        assert options[key].default is None or str(options[key].default) == str(keywords[key].default)


def test_a_dyno_fit_prints_and_writes_nothing_and_its_model_outlives_it(tmp_path, monkeypatch, capsys):
    speed = np.linspace(-0.5, 0.5, 41)
    force = np.where(speed > 0, 2000, 3500) * speed + np.random.default_rng(0).normal(0, 1, 41)
    monkeypatch.chdir(tmp_path)
    np.savetxt("table.csv", np.c_[speed, force], delimiter=",", header="speed [m/s],force [N]", comments="")
    result = fitting.dyno("table.csv")
    assert [result.values[key] for key in ("beamDamp", "beamDampRebound")] == pytest.approx(
        [2000, 3500], 0.01
    )
    assert '"beamDamp":' in result.paste and "table.csv" in result.inputs
    assert capsys.readouterr().out == "" and [path.name for path in tmp_path.iterdir()] == ["table.csv"]
    gc.collect()
    result.model.write_to(tmp_path / "model")
    assert "|BOUNDED" in (tmp_path / "model/damper.jbeam").read_text()


def test_a_coast_down_takes_numbers_and_lists(tmp_path):
    time, drag, rolling = np.arange(0, 80, 0.5), 0.5 * 1.225 * 0.7 / 1200, 150 / 1200
    scale = np.sqrt(rolling / drag)
    speed = scale * np.tan(np.arctan(35 / scale) - np.sqrt(drag * rolling) * time)
    speed += np.random.default_rng(0).normal(0, 0.01, len(time))
    log = tmp_path / "run.csv"
    np.savetxt(log, np.c_[time, speed], delimiter=",", header="time [s],speed [m/s]", comments="")
    result = fitting.coastdown([log], mass=1200, wind=0, grade=[0.0], out=tmp_path / "out")
    assert result.values == pytest.approx({"drag_area": 0.7, "rolling_force": 150}, rel=0.01)
    assert "study.toml" in result.files and (result.folder / "study.toml").is_file()


def test_a_wrong_choice_or_no_file_is_refused():
    with pytest.raises(InputError, match="positive is"):
        fitting.dyno("run.csv", positive="up")
    with pytest.raises(InputError, match="at least one file"):
        fitting.coastdown(mass=1200)


def test_an_error_names_the_keyword_and_not_the_flag():
    coast = {"time [s]": [0, 1, 2, 3], "speed [m/s]": [30, 29, 28, 27]}
    with pytest.raises(InputError, match="`air_density` must be"):
        fitting.coastdown(coast, mass=1200, air_density=-1)
