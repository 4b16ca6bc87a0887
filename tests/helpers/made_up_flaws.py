"""Synthetic dyno and coast-down logs, clean or with one flaw, from laws that the simulator has no part in."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from made_up_coasts import coast
from made_up_dampers import KEYS, WAVEFORMS, motion, noise, tension
from scipy.integrate import solve_ivp

LENGTHS = {"mm": 1e-3, "in": 0.0254, "cm": 1e-2, "m": 1.0}
FORCES = {"N": 1.0, "lbf": 4.4482216, "kN": 1e3, "kgf": 9.80665}
SPEEDS = {"km/h": 1 / 3.6, "mph": 0.44704, "m/s": 1.0}
TIMES = {"s": 1.0, "ms": 1e-3}
SIZES = LENGTHS | FORCES | SPEEDS | TIMES


def between(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def pick(random, options):
    return list(options)[random.integers(len(options))]


@dataclass
class Column:
    name: str
    values: np.ndarray  # SI
    unit: str  # that the numbers are written in
    label: str | None = None  # the unit that the header claims, if another; "" for none

    @property
    def claimed(self):
        return self.unit if self.label is None else self.label


@dataclass
class Log:
    command: str
    truth: dict
    columns: dict
    flags: list = field(default_factory=list)
    heading: str = "{name} [{unit}]"
    separator: str = ","

    def save(self, path):
        """Writes the file, and gives the command line that fits it."""
        columns = self.columns.values()
        header = self.separator.join(
            self.heading.format(name=one.name, unit=one.claimed) if one.claimed else one.name
            for one in columns
        )
        rows = np.column_stack([one.values / SIZES[one.unit] for one in columns])
        np.savetxt(path, rows, "%.9g", self.separator, header=header, comments="")
        return [self.command, str(path), *self.flags]


class Maker:
    """Draws a test from `random`. A flaw changes its attributes before `log`, or the log after."""

    def _dressed(self, log):
        log.heading = pick(self.random, ["{name} [{unit}]", "{name} ({unit})"])
        log.separator = pick(self.random, ",,;\t")
        return log

    def _noise(self, size):
        return noise(self.random, len(self.time), size, self.memory)

    def _time_column(self):
        return Column("Time", self.time.copy(), pick(self.random, ["s", "s", "s", "ms"]))


class Dyno(Maker):
    def __init__(self, random):
        self.random = random
        bump = between(random, 800, 8000)
        rebound = bump * random.uniform(1.2, 2.8)
        fast = [slow * random.uniform(0.2, 0.6) for slow in (bump, rebound)]
        splits = [between(random, 0.04, 0.15) for _ in range(2)]
        self.truth = dict(zip(KEYS, [bump, rebound, *fast, *splits], strict=True))
        self.truth["gas_force"] = random.uniform(50, 350)
        self.top_speed = max(splits) * random.uniform(2.5, 4.5)
        self.amplitude = random.uniform(0.012, 0.04)
        self.waveform = pick(random, WAVEFORMS)
        self.rate = pick(random, [200, 250, 500, 1000])
        duration = max(6 * 2 * np.pi * self.amplitude / self.top_speed, random.uniform(4, 10))
        self.time = np.arange(int(duration * self.rate)) / self.rate
        self.memory = pick(random, [0, 0, 0, 0.6, 0.9])

    def moved(self):
        extension, speed = motion(self.waveform, self.time, self.amplitude, self.top_speed, self.random)
        # A random waveform can fall short of its top speed, and then a clean log would miss a knee.
        scale = self.top_speed / min(speed.max(), -speed.min())
        return scale * extension, scale * speed

    def log(self, moved=None, pull=None):
        """`pull` gives the tension from the extension and its rate."""
        random, (extension, speed) = self.random, moved or self.moved()
        force = pull(extension, speed) if pull else tension(self.truth, speed)
        force = force + self._noise(between(random, 0.003, 0.02) * force.std())
        extension = extension + random.normal(0, pick(random, [0, 2e-6, 1e-5]), len(force))
        if step := pick(random, [0, 0, 5e-6, 1e-5]):
            extension = np.round(extension / step) * step
        travel = pick(random, [0, 0.06]) - extension
        columns = {
            "time": self._time_column(),
            "motion": Column(pick(random, ["Displacement", "Position"]), travel, pick(random, LENGTHS)),
            "force": Column(
                pick(random, ["Force", "Load"]), pick(random, [1, -1]) * force, pick(random, FORCES)
            ),
        }
        return self._dressed(Log("dyno", self.truth, columns))


class Coast(Maker):
    def __init__(self, random):
        self.random = random
        # kg, m² and m/s: a car, a van and a bicycle
        mass, area, start = pick(
            random, [(1300, 0.68, 33), (1300, 0.68, 33), (2400, 1.4, 30), (90, 0.35, 12)]
        )
        self.mass = round(mass * random.uniform(0.7, 1.3))
        self.area = area * random.uniform(0.75, 1.25)
        self.rolling = 9.81 * self.mass * random.uniform(0.007, 0.016)
        self.start = start * random.uniform(0.85, 1.15)
        self.rate = pick(random, [5, 10, 10, 20, 25])
        self.memory = pick(random, [0, 0, 0, 0.5, 0.8])
        self.scatter = between(random, 0.01, 0.06)  # m/s
        self.end_at(random.uniform(0.15, 0.35))

    def end_at(self, share):
        """Logs until the speed has fallen to this share of the first."""
        time = np.arange(600 * self.rate) / self.rate
        self.time = time[coast(time, self.start, self.mass, self.area, self.rolling) > share * self.start]

    def with_force(self, further):
        """The speed under a further resistance, a function of time and speed. It ends before the stop."""

        def slope(time, speed):
            return -(1.225 / 2 * self.area * speed**2 + self.rolling + further(time, speed)) / self.mass

        span = (0, self.time[-1])
        (speed,) = solve_ivp(slope, span, [self.start], t_eval=self.time, max_step=0.1, rtol=1e-8).y
        moving = speed > 0.1 * self.start
        self.time = self.time[moving]
        return speed[moving]

    def log(self, speed=None):
        if speed is None:
            speed = coast(self.time, self.start, self.mass, self.area, self.rolling)
        speed = speed + self._noise(self.scatter)
        if step := pick(self.random, [0, 0.01 / 3.6, 0.01]):
            speed = np.round(speed / step) * step
        columns = {
            "time": self._time_column(),
            "speed": Column(pick(self.random, ["Speed", "GPS Speed"]), speed, pick(self.random, SPEEDS)),
        }
        truth = {"drag_area": self.area, "rolling_force": self.rolling}
        return self._dressed(Log("coastdown", truth, columns, ["--mass", str(self.mass)]))


@dataclass(frozen=True)
class Kind:
    maker: type
    change: Callable
    named_by: str = ""  # a pattern that a warning about this flaw matches, and a general one doesn't

    def log(self, random):
        return self.change(self.maker(random))


CLEAN = {"dyno-clean": Kind(Dyno, Dyno.log), "coast-clean": Kind(Coast, Coast.log)}
FLAWS = {}


def flaw(named_by, *makers):
    def register(change):
        for maker in makers:
            name = f"{maker.__name__.lower()}-{change.__name__.replace('_', '-')}"
            FLAWS[name] = Kind(maker, change, named_by)
        return change

    return register


def relabelled(test, column, units, label):
    log = test.log()
    log.columns[column].unit, log.columns[column].label = pick(test.random, units), label
    return log


def spiked(test, column, size):
    log = test.log()
    values, random = log.columns[column].values, test.random
    rows = random.choice(len(values), max(2, int(between(random, 0.002, 0.02) * len(values))), replace=False)
    values[rows] += (
        size * np.ptp(values) * random.uniform(0.3, 1, len(rows)) * random.choice([-1, 1], len(rows))
    )
    return log


# What the data can't see


@flaw(r"more speeds|(one|single|same|constant) speed", Dyno)
def one_speed(test):
    phase = test.time * test.top_speed / (4 * test.amplitude) + test.random.uniform()
    extension = test.amplitude * (4 * np.abs(phase % 1 - 0.5) - 1)
    return test.log((extension, test.top_speed * np.sign(phase % 1 - 0.5)))


@flaw(r"knee|faster|never reach|higher speed", Dyno)
def knee_beyond_data(test):
    slower = max(test.truth[key] for key in KEYS[4:]) * test.random.uniform(0.5, 0.95) / test.top_speed
    test.top_speed, test.amplitude = slower * test.top_speed, slower * test.amplitude
    return test.log()


@flaw(r"range of speeds|speed range|narrow|trade off", Coast)
def narrow_speed_range(test):
    test.start *= test.random.uniform(0.25, 1)
    test.rate = max(test.rate, 10)
    test.end_at(test.random.uniform(0.75, 0.92))
    return test.log()


# Units and clocks

UNIT = r"\bunits?\b"
TIME_UNIT = r"\bms\b|millisecond|time.*\bunit"


@flaw(UNIT, Dyno)
def force_without_unit(test):
    return relabelled(test, "force", ["lbf", "kgf", "kN"], "")


@flaw(UNIT, Dyno)
def length_without_unit(test):
    return relabelled(test, "motion", ["mm", "in", "cm"], "")


@flaw(UNIT, Dyno)
def millimetres_called_metres(test):
    return relabelled(test, "motion", ["mm"], "m")


@flaw(UNIT, Dyno)
def newtons_called_kilonewtons(test):
    return relabelled(test, "force", ["N"], "kN")


@flaw(UNIT, Coast)
def speed_without_unit(test):
    return relabelled(test, "speed", ["km/h", "mph"], "")


@flaw(TIME_UNIT, Dyno, Coast)
def time_in_milliseconds(test):
    return relabelled(test, "time", ["ms"], pick(test.random, ["", "", "s"]))


@flaw(TIME_UNIT, Dyno, Coast)
def seconds_called_milliseconds(test):
    return relabelled(test, "time", ["s"], pick(test.random, ["ms", "msec"]))


@flaw(UNIT, Coast)
def units_between_bars(test):
    log = test.log()
    log.heading, log.separator = f'"{{name}}"|"{{unit}}"|0|0|{test.rate}', ","
    log.columns["time"] = Column("Interval", test.time + test.random.integers(1000), "ms")
    log.columns["speed"].name = "Speed"
    return log


@flaw(r"second 60|clock", Coast)
def clock_second_sixty(test):
    log = test.log()
    clock = np.round(test.time + test.random.integers(10 * 3600, 20 * 3600), 2)
    minutes, seconds = np.divmod(clock, 60)
    late = (seconds == 0) & (test.time > 0)
    minutes, seconds = minutes - late, seconds + 60 * late
    log.columns["time"] = Column("Time", minutes // 60 * 10_000 + minutes % 60 * 100 + seconds, "s", "")
    return log


# Bad samples


@flaw(r"clip|saturat", Dyno)
def clipped_load_cell(test):
    log = test.log()
    force = log.columns["force"].values
    limit = test.random.uniform(0.65, 0.92) * np.abs(force).max()
    np.clip(force, -limit, limit, out=force)
    return log


@flaw(r"spike|(displacement|position).*outlier", Dyno)
def spiky_pot(test):
    return spiked(test, "motion", between(test.random, 0.02, 0.3))


@flaw(r"spike|outlier", Dyno)
def spiky_load_cell(test):
    return spiked(test, "force", between(test.random, 0.2, 2))


@flaw(r"spike|outlier", Coast)
def spiky_speed(test):
    return spiked(test, "speed", between(test.random, 0.05, 0.5))


@flaw(r"burst|uneven", Dyno)
def samples_in_bursts(test):
    size, row = test.random.integers(4, 13), np.arange(len(test.time))
    test.time = (row // size * size + row % size * test.random.uniform(0.05, 0.25)) / test.rate
    return test.log()


@flaw(r"stamp", Dyno, Coast)
def late_stamp(test):
    log = test.log()
    log.columns["time"].values[-1] *= between(test.random, 3, 3000)
    return log


@flaw(r"\bheld\b|repeat", Coast)
def held_gps_speed(test):
    log, repeats = test.log(), pick(test.random, [4, 5, 10])
    speed = log.columns["speed"]
    speed.values = np.repeat(speed.values, repeats)
    log.columns["time"].values = np.arange(len(speed.values)) / (test.rate * repeats)
    return log


@flaw(r"brak", Coast)
def brake_in_coast(test):
    begin, length = test.random.uniform(0.15, 0.7) * test.time[-1], test.random.uniform(0.7, 3)
    force = test.mass * test.start * between(test.random, 0.02, 0.12) / length
    return test.log(test.with_force(lambda time, _: force * (begin <= time < begin + length)))


# What the model holds fixed


@flaw(r"drift|fade|warms", Dyno)
def damper_fades(test):
    left = 1 - test.random.uniform(0.04, 0.2) * test.time / test.time[-1]
    gas = test.truth["gas_force"]
    return test.log(pull=lambda _, speed: left * (tension(test.truth, speed) + gas) - gas)


@flaw(r"delay|\blags?\b", Dyno)
def force_lags(test):
    late = test.time - between(test.random, 0.002, 0.012)
    return test.log(pull=lambda _, speed: tension(test.truth, np.interp(late, test.time, speed)))


@flaw(r"spring", Dyno)
def spring_left_on(test):
    spring = between(test.random, 0.05, 0.4) * tension(test.truth, test.top_speed) / test.amplitude
    return test.log(pull=lambda extension, speed: tension(test.truth, speed) + spring * extension)


@flaw(r"--positive", Dyno)
def tension_positive_rig(test):
    log = test.log()
    log.columns["motion"].values *= -1
    return log


@flaw(r"\bf1\b|(grows|rises) with speed|proportional to speed", Coast)
def loss_grows_with_speed(test):
    f1 = test.random.uniform(0.15, 0.7) * test.rolling / test.start
    return test.log(test.with_force(lambda _, speed: f1 * speed))
