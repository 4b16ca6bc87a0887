import pytest
from ringing import MODEL

from fitting.study.selectors import select
from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import load_vehicle


@pytest.fixture
def vehicle(tmp_path):
    (tmp_path / "rig.jbeam").write_text(MODEL)
    return load_vehicle(tmp_path / "rig.jbeam")


@pytest.mark.parametrize(
    ("section", "selector", "rows"),
    [
        ("beams", "*", [0, 1, 2]),
        ("beams", "shock_*", [1, 2]),
        ("beams", ["shock_idle", "spring", "s*g"], [0, 2]),
        ("beams", {"beamType": "|bounded", "part": "r*"}, [1, 2]),
        ("beams", {"beamType": "NORMAL"}, [0]),
        ("beams", {"between": ["mass", "top"]}, [0, 1]),
        ("beams", {"between": ["top", "m*"], "beamSpring": 0}, [1]),
        ("beams", {"beamDamp": [0, 50]}, [0, 2]),
        ("nodes", "frame", [0, 1]),
        ("nodes", {"group": "load"}, [2]),
        ("nodes", {"fixed": False}, [2]),
    ],
)
def test_selects(vehicle, section, selector, rows):
    assert select(vehicle, section, selector) == rows


@pytest.mark.parametrize(
    ("section", "selector", "message"),
    [
        ("beams", "Shock_Main", 'Did you mean "shock_main"'),
        ("beams", ["spring", "shok_idle"], 'Did you mean "shock_idle"'),
        ("beams", {"beamtype": "BOUNDED"}, 'Did you mean "beamType"'),
        ("beams", {"part": "rigs"}, 'Did you mean "rig"'),
        ("beams", {"between": ["top", "mas"]}, 'Did you mean "mass"'),
        ("beams", {"between": ["side", "mass"]}, "None joins"),
        ("beams", {"between": "top"}, "a pair of nodes"),
        ("beams", [], "selects nothing"),
        ("triangles", "*", "has no triangles"),
    ],
)
def test_no_match_is_an_error_with_a_suggestion(vehicle, section, selector, message):
    with pytest.raises(InputError, match=message):
        select(vehicle, section, selector)
