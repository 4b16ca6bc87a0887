"""Synthetic laps from a seven-mass car: heave, pitch, roll and four wheels. It shares no code with jaxbeam.

    motion = drive(Car(), seconds=180, road="B", seed=1)
    save(record(motion, Logger(reversed=("RL", "RR"), delays={"travel": 0.01}), seed=1), "laps.csv")

Axes are ISO 8855's: x forward, y left, z up. Pitch is positive nose down, roll left side up, travel in bump.
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy import fft, ndimage, signal

GRAVITY, AIR_DENSITY = 9.81, 1.225
RATE = 1000  # steps a second
CORNERS = ("FL", "FR", "RL", "RR")
LEFT = np.array([1.0, -1.0, 1.0, -1.0])
SLOPES = ("beamDamp", "beamDampFast", "beamDampRebound", "beamDampReboundFast")


@dataclass(frozen=True)
class Car:
    """A set-up sheet in SI units. Pairs are front and rear."""

    mass: float = 1100
    front: float = 0.45  # share of the weight
    wheelbase: float = 2.6
    track: float = 1.6
    cg_height: float = 0.4
    spring: tuple = (90_000, 110_000)  # at the damper
    motion_ratio: tuple = (1, 1)  # damper travel over wheel travel
    anti_roll: tuple = (30_000, 15_000)  # at the wheel, in roll
    unsprung: float = 40
    tyre: float = 280_000
    inertia: tuple = (400, 1500)  # roll and pitch, sprung
    dampers: tuple = ((4200, 1900, 6800, 3000), (4800, 2200, 7600, 3400))  # as SLOPES, at the damper
    split: tuple = (0.08, 0.08)  # at the damper
    downforce_area: tuple = (0.9, 1.3)
    stop_gap: float = 0.08  # wheel travel from rest to the bump stop
    stop_rate: float = 500_000  # at the wheel
    tyre_damping: float = 100
    drag_area: float = 0  # acts at the centre of mass, so the tyres' push against it lifts the nose
    link_share: tuple = (0, 0)  # of the roll and pitch moments, which links pass straight to the tyres

    @property
    def sprung(self):
        return self.mass - 4 * self.unsprung

    @property
    def ahead(self):
        """Each corner's distance ahead of the sprung centre of mass."""
        behind = self.wheelbase * (self.mass * self.front - 2 * self.unsprung) / self.sprung
        return np.repeat([self.wheelbase - behind, -behind], 2)

    def sheet(self):
        """What `jaxbeam car` is told. Dampers and downforce are left for the fit to find."""
        names = "mass front wheelbase track cg_height spring motion_ratio anti_roll unsprung tyre inertia"
        return {name: getattr(self, name) for name in names.split()}

    def options(self):
        """The sheet as a command line."""
        return [
            word
            for name, value in self.sheet().items()
            for word in (f"--{name.replace('_', '-')}", *map("{:g}".format, np.ravel(value)))
        ]

    def truth(self):
        """What a fit should find, by the result's names."""
        wheel = np.multiply(self.spring, np.square(self.motion_ratio)) + self.anti_roll
        in_series = wheel * self.tyre / (wheel + self.tyre)
        tipping = self.mass * self.cg_height * (1 - self.link_share[0])
        body_roll = tipping / (in_series.sum() * self.track**2 / 2)
        values = {}
        for index, axle in enumerate(("front", "rear")):
            values |= {f"{axle} {key}": value for key, value in zip(SLOPES, self.dampers[index], strict=True)}
            values[f"{axle} beamDampVelocitySplit"] = self.split[index]
            values[f"downforce_area_{axle}"] = self.downforce_area[index]
            if not self.link_share[0]:  # else the links' load also squeezes the tyres
                values[f"roll_gradient_{axle}"] = float(body_roll * in_series[index] / wheel[index])
        return values


# The body and wheels


def integrate(car, road, speed=0.0, forward=0.0, lateral=0.0, extra_gravity=0.0, start=None):
    """Positions, velocities and accelerations, each (steps, 7): heave, pitch, roll and wheels, from rest.

    `road` is (steps, 4) heights at RATE. The others are numbers or series; `start` is the first position.
    """
    inputs = np.column_stack(
        [road, *np.broadcast_arrays(speed, forward, lateral, extra_gravity, road[:, 0])[:4]]
    )
    sheet = {name: np.asarray(value, float) for name, value in vars(car).items()}
    sheet |= {"sprung": car.sprung, "ahead": car.ahead}
    with jax.enable_x64(True):
        states = _runge_kutta(sheet, inputs, np.zeros(7) if start is None else np.asarray(start, float))
        return tuple(np.asarray(one) for one in states)


@jax.jit
def _runge_kutta(sheet, inputs, start):
    by_axle = ("spring", "motion_ratio", "anti_roll", "dampers", "split", "downforce_area")
    sheet = sheet | {name: jnp.repeat(sheet[name], 2, axis=0) for name in by_axle}

    def step(state, ends):
        (before, after), h = ends, 1 / RATE
        road_rate, middle = (after - before)[:4] / h, (before + after) / 2

        def slope(state, given):
            return jnp.stack([state[1], _acceleration(sheet, *state, given, road_rate)])

        first = slope(state, before)
        second = slope(state + h / 2 * first, middle)
        third = slope(state + h / 2 * second, middle)
        fourth = slope(state + h * third, after)
        return state + h / 6 * (first + 2 * second + 2 * third + fourth), (*state, first[1])

    following = jnp.concatenate([inputs[1:], inputs[-1:]])
    return jax.lax.scan(step, jnp.stack([start, jnp.zeros(7)]), (inputs, following))[1]


def _wheel_travel(ahead, track, state):
    heave, pitch, roll = state[..., 0:1], state[..., 1:2], state[..., 2:3]
    return state[..., 3:] - (heave - ahead * pitch + LEFT * track / 2 * roll)


def _acceleration(car, position, velocity, given, road_rate):
    road, (speed, forward, lateral, extra_gravity) = given[:4], given[4:]
    ahead, track, ratio = car["ahead"], car["track"], car["motion_ratio"]
    wheelbase = car["wheelbase"]
    travel, shaft = _wheel_travel(ahead, track, position), ratio * _wheel_travel(ahead, track, velocity)

    bump, bump_fast, rebound, rebound_fast = car["dampers"].T
    slow = jnp.clip(shaft, -car["split"], car["split"])
    damper = jnp.where(
        shaft > 0, bump * slow + bump_fast * (shaft - slow), rebound * slow + rebound_fast * (shaft - slow)
    )
    twist = (travel - travel.reshape(2, 2)[:, ::-1].ravel()) / 2
    stop = car["stop_rate"] * jnp.maximum(travel - car["stop_gap"], 0)
    strut = ratio * (car["spring"] * ratio * travel + damper) + car["anti_roll"] * twist + stop

    front = jnp.array([1.0, 1.0, -1.0, -1.0])
    at_rest = car["mass"] * GRAVITY / 2 * (0.5 + front * (car["front"] - 0.5))
    squeeze = car["tyre"] * (road - position[3:]) + car["tyre_damping"] * (road_rate - velocity[3:])
    tyre = jnp.maximum(squeeze, -at_rest)  # a tyre can't pull

    pressure = AIR_DENSITY / 2 * speed**2
    on_body = strut - pressure * car["downforce_area"] / 2
    # The wheels slide up and down on the body, so the whole car's mass tips it, and its lean adds to that.
    pitching = -car["cg_height"] * (
        car["mass"] * (forward - GRAVITY * position[1]) + pressure * car["drag_area"]
    )
    rolling = car["cg_height"] * car["mass"] * (lateral + GRAVITY * position[2])
    roll_share, pitch_share = car["link_share"]
    links = LEFT * roll_share * rolling / (2 * track) - front * pitch_share * pitching / (2 * wheelbase)
    body = [
        on_body.sum() / car["sprung"] - extra_gravity,
        ((1 - pitch_share) * pitching - (ahead * on_body).sum()) / car["inertia"][1],
        ((1 - roll_share) * rolling + (LEFT * on_body).sum() * track / 2) / car["inertia"][0],
    ]
    return jnp.concatenate([jnp.stack(body), (tyre - strut + links) / car["unsprung"] - extra_gravity])


# The road and the driver

ROUGHNESS = {"A": 16e-6, "B": 64e-6, "C": 256e-6}  # ISO 8608: m³ at 0.1 cycles/m
WAVE_NUMBERS = (0.011, 2.83)  # cycles/m, the standard's band
ROAD_STEP = 0.04  # m
TRACKS_PART = 0.1  # cycles/m: both tracks follow longer waves, and each has its own shorter ones
TIPPED = 0.3  # rad of pitch or roll, far past the small angles that the equations assume
PIT_SPEED, PIT_LANE, PIT_STAND = 60 / 3.6, 150, 5  # m/s, m, s


@dataclass(frozen=True)
class Circuit:
    """Each bend is the straight before it (m), its radius (m) and its angle (degrees, left positive)."""

    bends: tuple = (
        (420, 35, 130),
        (160, 70, -70),
        (90, 50, 110),
        (300, 130, 80),
        (110, 28, -60),
        (70, 55, 170),
    )
    grip: float = 13  # m/s²
    power: float = 230  # W/kg
    top_speed: float = 72
    banking: float = 0  # degrees, in every bend


class Motion(NamedTuple):
    """Series at RATE. Accelerations and banking are the road frame's; `state` is what `integrate` gives."""

    car: Car
    speed: np.ndarray
    forward: np.ndarray
    lateral: np.ndarray
    normal: np.ndarray
    yaw_rate: np.ndarray
    bank: np.ndarray
    lap: np.ndarray
    state: tuple


def road_tracks(length, roughness, generator):
    """Left and right heights, every ROAD_STEP."""
    count = fft.next_fast_len(int(length / ROAD_STEP) + 2, real=True)
    waves = fft.rfftfreq(count, ROAD_STEP)
    inside = (waves >= WAVE_NUMBERS[0]) & (waves <= WAVE_NUMBERS[1])
    density = np.where(inside, roughness * (0.1 / np.maximum(waves, WAVE_NUMBERS[0])) ** 2, 0)
    shared, own = fft.rfft(generator.normal(size=(2, count))) * np.sqrt(density / (2 * ROAD_STEP))
    coherence = 1 / (1 + (waves / TRACKS_PART) ** 2)
    shared, own = shared * np.sqrt((1 + coherence) / 2), own * np.sqrt((1 - coherence) / 2)
    return fft.irfft(shared + own, count), fft.irfft(shared - own, count)


def _one_lap(circuit):
    """Curvature at each metre, from a line halfway down the first straight."""
    parts = [
        part
        for straight, radius, angle in circuit.bends
        for part in (
            np.zeros(straight),
            np.full(round(radius * np.radians(abs(angle))), np.sign(angle) / radius),
        )
    ]
    return ndimage.gaussian_filter1d(
        np.roll(np.concatenate(parts), -circuit.bends[0][0] // 2), 8, mode="wrap"
    )


def _fastest(circuit, curvature, grip, limit):
    """The speed at each metre, within a friction circle."""
    speed = np.minimum(limit, np.sqrt(grip / np.maximum(np.abs(curvature), 1e-9))).tolist()
    curvature, grip = curvature.tolist(), grip.tolist()
    for way, metres in ((1, range(len(speed) - 1)), (-1, range(len(speed) - 1, 0, -1))):
        for at in metres:
            now = speed[at]
            spare = max(grip[at] ** 2 - (now**2 * curvature[at]) ** 2, 0) ** 0.5
            if way > 0:
                spare = min(0.6 * spare, circuit.power / now * (1 - (now / circuit.top_speed) ** 3))
            speed[at + way] = min(speed[at + way], (now**2 + 2 * spare) ** 0.5)
    return np.array(speed)


def drive(car, seconds=None, *, laps=None, road="B", circuit=None, pits=False, seed=0):
    """Drives for `seconds`, or for whole `laps`, on a road that never repeats.

    Without `pits` the log starts at speed on lap 1. With them it stands, drives lap 0 out, then `laps`,
    then one in, and stands again.
    """
    circuit, generator = circuit or Circuit(), np.random.default_rng([seed, 0])
    one_lap = _one_lap(circuit)
    count = 2 + (laps or int(seconds * circuit.top_speed / len(one_lap)) + 1)
    curvature = np.tile(one_lap, count)
    pace = ndimage.gaussian_filter1d(generator.normal(size=len(curvature)), 100)
    limit = np.full(len(curvature), 0.99 * circuit.top_speed)
    if pits:
        limit[:PIT_LANE] = limit[-PIT_LANE:] = PIT_SPEED
        limit[[0, -1]] = 0.5
    by_metre = _fastest(circuit, curvature, circuit.grip * (1 + 0.04 * pace / pace.std()), limit)
    passed = np.append(0, np.cumsum(2 / (by_metre[1:] + by_metre[:-1])))
    run_up = 0 if pits else 4  # s, for the car to settle before the log starts
    begin = -PIT_STAND if pits else passed[len(one_lap)] - run_up
    end = passed[-1] + PIT_STAND if pits else passed[-len(one_lap)]
    time = begin + np.arange(round(RATE * (seconds + run_up if seconds else end - begin))) / RATE

    window = signal.windows.hann(RATE // 2 + 1)  # pedals take a moment
    speed = np.pad(np.interp(time, passed, by_metre, left=0, right=0), len(window) // 2, "edge")
    speed = np.maximum(signal.oaconvolve(speed, window / window.sum(), "valid"), 0)
    distance = np.interp(begin, passed, np.arange(len(passed))) + np.cumsum(speed) / RATE
    bend = np.interp(distance, np.arange(len(curvature)), curvature)
    bank = -np.radians(circuit.banking) * np.tanh(150 * bend)  # a roll angle: the inside of a bend is low
    lateral = speed**2 * bend * np.cos(bank) + GRAVITY * np.sin(bank)
    normal = GRAVITY * np.cos(bank) - speed**2 * bend * np.sin(bank)
    forward = np.gradient(speed) * RATE

    tracks = road_tracks(distance[-1] - distance[0] + car.wheelbase, ROUGHNESS[road], generator)
    along = np.arange(len(tracks[0])) * ROAD_STEP
    heights = np.column_stack(
        [
            np.interp(distance - distance[0] + lead, along, track)
            for lead in (car.wheelbase, 0)
            for track in tracks
        ]
    )
    heights -= heights[0] * np.exp(-(distance - distance[0]) / 20)[:, None]  # the car starts on level ground
    state = integrate(car, heights, speed, forward, lateral, normal - GRAVITY)
    if not np.abs(state[0][:, 1:3]).max() < TIPPED:
        raise ValueError("The car tips over. Give the circuit less grip.")
    lap = np.minimum(distance // len(one_lap), count - 1)
    kept = slice(run_up * RATE, None)
    lap = lap[kept] if pits else np.clip(lap[kept], 1, count - 2)
    series = (one[kept] for one in (speed, forward, lateral, normal, speed * bend, bank))
    return Motion(car, *series, lap, tuple(one[kept] for one in state))


# The logger

KINDS = dict.fromkeys(CORNERS, "travel") | dict.fromkeys(("forward", "lateral", "vertical"), "acceleration")
KINDS |= dict.fromkeys(("roll", "pitch", "yaw"), "gyro") | {"speed": "speed", "lap": "lap"}
NOISE = {"travel": 3e-5, "acceleration": 0.15, "gyro": 0.002, "speed": 0.05}  # SI, on each sample
UNITS = {"mm": 1e-3, "in": 0.0254, "G": 9.80665, "g": 9.80665, "deg/s": np.pi / 180, "km/h": 1 / 3.6}
UNITS |= {"mph": 0.44704, "m": 1, "m/s": 1, "m/s2": 1, "rad/s": 1, "": 1}
STYLES = {  # names in the order of KINDS, and units of travel, acceleration, gyros and speed
    "motec": (
        "Susp Pos FL,Susp Pos FR,Susp Pos RL,Susp Pos RR,G Force Long,G Force Lat,G Force Vert,"
        "Gyro Roll Velocity,Gyro Pitch Velocity,Gyro Yaw Velocity,Ground Speed,Lap Number",
        "mm G deg/s km/h",
    ),
    "aim": (
        "LF Shock,RF Shock,LR Shock,RR Shock,InlineAcc,LateralAcc,VerticalAcc,"
        "RollRate,PitchRate,YawRate,GPS Speed,Lap",
        "in g deg/s mph",
    ),
    "iracing": (
        "LFshockDefl,RFshockDefl,LRshockDefl,RRshockDefl,LongAccel,LatAccel,VertAccel,"
        "RollRate,PitchRate,YawRate,Speed,Lap",
        "m m/s2 rad/s m/s",
    ),
    "plain": (
        "Damper FL,Damper FR,Damper RL,Damper RR,Accel X,Accel Y,Accel Z,"
        "Roll Rate,Pitch Rate,Yaw Rate,Speed,Lap",
        "mm m/s2 rad/s km/h",
    ),
}


@dataclass(frozen=True)
class Logger:
    """`rates`, `delays`, `zeros` and `without` go by a key of KINDS or by one of its values."""

    style: str = "motec"
    rate: int = 200
    rates: dict = field(default_factory=dict)
    delays: dict = field(default_factory=dict)  # s late
    zeros: dict = field(default_factory=dict)  # SI, the reading at rest
    without: tuple = ()
    reversed: tuple = ()  # channels that read the other way
    anti_alias: bool = False  # a filter at 0.4 of each channel's rate, with no lag of its own
    gravity: bool = True  # whether the vertical channel reads 1 g at rest
    mounted_at: tuple = (0, 0, 0)  # the accelerometer's place, from the sprung centre of mass
    g_as_metric: bool = False  # accelerations in g, labelled m/s2
    beacon: bool = False  # a pulse at the line in place of the lap number
    noise: float = 1  # times NOISE


class Channel(NamedTuple):
    name: str
    unit: str
    rate: int
    values: np.ndarray


def _sensed(motion, logger):
    car, (position, velocity, acceleration) = motion.car, motion.state
    travel = _wheel_travel(car.ahead, car.track, position) * np.repeat(car.motion_ratio, 2)
    heave, pitch, roll = acceleration[:, :3].T
    x, y, z = logger.mounted_at
    return dict(zip(CORNERS, travel.T, strict=True)) | {
        "forward": motion.forward - GRAVITY * position[:, 1] + z * pitch,
        "lateral": motion.lateral + GRAVITY * position[:, 2] - z * roll,
        "vertical": heave + motion.normal - GRAVITY * (not logger.gravity) - x * pitch + y * roll,
        "roll": velocity[:, 2] + np.gradient(motion.bank) * RATE,
        "pitch": velocity[:, 1] + motion.yaw_rate * np.sin(motion.bank),
        "yaw": motion.yaw_rate * np.cos(motion.bank),
        "speed": motion.speed,
        "lap": motion.lap,
    }


def record(motion, logger=None, seed=0):
    """The channels that this logger stores."""
    logger, generator = logger or Logger(), np.random.default_rng([seed, 1])
    names, units = STYLES[logger.style]
    names = dict(zip(KINDS, names.split(","), strict=True))
    units = dict(zip(NOISE, units.split(), strict=True))
    clock, channels = np.arange(len(motion.speed)) / RATE, []
    for key, series in _sensed(motion, logger).items():
        kind = KINDS[key]
        if {key, kind} & set(logger.without):
            continue
        rate, delay, zero = (
            table.get(key, table.get(kind, default))
            for table, default in ((logger.rates, logger.rate), (logger.delays, 0), (logger.zeros, 0))
        )
        time = np.arange(int(clock[-1] * rate) + 1) / rate
        if kind == "lap":
            lap = series[(time * RATE).astype(int)]
            pulse = np.diff(lap, prepend=lap[0])
            channels.append(
                Channel("Beacon", "", rate, pulse) if logger.beacon else Channel(names[key], "", rate, lap)
            )
            continue
        if logger.anti_alias:
            series = signal.sosfiltfilt(signal.butter(4, 0.4 * rate, fs=RATE, output="sos"), series)
        values = np.interp(time - delay, clock, series) * (-1 if key in logger.reversed else 1) + zero
        values += logger.noise * NOISE[kind] * generator.normal(size=len(time))
        label, unit = ("m/s2", "g") if logger.g_as_metric and kind == "acceleration" else (units[kind],) * 2
        channels.append(Channel(names[key], label, rate, values / UNITS[unit]))
    return channels


def save(channels, path):
    """Writes MoTeC's .ld, or a CSV in which slower channels leave cells empty."""
    path = Path(path)
    if path.suffix == ".ld":
        path.write_bytes(_motec(channels))
        return path
    columns = {
        f"{name} [{unit}]" if unit else name: pd.Series(values, np.round(np.arange(len(values)) / rate, 6))
        for name, unit, rate, values in channels
    }
    pd.DataFrame(columns).rename(index=str).to_csv(path, index_label="Time [s]", float_format="%.6g")
    return path


def _motec(channels):
    header_size, layout = 1762, struct.Struct("<4I4H4h32s8s12s40x")
    places = [0, *(header_size + layout.size * index for index in range(len(channels))), 0]
    first_sample = header_size + layout.size * len(channels)
    records, samples = b"", b""
    for index, (name, unit, rate, values) in enumerate(channels):
        decimals = min(int(np.log10(32767 / max(np.abs(values).max(), 1e-9))), 6) if unit else 0
        links = places[index], places[index + 2], first_sample + len(samples), len(values)
        records += layout.pack(
            *links, index, 3, 2, rate, 0, 1, 1, decimals, name.encode(), b"", unit.encode()
        )
        samples += np.round(values * 10**decimals).astype("<i2").tobytes()
    return (
        struct.pack("<I4xII", 0x40, header_size, first_sample).ljust(header_size, b"\0") + records + samples
    )


if __name__ == "__main__":
    here, car = Path(__file__).parent, Car(motion_ratio=(0.9, 0.8), split=(0.06, 0.1))
    logger = Logger(
        rates={"gyro": 100, "speed": 20, "lap": 10},
        delays={"travel": 0.01},
        zeros={"FL": 0.031, "FR": 0.027, "RL": 0.044, "RR": 0.040},
        reversed=("FL", "FR"),
    )
    save(record(drive(car, laps=3, pits=True), logger), here / "synthetic.ld")
    (here / "truth.toml").write_text(
        "".join(f'"{name}" = {value:.5g}\n' for name, value in car.truth().items())
    )
    print("jaxbeam car", *car.options(), "--out car")
