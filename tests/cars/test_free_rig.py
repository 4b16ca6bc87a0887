import numpy as np
import pytest
from small_cars import (
    BEAMS,
    BODY,
    FOOT,
    GRAVITY,
    NODES,
    WHEEL,
    on_rig,
    quarter_cars,
    recorded,
    rigid,
    sensor,
    study,
    write_log,
    write_model,
)


def test_a_drop_starts_above_the_settled_pose_and_falls_freely(tmp_path):
    sensors = [sensor("position", nodes="*", axis="z"), sensor("load", nodes="foot")]
    times, signals = recorded(study(quarter_cars(tmp_path), drop=0.5, duration=6, sensor=sensors))
    height, load, falling = signals["position"], signals["load"], times <= 0.15
    assert height[0] - height[-1] == pytest.approx(0.5, abs=1e-3)
    assert height[0] - height[falling] == pytest.approx(GRAVITY * times[falling] ** 2 / 2, abs=5e-4)
    assert not load[falling].any()
    assert load[-1] == pytest.approx((BODY + WHEEL + FOOT) * GRAVITY, rel=2e-3)


def test_logger_sensors_read_in_body_axes_under_a_force_and_a_thruster(tmp_path):
    """An octahedron of 25 kg nodes that faces -X, so that its own x (left) is the world's -Y."""
    places = {"front": (-1, 0, 0), "back": (1, 0, 0), "left": (0, -1, 0), "right": (0, 1, 0)}
    places |= {"up": (0, 0, 1), "down": (0, 0, -1), "ref": (0, 0, 0)}
    model = write_model(
        tmp_path / "top.jbeam",
        nodes=[NODES, *([name, *place] for name, place in places.items())],
        beams=rigid(places),
        refNodes=[["ref:", "back:", "left:", "up:"], ["ref", "back", "left", "up"]],
        thrusters=[BEAMS, ["up", "ref", {"control": "lift", "factor": 700}]],
    )
    couple = [
        {"kind": "force", "nodes": node, "axis": "z", "value": force}
        for node, force in (("back", 10), ("front", -10))
    ]
    plan = study(
        model,
        ground=False,
        duration=1,
        input=[*couple, {"kind": "control", "channel": "lift", "value": 0.5}],
        sensor=[
            sensor(kind, f"{kind} {axis}", axis=axis) for kind in ("gyro", "accelerometer") for axis in "xyz"
        ],
    )
    times, signals = recorded(plan)
    late = times > 0.7
    # 20 N·m on 100 kg·m² lifts the tail, which is a right-handed turn about the left axis.
    assert signals["gyro x"][late] == pytest.approx(0.2 * times[late], rel=0.01)
    # It feels the thrust of 350 N on 175 kg along its own z, and no gravity as it falls.
    assert signals["accelerometer z"][late] == pytest.approx(2, rel=0.01)
    for name in ("gyro y", "gyro z", "accelerometer x", "accelerometer y"):
        assert signals[name][late] == pytest.approx(0, abs=5e-3), name


def test_a_height_map_has_x_along_its_columns_and_is_centred_on_the_origin(tmp_path):
    x, y = np.meshgrid(np.arange(-2, 3), np.arange(-1, 2))
    np.savetxt(tmp_path / "map.csv", 0.3 + 0.05 * x + 0.02 * y + 0.01 * x * y, delimiter=",")
    places = {"a": (1.5, 0.5), "b": (-0.5, -0.75), "c": (5, 0)}
    model = write_model(tmp_path / "pebbles.jbeam", nodes=[NODES, *([n, *at, 1] for n, at in places.items())])
    sensors = [sensor("position", name, nodes=name, axis="z") for name in places]
    terrain = {"data": tmp_path / "map.csv", "spacing": 1.0}
    signals = recorded(study(model, terrain=terrain, settle=False, duration=0.8, sensor=sensors))[1]
    assert [signal[-1] for signal in signals.values()] == pytest.approx([0.3925, 0.26375, 0.4], abs=2e-4)


def test_a_road_profile_from_a_file_lies_along_the_direction_of_travel(tmp_path):
    distance = np.linspace(0, 8, 161)
    hill = 0.1 * np.sin(np.pi * distance / 8) ** 2
    road = write_log(tmp_path / "road.csv", Distance=("m", distance), Height=("mm", 1000 * hill))
    model = write_model(tmp_path / "puck.jbeam", nodes=[NODES, ["puck", 3, 0, 0, {"frictionCoef": 0}]])
    sensors = [sensor("position", axis, nodes="puck", axis=axis) for axis in "xz"]
    sensors.append(sensor("velocity", nodes="puck", axis="x"))
    plan = study(model, terrain={"data": road}, velocity=[3, 0, 0], settle=False, duration=2, sensor=sensors)
    signals = recorded(plan)[1]
    assert signals["z"] == pytest.approx(np.interp(signals["x"] - 3, distance, hill), abs=1e-4)
    assert signals["velocity"].min() == pytest.approx(np.sqrt(9 - 2 * GRAVITY * 0.1), rel=2e-3)


def test_a_model_settles_onto_another_object(tmp_path):
    corners = {"a": (-0.3, -0.2, 1), "b": (0.3, -0.2, 1), "c": (0, 0.3, 1), "d": (0, 0, 1.4)}
    stool = write_model(
        tmp_path / "stool.jbeam",
        nodes=[NODES, *([n, *at] for n, at in corners.items())],
        beams=rigid(corners),
    )
    table = write_model(
        tmp_path / "table.jbeam",
        nodes=[NODES, {"fixed": True}, ["a", -2, -2, 0], ["b", 2, -2, 0], ["c", 0, 3, 0]],
        triangles=[["id1:", "id2:", "id3:"], ["a", "b", "c"]],
    )
    sensors = [sensor("position", name, nodes=name, axis="z") for name in ("a", "table/a")]
    objects = [{"name": "table", "path": table, "position": [0, 0, 0.8]}]
    signals = recorded(study(stool, objects=objects, duration=0.1, sensor=sensors))[1]
    assert signals["table/a"] == pytest.approx(0.8)
    assert signals["a"] == pytest.approx(0.825, abs=1e-3)  # triangles act from 2.5 cm


@pytest.mark.parametrize(("drop", "warns"), [(0.0, True), (0.3, False)])
def test_a_start_below_the_ground_is_judged_after_any_lift(tmp_path, drop, warns):
    model = write_model(tmp_path / "buried.jbeam", nodes=[NODES, ["a", 0, 0, -0.2]])
    warnings = on_rig(study(model, settle=False, drop=drop, duration=0.1)).rig.start.warnings
    assert any("below the ground" in warning for warning in warnings) == warns
