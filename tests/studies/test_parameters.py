import pytest
from ringing import MODEL, table, write_study

from fitting import load_study
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from jaxbeam.errors import InputError
from jaxbeam.formula import variables_of
from jaxbeam.jbeam.loading import load_vehicle

pytestmark = pytest.mark.usefixtures("closed_form")


def prepared(tmp_path, *tables, **pieces):
    messages = Messages()
    built = Problem(load_study(write_study(tmp_path, rest="".join(tables), **pieces)), messages)
    parameters, trials = built.parameters, built.trials
    return parameters, trials[0], messages


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"beams": "shock_idle", "key": "beamDamp"}, (50, 0.5, 5000)),
        ({"beams": "shock_idle", "key": "beamDampFast"}, (50, 0.5, 5000)),
        ({"beams": "shock_idle", "key": "beamDamp", "bounds": [100, 400]}, (200, 100, 400)),
        ({"beams": "shock_idle", "key": "beamDampVelocitySplit", "bounds": [0.01, 1]}, (0.1, 0.01, 1)),
        ({"beams": "shock_idle", "key": "beamDamp", "scale": True}, (1, 0.01, 100)),
        ({"nodes": "side", "key": "posX"}, (1, 0.5, 1.5)),
        ({"variable": "$spring"}, (2000, 500, 9000)),
        ({"variable": "spring", "bounds": [100, 3000], "start": 700}, (700, 500, 3000)),
        ({"variable": "$spring", "scale": True}, (1, 0.25, 4.5)),
        ({"key": "sag"}, (0, -1, 1)),
        ({"key": "sag", "start": 0.1, "bounds": [0, 2]}, (0.1, 0, 2)),
    ],
)
def test_start_and_bounds(tmp_path, keys, expected):
    free = prepared(tmp_path, table("parameter", name="p", **keys))[0].free[1]
    assert (free.start, free.lower, free.upper) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"beams": "spring", "key": "beamDampening"}, 'Did you mean "beamDamp'),
        ({"beams": "spring", "key": "nodeWeight"}, "It is a key of nodes"),
        ({"beams": "spring", "key": "beamDampFast"}, "only on BOUNDED beams"),
        ({"beams": "shok", "key": "beamDamp"}, "matches nothing"),
        ({"beams": "shock_*", "key": "beamDamp"}, 'beamDamp of shock_main already belongs to "damping"'),
        ({"beams": "spring", "key": "beamDamp", "scale": True}, "is 0 there"),
        ({"beams": "shock_idle", "key": "beamDampVelocitySplit"}, "Give a start"),
        ({"beams": "shock_idle", "key": "beamDamp", "start": -5}, "outside the range of beamDamp"),
        ({"variable": "$sprng"}, r'Did you mean "\$spring"'),
        ({"variable": "$spring", "bounds": [1, 2]}, "outside the declared range"),
        ({"key": "sagg"}, 'Did you mean "sag"'),
        ({"key": "beamDamp"}, "say which rows"),
    ],
)
def test_refused_before_any_simulation(tmp_path, keys, message):
    with pytest.raises(InputError, match=message) as caught:
        prepared(tmp_path, table("parameter", name="p", **keys))
    assert caught.value.file.read_text().split("\n")[caught.value.line] == 'name = "p"'


def test_a_row_that_follows_a_fitted_variable_cannot_be_fitted_too(tmp_path):
    both = (
        table("parameter", name="a", variable="$spring"),
        table("parameter", name="b", beams="spring", key="beamSpring"),
    )
    with pytest.raises(InputError, match=r"follows \$spring"):
        prepared(tmp_path, *both)


def test_a_tie_of_unlike_rows_warns_and_scale_keeps_their_ratio(tmp_path):
    keys = {"name": "fast", "beams": "shock_*", "key": "beamDampFast"}
    assert "now have 20 to 50" in prepared(tmp_path, table("parameter", **keys))[2].warnings[0]
    parameters, _, messages = prepared(tmp_path, table("parameter", **keys, scale=True))
    parameters.written({"damping": 20.0, "fast": 1.5}).write_to(tmp_path / "new")
    beams = load_vehicle(tmp_path / "new" / "rig.jbeam").beams
    assert [beam.values["beamDampFast"] for beam in beams[1:]] == [30, 75]
    assert not messages.warnings


def test_each_gives_every_row_its_own_value(tmp_path):
    parameters, trial, _ = prepared(
        tmp_path, table("parameter", name="fast", beams="*", key="beamDampFast", each=True)
    )
    assert {one.name: one.start for one in parameters.free[1:]} == {
        "fast shock_main": 20,
        "fast shock_idle": 50,
    }
    assert variables_of(trial.setup.vehicle.beams[2].values["beamDampFast"]) == {"fast shock_idle"}


def test_unchanged_values_are_written_back_as_the_same_bytes(tmp_path):
    written = prepared(tmp_path)[0].written({"damping": 20.0000000001})
    assert written.read("rig.jbeam").decode() == MODEL


def test_an_experiment_has_its_own_variables_unless_they_are_fitted(tmp_path):
    own = 'variables = { "$load" = 20 }'
    assert prepared(tmp_path, experiment=own)[1].setup.vehicle.nodes[2].values["nodeWeight"] == 20
    with pytest.raises(InputError, match="set here but also fitted"):
        prepared(tmp_path, table("parameter", name="load", variable="$load"), experiment=own)


def test_an_object_joins_the_scene_and_its_variables_are_not_the_models(tmp_path):
    body = table("object", name="twin", path="rig.jbeam", position=[5, 0, 0])
    vehicle = prepared(tmp_path, body, table("parameter", name="spring", variable="$spring"))[1].setup.vehicle
    assert (vehicle.nodes[5].values["id"], vehicle.nodes[5].values["posX"]) == ("twin/mass", 5)
    assert [variables_of(vehicle.beams[row].values["beamSpring"]) for row in (0, 3)] == [{"$spring"}, set()]


def test_a_fitted_variable_is_written_into_a_copy_of_the_config_beside_the_study(tmp_path):
    path = write_study(tmp_path, rest=table("parameter", name="spring", variable="$spring"))
    (tmp_path / "car").mkdir()
    (tmp_path / "rig.jbeam").rename(tmp_path / "car/rig.jbeam")
    (tmp_path / "stiff.pc").write_text('{"format": 2, "parts": {}, "vars": {"$spring": 3000}}')
    path.write_text(path.read_text().replace('"rig.jbeam"', '"car"\nconfig = "stiff.pc"'))
    parameters = Problem(load_study(path), Messages()).parameters
    assert parameters.free[1].start == 3000
    written = parameters.written({"damping": 20.0, "spring": 3456.789123})
    assert written.changed == (written.config,)
    assert b'"$spring": 3456.79' in written.read(written.config)
