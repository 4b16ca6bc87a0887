"""The command on other systems, whose signs are mocked, and after mishaps."""

import logging
import os
import subprocess
import sys

import jax
import pytest
from ringing import write_study

from fitting import devices
from fitting.cli import backend, main
from fitting.cli.running import open_with
from fitting.experiments.trials import with_precision
from jaxbeam.errors import InputError

COMPILE = """
import jax
from fitting import Study
from fitting.cli.backend import start_backend
start_backend("cpu", Study())
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: 2 * x)(1.0)
"""


@pytest.mark.parametrize(
    "line",
    ["dyno a.csv --time a --time=b", "coastdown a.csv --mass 1 --mass 2", "fit a.toml --out a --out b"],
)
def test_a_flag_given_twice_is_refused(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert f"{line.split()[2]} is given 2 times" in capsys.readouterr().err


def test_a_second_force_is_refused_for_a_log_with_time(datasets, capsys):
    """A table may have one for each direction."""
    with pytest.raises(SystemExit, match="2"):
        main(["dyno", str(datasets / "damper" / "sweep.csv"), "--force", "3", "--force=2"])
    assert "--force once" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("platform", "asked", "used"),
    [("tpu", None, "float32"), ("tpu", "float64", "float64"), ("gpu", None, "float64")],
)
def test_the_default_on_a_tpu_is_float32(tmp_path, monkeypatch, platform, asked, used):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    assert with_precision(open_with(write_study(tmp_path), asked)).simulation.precision == used


def test_a_gpu_on_windows_needs_wsl2(monkeypatch):
    def none_found(platform):
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(InputError, match="WSL2"):
        patch.setattr(devices, "tune_cpu", lambda: None)
        patch.setattr(jax.config, "update", lambda *_: None)
        patch.setattr(jax, "devices", none_found)
        patch.setattr(sys, "platform", "win32")
        devices.prepare("gpu")


@pytest.fixture
def joined(monkeypatch):
    """What JAX is told in a Slurm step of four tasks."""
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda **settings: calls.append(settings))
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    return calls


def test_a_run_in_a_slurm_step_says_that_it_waits_and_can_go_alone(joined, monkeypatch, caplog):
    with caplog.at_level(logging.INFO, "fitting"):
        devices._join_hosts()
    assert "all 4 tasks" in caplog.text and "JAXBEAM_PROCESSES=1" in caplog.text
    monkeypatch.setenv("JAXBEAM_PROCESSES", "1")
    devices._join_hosts()
    assert len(joined) == 1


@pytest.mark.parametrize(
    ("visible", "each", "own"),
    [
        ("0", "1", [0]),
        ("3", "", [0]),
        ("0,1", "h100:2", [0, 1]),
        ("0,1,2,3", "", None),
        ("0,1,2,3", "1", None),
    ],
)
def test_a_task_uses_the_gpus_that_slurm_bound_to_it(joined, monkeypatch, visible, each, own):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setenv("SLURM_GPUS_PER_TASK", each)
    devices._join_hosts()
    assert joined[0].get("local_device_ids") == own


def test_a_damaged_cache_entry_is_written_afresh(tmp_path):
    def compile_once():
        environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", COMPILE], env=environment, capture_output=True, check=True
        )

    compile_once()
    (entry,) = tmp_path.glob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    assert b"Error reading" not in compile_once().stderr
    assert entry.stat().st_size > 20


def test_trimming_the_cache_drops_the_oldest_of_each_kind(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "_CACHE_BYTES", 25)
    kept = ["notes.txt", "jaxbeam_new.o", "jit_new-cache"]
    for age, name in enumerate(
        [*kept, "jaxbeam_old.o", "jaxbeam_old.7.partial", "jit_old-cache", "native-0"]
    ):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (100 - age, 100 - age))
    backend._trim(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == set(kept)
