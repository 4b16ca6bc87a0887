"""`lap` on synthetic laps from the separate seven-mass integrator."""

import tomllib
from dataclasses import replace

import jax
import numpy as np
import pytest
from made_up_laps import Car, Logger, drive, record, save

import fitting
from fitting.experiments.lap_log import Lap
from fitting.experiments.rigs.lap.clock import RATE, Band, Clock
from fitting.experiments.rigs.lap.driving import Driving
from fitting.experiments.rigs.lap.reading import lap_log_of
from fitting.messages import Messages
from fitting.telemetry import Series
from jaxbeam import InputError

# Far from the generated car's own dampers and splits, with rockers, and links that carry load transfer
TRUE = Car(
    motion_ratio=(0.9, 0.8),
    dampers=((6000, 1500, 9000, 4200), (4000, 2600, 9500, 2800)),
    split=(0.06, 0.1),
    link_share=(0, 0.2),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laps")
    names = "mass front wheelbase track cg_height spring motion_ratio anti_roll unsprung tyre"
    fitting.car(**{name: getattr(TRUE, name) for name in names.split()}, out=folder / "car")
    motion = drive(TRUE, laps=2, road="B", seed=3)
    awkward = Logger(
        reversed=("RL", "RR"), delays={"travel": 0.01}, rates={"speed": 10}, mounted_at=(0.3, -0.1, 0.1)
    )
    save(record(motion, awkward, seed=3), folder / "full.ld")
    slow = replace(awkward, without=("gyro",), rates={"speed": 10, "vertical": 2})
    save(record(motion, slow, seed=3), folder / "slow.ld")
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return fitting.lap(folder / "car", folder / "full.ld", validate_laps="none", out=folder / "out")


@pytest.fixture(scope="module")
def slow_result(folder):
    return fitting.lap(folder / "car", folder / "slow.ld", laps=1, validate_laps=2, out=folder / "slow")


def test_dampers_downforce_and_roll_gradients_are_found(result):
    found = result.parameters | result.derived
    for name, true in TRUE.truth().items():
        assert found[name].status == "ok", name
        assert found[name].value == pytest.approx(true, rel=0.06 if "Fast" in name else 0.04), name
    held = [found[name].interval[0] < true < found[name].interval[1] for name, true in TRUE.truth().items()]
    assert sum(held) >= len(held) - 1
    splits = [result.values[f"{axle} beamDampVelocitySplit"] for axle in ("front", "rear")]
    assert splits == pytest.approx(TRUE.split, rel=0.08)


def test_the_log_tells_what_the_sheet_left_out(result):
    own = {name: one.value for name, one in result.experiments["laps 1-2"].unknowns.items()}
    assert own["sprung mass"] == pytest.approx(TRUE.sprung, rel=0.02)
    assert own["accelerometer ahead"] == pytest.approx(0.3, abs=0.03)
    assert own["vertical acceleration delay"] == pytest.approx(-0.01, abs=1e-3)
    assert not [text for text in result.warnings if "contradicts" in text]


def test_each_sensor_is_shown_in_the_unit_of_its_column(result):
    run = next(iter(result.experiments.values()))
    roles = {"vertical acceleration": "vertical", "roll rate": "roll_rate", "travel RR": "travel_RR"}
    for sensor, role in roles.items():
        assert run.traces[sensor].logged_unit == run.laps.units[role]
        assert run.laps.channels[role].column.endswith(f"[{run.traces[sensor].shown_unit.name}]")


def test_the_car_and_the_study_are_written(folder, result):
    text = (folder / "out/model/car.jbeam").read_text()
    assert f"{result.values['front beamDampRebound']:.6g}" in text
    (run,) = tomllib.loads((folder / "out/study.toml").read_text())["experiment"]
    assert (run["rig"], run["laps"]) == ("lap", [1, 2])
    assert fitting.load_study(folder / "out/study.toml").experiments[0].data.samefile(folder / "full.ld")


def test_without_a_fast_channel_the_dampers_are_left_alone(slow_result):
    for name, one in slow_result.parameters.items():
        if "beamDamp" in name:
            assert (one.status, one.value) == ("not_determined", one.start)
            assert "at 100 Hz" in one.reason
    assert "beamDamp" not in slow_result.diff
    explained = slow_result.experiments["lap 2"].explained
    assert min(explained[f"travel {corner}"] for corner in ("FL", "FR", "RL", "RR")) > 0.98


def test_a_study_that_names_a_missing_lap_or_a_sensor_is_refused(folder):
    run = fitting.Experiment(name="x", rig="lap", data=folder / "full.ld", laps=[7])
    with pytest.raises(InputError, match="no lap 7"):
        fitting.fit(fitting.Study(experiment=[run]))
    run = run.model_copy(update={"sensors": [fitting.Sensor(name="z", kind="gyro")]})
    with pytest.raises(InputError, match="takes no sensor"):
        fitting.fit(fitting.Study(experiment=[run]))


def series(rate, values):
    return Series("", np.arange(len(values)) / rate, values, np.empty((0, 2)))


@pytest.mark.parametrize("rate", [100, 200, 1000])
def test_any_rate_gives_wheel_hop_and_its_speed(rate):
    turn = 2 * np.pi * 15
    hop = series(rate, np.sin(turn * np.arange(10 * rate) / rate))
    clock = Clock([(2, 8)], [hop])
    travel, speed = clock.sampled(hop, rate, 45, (0, 1))
    np.testing.assert_allclose(travel, np.sin(turn * clock.times), atol=1e-3)
    np.testing.assert_allclose(speed / turn, np.cos(turn * clock.times), atol=1e-3)


def test_a_band_keeps_levels_and_leaves_white_noise_white():
    noise = np.random.default_rng(0).normal(size=60_000)
    clock = Clock([(0, 299)], [series(RATE, noise)])
    rows = Band(clock, 6).rows(clock.spectrum(5 + noise[: len(clock.times)]))
    assert (rows.mean(), rows.var()) == pytest.approx((5, 1 / 6), rel=0.04)
    assert abs(np.corrcoef(rows[1:], rows[:-1])[0, 1]) < 0.03


def test_every_lap_of_a_long_log_is_used(folder):
    log = lap_log_of(fitting.Experiment(name="x", rig="lap", data=folder / "full.ld"), Messages())
    channels = {
        role: replace(one, series=series(one.rate, np.resize(one.series.values, round(900 * one.rate))))
        for role, one in log.channels.items()
    }
    laps = [Lap(at, 60 * at, 60 * at + 60, ((60 * at, 60 * at + 60),)) for at in range(15)]
    driving = Driving(replace(log, channels=channels), laps)
    assert (driving.laps, len(driving.clock.times)) == (laps, 900 * RATE)


def test_the_rigs_own_slopes_are_those_of_its_simulation(folder, result):
    with jax.enable_x64(True):
        problem = fitting.problem(folder / "out/study.toml")
        squares = problem.least_squares
        (part,), space, generator = squares.parts, squares.space, np.random.default_rng(0)
        scaled = space.scaled_start + generator.uniform(-0.2, 0.2, len(space))
        values, move = (
            space.to_values(scaled),
            space.derivatives(scaled) * generator.uniform(0.5, 1, len(space)),
        )

        def residuals(values):
            return part.residuals(list(values[:, None]), np.inf)[:, 0]

        expected = jax.jit(lambda *given: jax.jvp(residuals, given[:1], given[1:]))(values, move)
        table = part.linearized(values)
        (trial,) = problem.fitted
        given = trial.rig_values(space.by_name(values))
        held = np.hstack(list(trial.rig.linearized(given, []).values()))[0]  # as on held-back laps
    measured = np.hstack([block.measured for block in part.blocks])
    np.testing.assert_allclose(held - measured, table[0], atol=1e-10)
    for found, wanted in zip((table[0], move @ table[1:]), expected, strict=True):
        for own, simulated in zip(squares.split(found), squares.split(np.asarray(wanted)), strict=True):
            np.testing.assert_allclose(own, simulated, atol=1e-7 * np.abs(simulated).max())
