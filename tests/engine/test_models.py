"""Whole models: the two lowerings against each other, and JAX's transforms on both."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose
from specimens import box, in_space, on_earth, parts

import jaxbeam
from jaxbeam.engine import engine_name

BEAM_KEYS = [
    {},
    {"dampCutoffHz": 300},
    {"beamType": "|BOUNDED", "beamDampVelocitySplit": 0.1, "beamDampFast": 5, "shortBoundRange": 0.001},
    {"beamType": "|SUPPORT", "beamPrecompression": 1.01},
    {"beamType": "|LBEAM", "id3:": "crate0"},
    {"beamType": "|PRESSURED", "surface": 1e-3, "pressurePSI": 20},
]


def random_model(seed, dtype):
    """A pressurised crate that lands askew, with loose nodes on random beams that yield and break."""
    random = np.random.default_rng(seed)
    skin = {"pressureGroup": "crate", "pressurePSI": 2, "liftCoef": 50}
    crate = box("crate", (0, 0, 0.2), (0.4, 0.4, 0.4), skin=skin)
    count = random.integers(3, 12)
    nodes = [
        [f"n{n}", *random.uniform(0, 0.6, 3), {"nodeWeight": 2, "selfCollision": True}] for n in range(count)
    ]
    kinds, beams = random.permutation(len(BEAM_KEYS))[:3], []
    for _ in range(random.integers(5, 40)):
        limits = {"beamDeform": random.uniform(50, 500), "beamStrength": random.uniform(150, 2000)}
        keys = {
            "beamSpring": random.uniform(1e4, 1e5),
            "beamDamp": 20,
            **limits,
            **BEAM_KEYS[random.choice(kinds)],
        }
        beams.append([f"crate{random.integers(1, 8)}", f"n{random.integers(count)}", keys])
    model = on_earth(parts(crate, nodes=nodes, beams=beams), dtype=dtype, wind=(5, 0, 0))
    return model, random.normal(size=(8 + count, 3)) - (0, 0, 1)


def scaled(model, factors):
    """Two factors, each perhaps with lanes: on the springs and on the dampers."""
    beams, factors = model.params.beams, factors.astype(model.params.beams.damp.dtype)
    spring, damp = jnp.multiply.outer(beams.spring, factors[0]), jnp.multiply.outer(beams.damp, factors[1])
    return replace(model, params=replace(model.params, beams=replace(beams, spring=spring, damp=damp)))


def final_velocity(model, velocity, factors, steps=40):
    model = scaled(model, factors)
    return jaxbeam.rollout(model, jaxbeam.initial_state(model, velocity=velocity), steps)[0].velocity


@pytest.mark.parametrize(("seed", "dtype"), [(0, np.float64), (1, np.float32)])
def test_the_lowerings_agree_on_random_models(on_both, seed, dtype):
    model, velocity = random_model(seed, dtype)

    def work():
        def run(factors):
            return final_velocity(model, velocity, factors)

        def everything(factors):
            return run(factors), jax.jacfwd(run)(factors), jax.grad(lambda x: (run(x) ** 2).sum())(factors)

        lowered = jax.jit(everything).lower(np.ones(2, dtype))
        return lowered.as_text().count("@jaxbeam_"), lowered.compile()(np.ones(2, dtype))

    (plain_calls, plain), (native_calls, native) = on_both(work)
    assert plain_calls == 0 < native_calls
    for one, other in zip(plain, native, strict=True):
        assert one.dtype == other.dtype == dtype
        assert_allclose(one, other, rtol=0, atol=(1e-9 if dtype == np.float64 else 5e-3) * np.abs(one).max())


def wobbling(dtype=np.float64):
    """A function from the two factors of `scaled` to one number, or one for each lane."""
    model = in_space(parts(box("crate", (0, 0, 0), beam={"beamDeform": 300})), dtype=dtype)
    velocity = np.random.default_rng(0).normal(size=(8, 3))
    return lambda factors: (final_velocity(model, velocity, factors, 20) ** 2).sum(axis=(0, 1))


POINTS = np.random.default_rng(0).uniform(0.7, 1.3, (2, 6))


@pytest.fixture(scope="module")
def one_by_one():
    energy = jax.jit(wobbling())
    return np.array([energy(point) for point in POINTS.T])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_hessian_matches_differences_of_the_gradient(engine, dtype):
    gradient, point = jax.jit(jax.grad(wobbling())), POINTS[:, 0]
    expected = [(gradient(point + nudge) - gradient(point - nudge)) / 2e-7 for nudge in 1e-7 * np.eye(2)]
    found = jax.jit(jax.hessian(wobbling(dtype)))(point.astype(dtype))
    assert_allclose(found, expected, atol=(1e-5 if dtype == np.float64 else 1e-2) * np.abs(found).max())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_nested_vmap_over_lanes_equals_separate_runs(engine, dtype, one_by_one):
    nested = jax.jit(jax.vmap(jax.vmap(jax.checkpoint(wobbling(dtype)), 1), 1))
    found = nested(np.stack([POINTS.reshape(2, 3, 2), POINTS[:, ::-1].reshape(2, 3, 2)], 1).astype(dtype))
    assert_allclose(found.reshape(2, 6), [one_by_one, one_by_one[::-1]], rtol=1e4 * np.finfo(dtype).eps)


def in_another_process(program, *arguments, **environment):
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    start = "import jax, sys, numpy as np; jax.config.update('jax_enable_x64', True)\n"
    command = [sys.executable, "-c", start + program, *map(str, arguments)]
    ended = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths} | environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return ended


def test_an_export_runs_in_a_process_without_jaxbeam(monkeypatch, tmp_path, one_by_one):
    monkeypatch.setenv("JAXBEAM_ENGINE", "native")
    (tmp_path / "exported").write_bytes(jax.export.export(jax.jit(wobbling()))(POINTS).serialize())
    program = "print(*jax.export.deserialize(open(sys.argv[1], 'rb').read()).call(np.load(sys.argv[2])))"
    np.save(tmp_path / "points.npy", POINTS)
    printed = in_another_process(program, tmp_path / "exported", tmp_path / "points.npy").stdout
    assert_allclose(np.array(printed.split(), float), one_by_one, rtol=1e-10)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_accelerators_get_no_scatter_and_no_native_call(monkeypatch, platform):
    monkeypatch.setenv("JAXBEAM_ENGINE", "native")
    loose = {
        "nodes": [["mast", 0, 0, 2]],
        "beams": [[f"crate{n + 1}", "mast", keys] for n, keys in enumerate(BEAM_KEYS)],
    }
    crate = box(
        "crate", (0, 0, 1), beam={"beamStrength": 1e4, "breakGroup": "all"}, skin={"pressureGroup": "crate"}
    )
    with jax.enable_x64(False):
        model = on_earth(parts(crate, loose))

        def height(model):
            return jaxbeam.rollout(model, jaxbeam.initial_state(model), 3)[0].position.sum()

        text = (
            jax.jit(jax.value_and_grad(height)).trace(model).lower(lowering_platforms=(platform,)).as_text()
        )
    assert "gather" in text
    assert not [word for word in ("scatter", "custom_call") if word in text]


def sharded_three_ways():
    energy, mesh = wobbling(), Mesh(np.array(jax.devices()), ("lanes",))
    split = jax.shard_map(energy, mesh=mesh, in_specs=P(None, "lanes"), out_specs=P("lanes"))
    gradients = [jax.jit(jax.grad(lambda x, f=f: f(x).sum()))(POINTS) for f in (energy, split)]
    assert_allclose(*gradients, rtol=1e-9)
    columns = jax.shard_map(jax.jacfwd(energy), mesh=mesh, in_specs=P("lanes"), out_specs=P("lanes"))
    assert ("gather" in jax.jit(columns).lower(np.ones(4)).as_text()) == (engine_name() == "plain")
    placed = jax.device_put(POINTS, NamedSharding(mesh, P(None, "lanes")))
    return np.ravel([jax.jit(split)(POINTS), jax.jit(energy)(placed)])


def test_lanes_can_be_sharded_over_devices(engine, one_by_one):
    program = "jax.config.update('jax_num_cpu_devices', 2)\n"
    program += "import test_models; print(*test_models.sharded_three_ways())"
    assert_allclose(
        np.array(in_another_process(program).stdout.split(), float), np.tile(one_by_one, 2), rtol=1e-10
    )


def test_a_second_process_takes_programs_and_object_code_from_the_cache(tmp_path, one_by_one):
    program = "import test_models as t; print(*jax.jit(t.wobbling())(t.POINTS))"
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}

    def run():
        printed = in_another_process(program, JAXBEAM_ENGINE="native", **settings).stdout
        assert_allclose(np.array(printed.split(), float), one_by_one, rtol=1e-10)
        return {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}

    first = run()
    damaged = next(file for file in first if file.suffix == ".o")
    damaged.write_bytes(damaged.read_bytes()[:-100])
    second = run()
    assert any(file.name.endswith("-cache") for file in first)
    assert [file for file in second if second[file] != first.get(file)] == [damaged]


FALLING_BACK = """
import test_models as t
from jaxbeam.engine import engine_name
from jaxbeam.engine.native import check
check._TRIAL = ('-c', sys.argv[1])
print(*jax.jit(t.wobbling())(t.POINTS), engine_name())
"""


@pytest.mark.parametrize(
    ("trial", "said"),
    [
        ("import ctypes; ctypes.string_at(8)", "ended with status"),
        ("import runpy, jaxbeam.engine.native.sweep as s; s._BINARY['mul'] = 'fadd'; {run}", "wrong answer"),
        ("import runpy, jaxbeam.engine.native.frame as f; f._EXECUTE = 7; {run}", "call frame has changed"),
    ],
)
def test_a_failed_check_is_survived_and_said_once(tmp_path, one_by_one, trial, said):
    trial = trial.format(run="runpy.run_module('jaxbeam.engine.native.trial', run_name='__main__')")
    ended = in_another_process(
        FALLING_BACK, trial, JAXBEAM_ENGINE="native", XDG_CACHE_HOME=str(tmp_path), HOME=str(tmp_path)
    )
    *values, engine = ended.stdout.split()
    assert_allclose(np.array(values, float), one_by_one, rtol=1e-10)
    assert (engine, ended.stderr.count("Native loops are off")) == ("plain", 1)
    assert said in ended.stderr


def test_llvmlite_is_imported_only_when_used():
    program = "import test_models as t; t.wobbling()(t.POINTS); print('llvmlite' in sys.modules)"
    assert in_another_process(program, JAXBEAM_ENGINE="plain").stdout.strip() == "False"


def test_an_unknown_engine_is_refused(monkeypatch):
    monkeypatch.setenv("JAXBEAM_ENGINE", "fast")
    with pytest.raises(jaxbeam.InputError, match="JAXBEAM_ENGINE is 'fast'"):
        wobbling()
