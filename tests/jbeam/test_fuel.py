"""A tank's fuel weighs on its nodes, follows its variable, and is never written into their nodeWeight."""

import jax
import jax.numpy as jnp
import pytest
from jbeam_parts import NODES, SLOTS, column, declared, load, main_part

import fitting
from fitting.experiments.rigs.coastdown.rig import build_coastdown
from fitting.experiments.rigs.rig import Setup
from jaxbeam.build.assembly import assemble
from jaxbeam.errors import InputError
from jaxbeam.jbeam.changes import Change
from jaxbeam.jbeam.loading import load_vehicle, vehicle_from_parts
from jaxbeam.jbeam.values import node_mass
from jaxbeam.jbeam.write_model import write_back
from jaxbeam.scene import combine

STORAGE = ["type", "name"]
FUEL_NODES = {"[engineGroup]:": ["fuel"]}


def tank(**keys):
    return {
        "nodes": [
            NODES,
            ["a", 0, 0, 0, {"nodeWeight": 2, "engineGroup": "fuel"}],
            ["b", 1, 0, 0, {"engineGroup": ["block", "fuel"], "group": "rear"}],
            ["c", 0, 1, 0, {"nodeWeight": 3, "engineGroup": "block"}],
        ],
        "energyStorage": [STORAGE, ["fuelTank", "mainTank"]],
        "mainTank": {"fuelCapacity": 60, "fuel": FUEL_NODES, **keys},
    }


def masses(vehicle):
    return [node_mass(vehicle, node) for node in vehicle.nodes]


@pytest.mark.parametrize(
    ("keys", "kg", "warning"),
    [
        ({}, 45, None),
        ({"startingFuelCapacity": 40}, 30, None),
        ({"startingFuelCapacity": 0}, 0, None),
        ({"startingFuelCapacity": "40", "energyType": "diesel"}, 33.6, None),
        ({"energyType": "diesel", "fuelLiquidDensity": 0.9}, 54, None),
        ({"startingFuelCapacity": 80}, 45, "holds 60 L"),
        ({"energyType": "ethanol"}, 45, "weighed as petrol"),
    ],
)
def test_fuel_is_shared_equally(keys, kg, warning):
    vehicle = load(**tank(**keys))
    assert masses(vehicle) == pytest.approx([2 + kg / 2, 25 + kg / 2, 3])
    assert [warning in text for text in vehicle.warnings] == ([True] if warning else [])
    assert vehicle.ignored == ()


def test_without_fuel_nodes_or_liquid_nothing_is_added():
    battery = tank() | {"energyStorage": [STORAGE, ["electricBattery", "mainTank"]]}
    for vehicle in (load(**tank(fuel={"[engineGroup]:": ["other"]})), load(**battery)):
        assert masses(vehicle) == [2, 25, 3]
        assert "mainTank" in vehicle.ignored


def test_later_parts_change_a_tank_and_add_another():
    kit = {
        "slotType": "kit",
        "mainTank": {"$+fuelCapacity": 20},
        "energyStorage": [STORAGE, ["fuelTank", "spare"]],
        "spare": {"fuelCapacity": 8, "fuel": {"[group]:": "rear"}},
    }
    car = main_part(**tank(), slots=[SLOTS, ["kit", "kit", ""]], scalenodeWeight=2)
    assert masses(vehicle_from_parts({"car": car, "kit": kit})) == pytest.approx([4 + 30, 25 + 30 + 6, 6])


@pytest.mark.parametrize("litres", [-1, "full", "FLT_MAX"])
def test_an_impossible_volume_is_refused(litres):
    with pytest.raises(InputError, match="startingFuelCapacity"):
        load(**tank(startingFuelCapacity=litres))


def test_the_mass_has_a_slope_in_the_volume_even_when_full():
    vehicle = load(**tank(startingFuelCapacity="$fuel"), variables=declared(fuel=60))
    assembly = assemble(vehicle, free=["$fuel"])
    total = jax.jit(jax.value_and_grad(lambda x: assembly.bind({"$fuel": x[None]}).params.nodes.mass.sum()))
    assert total(jnp.array(60.0)) == pytest.approx((75, 0.75))
    assert total(jnp.array(20.0)) == pytest.approx((45, 0.75))
    assert sum(masses(combine(None, [("other", vehicle, (0, 0, 0))]))) == 75


def test_a_written_weight_holds_no_fuel(make_files):
    car = main_part(**tank(startingFuelCapacity="$fuel"), variables=declared(fuel=40))
    folder = make_files({"car.jbeam": {"car": car}})
    changes = [Change("nodes", 0, "nodeWeight", 4), Change("nodes", 1, "nodeWeight", 5)]
    write_back(load_vehicle(folder), changes, {"$fuel": 20}).write_to(folder.with_name("out"))
    again = load_vehicle(folder.with_name("out"))
    assert (column(again.nodes, "nodeWeight"), masses(again)) == ([4, 5, 3], [11.5, 12.5, 3])


def test_fuel_adds_nothing_to_a_node_s_heat_capacity():
    params = assemble(load(**tank(), flashPoint=300, specHeat=0.5)).on_host({}).params
    assert params.fire.specific_heat * params.nodes.mass == pytest.approx([1, 12.5, 1.5])


def test_a_coasting_car_carries_its_fuel():
    speed = {"name": "speed", "kind": "velocity"}
    run = fitting.Experiment(name="run", rig="coastdown", velocity=(0, -30, 0), sensor=[speed])
    values = {"drag_area": 0.0, "rolling_force": 150.0}
    rig = build_coastdown(Setup(run, fitting.Simulation(), load(**tank()), values, {}, 5, 10, {}, {}))
    speeds = rig.simulate({name: jnp.array([value]) for name, value in values.items()})["speed"]
    assert speeds[:, 0] == pytest.approx(30 - 150 / 75 * rig.times)
