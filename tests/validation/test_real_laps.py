"""A racing car's laps, with an assumed set-up sheet, as docs/validation.md has them."""

import fitting

CORNERS = ("FL", "FR", "RL", "RR")


def test_a_real_log_gives_signs_and_slow_travel_but_no_downforce(shared, tmp_path):
    sheet = {"mass": 1450, "front": 0.52, "wheelbase": 2.8, "track": 1.6, "cg_height": 0.45}
    fitting.car(**sheet, spring=(70_000, 55_000), out=tmp_path / "car")
    result = fitting.lap(tmp_path / "car", shared / "measured/motec/Sample1.ld", laps="1-2", validate_laps=3)
    held_back = result.experiments["lap 3"]
    assert [held_back.review.laps.channels[f"travel_{one}"].gain for one in CORNERS] == [-1, -1, 1, 1]
    assert min(held_back.explained[f"travel {one}"] for one in CORNERS) >= 0.9
    statuses = {name: one.status for name, one in result.derived.items()}
    assert statuses["downforce_area_front"] == statuses["downforce_area_rear"] == "not_determined"
    assert statuses["roll_gradient_front"] == statuses["roll_gradient_rear"] == "ok"
    assert "only 2 Hz" in result.parameters["front beamDamp"].reason
    assert not result.diff
