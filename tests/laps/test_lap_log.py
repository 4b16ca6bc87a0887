"""From a synthetic lap log to clean channels: signs, zeros, delays, units and faulty sensors."""

import numpy as np
import pytest
from made_up_laps import Car, Logger, drive, record, save

from fitting import telemetry
from fitting.experiments.lap_log import TRAVELS, parse_channels, read_lap_log
from fitting.frames import as_source
from jaxbeam.errors import InputError

G = 9.80665
NAMES = {
    **{role: f"{role} [m]" for role in TRAVELS},
    "speed": "speed [m/s]",
    "longitudinal": "ax [m/s2]",
    "lateral": "ay [m/s2]",
    "vertical": "az [m/s2]",
    "roll_rate": "gyro_x [rad/s]",
    "pitch_rate": "gyro_y [rad/s]",
    "yaw_rate": "gyro_z [rad/s]",
}
NOISE = dict(zip(NAMES, [3e-5] * 4 + [0.05] + [0.15] * 3 + [0.002] * 3, strict=True))


def shaken_car(seed, seconds=60, rate=200, braking=1.0, cornering=1.0):
    """A linear seven-mass car, solved frequency by frequency, in ISO 8855's axes."""
    random = np.random.default_rng(seed)
    time = np.arange(seconds * rate) / rate
    s = 2j * np.pi * np.fft.rfftfreq(len(time), 1 / rate)

    def wander():
        cycles = random.choice(np.arange(2, seconds // 5), 3, replace=False)
        return sum(np.sin(2 * np.pi * (n * time / seconds + random.random())) for n in cycles) / 3

    speed, lateral = 35 + 16 * braking * wander(), 12 * cornering * wander()
    forward = np.gradient(speed, time)
    mass, spring = random.uniform(600, 1500), random.uniform(3e4, 1.2e5)
    damper = random.uniform(0.5, 1.4) * np.sqrt(spring * mass / 4)
    ahead, left = np.array([1.2, 1.2, -1.4, -1.4]), np.array([0.8, -0.8, 0.8, -0.8])
    bump = np.c_[-np.ones(4), -left, ahead, np.eye(4)]  # from heave, roll, pitch and the wheels
    inertia = np.diag([mass, 0.4 * mass, 1.5 * mass, 40, 40, 40, 40])
    tyres = np.diag([0, 0, 0, 1, 1, 1, 1]) * 2.5e5
    road = np.fft.rfft(random.normal(size=(4, len(time)))) * 0.25 / (s + 3)
    body = np.fft.rfft([-random.uniform(0, 1.5) * speed**2, 0.4 * mass * lateral, -0.4 * mass * forward])
    z = s[:, None, None]
    stiffness = z**2 * inertia + (spring + z * damper) * (bump.T @ bump) + tyres
    motion = np.linalg.solve(stiffness, np.r_[body, 2.5e5 * road].T[..., None])[..., 0].T
    series = [
        *np.fft.irfft(bump @ motion),
        speed,
        forward,
        lateral,
        *np.fft.irfft([s**2 * motion[0], s * motion[1], s * motion[2]]),
        lateral / speed,
    ]
    return time, dict(zip(NAMES, series, strict=True))


def logged(time, true, names=None, seed=0, **changes):
    """Each change is a channel's values as logged, or None to leave it out."""
    random = np.random.default_rng(seed)
    noisy = {role: values + NOISE[role] * random.normal(size=len(time)) for role, values in true.items()}
    columns = {(NAMES | (names or {})).get(role, role): one for role, one in (noisy | changes).items()}
    kept = {name: values for name, values in columns.items() if values is not None}
    return telemetry.read(as_source({"time [s]": time} | kept, "run"))


def misfit(channel, time, true):
    """The error's deviation, over the true signal's."""
    error = channel.series.values - np.interp(channel.series.times, time, true)
    return error.std() / true.std()


@pytest.fixture(scope="module")
def car():
    return shaken_car(0)


@pytest.mark.parametrize("seed", range(8))
def test_any_signs_zeros_delays_axes_and_units_give_the_true_signals(seed):
    time, true = shaken_car(seed)
    random = np.random.default_rng(seed)
    late = dict.fromkeys(list(NAMES)[5:], random.choice([0, 0.04, -0.12, 0.3]))
    late["speed"] = random.uniform(0, 0.6)
    sizes = dict.fromkeys(TRAVELS, 1e-3) | {"speed": random.choice([1, 1 / 3.6, 0.44704])}
    sizes |= dict.fromkeys(list(NAMES)[5:8], random.choice([1, G]))
    sizes |= dict.fromkeys(list(NAMES)[8:], random.choice([1, np.pi / 180]))
    names = {role: f"{role} [mm]" for role in TRAVELS}
    for roles in (list(NAMES)[5:8], list(NAMES)[8:]):
        names |= zip(roles, random.permutation([NAMES[role] for role in roles]).tolist(), strict=True)
    zeros = {role: random.uniform(-0.1, 0.1) for role in TRAVELS} | {"vertical": random.choice([0, G])}
    changes = {}
    for role, values in true.items():
        values = np.roll(values, round(200 * late.get(role, 0))) + zeros.get(role, 0)
        values = values + NOISE[role] * random.normal(size=len(time))
        changes[role] = values * (1 if role == "speed" else random.choice([-1, 1])) / sizes[role]
    found = read_lap_log(logged(time, true, names, **changes)).channels
    assert list(found) == list(NAMES)
    for role, channel in found.items():
        assert channel.column == (NAMES | names)[role]
        assert abs(channel.gain) == pytest.approx(1 if role in TRAVELS else 1 / sizes[role])
        assert channel.delay == pytest.approx(late.get(role, 0), abs=0.04 if role == "speed" else 0.004)
        assert misfit(channel, time, true[role]) < 0.3
    for role in (*TRAVELS, "vertical"):
        error = found[role].series.values.mean() - true[role].mean()
        assert abs(error) < (0.08 * np.ptp(true[role]) if role in TRAVELS else 0.05)


@pytest.fixture(scope="module")
def outing():
    return drive(Car(), laps=3, road="B", pits=True)


@pytest.mark.parametrize("style", ["motec", "aim", "iracing", "plain"])
def test_an_outing_is_zeroed_in_the_pits_and_split_into_laps(outing, style, tmp_path):
    logger = Logger(
        style,
        rate=100,
        rates={"speed": 10},
        delays={"speed": 0.3},
        reversed=("FL", "RR", "lateral"),
        zeros={"FL": 0.03},
        beacon=style == "aim",
    )
    found = read_lap_log(log := telemetry.read(save(record(outing, logger), tmp_path / "run.ld")))
    assert [np.sign(found.channels[role].gain) for role in TRAVELS] == [-1, 1, 1, -1]
    assert "zero at rest" in found.channels["travel_FL"].reason and not log.warnings
    assert found.channels["travel_FL"].offset == pytest.approx(0.03, abs=3e-4)
    assert found.channels["speed"].delay == pytest.approx(0.3, abs=0.03)
    assert [lap.number for lap in found.laps if lap.whole] == [1, 2, 3]
    speed = found.channels["speed"].series
    for start, end in (span for lap in found.laps for span in lap.driven):
        assert speed.values[(speed.times > start) & (speed.times < end)].min() > 17  # the limiter is slower


def test_swapped_axles_are_refused(outing, tmp_path):
    channels = record(outing, Logger(rate=100))
    channels[:4] = [one._replace(name=channels[place ^ 2].name) for place, one in enumerate(channels[:4])]
    with pytest.raises(InputError, match="axles seem swapped"):
        read_lap_log(telemetry.read(save(channels, tmp_path / "run.ld")))


def test_an_accelerometer_off_the_centre_is_no_swap(outing, tmp_path):
    channels = record(outing, Logger(rate=100, mounted_at=(1.2, 0.5, 0), reversed=("vertical",)))
    assert read_lap_log(telemetry.read(save(channels, tmp_path / "run.ld"))).channels["vertical"].gain == -1


def test_the_choices_read_the_log_in_the_same_way(car):
    time, true = car
    changes = {"speed": 3.6 * np.roll(true["speed"], 60), "travel_RL": 0.1 - true["travel_RL"]}
    first = read_lap_log(logged(time, true, **changes))
    again = read_lap_log(logged(time, true, **changes), first.choices())
    assert again.choices() == first.choices() and again.laps == first.laps
    assert "rises in rebound" in first.channels["travel_RL"].reason


def test_columns_without_units_are_told_by_the_data(car):
    time, true = car
    sizes = dict(zip(NAMES, [1e3] * 4 + [3.6] + [1 / G] * 3 + [180 / np.pi] * 3, strict=True))
    bare = {role: name.split()[0] for role, name in NAMES.items()}
    found = read_lap_log(logged(time, true, bare, **{role: true[role] * sizes[role] for role in true}))
    assert {role: one.gain for role, one in found.channels.items()} == pytest.approx(sizes)


def test_a_scale_that_no_unit_explains_is_refused_unless_confirmed(car):
    log = logged(*car, longitudinal=0.75 * 0.25 * car[1]["longitudinal"])
    with pytest.raises(InputError, match="times the slope of 'speed'"):
        read_lap_log(log)
    assert read_lap_log(log, parse_channels(["longitudinal=ax [1 m/s2]"])).channels["longitudinal"].gain == 1


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("FL", "FR", "left and right seem swapped"),
        ("FL", "RL", "front and rear"),
        ("FL", "RR", "seem swapped"),
    ],
)
def test_swapped_pots_are_refused(car, one, other, cause):
    one, other = f"travel_{one}", f"travel_{other}"
    with pytest.raises(InputError, match=cause):
        read_lap_log(logged(*car, {one: NAMES[other], other: NAMES[one]}))


@pytest.mark.parametrize("noise", [0, 3e-5, 5e-3])
def test_a_dead_pot_is_named(car, noise):
    values = 0.02 + noise * np.random.default_rng(1).normal(size=len(car[0]))
    with pytest.raises(InputError, match=r"'travel_RL'.*dead"):
        read_lap_log(logged(*car, travel_RL=values))


def test_spikes_dropouts_and_clipping_stay_out_of_the_travel(car):
    time, true = car
    spiky, lost = true["travel_FL"].copy(), true["travel_FR"].copy()
    spiky[100::250] += 0.02
    lost[4000:4040] = 0.15
    limit = np.quantile(true["travel_RL"], 0.95)
    log = logged(*car, travel_FL=spiky, travel_FR=lost, travel_RL=np.minimum(true["travel_RL"], limit))
    found = read_lap_log(log).channels
    for role in TRAVELS:
        assert misfit(found[role], time, true[role]) < 0.01
    assert not found["travel_FR"].series.covers(time[4000:4040]).any()
    assert not found["travel_RL"].series.covers(time[true["travel_RL"] > limit]).any()
    assert len(log.warnings) == 3


def test_without_braking_the_signs_must_be_given():
    log = logged(*shaken_car(1, braking=0), vertical=None)
    with pytest.raises(InputError, match="sign can't be told"):
        read_lap_log(log)
    found = read_lap_log(log, parse_channels(["FL=-"])).channels
    assert [found[role].gain for role in (*TRAVELS, "lateral")] == [-1] * 5


@pytest.mark.parametrize(("cornering", "gravity", "up"), [(1, G, -1), (0, G, 1), (0, 0, 1)])
def test_at_a_steady_speed_the_heave_gives_the_signs_with_a_warning(cornering, gravity, up):
    time, true = shaken_car(1, braking=0, cornering=cornering)
    log = logged(time, true, vertical=up * (true["vertical"] + gravity), travel_FR=-true["travel_FR"])
    found = read_lap_log(log).channels
    assert [found[role].gain for role in (*TRAVELS, "vertical")] == [1, -1, 1, 1, up]
    assert any("braking doesn't tell" in text for text in log.warnings)


def test_a_sign_that_the_data_does_not_tell_is_said():
    time, true = shaken_car(2, cornering=0)
    log = logged(time, true, vertical=np.random.default_rng(5).normal(size=len(time)))
    found = read_lap_log(log).channels
    assert "vertical" not in found and "sign not known" in found["lateral"].reason
    assert all(any(f"'{name}'" in text for text in log.warnings) for name in ("ay", "az"))


def test_slow_channels_keep_their_signs(car):
    time, true = car
    sparse = np.where(np.arange(len(time)) % 40, np.nan, -1.0)
    roles = list(NAMES)[4:]
    changes = {role: true[role] * sparse for role in roles}
    found = read_lap_log(logged(time, true, **changes)).channels
    assert {found[role].gain for role in roles if role in found} == {-1}
    assert found["lateral"].rate == pytest.approx(5)
