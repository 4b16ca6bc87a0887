import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from fitting.study.schema import Signal
from fitting.study.signals import generate, profile
from jaxbeam.errors import InputError


def road(**keys):
    return Signal(**{"kind": "road", "class": "C", "speed": 20, **keys})


@pytest.mark.parametrize(("letter", "roughness"), [("A", 16e-6), ("c", 256e-6), ("E", 4096e-6)])
def test_a_road_has_the_spectrum_of_its_class(letter, roughness):
    heights = profile(road(**{"class": letter}), np.arange(0, 8000, 0.05))
    waves, density = welch(heights, fs=20, nperseg=4096)
    for low, high in [(0.04, 0.16), (0.16, 0.64), (0.64, 2.5)]:
        band = (waves >= low) & (waves < high)
        assert np.mean(density[band] * (waves[band] / 0.1) ** 2) == pytest.approx(roughness, rel=0.06)
    assert density[waves > 3.2].max() < 1e-3 * density[waves < 2.5].min()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**40), speed=st.floats(1, 90), stride=st.integers(1, 50))
def test_a_road_is_the_same_however_it_is_sampled(seed, speed, stride):
    signal = road(seed=seed, speed=speed)
    times = np.arange(-1, 12, 0.002)
    whole = generate(signal, times)
    np.testing.assert_array_equal(generate(signal, times[:3000:stride]), whole[:3000:stride])
    np.testing.assert_array_equal(generate(signal, times[::-1]), whole[::-1])
    np.testing.assert_allclose(profile(signal, times * speed), whole, atol=1e-12)
    assert not whole[times <= 0].any()


def test_a_road_has_no_seams_and_seeds_differ():
    distances = np.arange(-5, 1500, 0.002)
    rises = np.diff(profile(road(), distances))
    assert np.abs(rises).max() < 6 * rises.std()
    assert abs(np.corrcoef(rises, np.diff(profile(road(seed=1), distances)))[0, 1]) < 0.05


def test_delay_and_distance_shift_a_signal():
    times = np.linspace(0, 3, 601)
    np.testing.assert_allclose(
        generate(road(delay=0.5, distance=5), times), generate(road(), times - 0.75), atol=1e-12
    )


def test_sine_in_seconds_and_in_metres():
    times = np.linspace(-1, 2, 901)
    expected = np.where(times > 0, 0.01 * np.sin(2 * np.pi * 4 * times), 0)
    for keys in ({"frequency": 4}, {"wavelength": 5, "speed": 20}):
        np.testing.assert_allclose(
            generate(Signal(kind="sine", amplitude=0.01, **keys), times), expected, atol=1e-14
        )


def test_a_sweep_doubles_its_frequency_in_equal_times_and_ends_level():
    times = np.arange(0, 9, 1e-4)
    values = generate(Signal(kind="sweep", amplitude=0.02, frequency=(1, 16), duration=8, falloff=4), times)
    crossings = times[1:][values[1:] * values[:-1] < 0]
    middles = (crossings[1:] + crossings[:-1]) / 2
    np.testing.assert_allclose(0.5 / np.diff(crossings), 2 ** (middles / 2), rtol=0.01)
    assert np.abs(np.diff(values)).max() / 1e-4 == pytest.approx(0.02 * 2 * np.pi * 4, rel=0.01)
    assert not values[times >= 8].any()


@pytest.mark.parametrize(
    ("keys", "times", "expected"),
    [
        ({"kind": "step", "delay": 1}, [0, 1, 1.001, 9], [0, 0, 1, 1]),
        ({"kind": "step", "duration": 2}, [-1, 1, 2, 9], [0, 0.5, 1, 1]),
        ({"kind": "bump", "length": 2, "speed": 10}, [0, 0.05, 0.1, 0.2, 1], [0, 0.5, 1, 0, 0]),
        ({"kind": "kerb", "length": 4, "wavelength": 1, "speed": 1}, [0.5, 1, 3.5, 4.5], [1, 0, 1, 0]),
    ],
)
def test_shapes(keys, times, expected):
    values = generate(Signal(amplitude=0.05, **keys), np.array(times))
    np.testing.assert_allclose(values, 0.05 * np.array(expected), atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "road", "class": "B"}, "give speed"),
        ({"kind": "road", "speed": 20}, "takes class"),
        ({"kind": "road", "class": "B", "speed": 20, "band": (2, 1)}, "band is"),
        ({"kind": "sine", "amplitude": 1, "frequency": (1, 2)}, "one number"),
        ({"kind": "bump", "amplitude": 1, "duration": 1, "length": 1}, "It has amplitude, duration, length"),
    ],
)
def test_an_incomplete_signal_says_what_it_needs(keys, message):
    with pytest.raises(InputError, match=message):
        generate(Signal(**keys), np.zeros(1))
