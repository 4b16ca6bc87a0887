import re
import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bounce import bounced
from scipy.optimize import brentq
from small_cars import quarter_cars

from fitting.study.schema import ModelFile
from fitting.workflows.inspect import model_facts
from jaxbeam.analysis import figures, linkage, standing, suspension
from jaxbeam.build import assemble
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle


def demo_car(datasets, **variables):
    return load_vehicle(datasets / "demo-car" / "car", "track.pc", variables=variables)


@pytest.fixture(scope="module")
def demo(datasets):
    vehicle = demo_car(datasets)
    return vehicle, suspension(vehicle)


@pytest.fixture(scope="module")
def charger(shared):
    vehicle = load_vehicle(shared / "vehicles" / "automation-charger")
    return vehicle, suspension(vehicle)


def places(vehicle, car):
    return {row.values["id"]: at for row, at in zip(vehicle.nodes, car.linkage.position, strict=True)}


def with_rigid_links(vehicle, car):
    """The chassis and the links made far stiffer, each with the force that it had at rest."""
    model = assemble(vehicle, standing()).model
    beams, order = model.params.beams, np.array(model.structure.beams.order)
    placed = np.linalg.norm(np.diff(model.params.nodes.position[model.structure.beam_nodes], axis=1), axis=2)
    stretch = (
        car.linkage.beam_lengths[order] - beams.precompression * placed[:, 0] - beams.precompression_range
    )
    gain = np.where(beams.spring > 5e5, 300, 1)
    ranges = beams.precompression_range + stretch * (1 - 1 / gain)
    beams = replace(beams, spring=beams.spring * gain, precompression_range=ranges)
    return replace(model, params=replace(model.params, beams=beams))


def test_the_loads_carry_the_weight_and_balance_it(demo):
    vehicle, car = demo
    weight = 9.81 * np.array([float(row.values["nodeWeight"]) for row in vehicle.nodes])
    loads = np.array([corner.load for corner in car.corners.values()])
    along = car.linkage.position[:, 1]
    assert loads.sum() == pytest.approx(weight.sum(), rel=1e-4)
    assert loads @ car.stance.hubs @ along == pytest.approx(weight @ along, abs=0.005 * weight.sum())


def test_a_double_wishbone_has_the_ratio_and_rate_of_its_four_bar_linkage(demo):
    vehicle, car = demo
    at = {name: place[0] + 1j * place[2] for name, place in places(vehicle, car).items()}
    hub, seat = (at["fw1l"] + at["fw2l"]) / 2, places(vehicle, car)["fsl"]
    behind = seat[1] - places(vehicle, car)["fh1l"][1]

    def pose(angle):
        """The hub and patch heights and the strut length, with the lower wishbone turned."""
        lower = at["b2l"] + (at["fh1l"] - at["b2l"]) * np.exp(1j * angle)

        def upright(turn, point):
            return lower + (point - at["fh1l"]) * np.exp(1j * turn)

        reach = abs(at["fh2l"] - at["t2l"])
        turn = brentq(lambda turn: abs(upright(turn, at["fh2l"]) - at["t2l"]) - reach, -0.3, 0.3, xtol=1e-14)
        return upright(turn, hub).imag, upright(turn, hub.real).imag, np.hypot(abs(lower - at["fsl"]), behind)

    heights, *others = (np.array([pose(angle) for angle in (-0.01, 0, 0.01)]) - pose(0)).T
    (patch_bend, bend), (patch_slope, slope), _ = np.polyfit(heights, np.transpose(others), 2)
    corner, spring = car.corners["FL"], vehicle.variables["$spring_F"].value
    force = (corner.load * patch_slope - 9.81 * corner.unsprung_mass) / -slope
    rate = spring * slope**2 - 2 * force * bend - 2 * corner.load * patch_bend
    model = with_rigid_links(vehicle, car)
    rigid = jax.device_get(figures(model, linkage(model, car.stance), car.stance))
    assert vehicle.beams[corner.damper].values["name"] == "shock_FL"
    assert rigid.motion_ratio[0] == pytest.approx(-slope, rel=0.005)
    assert rigid.wheel_rate[0] == pytest.approx(rate, rel=0.05)  # the closed form leaves out the tyre
    assert corner.wheel_rate < rigid.wheel_rate[0]  # the links flex, in series with the spring


# With its own dampers the Charger is near critical damping, and doesn't bounce: see docs/cars.md.
@pytest.mark.parametrize(("name", "share"), [("demo", 1), ("charger", 0.3)])
def test_a_bounce_shows_the_ride_frequency_and_damping_ratio(request, name, share):
    vehicle, car = request.getfixturevalue(name)
    model, frequency, ratio = bounced(vehicle, car, share)
    told = jax.device_get(figures(model, car.linkage, car.stance))
    assert frequency == pytest.approx(told.ride_frequency.reshape(2, 2).mean(axis=1), rel=0.05)
    assert ratio == pytest.approx(told.damping_ratio.reshape(2, 2).mean(axis=1), rel=0.05)


def test_slopes_pass_through_the_resting_pose(demo, datasets):
    vehicle, car = demo
    steps = {"$spring_F": 600.0, "$rideheight_F": 0.002}
    assembly = assemble(vehicle, standing(), free=steps)
    keys = ("ride_frequency", "damping_ratio", "ride_height")

    def front(values):
        model = assembly.bind({name: value[None] for name, value in values.items()})
        model = jax.tree.map(lambda x, bare: x.reshape(bare.shape), model, assembly.model)
        found = figures(model, linkage(model, car.stance), car.stance)
        return jnp.array([getattr(found, key)[0] for key in keys])

    start = {name: jnp.asarray(vehicle.variables[name].value) for name in steps}
    slopes = jax.jit(jax.jacfwd(front))(start)
    for name, step in steps.items():
        low, high = (
            suspension(demo_car(datasets, **{name: float(start[name]) + change})).corners["FL"]
            for change in (-step, step)
        )
        for key, slope in zip(keys, slopes[name], strict=True):
            difference = getattr(high, key) - getattr(low, key)
            assert 2 * step * slope == pytest.approx(difference, rel=0.05, abs=3e-4 * getattr(low, key))


def test_a_model_without_wheels_says_why_it_has_no_figures(tmp_path):
    with pytest.raises(InputError, match="doesn't stand on four wheels"):
        suspension(load_vehicle(quarter_cars(tmp_path)))


def edited(datasets, folder, *edits):
    """The demo car with patterns replaced in all its files."""
    for file in shutil.copytree(datasets / "demo-car" / "car", folder / "car").glob("*.jbeam"):
        for pattern, new in edits:
            file.write_text(re.sub(pattern, new, file.read_text()))
    return load_vehicle(folder / "car", "track.pc")


def test_a_loose_node_changes_no_figure(demo, datasets, tmp_path):
    loose = (r'\["fsl", +0.42', r'["loose", 0, -3, 0.5, {"nodeWeight": 1}], \g<0>')
    car = suspension(edited(datasets, tmp_path, loose))
    for key in ("load", "wheel_rate", "motion_ratio", "ride_frequency", "unsprung_mass"):
        assert getattr(car.corners["FL"], key) == pytest.approx(getattr(demo[1].corners["FL"], key), rel=0.01)
    assert not car.warnings


def test_a_tyre_on_the_point_of_rolling_leaves_its_corners_figures_alone(demo, datasets, tmp_path):
    """With the nose down, each rear tyre balances on two nodes with next to no stiffness against turning."""
    car = suspension(
        edited(datasets, tmp_path, ("1650 /", "0 /"), (r'"shortBoundRange": 0.05', '"shortBoundRange": 1'))
    )
    for name in ("RL", "RR"):
        corner, level = car.corners[name], demo[1].corners[name]
        assert corner.motion_ratio == pytest.approx(level.motion_ratio, rel=0.02)
        assert corner.wheel_rate == pytest.approx(level.wheel_rate, rel=0.05)
        assert corner.tyre_rate > corner.wheel_rate


def test_a_locked_corner_is_named_and_keeps_its_own_damper(datasets, tmp_path):
    vehicle = edited(
        datasets, tmp_path, (r'"beamSpring": "\$spring_F"', '"beamSpring": 3e6'), ("1650 /", "0 /")
    )
    car = suspension(vehicle)
    assert "hardly gives at FL, FR:" in car.warnings[0]
    assert vehicle.beams[car.corners["FL"].damper].values["name"] == "shock_FL"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("5001000", "90001000"), "the run diverged"),
        ((r'\["ref", "back", "left", "up"\]', '["ref", "left", "back", "up"]'), "the wheels don't roll"),
    ],
)
def test_a_car_that_cant_be_measured_says_why(datasets, tmp_path, edit, reason):
    with pytest.raises(InputError, match=f"no corner figures, since {reason}"):
        suspension(edited(datasets, tmp_path, edit))


def test_inspect_gives_the_corners(demo, datasets):
    facts = model_facts(ModelFile(path=datasets / "demo-car" / "car", config="track.pc"))
    assert list(facts["corners"]) == ["FL", "FR", "RL", "RR"]
    for key in ("load", "wheel_rate", "motion_ratio", "ride_frequency", "damping_ratio"):
        assert facts["corners"]["RL"][key] == pytest.approx(getattr(demo[1].corners["RL"], key))
