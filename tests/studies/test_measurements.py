import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ringing import ring, table, write_log, write_study
from scipy import signal

from fitting import load_study
from fitting.experiments.measurements import read_measurements
from fitting.experiments.resampling import lowpass, sample_at
from fitting.messages import Messages
from jaxbeam.errors import InputError

TIME = np.arange(401) / 200
DRIVE = table("experiment.input", kind="force", nodes="mass", axis="z", column="push [kN]", gain=-1)


def measurements(tmp_path, **pieces):
    messages = Messages()
    return read_measurements(load_study(write_study(tmp_path, **pieces)), 0, messages), messages


def test_a_run_with_no_input_starts_where_the_window_opens(tmp_path):
    write_log(tmp_path / "log.csv", TIME + 50, ring(TIME), noise=0)
    found, _ = measurements(tmp_path, experiment="window = [0.5, 1.5]")
    assert (found.origin, found.duration, found.rate) == (0.5, 1.0, 200)
    np.testing.assert_allclose(found.measured["height"].time, TIME[:201], atol=1e-9)
    np.testing.assert_allclose(found.measured["height"].values, ring(TIME[100:301]), atol=1e-9)


def test_a_driven_run_starts_with_the_log_and_ends_with_the_window(tmp_path):
    write_log(tmp_path / "log.csv", push=TIME)
    found, _ = measurements(tmp_path, experiment="window = [0.5, 1.5]\n" + DRIVE)
    assert (found.origin, found.duration) == (0, 1.5)
    assert found.measured["height"].time[[0, -1]].tolist() == [0.5, 1.5]
    np.testing.assert_allclose(found.inputs[0].values, -1000 * found.inputs[0].time)


def test_a_gap_in_an_input_is_warned_about_and_not_compared(tmp_path):
    write_log(tmp_path / "log.csv", push=np.where((TIME > 1) & (TIME < 1.2), np.nan, 1.0))
    found, messages = measurements(tmp_path, experiment=DRIVE)
    np.testing.assert_allclose(found.measured["height"].time, TIME[(TIME <= 1) | (TIME >= 1.2)])
    assert any("unknown for 0.2 s" in warning for warning in messages.warnings)


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ('"position"', '"velocity"', "unit of length, not speed", "column"),
        ("z [mm]", "zz [mm]", "zz", "column"),
        ("log.csv", "logs.csv", 'Did you mean "log.csv"', "data"),
        ("settle = false", "window = [50, 52]", "the log lasts 2 s", "window"),
    ],
)
def test_a_fault_in_the_use_of_a_log_names_the_line_of_the_study(tmp_path, old, new, message, line):
    path = write_study(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message) as caught:
        read_measurements(load_study(path), 0, Messages())
    assert path.read_text().split("\n")[caught.value.line - 1].startswith(line)


def test_a_run_past_the_limit_is_refused_at_once(tmp_path):
    study = load_study(write_study(tmp_path, rest=table("experiment", name="long", duration=1e9)))
    with pytest.raises(InputError, match="past the limit"):
        read_measurements(study, 1, Messages())


def test_uneven_samples_keep_their_amplitude():
    times = np.sort(np.random.default_rng(0).uniform(0.01, 1.99, 300))
    sampled = jax.jit(lambda wave: sample_at(TIME, wave, times))(np.sin(2 * np.pi * 15 * TIME)[:, None])
    np.testing.assert_allclose(sampled[:, 0], np.sin(2 * np.pi * 15 * times), atol=2.5e-3)


@pytest.mark.parametrize("delay", [0.0, 0.0123])
def test_the_gradient_of_a_delay_is_the_slope_of_the_signal(delay):
    times = TIME[10:-10]
    delayed = lambda shift: sample_at(TIME, jnp.sin(5 * TIME)[:, None], times, shift)[:, 0]  # noqa: E731
    slope = jax.jit(jax.jacfwd(delayed))(jnp.array([delay]))[:, 0]
    np.testing.assert_allclose(slope, -5 * np.cos(5 * (times - delay)), atol=2e-3)


def test_the_filter_is_a_butterworth_run_both_ways():
    time = np.arange(4000) / 2000
    waves = np.sin(2 * np.pi * np.outer(time, [3, 10, 30])) + 5 + time[:, None]
    expected = signal.filtfilt(*signal.butter(2, 10, fs=2000), waves, axis=0)
    filtered = lowpass(time, 10)(waves)
    np.testing.assert_allclose(filtered[500:-500], expected[500:-500], atol=1e-4)
    np.testing.assert_allclose(jax.jit(lowpass(time, 10))(waves), filtered, atol=1e-12)


def test_the_filter_carries_nothing_across_a_long_gap():
    time = np.concatenate([TIME, TIME + 1e6])
    filtered = lowpass(time, 10)(np.repeat([0.0, 1.0], len(TIME))[:, None])[:, 0]
    np.testing.assert_allclose(filtered[[300, -300]], [0, 1], atol=1e-6)
