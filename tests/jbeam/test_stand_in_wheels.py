"""The demo car, rewritten to take its wheels and axle nodes from stock parts that are not there."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from jbeam_parts import SLOTS, column, main_part, positions, wheel_table

import jaxbeam
from jaxbeam.analysis.stability import stability
from jaxbeam.build import Settings, assemble
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle, read
from jaxbeam.jbeam.changes import Change
from jaxbeam.jbeam.lost_wheels import about_wheels
from jaxbeam.jbeam.vehicle import STAND_IN_PART
from jaxbeam.jbeam.write_model import check_writable, write_back

DEMO = Path(__file__).parents[2] / "datasets/demo-car/car"
SCALED = [
    "nodeWeight",
    "beamSpring",
    "beamDamp",
    "beamDeform",
    "beamStrength",
    "beamDampRebound",
    "beamDampFast",
    "beamDampReboundFast",
    "beamLimitSpring",
    "beamLimitDamp",
    "spring",
    "damp",
    "deform",
    "strength",
]


def demo(without=()):
    parts = {name: part for file in sorted(DEMO.glob("*.jbeam")) for name, part in read(file).items()}
    return {name: part for name, part in parts.items() if not any(word in name for word in without)}


def on_stock_wheels(rim="steelwheel_01a_17x8", scale=1.0, offset=0.27):
    parts = demo(without=["tyre"])
    for axle, y in (("F", -1.25), ("R", 1.25)):
        suspension, wheels = parts[f"clubman_suspension_{axle}"], parts[f"clubman_wheels_{axle}"]
        suspension["nodes"] = [row for row in suspension["nodes"] if not re.match(r"\['[fr]w", str(row))]
        options = {"nodeOffset": {"x": offset, "y": y, "z": 0.31}} if offset is not None else {}
        stock = [f"wheel_{axle}_5", f"{rim}_{axle}", "", options]
        suspension["slots"] = [stock if "tyre" in row[0] else row for row in suspension["slots"]]
        wheels["pressureWheels"] = [row for row in wheels["pressureWheels"] if isinstance(row, list)]
    parts["clubman"] |= {f"scale{key}": scale for key in SCALED}
    return parts


@pytest.fixture
def saved(tmp_path):
    def save(parts, **choices):
        (folder := tmp_path / "car").mkdir(exist_ok=True)
        (folder / "car.jbeam").write_text(json.dumps(parts))
        (folder / "stock.pc").write_text(json.dumps({"format": 2, "parts": choices}))
        return folder / "stock.pc"

    return save


def wheel_values(vehicle, key):
    return column([wheel.row for wheel in vehicle.wheels], key)


def test_without_the_flag_the_first_warning_names_both_remedies(saved):
    vehicle = load_vehicle(saved(on_stock_wheels()))
    assert not vehicle.wheels
    assert re.match("Missing wheels: .*FL, FR, RL, RR.*--game.*--stand-in-wheels", vehicle.warnings[0])


def test_sizes_come_from_the_names_and_are_reported(saved):
    path = saved(on_stock_wheels(), tire_F_17x8="tire_F_225_45_17_sport", tire_R_17x7="tire_R_205_70_17")
    vehicle = load_vehicle(path, stand_in_wheels=True)
    assert wheel_values(vehicle, "hubRadius") == pytest.approx([0.2159] * 4)
    assert wheel_values(vehicle, "radius")[0] == pytest.approx(0.2159 + 0.225 * 0.45)
    assert wheel_values(vehicle, "tireWidth") == pytest.approx([0.225, 0.225, 0.2232, 0.2232])
    assert not any("dropped" in text for text in vehicle.warnings)
    with pytest.warns(UserWarning) as caught:
        jaxbeam.load(path, stand_in_wheels=True)
    assert re.match("Stand-in wheels: .*FL, FR: 225/45 R17.*RL, RR: 223/", str(caught[0].message))


@pytest.mark.parametrize(("offset", "tolerance"), [(0.27, 1e-9), (0.75, 0.06), (None, 0.06)])
def test_the_axle_follows_the_slot_or_else_the_upright(saved, offset, tolerance):
    at = positions(load_vehicle(saved(on_stock_wheels(offset=offset)), stand_in_wheels=True))
    assert (at["fw1l"] + at["fw2l"]) / 2 == pytest.approx([0.76, -1.25, 0.31], abs=tolerance)
    assert (at["rw1r"] + at["rw2r"]) / 2 == pytest.approx([-0.76, 1.25, 0.31], abs=tolerance)


@pytest.mark.parametrize(("scale", "rates"), [(0.2, (50e3, 250e3)), (1, (150e3, 400e3)), (12, (600e3, 2e6))])
def test_light_and_heavy_cars_stand_on_tyres_of_a_plausible_rate(saved, scale, rates):
    vehicle = load_vehicle(saved(on_stock_wheels("plain", scale)), stand_in_wheels=True)
    axles = [index for index, node in enumerate(vehicle.nodes) if re.match("[fr]w", node.values["id"])]
    body = [index for index, node in enumerate(vehicle.nodes) if node.wheel is None]
    heights = []
    for gravity in (9.0, 11.0):
        model = assemble(vehicle, replace(Settings(), gravity=gravity)).model
        state = jaxbeam.settle(model)
        assert np.abs(state.velocity).max() < 1e-3
        assert np.asarray(state.position)[body, 2].min() > 0.05
        heights.append(np.asarray(state.position)[axles, 2].mean())
    assert stability(model).number < 0.9
    rate = np.sum(model.params.nodes.mass) * 2.0 / 4 / (heights[0] - heights[1])
    assert rates[0] < rate < rates[1]


def test_a_missing_tyre_does_not_inherit_the_other_axle_and_leaves_it_alone(saved):
    whole = load_vehicle(saved(demo()), stand_in_wheels=True)
    assert not whole.warnings
    vehicle = load_vehicle(saved(demo(without=["tyre_R"])), stand_in_wheels=True)
    assert [w.row.values for w in vehicle.wheels[:2]] == [w.row.values for w in whole.wheels[:2]]
    assert [w.row.part == STAND_IN_PART for w in vehicle.wheels] == [False, False, True, True]
    assert wheel_values(vehicle, "hubNodeWeight") == [0.5] * 4
    assert wheel_values(vehicle, "radius") == [0.31] * 4


def test_rows_that_went_with_the_parts_are_rebuilt_on_the_axle_nodes(saved):
    path = saved(demo(without=["tyre", "wheels"]))
    assert load_vehicle(path).warnings[0].startswith("Missing wheels:")
    assert [w.name for w in load_vehicle(path, stand_in_wheels=True).wheels] == ["FL", "FR", "RL", "RR"]


def test_an_axle_that_no_beam_holds_is_tied_to_the_body(saved):
    rows = [wheel_table()[0], ["FL", "hub", "tyre", "fw1ll", "fw1l", 9999, "b", 1]]
    part = main_part(slots=[SLOTS, ["wheel_F_4", "steelwheel_14x5.5_F", ""]], pressureWheels=rows)
    vehicle = load_vehicle(saved({"box": part}), stand_in_wheels=True)
    assert column([beam for beam in vehicle.beams if not beam.wheel], "id1") == ["fw1ll"] * 4 + ["fw1l"] * 4


@pytest.mark.parametrize("slot", ["steering_wheel", "hubcap_F_14", "flywheel", "sparetire", "horn"])
def test_other_missing_parts_are_no_wheels(saved, slot):
    vehicle = load_vehicle(saved({"box": main_part(slots=[SLOTS, [slot, "stock", ""]])}))
    assert vehicle.warnings
    assert not about_wheels(vehicle.warnings)


def test_stand_ins_are_neither_fitted_nor_written(saved):
    vehicle = load_vehicle(saved(on_stock_wheels("plain")), stand_in_wheels=True)
    axle = column(vehicle.nodes, "id").index("fw1l")
    for change in (Change("wheels", 0, "pressurePSI", 25.0), Change("nodes", axle, "nodeWeight", 9.0)):
        with pytest.raises(InputError, match="stand-in"):
            check_writable(vehicle, [change])
    # A heavier car gets larger stand-ins on reloading, which must not keep its own value from being written.
    diff = write_back(vehicle, [Change("nodes", 0, "nodeWeight", 321.0)]).diff
    assert "321" in diff
    assert "pressurePSI" not in diff


def test_a_run_says_so_beside_every_result(saved, tmp_path, capsys):
    out = tmp_path / "out"
    car = str(saved(on_stock_wheels()))
    code, printed, _ = command(
        capsys, "simulate", car, "--stand-in-wheels", "--duration", "0.02", "--out", out
    )
    assert code == 0
    assert "Stand-in wheels:" in printed
    assert about_wheels(json.loads((out / "result.json").read_text())["warnings"])
    for page in ("report.html", "replay.html"):
        assert "Stand-in wheels:" in (out / page).read_text("utf-8")
