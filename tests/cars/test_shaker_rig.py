import jax
import numpy as np
import pytest
from scipy.signal import lsim
from small_cars import (
    BODY,
    DAMPER,
    FOOT,
    GRAVITY,
    NODES,
    SPRING,
    TYRE,
    WHEEL,
    on_rig,
    quarter_cars,
    recorded,
    sensor,
    study,
    write_log,
    write_model,
)

import fitting
from jaxbeam.errors import InputError

TYRE_SAG, SPRING_SAG = (BODY + WHEEL) * GRAVITY / TYRE, BODY * GRAVITY / SPRING


def linear_quarter_car(times, road):
    """The body's and the wheel's heights and speeds, from rest."""
    body = np.array([-SPRING, SPRING, -DAMPER, DAMPER]) / BODY
    wheel = np.array([SPRING, -SPRING - TYRE, DAMPER, -DAMPER]) / WHEEL
    dynamics = np.array([[0, 0, 1, 0], [0, 0, 0, 1], body, wheel])
    return lsim((dynamics, [[0], [0], [0], [TYRE / WHEEL]], np.eye(4), np.zeros((4, 1))), road, times)[1].T


def test_a_bump_reaches_the_rear_post_a_wheelbase_later_and_each_sensor_follows_scipy(tmp_path):
    bump = {"kind": "bump", "amplitude": 0.02, "length": 2.0, "speed": 10, "delay": 0.05}
    plan = study(
        quarter_cars(tmp_path, R=1.25, F=-1.25),
        rig="shaker",
        duration=1,
        rate=1000,
        input=[{"kind": "post", "nodes": f"foot{end}", "signal": bump} for end in "RF"],
        sensor=[
            *(sensor(kind, nodes="bodyF", axis="z") for kind in ("position", "velocity", "acceleration")),
            *(sensor(kind, beams="strutF") for kind in ("length", "rate", "force")),
            sensor("load", nodes="footF"),
            sensor("length", "rear", beams="strutR"),
        ],
    )
    times, signals = recorded(plan)
    road = 0.02 * np.sin(np.pi * np.clip((times - 0.05) / 0.2, 0, 1)) ** 2
    body, wheel, body_speed, wheel_speed = linear_quarter_car(times, road)
    pull = SPRING * (body - wheel) + DAMPER * (body_speed - wheel_speed)
    expected = {
        "position": 1.0 - TYRE_SAG - SPRING_SAG + body,
        "velocity": body_speed,
        "acceleration": -pull / BODY,
        "length": 0.7 - SPRING_SAG + body - wheel,
        "rate": body_speed - wheel_speed,
        "force": pull - BODY * GRAVITY,
        "load": (BODY + WHEEL + FOOT) * GRAVITY + TYRE * (road - wheel),
    }
    for name, wanted in expected.items():
        assert signals[name] == pytest.approx(wanted, abs=0.015 * np.ptp(wanted)), name
    assert signals["rear"][250:] == pytest.approx(signals["length"][:-250], abs=1e-5)


def test_ride_height_follows_a_fitted_spring_and_so_does_its_gradient(tmp_path):
    spring = {"name": "k", "beams": "strut", "key": "beamSpring", "bounds": [5e3, 1e5]}
    height = sensor("position", nodes="body", axis="z")
    trial = on_rig(study(quarter_cars(tmp_path), [spring], rig="shaker", duration=0.05, sensor=[height]))

    def heights(rates):
        each = trial.readings({"k": rates})["position"][-1]
        return each.sum(), each

    rates = SPRING * np.array([0.5, 1, 2])
    slopes, found = jax.jit(jax.grad(heights, has_aux=True))(rates)
    assert np.asarray(found) == pytest.approx(1.0 - TYRE_SAG - BODY * GRAVITY / rates, abs=2e-4)
    assert np.asarray(slopes) == pytest.approx(BODY * GRAVITY / rates**2, rel=0.01)


def test_a_hub_driven_from_a_log_gives_back_the_damper_and_the_starting_speed(tmp_path):
    times = np.arange(2001) / 1000
    hub, hub_speed = 0.01 * np.sin(9 * times), 0.09 * np.cos(9 * times)
    body = [[0, 1], [-SPRING / BODY, -DAMPER / BODY]], [[0], [1 / BODY]], [[1, 0]], [[0]]
    height = lsim(body, SPRING * hub + DAMPER * hub_speed, times, X0=[0, 0.15])[1]
    travel = height - hub + np.random.default_rng(0).normal(0, 2e-5, len(times))
    log = write_log(
        tmp_path / "hub.csv", Time=("s", times[::10]), Hub=("mm", 1e3 * hub[::10]), Travel=("m", travel[::10])
    )
    plan = study(
        quarter_cars(tmp_path, damper=3000),
        [{"name": "damper", "beams": "strut", "key": "beamDamp", "bounds": [100, 20000]}],
        rig="shaker",
        data=log,
        ground=False,
        input=[{"kind": "motion", "nodes": ["wheel", "foot"], "axis": "z", "column": "Hub"}],
        initial=[{"nodes": "body", "axis": "z", "velocity": "fit"}],
        sensor=[sensor("length", beams="strut", column="Travel", offset="fit")],
    )
    result = fitting.fit(plan.model_copy(update={"fit": fitting.FitOptions(starts=1)}))
    own = result.experiments["run"].unknowns
    assert result.values["damper"] == pytest.approx(DAMPER, rel=0.01)
    assert own["initial velocity 1"].value == pytest.approx(0.15, rel=0.01)
    assert own["length offset"].value == pytest.approx(SPRING_SAG - 0.7, abs=2e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input": [{"kind": "post", "wheel": "FL", "value": 0}]}, "no pressureWheels; give nodes"),
        ({"input": [{"kind": "post", "value": 0}]}, "needs either wheel"),
        ({"input": [{"kind": "post", "nodes": "foot", "value": 0}], "ground": False}, "Remove ground"),
        ({"input": [{"kind": "control", "channel": "steering", "value": 0}]}, "no hydro or thruster"),
        ({"sensor": [sensor("gyro", axis="x")]}, "needs refNodes"),
        ({"sensor": [sensor("pressure", group="FL")]}, "no closed pressureGroup"),
        ({"sensor": [sensor("temperature", nodes="body")]}, "flashPoint"),
    ],
)
def test_what_the_model_lacks_is_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        on_rig(study(quarter_cars(tmp_path), rig="shaker", duration=0.1, **keys))


def test_a_sensor_on_an_open_pressure_group_names_the_open_edge(tmp_path):
    nodes = [NODES, ["a", 0, 0, 1], ["b", 1, 0, 1], ["c", 0, 1, 1], ["d", 0, 0, 2]]
    faces = [["id1:", "id2:", "id3:"], {"pressureGroup": "bag"}, *map(list, ("acb", "abd", "adc"))]
    model = write_model(tmp_path / "bag.jbeam", nodes=nodes, triangles=faces)
    with pytest.raises(InputError, match=r"bag\.jbeam:\d+: .* the edge [bcd]-[bcd] is open"):
        on_rig(study(model, duration=0.1, sensor=[sensor("pressure", group="bag")]))
