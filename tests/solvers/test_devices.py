import json
import os
import runpy
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
import pytest
from two_mass_study import TRUTH, write_study

from fitting import devices
from fitting.experiments.least_squares import least_squares
from fitting.experiments.loading import open_study
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from fitting.solvers.jacobians import Linearizer
from jaxbeam.errors import InputError

PROGRAM = Path(__file__).with_name("sharded_fit.py")


@contextmanager
def processes(commands, cpu_devices=1):
    """Starts each command, joined to the others over loopback if there are several."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    shared |= {"JAX_NUM_CPU_DEVICES": str(cpu_devices), "JAX_PLATFORMS": "cpu"}
    started = []
    try:
        for index, command in enumerate(commands):
            joined = {
                "JAXBEAM_COORDINATOR": address,
                "JAXBEAM_PROCESSES": str(len(commands)),
                "JAXBEAM_PROCESS_ID": str(index),
            }
            environment = shared | (joined if len(commands) > 1 else {})
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen([sys.executable, *map(str, command)], env=environment, **pipes))
        yield started
    finally:
        for process in started:
            process.kill()
            process.communicate()


def finished(process):
    output, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors
    return output


@pytest.fixture(scope="module")
def alone():
    return runpy.run_path(str(PROGRAM))["outcome"]()


@pytest.mark.parametrize(("hosts", "cpu_devices"), [(1, 3), (2, 2)])
def test_several_devices_and_hosts_give_the_result_of_one(alone, hosts, cpu_devices, tmp_path):
    files = [tmp_path / f"{index}.json" for index in range(hosts)]
    with processes([[PROGRAM, file] for file in files], cpu_devices) as started:
        for process in started:
            finished(process)
    for index, file in enumerate(files):
        outcome = json.loads(file.read_text())
        np.testing.assert_allclose(outcome["values"], alone["values"], rtol=1e-9)
        assert outcome["lanes"] == alone["lanes"] == [25, 49, 81, 121, 169]
        assert outcome["busy"] >= cpu_devices and outcome["writer"] == (index == 0)


def test_half_given_host_settings_are_refused(monkeypatch):
    monkeypatch.setenv("JAXBEAM_PROCESSES", "2")
    jax.devices()
    with pytest.raises(InputError, match="JAXBEAM_COORDINATOR"):
        devices.prepare()


def test_matrix_products_keep_full_precision():
    program = devices.DeviceGroup(lambda a: a @ a, [0]).program
    assert "HIGHEST" in program.lower(np.ones((2, 2), np.float32)).as_text()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_fit_iteration_lowers_for_accelerators(platform, tmp_path):
    with jax.enable_x64(False):
        built = Problem(open_study(write_study(tmp_path, duration=1)), Messages())
        parameters, trials = built.parameters, built.trials
        problem = least_squares(trials, parameters.free)
        (program,) = Linearizer(problem).programs
        task = program.task(program.groups[0], problem.space.scaled_start[:, None], np.inf)
        lowered = jax.export.export(program.devices.program, platforms=[platform])(*task)
    assert lowered.platforms == (platform,) and lowered.out_avals[0].shape == (1 + 4, 2 * 501, 1)
    assert "f64" not in lowered.mlir_module()


def test_two_hosts_fit_a_study_with_one_writer_and_resume_after_losing_one(tmp_path):
    study = write_study(tmp_path, duration=8, rate=100)
    commands = [["-m", "fitting", "fit", study, "--out", tmp_path / "out", "--resume"]] * 2
    with processes(commands) as (first, second):
        while not list((tmp_path / "out").glob("*checkpoint*")):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.005)
        second.kill()
        errors = first.communicate(timeout=120)[1]
    assert first.returncode == 1 and "--resume" in errors and "Traceback" not in errors
    assert not (tmp_path / "out" / "result.json").exists()
    with processes(commands) as started:
        writer, other = map(finished, started)
    assert "Resumed" in writer and "k1" not in other
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert {name: one["value"] for name, one in result["parameters"].items()} == pytest.approx(TRUTH, rel=0.1)
