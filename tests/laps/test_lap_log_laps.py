"""A lap log's column names, its laps, and the choice among them."""

from pathlib import Path

import numpy as np
import pytest

from fitting import telemetry
from fitting.experiments.lap_log import (
    TRAVELS,
    Choice,
    Lap,
    LapLog,
    choose_laps,
    parse_channels,
    read_lap_log,
)
from fitting.experiments.lap_log.laps import driven, lap_marks, split
from fitting.experiments.lap_log.names import find_column
from fitting.experiments.lap_log.signals import Grid
from fitting.frames import as_source
from jaxbeam.errors import InputError

SAMPLE = Path(__file__).parents[3] / "shared/measured/motec/Sample1.ld"
SPELLINGS = {
    "travel_FL": "Susp Pos FL,Damper Pos "
    "FL,LF_Shock,xDamperFL,LFshockDefl,travel_fl,SUS_TRAVEL_LF,damper_fl_mm,"
    "Front Left Damper,FLDamper,SuspensionTravelFrontLeft,Shock Pot F L,susp_fl [in],LF Shock "
    "Pos,fl_travel_m",
    "travel_RR": "Susp Pos RR,RRshockDefl,Damper Rear Right,dam_rr,Right Rear Shock",
    "travel_RL": "LR_Shock,LRshockDefl,Damper Pos RL,Susp R Left",
    "speed": "Ground Speed,vCar,GPS Speed,velocity kmh,Speed,speed_kmh,Corr Speed,Vehicle Speed,v,speed_mps,"
    "ecu_speed,speed_ms,vx",
    "longitudinal": "G Force Long,InlineAcc,gLong,LongAccel,G_LON,ax,accx,Longacc,GPS LonAcc,CG Accel "
    "Longitudinal,acc_x_g,a_long,Long G,ax_mps2",
    "lateral": "G Force Lat,LateralAcc,gLat,LatAccel,G_LAT,ay,Accel Y,Latacc,lat_g,Lateral [g],Gy [g]",
    "vertical": "G Force Vert,VerticalAcc,gVert,VertAccel,az,IMU Acc Z,Z_Accel",
    "roll_rate": "Gyro Roll Velocity,RollRate,nRoll,gyro_x,roll rate,Roll [deg/s],roll_rate_dps",
    "pitch_rate": "nPitch,pitch_rate,PitchRate,Gyro Y,Chassis Pitch Rate",
    "yaw_rate": "Gyro Yaw Velocity,YawRate,nYaw,gyro_z,yaw [deg/s]",
    "lap": "Lap Number,Lap,Beacon,LAP_BEACON,NLap,lap_no,Running Lap "
    "Time,LapCurrentLapTime,lap_time_s,LapDist",
}
DECOYS = (
    "Damper Vel FL [mm/s],LFshockVel,vDamperFL,Wheel Speed FL [km/h],LFspeed,Ride Height FL "
    "[mm],LFrideHeight,"
    "Susp Force FL,Tyre Temp RR,Engine Speed,Wind Speed,Max Straight Speed [km/h],Vertical velocity "
    "m/s,lat,long,"
    "Latitude [deg],Roll,aPitch,Yaw [deg],Pitch Angle,Hub Acc Vert FL [g],Accel Pedal,Steering "
    "Rate,Lap Gain/Loss,"
    "Best Lap Time,CFshockDefl,Gear,Flag,x,y,z"
)


def log_of(*names):
    random = np.random.default_rng(0)
    return telemetry.read(as_source({name: random.random(20) for name in names}, "run"))


@pytest.mark.parametrize("role", SPELLINGS)
def test_usual_names_are_found_among_those_of_other_channels(role):
    others = [names.split(",")[0] for other, names in SPELLINGS.items() if other != role]
    missed = []
    for name in SPELLINGS[role].split(","):
        log = log_of(*DECOYS.split(","), *others, name)
        try:
            found = find_column(log, role)
        except InputError:
            found = None
        missed += [name] * (found is not log.channels[-1])
    assert not missed


@pytest.mark.parametrize("role", SPELLINGS)
def test_other_channels_are_never_taken(role):
    try:
        assert find_column(log_of(*DECOYS.split(",")), role) is None
    except InputError as error:
        assert f'--channel "{role}=COLUMN"' in str(error)


def test_a_tie_names_both_columns_and_the_flag():
    with pytest.raises(InputError, match=r"'G Lat Front', 'G Lat Rear'.*--channel \"lateral=G Lat Front"):
        find_column(log_of("G Lat Front", "G Lat Rear"), "lateral")


def test_channels_are_given_by_role():
    given = parse_channels(["fl=-Pot 1 [mm]", "Roll rate=none", "lateral=+"])
    assert given == {
        "travel_FL": Choice("Pot 1 [mm]", -1),
        "roll_rate": Choice("none"),
        "lateral": Choice(None, 1),
    }
    for wrong in (["laterl=a"], ["lateral"], ["FL=a", "travel_FL=b"]):
        with pytest.raises(InputError):
            parse_channels(wrong)


@pytest.mark.parametrize("seed", range(5))
def test_every_kind_of_marker_gives_the_same_laps(seed):
    random = np.random.default_rng(seed)
    times = np.arange(3000) / 10
    starts = np.round(20 + np.cumsum(random.uniform(50, 65, 4)) - 40, 1)
    lap = np.searchsorted(starts, times + 1e-6)
    since = times - np.r_[0, starts][lap]
    pulse = (lap > 0) & (since < 0.35)
    glitched = np.where(np.arange(3000) == 1234, 0, lap)
    last_time = np.r_[0, np.diff(np.r_[0, starts])][lap]
    noisy = 5 - 5 * pulse + random.normal(0, 0.05, 3000)
    for values in (lap, glitched, lap % 2, pulse, noisy, since, 40 * since, last_time):
        series = telemetry.Series("marker", times, 1.0 * values, np.empty((0, 2)))
        laps = split(Grid(times, 10), np.ones(3000, bool), lap_marks(series, values is lap))
        assert [one.number for one in laps] == [0, 1, 2, 3, 4]
        assert [one.start for one in laps[1:]] == pytest.approx(starts, abs=0.11)


def test_the_pit_lane_is_left_out_and_a_hairpin_is_not():
    grid = Grid.over(0, 100, 20)
    speed = np.interp(
        grid.times, [0, 10, 14, 25, 40, 45, 60, 70, 100], [60, 13, 13, 60, 60, 16.7, 16.7, 60, 60]
    )
    kept = driven(grid, speed, np.where(grid.times < 20, 12.0, 0.0))
    assert kept[grid.times < 43].all() and not kept[(grid.times > 45) & (grid.times < 60)].any()


def outing(count, seconds=60):
    spans = [(seconds * n, seconds * (n + 1)) for n in range(count + 1)]
    laps = [Lap(n, *span, (span,), 0 < n < count) for n, span in enumerate(spans)]
    return LapLog({}, (*laps, Lap(count + 1, 900, 990, (), False)))


@pytest.mark.parametrize(
    ("counts", "laps", "validate", "expected"),
    [
        ([4], None, None, [([0, 1, 2, 4], [3])]),
        ([4], "1-2", None, [([1, 2], [3])]),
        ([5], "1 - 2, 4", "3", [([1, 2, 4], [3])]),
        ([4], None, "1", [([0, 2, 3, 4], [1])]),
        ([2], None, "none", [([0, 1, 2], [])]),
        ([3, 4], "1-2", "2:3", [([1, 2], []), ([1, 2], [3])]),
    ],
)
def test_laps_are_chosen(counts, laps, validate, expected):
    chosen = choose_laps([outing(count) for count in counts], laps, validate)
    assert [tuple([lap.number for lap in part] for part in pair) for pair in chosen] == expected


@pytest.mark.parametrize(
    ("outings", "laps", "expected"),
    [
        ([(3, 15)], None, [([0, 1, 2, 3], [])]),
        ([(3, 15)], "0-1", [([0, 1], [])]),
        ([(7, 15)], None, [([0, 1, 2, 3, 4, 7], [5, 6])]),
        ([(2, 20)], None, [([0, 2], [1])]),
        ([(2, 60), (0, 10)], None, [([0, 2], [1]), ([], [])]),
    ],
)
def test_laps_too_short_to_stand_alone_are_not_chosen(outings, laps, expected):
    chosen = choose_laps([outing(*one) for one in outings], laps)
    assert [tuple([lap.number for lap in part] for part in pair) for pair in chosen] == expected


@pytest.mark.parametrize(
    ("laps", "validate", "message"),
    [
        ("2-1", None, "takes lap numbers"),
        ("", None, "takes lap numbers"),
        ("1-9", None, "lap 9, which isn't logged. The laps are 0-4"),
        ("5", None, "in the pits"),
        ("1-3", "3", "lap 3 is in both"),
        (None, "0-4", "no lap to fit"),
        ("2:1", None, "log 2"),
    ],
)
def test_a_wrong_choice_of_laps_is_explained(laps, validate, message):
    with pytest.raises(InputError, match=message):
        choose_laps([outing(4)], laps, validate)


@pytest.mark.skipif(not SAMPLE.exists(), reason="the measured logs are not in this checkout")
def test_a_real_log():
    found = read_lap_log(log := telemetry.read(SAMPLE))
    assert [lap.start for lap in found.laps[1:]] == [162, 225, 290, 354]
    assert [lap.number for lap in found.laps if lap.whole] == [1, 2, 3]
    assert [found.channels[role].gain for role in TRAVELS] == [-1, -1, 1, 1]
    assert not log.warnings
    # The beacon itself is passed up to 2 s before the logger counts the lap. Split beacons are no laps.
    by_beacon = read_lap_log(log, parse_channels(["lap=Beacon"]))
    assert [lap.start for lap in by_beacon.laps[1:]] == [95, 160, 223, 289, 352]
