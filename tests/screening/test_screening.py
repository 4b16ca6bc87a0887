"""The screening stage on synthetic channels: each flaw is found, and nothing real is taken for one."""

import numpy as np
import pytest
from made_up_coasts import coast
from made_up_dampers import ROAD_DAMPER, motion, tension
from made_up_flaws import CLEAN

from fitting import telemetry
from fitting.experiments.rigs.dyno.motion import from_displacement
from fitting.experiments.rigs.rig import Series
from fitting.experiments.screening.braking import braking
from fitting.experiments.screening.stage import Channel, screen
from fitting.telemetry.timing import find_gaps
from jaxbeam.errors import InputError

TIME = np.arange(3000) / 500
PHASE = TIME % 1
CAR = {"mass": 1200, "area": 0.66, "rolling": 160}


def channel(time, values, quantity, **keys):
    return Channel(telemetry.Series("x", time, values, find_gaps(time)), quantity, **keys)


def screened(time, values, quantity, rig="dyno", window=None, **keys):
    return screen(
        [channel(time, values, quantity, **keys)], window, damper=rig == "dyno", coast=rig == "coastdown"
    )[0]


def logged(values, noise=0.0, count=0.0, seed=0):
    """`noise` and `count` are shares of the range."""
    size = np.ptp(values)
    values = values + np.random.default_rng(seed).normal(0, noise * size, len(values))
    return np.round(values / (count * size)) * count * size if count else values


def sweep(time):
    return motion("sweep", time, 0.025, 0.45, np.random.default_rng(0))


SOUND = {
    "sine": ("length", np.sin(7 * TIME)),
    "quick sine": ("length", np.sin(300 * TIME)),
    "triangle": ("length", 1 + np.abs(PHASE - 0.5)),
    "quick triangle": ("length", 1 + np.abs(TIME * 23 % 1 - 0.5)),
    "trapezoid": ("length", np.clip(np.abs(PHASE - 0.5), 0.1, 0.4)),
    "dwell at rest": ("length", np.cos(2 * np.pi * np.clip(TIME, 2, 5))),
    "dwell between strokes": ("length", np.cos(2 * np.pi * np.minimum(TIME % 2, 1))),
    "steps": ("length", 1 + np.floor(TIME * 5)),
    "square wave": ("length", 2 + np.sign(PHASE - 0.5)),
    "bouncing": ("length", 1 + np.abs(np.sin(9 * TIME)) * np.exp(-TIME / 2)),
    "short bump": ("length", 1 + np.sin(np.pi * np.clip((TIME - 1) / 0.012, 0, 1)) ** 2),
    "ringing": ("speed", (TIME > 1) * np.exp(-60 * np.abs(TIME - 1)) * np.sin(600 * (TIME - 1))),
    "speed at a bounce": ("speed", 1 - 2 * PHASE),
    "impact": ("acceleration", np.sin(7 * TIME) + 30 * (np.arange(3000) % 700 == 300)),
    "friction plateau": ("force", 40 * np.tanh(30 * np.sin(7 * TIME))),
    "end stop": ("force", np.cos(7 * TIME) + 100 * np.maximum(np.sin(7 * TIME) - 0.98, 0)),
    "warming": ("temperature", 90 - 70 * np.exp(-TIME)),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_channel_loses_nothing(name):
    quantity, true = SOUND[name]
    for noise in (0, 1e-4, 3e-3, 0.03):
        for count in (0, 1e-3, 0.01, 0.07):
            values = logged(true, noise, count)
            found = screened(TIME, values, quantity, drives=quantity == "length")
            assert found.warnings + found.notes == [], (noise, count)
            np.testing.assert_array_equal(found.series.values, values)


@pytest.mark.parametrize("kind", CLEAN)
def test_seeded_clean_logs_raise_no_warning(kind):
    quantities = {"motion": "length", "force": "force", "speed": "speed"}
    for seed in range(100):
        log = CLEAN[kind].log(np.random.default_rng(seed))
        time = log.columns.pop("time").values
        channels = [
            channel(time, c.values, quantities[k], drives=k == "motion") for k, c in log.columns.items()
        ]
        found = screen(channels, damper=log.command == "dyno", coast=log.command == "coastdown")
        assert not any(one.warnings + one.notes for one in found), seed


@pytest.mark.parametrize("rate", [50, 500, 5000])
@pytest.mark.parametrize(("noise", "count"), [(0, 0), (0.005, 0), (0.0005, 0.002), (0.01, 0.01)])
def test_clipped_forces_are_left_out(rate, noise, count):
    time = np.arange(8 * rate) / rate
    force = np.minimum(logged(tension(ROAD_DAMPER, sweep(time)[1]), noise, count), 1000)
    found = screened(time, force, "force")
    np.testing.assert_array_equal(found.series.times, time[force < 1000])
    assert "clipped at 1000" in found.warnings[0]
    assert screened(time, force, "force", window=(0, 2)).warnings == []
    assert len(screened(time, force, "force", screen=False).series.times) == len(time)


@pytest.mark.parametrize(("noise", "count"), [(0, 0), (0.001, 0), (0, 0.001)])
def test_a_clipped_motion_becomes_a_gap(noise, count):
    travel = np.minimum(logged(0.025 * np.sin(7 * TIME), noise, count), 0.02)
    found = screened(TIME, travel, "length", drives=True)
    assert not found.series.covers(TIME[travel == 0.02]).any()
    assert found.series.covers(TIME[travel < 0.019]).all()


@pytest.mark.parametrize("rate", [100, 2000])
@pytest.mark.parametrize(("share", "width"), [(0.003, 1), (0.01, 2), (0.005, 3), (0.05, 1), (0.2, 1)])
@pytest.mark.parametrize(("noise", "count"), [(0, 0), (4e-4, 0), (0, 1e-3)])
def test_spikes_in_a_motion_do_not_reach_its_velocity(rate, share, width, noise, count):
    time, random = np.arange(10 * rate) / rate, np.random.default_rng(1)
    travel, speed = sweep(time)
    leaps = (random.random(len(time)) < share) * random.normal(0, 0.004, len(time))
    spiky = logged(travel, noise, count) + np.convolve(leaps, np.ones(width), "same")
    found = screened(time, spiky, "length", drives=True)
    velocity = from_displacement(Series(time, found.series.values))[1].values
    assert "spikes" in found.warnings[0]
    assert (
        np.std((velocity - speed)[found.series.covers(time)]) < (0.03 if share < 0.1 else 0.05) * speed.std()
    )


@pytest.mark.parametrize("row", [0, 1, 2, -3, -2, -1])
def test_a_spike_is_found_at_either_end(row):
    travel = logged(np.sin(7 * TIME), 1e-4)
    travel[row] += 0.5
    np.testing.assert_array_equal(screened(TIME, travel, "length").series.times, np.delete(TIME, row))


@pytest.mark.parametrize(("fast", "slow"), [(100, 10), (20, 10), (100, 1), (50, 18), (128, 5)])
@pytest.mark.parametrize("count", [0, 1e-3])
def test_held_readings_count_once(fast, slow, count):
    readings = logged(coast(np.arange(80 * slow) / slow, 33, **CAR), 0.002, count)
    time = np.arange(80 * fast) / fast
    found = screened(time, readings[np.arange(80 * fast) * slow // fast], "speed", "coastdown")
    np.testing.assert_array_equal(found.series.values, readings)
    assert found.warnings == []


def bursts(size, count=3000, rate=400):
    row = np.arange(count)
    return (row // size * size + row % size * 0.1) / rate


@pytest.mark.parametrize("size", [2, 3, 8, 20])
def test_a_motion_logged_in_bursts_is_bridged(size):
    time = bursts(size)
    found = screened(time, logged(0.025 * np.sin(9 * time), 4e-4), "length", drives=True)
    grid = found.series.times
    velocity = from_displacement(Series(grid, found.series.values))[1].values
    assert np.std(velocity - 0.225 * np.cos(9 * grid)) < 0.002
    assert "bursts" in found.warnings[0]
    assert found.series.covers(time).all()


def test_even_samples_that_were_stamped_in_bursts_get_their_times_back():
    true = np.arange(3000) / 400
    travel, force = logged(np.sin(9 * true), 4e-4), logged(np.cos(9 * true), 0.05)
    found = screen(
        [channel(bursts(8), travel, "length", drives=True), channel(bursts(8), force, "force")], damper=True
    )
    for one in found:
        np.testing.assert_allclose(one.series.times, true, atol=1e-9)


def test_bursts_too_far_apart_are_refused():
    time = bursts(8, rate=40)
    with pytest.raises(InputError, match="moves too far in the pauses"):
        screened(time, np.sin(9 * time), "length", drives=True)


@pytest.mark.parametrize(
    "time", [np.r_[TIME, 86400], np.r_[TIME, 50, 1e9], np.r_[0, TIME + 3600]], ids=["late", "two", "early"]
)
def test_stray_stamps_are_left_out(time):
    found = screened(time, np.sin(time), "length")
    np.testing.assert_allclose(found.series.times, TIME, atol=1e-9)
    assert "stray" in found.warnings[0]


@pytest.mark.parametrize("rate", [2, 10, 200])
@pytest.mark.parametrize(("length", "slowing"), [(1.5, 3.0), (1.0, 1.0), (6.0, 0.5)])
def test_braking_is_found(rate, length, slowing):
    time = np.arange(90 * rate) / rate
    released = coast(40.0, 33, **CAR) - (slowing + 0.3) * length
    speed = np.interp(time, [40, 40 + length], [coast(40.0, 33, **CAR), released])
    speed = np.where(time < 40, coast(time, 33, **CAR), speed)
    speed = np.where(time > 40 + length, coast(time - 40 - length, released, **CAR), speed)
    (span,) = braking(time, logged(speed, 0.002))
    assert span == pytest.approx((40, 40 + length), abs=0.6)


def test_a_coast_to_a_stop_is_not_braking_but_braking_to_a_stop_is():
    time = np.arange(2500) / 10
    speed = coast(time, 33, **CAR)
    assert braking(time, logged(speed, 0.002)) == []
    speed = np.maximum(speed - 3 * np.maximum(time - 60, 0), 0)
    found = screened(time, logged(speed, 0.002), "speed", "coastdown")
    assert 57 < found.series.times[-1] <= 60
    assert found.restarts == []
