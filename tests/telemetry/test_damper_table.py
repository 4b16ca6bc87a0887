import pytest
from numpy.testing import assert_allclose

from fitting.telemetry import force_velocity
from jaxbeam.errors import InputError

PAIRS = "100,300,100,500\n200,450,200,900\n300,550,,\n"
SHARED = "100,300,-500\n200,450,-900\n300,550,\n"
SHEETS = {
    "pairs": "Bump Vel (mm/s),Bump Force (N),Rebound Vel (mm/s),Rebound Force (N)\n" + PAIRS,
    "merged headings": "Compression,,Rebound,\nSpeed,Force,Speed,Force\nmm/s,N,mm/s,N\n" + PAIRS,
    "headings over units": "Bump,,Rebound,\nmm/s,N,mm/s,N\n" + PAIRS,
    "repeated speed": "Speed (mm/s),Bump (N),Speed (mm/s),Rebound (N)\n" + PAIRS,
    "unnamed directions": "Speed (mm/s),Force (N),Speed (mm/s),Force (N)\n" + PAIRS,
    "rebound first": "Reb F,Reb Speed [mm/s],Comp F,Comp Speed [m/s]\n"
    "500,100,300,.1\n900,200,450,.2\n,,550,.3\n",
    "shared speed": "Velocity (mm/s),Compression (N),Extension (N)\n" + SHARED,
    "shared speed, two rows": "Velocity,Force,\n,Bump,Rebound\nmm/s,N,N\n" + SHARED,
    "labelled rows": "Way,v (m/s),F\nbump,.1,300\nbump,.2,450\nbump,.3,550\nrebound,.1,500\nrebound,.2,900\n",
    "signed": "Velocity (m/s),Force (N)\n.1,300\n.2,450\n.3,550\n-.1,-500\n-.2,-900\n",
}


@pytest.mark.parametrize("text", SHEETS.values(), ids=SHEETS)
def test_every_layout_gives_the_same_curve(log_of, text):
    log = log_of(text)
    velocity, force = force_velocity(log)
    assert not log.has_time()
    assert_allclose(velocity, [0.1, 0.2, 0.3, -0.1, -0.2])
    assert_allclose(force, [300, 450, 550, -500, -900])


def test_headerless_pairs_share_the_given_units(log_of):
    velocity, force = force_velocity(log_of(PAIRS), "1 [mm/s]", "2 [kN]", positive="rebound")
    assert_allclose(velocity, [0.1, 0.2, -0.1, -0.2, -0.3])
    assert_allclose(force / 1000, [500, 900, -300, -450, -550])


def test_gas_force_keeps_its_sign_at_low_speed(log_of):
    _, force = force_velocity(log_of("Speed,Bump,Rebound\n0.01,120,80\n0.1,300,-200\n0.2,500,-600\n"))
    assert_allclose(force[3:], [80, -200, -600])


def test_several_settings_on_one_sheet_need_a_choice(log_of):
    log = log_of("Speed,Bump 1,Rebound 1,Bump 2,Rebound 2\n0.1,1,2,3,4\n")
    with pytest.raises(InputError, match="'Bump 1', 'Bump 2'"):
        force_velocity(log)
    assert_allclose(force_velocity(log, force="Bump 2")[1], [3, -4])
