"""A study works on the model as its user wrote it: whole, with its own values and its sliders."""

import json
from dataclasses import replace

import pytest
from command_line import command
from jbeam_parts import BEAMS, NODES, SLOTS, VARIABLES, main_part
from made_up_dampers import KEYS, road_run

import fitting
from fitting.experiments.parameters import Parameters
from fitting.messages import Messages
from fitting.study.selectors import select
from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import load_vehicle

BALLAST = '{"ballast": {"slotType": "ballast", "nodes": [["id", "posX", "posY", "posZ"], ["e", 0.5, 1, 0]]}}'
TYPO = BALLAST.replace("0.5", ".5")
TORN = BALLAST.replace(', "nodes"', '}, "nodes"')
STUDY = """format = 1
model = { path = "car" }
[[experiment]]
name = "drop"
duration = 0.01
%s
[[experiment.sensor]]
name = "length"
kind = "length"
beams = { beamDamp = 1536 }
[[parameter]]
name = "damping"
%s
"""


def sliders(**defaults):
    return [VARIABLES, *([f"${name}", "range", "", "", x, 0, 20_000, "", ""] for name, x in defaults.items())]


@pytest.fixture
def study(tmp_path):
    def make(files=(), parameter='variable = "$damp"', experiment=""):
        beams = [
            BEAMS,
            ["a", "c", {"beamDamp": 7, "disable": "$=$damp > 2000"}],
            ["a", "b", {"beamDamp": "$damp"}],
        ]
        slots = [SLOTS, ["ballast", "ballast", ""], ["wheel", "stock_wheel", ""]]
        car = json.dumps({"car": main_part(variables=sliders(damp=1536), slots=slots, beams=beams)})
        for name, text in {"car.jbeam": car, "weights.jbeam": BALLAST, **dict(files)}.items():
            (path := tmp_path / "car" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        (tmp_path / "study.toml").write_text(STUDY % (experiment, parameter))
        return fitting.load_study(tmp_path / "study.toml")

    return make


@pytest.mark.parametrize(
    ("files", "blamed"),
    [
        ({"weights.jbeam": TYPO}, "weights.jbeam"),
        ({"weights.jbeam": BALLAST.replace('"ballast": {', '"ballast: {')}, "weights.jbeam"),
        ({"weights.jbeam": BALLAST.encode("utf-16")}, "weights.jbeam"),
        ({"weights.jbeam": '{"spare": {}},\n' + BALLAST[1:]}, "weights.jbeam"),
        ({"weights.jbeam": TORN}, "weights.jbeam"),
        ({"weights.jbeam": "{}", "ballast.jbeam": '{"ball'}, "ballast.jbeam"),
        ({"weights.jbeam": "{}", "common/stock.jbeam": TYPO}, "stock.jbeam"),
        ({"weights.jbeam": TYPO, "common/stock.jbeam": BALLAST}, "weights.jbeam"),
        (
            {
                "heavy.jbeam": TYPO.replace('{"ballast"', '{"lead"'),
                "race.pc": '{"ballast": "lead"}',
                "info.json": '{"default_pc": "race"}',
            },
            "heavy.jbeam",
        ),
        ({"race.pc": '{"ballast": ""}', "info.json": '{"default_pc": "race", "Power": .5}'}, "info.json"),
    ],
)
def test_a_fit_refuses_a_vehicle_that_a_broken_file_has_changed(study, files, blamed):
    broken = study(files)
    with pytest.raises(InputError, match=rf"{blamed}.*has lost"):
        Parameters(broken, Messages())
    assert Parameters(broken, Messages(), constants_only=True).vehicle(0).nodes


@pytest.mark.parametrize(
    "files",
    [
        {"spare.jbeam": TYPO.replace('{"ballast"', '{"lead"')},
        {"backup.jbeam": TYPO},
        {"spare.jbeam": '{"rim": {"slots": [["wheel", "stock_wheel", ""]], "x": .5}}'},
    ],
)
def test_a_broken_file_that_costs_nothing_is_a_warning(study, files):
    messages = Messages()
    assert "ballast" in Parameters(study(files), messages).vehicle(0).parts
    assert any("The file is skipped" in warning for warning in messages.warnings)


def test_a_spare_part_that_lost_a_table_costs_nothing(study):
    spare = {"spare.jbeam": TORN.replace('{"ballast"', '{"lead"')}
    assert "ballast" in Parameters(study(spare), Messages()).vehicle(0).parts


def test_a_design_refuses_a_vehicle_that_lost_a_part(study, tmp_path):
    study({"weights.jbeam": TYPO})
    with (tmp_path / "study.toml").open("a") as file:
        file.write(
            'bounds = [500, 1900]\n[[objective]]\nexperiment = "drop"\nsensor = "length"\nmeasure = "peak"\n'
        )
    with pytest.raises(InputError, match=r"weights.jbeam.*has lost"):
        fitting.optimize(tmp_path / "study.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("parameter", "experiment"),
    [
        ('beams = { beamDamp = 1536 }\nkey = "beamDamp"\nstart = 900', ""),
        ('variable = "$damp"\nstart = 900', ""),
        ('variable = "$damp"\nstart = 3000', ""),
        ('beams = { beamDamp = 1536 }\nkey = "beamSpring"', 'variables = { "$damp" = 3000 }'),
    ],
)
def test_selectors_match_the_values_in_the_users_model(study, parameter, experiment):
    vehicle = Parameters(study((), parameter, experiment), Messages()).vehicle(0)
    (row,) = (vehicle.beams[index].values for index in select(vehicle, "beams", {"beamDamp": 1536}))
    assert (row["id2"], row["beamDamp"] in (900, 3000)) == ("b", True)


@pytest.mark.parametrize(("start", "expected"), [("start = 768", 1500), ("scale = true\nstart = 2", 6000)])
def test_a_fitted_key_follows_a_runs_variables_as_in_the_written_model(study, tmp_path, start, expected):
    parameter = f'beams = {{ beamDamp = 1536 }}\nkey = "beamDamp"\n{start}'
    parameters = Parameters(study((), parameter, 'variables = { "$damp" = 3000 }'), Messages())
    parameters.written({"damping": parameters.free[0].start}).write_to(tmp_path / "out")
    for vehicle in (parameters.vehicle(0), load_vehicle(tmp_path / "out", variables={"$damp": 3000})):
        assert vehicle.beams[-1].values["beamDamp"] == pytest.approx(expected)


def test_init_drafts_the_sliders_so_that_other_configs_keep_their_values(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = ("$bump", "$=$rebound*$weight/10", "$=$bump*1100/3000", "$=$race == 1 and 2000 or 900", 0.1, 0.1)
    shock = {"name": "shock", "beamType": "|BOUNDED", "beamSpring": 0, **dict(zip(KEYS, keys, strict=True))}
    car = main_part(
        variables=sliders(bump=2000, rebound=5000, weight=10, race=1),
        nodes=[NODES, ["top", 0, 0, 1, {"fixed": True}], ["hub", 0, 0, 0, {"nodeWeight": "$weight"}]],
        beams=[BEAMS, ["top", "hub", shock]],
    )
    (tmp_path / "car").mkdir()
    for name, content in {
        "car.jbeam": {"car": car},
        "soft.pc": {"format": 2},
        "race.pc": {"format": 2},
    }.items():
        (tmp_path / "car" / name).write_text(json.dumps(content))
    replace(road_run(), sign=-1).save("run.csv")
    assert command(capsys, "init", "car", "run.csv", "--config", "soft.pc")[0] == 0
    drafted = [one.variable or one.key for one in fitting.load_study("study.toml").parameters]
    assert drafted == ["$bump", "$rebound", *KEYS[3:]]
    result = fitting.fit("study.toml", out="out")
    soft, race = (load_vehicle("out/model", config).beams[0].values for config in ("soft.pc", "race.pc"))
    assert [soft[key] for key in KEYS[:4]] == pytest.approx([3000, 6500, 1100, 2400], rel=0.02)
    assert (race["beamDamp"], race["beamDampRebound"]) == (2000, 5000)
    assert any("race.pc" in note for note in result.notes)
