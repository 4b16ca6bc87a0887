"""Write-back keeps a mod's sliders working, and says what else it changes."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jbeam_parts import BEAMS, NODES, SLOTS, column, declared, main_part

from fitting.messages import Messages
from jaxbeam.jbeam.changes import Change
from jaxbeam.jbeam.edit import spelt
from jaxbeam.jbeam.loading import load_vehicle
from jaxbeam.jbeam.write_model import write_back

SLIDER = declared(damp=1500)


def rewritten(folder, changes, config=None):
    """The written mod with its slider at twice the value, the diff and what the user is told."""
    told, out = Messages(), folder.with_name("out")
    written = write_back(load_vehicle(folder, config), changes, listener=told)
    written.write_to(out)
    return load_vehicle(out, config, variables={"$damp": 3000}), written.diff, told.warnings + told.notes


def shock(beams, **sections):
    return {"car.jbeam": {"car": main_part(variables=SLIDER, beams=[BEAMS, *beams], **sections)}}


@pytest.mark.parametrize(
    ("before", "value", "after", "doubled"),
    [
        ("$damp", 2500.15, "$=$damp*2500.15/1500", 5000.3),
        ("$=$damp*2", 4500, "$=$damp*2*1.5", 9000),
        ("$= $damp + 500", 1000, "$=($damp + 500)*0.5", 1750),
        ("$=$damp > 2000 and 900 or 300", 600, "$=($damp > 2000 and 900 or 300)*2", 1800),
        ("$=$damp-1500", 40, "$=($damp-1500)+40", 1540),
        ("$=$damp/3 -- soft", 1000, "$=$damp/3*2", 2000),
    ],
)
def test_an_expression_is_kept(make_files, before, value, after, doubled):
    folder = make_files(shock([["a", "b", {"beamDamp": before}]]))
    again, diff, warnings = rewritten(folder, [Change("beams", 0, "beamDamp", value)])
    assert f'"{after}"' in diff
    assert (again.beams[0].values["beamDamp"], warnings) == (pytest.approx(doubled), [])


@pytest.mark.parametrize(
    "files",
    [
        shock([{"beamDampRebound": "$=$damp*2"}, ["a", "b"]]),
        shock([{"beamDampRebound": "$=$damp*2"}, ["a", "b"], ["b", "c"]]),
        shock([["a", "b", {"beamType": "|BOUNDED", "beamDamp": "$=max($damp, 10)"}]]),
        shock([["a", "b"]], beamDampRebound="$=-$damp/-2"),
        shock([["a", "b", {"beamDampRebound": "$damp", "scalebeamDampRebound": 3}]]),
        shock([["a", "b", {"beamDampRebound": "$>>components.soft"}]], components={"soft": "$damp"}),
        shock([], slots=[SLOTS, ["leg", "leg", "", {"beamDampRebound": "$damp"}]])
        | {"leg.jbeam": {"leg": {"slotType": "leg", "beams": [BEAMS, ["a", "b"]]}}},
    ],
    ids=["modifier", "shared modifier", "fall-back", "part-level", "scale key", "component", "slot option"],
)
def test_a_slider_acts_wherever_the_value_came_from(make_files, files):
    again, _, warnings = rewritten(make_files(files), [Change("beams", 0, "beamDampRebound", 777.7)])
    expected = [1555.4, 6000][: len(again.beams)]
    assert (column(again.beams, "beamDampRebound"), warnings) == (pytest.approx(expected), [])


def test_a_position_is_shifted_so_that_its_slider_moves_it_as_far_as_before(make_files):
    nodes = [NODES, ["a", 0, 0, "$=$damp/10000"]]
    folder = make_files({"car.jbeam": {"car": main_part(variables=SLIDER, nodes=nodes)}})
    again, *_ = rewritten(folder, [Change("nodes", 0, "posZ", 0.05)])
    assert again.nodes[0].values["posZ"] == pytest.approx(0.2)


def test_a_slider_that_cannot_be_kept_is_named(make_files):
    slots = [SLOTS, *(["leg", "leg", "", {"variables": {"$own": f"$=$damp*{n}"}}] for n in (1, 2))]
    leg = {"leg": {"slotType": "leg", "beams": [BEAMS, ["a", "b", {"beamDamp": "$own"}]]}}
    folder = make_files(shock([], slots=slots) | {"leg.jbeam": leg})
    again, _, (warning,) = rewritten(folder, [Change("beams", row, "beamDamp", 900) for row in (0, 1)])
    assert column(again.beams, "beamDamp") == [900, 900]
    assert "$damp no longer moves the fitted beamDamp" in warning


def test_only_the_configs_that_use_an_edited_part_are_named(make_files):
    legs = {
        name: {"slotType": "leg", "beams": [BEAMS, ["a", "b", {"beamDamp": "$damp"}]]}
        for name in ("road", "rally")
    }
    configs = {
        "soft.pc": {"leg": "road"},
        "stock.pc": {"format": 2},
        "dirt.pc": {"leg": "rally"},
        "bad.pc": "{[",
    }
    folder = make_files(shock([], slots=[SLOTS, ["leg", "road", ""]]) | {"legs.jbeam": legs} | configs)
    *_, (note,) = rewritten(folder, [Change("beams", 0, "beamDamp", 900)], "soft.pc")
    assert "change too: stock.pc. " in note


EXPRESSIONS = st.recursive(
    st.sampled_from(["$damp", "2", "0.5"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}+{}", "{} * {}", "({})/{}", "min({}, {})", "{}^0.5+{}"]), inner, inner
    ),
    max_leaves=4,
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(EXPRESSIONS, st.floats(0.01, 1e5), st.sampled_from(["beamDamp", "beamDampRebound"]))
def test_any_expression_keeps_its_proportions(expression, value, key):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "car")).mkdir()
        (folder / "car.jbeam").write_text(
            spelt(shock([["a", "b", {"beamDamp": f"$={expression}"}]])["car.jbeam"])
        )
        low, high = (
            load_vehicle(folder, variables={"$damp": x}).beams[0].values["beamDamp"] for x in (1500, 3000)
        )
        again, *_ = rewritten(folder, [Change("beams", 0, key, value)])
    assert again.beams[0].values[key] == pytest.approx(value * high / low)
