"""The integrator that makes the synthetic laps, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_laps import Car, seven_mass
from scipy import signal

STEPS = 8000
FLAT = np.zeros((STEPS, 4))
CAR = Car(motion_ratio=(0.8, 0.7))
WHEEL_RATES = np.array([90_000 * 0.8**2, 110_000 * 0.7**2])


def settled(car, **loads):
    position = seven_mass.integrate(car, FLAT, **loads)[0][-1]
    return position, seven_mass._wheel_travel(car.ahead, car.track, position)


def test_downforce_and_braking_compress_each_axle_by_its_load():
    position, travel = settled(CAR, speed=50, forward=-10)
    transfer = 1100 * 0.4 * (10 + 9.81 * position[1]) / 2.6
    loads = 1.225 / 2 * 50**2 * np.array([0.9, 1.3]) + [transfer, -transfer]
    assert travel == pytest.approx(np.repeat(loads / 2 / WHEEL_RATES, 2), rel=1e-5)
    assert position[3:] == pytest.approx(np.repeat(-loads / 2 / 280_000, 2), rel=1e-5)


def test_a_steady_bend_gives_the_stated_roll_gradients():
    position, travel = settled(CAR, lateral=8)
    gradients = (travel[1::2] - travel[::2]) / 1.6 / (8 + 9.81 * position[2])
    assert gradients == pytest.approx([CAR.truth()[f"roll_gradient_{axle}"] for axle in ("front", "rear")])


def test_an_even_car_rings_at_the_quarter_cars_two_frequencies():
    car = Car(front=0.5, spring=(90_000,) * 2, dampers=((0,) * 4,) * 2, tyre_damping=0)
    wheel = seven_mass.integrate(car, FLAT, start=[0.004, 0, 0, *[0.002] * 4])[0][:, 3]
    spectrum = np.abs(np.fft.rfft(wheel * np.hanning(STEPS), 200_000))
    peaks = signal.find_peaks(spectrum, height=spectrum.max() / 10)[0] / 200
    squares = np.roots([235 * 40, -(235 * 370_000 + 40 * 90_000), 90_000 * 280_000])
    assert peaks == pytest.approx(np.sort(np.sqrt(squares)) / (2 * np.pi), rel=2e-3)


def test_the_body_feels_four_slopes_through_the_motion_ratio():
    car = replace(CAR, spring=(0, 0), anti_roll=(0, 0), stop_rate=0, dampers=(CAR.dampers[0],) * 2)
    road = FLAT + 0.008 * np.sin(np.arange(STEPS) / 30)[:, None]
    _, velocity, acceleration = seven_mass.integrate(car, road)
    ratios = np.repeat(car.motion_ratio, 2)
    shaft = ratios * seven_mass._wheel_travel(car.ahead, car.track, velocity)
    forces = np.interp(shaft, [-1.08, -0.08, 0, 0.08, 1.08], [-3544, -544, 0, 336, 2236])
    assert shaft.min() < -0.1 < 0.1 < shaft.max()
    assert 940 * acceleration[:, 0] == pytest.approx(forces @ ratios, abs=1e-6)


def test_a_car_whose_road_drops_away_falls_freely():
    acceleration = seven_mass.integrate(CAR, FLAT - 1)[2][:300]
    assert acceleration @ [940, 0, 0, 40, 40, 40, 40] == pytest.approx(-1100 * 9.81)


def test_both_tracks_have_the_standards_spectrum():
    for track in seven_mass.road_tracks(20_000, seven_mass.ROUGHNESS["B"], np.random.default_rng(0)):
        waves, density = signal.welch(track, 1 / seven_mass.ROAD_STEP, nperseg=8192)
        band = (waves > 0.05) & (waves < 2.5)
        assert np.mean((density * (waves / 0.1) ** 2)[band]) == pytest.approx(64e-6, rel=0.03)
