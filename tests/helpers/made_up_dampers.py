"""Synthetic dyno runs, from a law that is written here and shares nothing with the simulator."""

import json
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

KEYS = (
    "beamDamp", "beamDampRebound", "beamDampFast", "beamDampReboundFast",
    "beamDampVelocitySplit", "beamDampVelocitySplitRebound",
)  # fmt: skip
ROAD_DAMPER = dict(zip(KEYS, (3000.0, 6500.0, 1100.0, 2400.0, 0.08, 0.12), strict=True))
WAVEFORMS = ("sine", "sweep", "steps", "random", "swelling")


def tension(values, rate):
    """The sharp four-slope curve, with extension and tension positive."""
    bump, rebound, bump_fast, rebound_fast, bump_split, rebound_split = (values[key] for key in KEYS)
    speeds = [-100, -bump_split, 0, rebound_split, 100]
    knees = bump * bump_split, rebound * rebound_split
    far = knees[0] + bump_fast * (100 - bump_split), knees[1] + rebound_fast * (100 - rebound_split)
    return np.interp(rate, speeds, [-far[0], -knees[0], 0, knees[1], far[1]]) - values.get("gas_force", 0.0)


def motion(waveform, time, amplitude, top_speed, random):
    """Extension and its exact rate, by a complex step."""
    turn, length, phase = top_speed / amplitude, time[-1], random.uniform(0, 2 * np.pi)
    shares, phases = random.uniform(0.1, 1.5, 6), random.uniform(0, 2 * np.pi, 6)

    def extension(t):
        if waveform == "sine":
            return np.sin(turn * t + phase)
        if waveform == "sweep":
            return np.sin(turn * (0.03 * t + 0.97 * t**2 / 2 / length))
        if waveform == "swelling":
            return (0.02 + 0.98 * t / length) * np.sin(turn * t + phase)
        if waveform == "random":
            return (
                sum(np.sin(turn * share * t + shift) for share, shift in zip(shares, phases, strict=True)) / 4
            )
        # A crank that changes speed at the top of its stroke.
        turns = turn * np.array([0.15, 0.4, 0.7, 1.0])
        spans = np.maximum(np.round(length / 4 * turns / 2 / np.pi), 1) * 2 * np.pi / turns
        starts = np.cumsum(spans) - spans
        stage = np.searchsorted(starts, t.real, "right") - 1
        return np.cos(turns[stage] * (t - starts[stage]))

    stepped = amplitude * extension(time + 1e-20j)
    return stepped.real, stepped.imag * 1e20


def noise(random, count, size, memory=0.0):
    """With `memory`, the correlation of each sample with the next."""
    return size * np.sqrt(1 - memory**2) * lfilter([1], [1, -memory], random.normal(size=count + 200))[200:]


@dataclass
class Run:
    values: dict
    time: np.ndarray
    extension: np.ndarray  # as logged
    rate: np.ndarray  # true
    force: np.ndarray  # as logged, tension positive
    sign: int = 1  # of the force in the file

    def save(self, path):
        rows = np.column_stack([self.time, -1000 * self.extension, self.sign * self.force])
        np.savetxt(path, rows, "%.8g", ",", header="Time [s],Displacement [mm],Force [N]", comments="")
        return path

    def error(self, values):
        """The RMS error of these values against the true motion."""
        return np.sqrt(np.mean((self.force - tension(values, self.rate)) ** 2))


def road_run(seed=0, values=None, size=8.0, memory=0.0, wobble=0.0, rate=200, duration=6):
    random, values = np.random.default_rng(seed), {"gas_force": 120.0, **(values or ROAD_DAMPER)}
    time = np.arange(duration * rate) / rate
    extension, speed = motion("sweep", time, 0.025, 0.45, random)
    force = tension(values, speed) + noise(random, len(time), size, memory)
    return Run(values, time, extension + noise(random, len(time), wobble), speed, force)


def seeded_run(seed):
    """Slopes of 300 to 20,000 N s/m and splits of 0.005 to 0.4 m/s, on a dyno that differs by seed."""
    random = np.random.default_rng(seed)

    def between(low, high, count=None):
        return np.exp(random.uniform(np.log(low), np.log(high), count))

    values = dict(zip(KEYS, [*between(300, 20_000, 4), *between(0.005, 0.4, 2)], strict=True))
    values["gas_force"] = random.uniform(-50, 400)
    top_speed = max(values[KEYS[4]], values[KEYS[5]], 0.1) * random.uniform(2, 3.5)
    amplitude = max(between(0.005, 0.05), top_speed / (2 * np.pi * 6))
    rate = random.choice([100, 200, 256, 500, 1000, 2000])
    duration = max(3 * 2 * np.pi * amplitude / top_speed, random.uniform(2000, 8000) / rate)
    time = np.arange(int(duration * rate)) / rate
    extension, speed = motion(WAVEFORMS[seed % len(WAVEFORMS)], time, amplitude, top_speed, random)
    force = tension(values, speed)
    force += noise(random, len(time), between(0.003, 0.03) * force.std())
    extension += noise(random, len(time), random.choice([0, 2e-6, 1e-5, 2e-5]))
    if step := random.choice([0, 0, 5e-6, 1e-5]):
        extension = np.round(extension / step) * step
    return Run(values, time, extension, speed, force, random.choice([-1, 1]))


def with_hysteresis(values, time, amplitude=0.02, top_speed=0.4):
    """A sweep of a damper with a spring in series, Dahl friction and a gas spring, integrated by SciPy."""
    from scipy.integrate import odeint

    turn, curve = top_speed / amplitude, {key: values[key] for key in KEYS}
    speeds = np.array([-100, -values[KEYS[5]], -values[KEYS[4]], 0, values[KEYS[4]], values[KEYS[5]], 100])
    speeds.sort()
    forces = tension(curve, speeds)

    def angle(t):
        return turn * (0.1 * t + 0.45 * t**2 / time[-1])

    def rate(t):
        return amplitude * np.sin(angle(t)) * turn * (0.1 + 0.9 * t / time[-1])

    def slopes(state, t):
        speed = rate(t)
        own = np.interp(state[0], forces, speeds)
        return values["series_stiffness"] * (speed - own), (speed - abs(speed) * state[1]) / 1e-4

    damper, seal = odeint(slopes, [0, 0], time, rtol=1e-7, atol=1e-6, hmax=0.002, mxstep=5000).T
    extension = -amplitude * np.cos(angle(time))
    force = damper + values["seal_friction"] * seal + values["gas_spring"] * extension - values["gas_force"]
    return Run(values, time, extension, rate(time), force)


def best_error(run):
    """The RMS error at the optimum that SciPy reaches from the true values, given the true motion."""
    from scipy.optimize import least_squares

    names, start = list(run.values), np.array(list(run.values.values()))
    found = least_squares(
        lambda x: run.force - tension(dict(zip(names, x, strict=True)), run.rate),
        start,
        x_scale=np.abs(start),
        bounds=([0] * 6 + [-np.inf], np.inf),
    )
    return np.sqrt(np.mean(found.fun**2))


def command(*arguments, out):
    """Runs the command line in this process, and gives its result.json."""
    from fitting.cli import main

    try:
        main([*map(str, arguments), "--out", str(out)])
    except SystemExit as ending:
        if ending.code:
            raise
    return json.loads((out / "result.json").read_text())


def values_of(result):
    return {name: entry["value"] for name, entry in result["parameters"].items()}
