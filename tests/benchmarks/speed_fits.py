"""The speed benchmark's rows that time whole processes."""

import json
import shutil
import tempfile
import tomllib
from difflib import SequenceMatcher
from pathlib import Path

from speed_charger_study import CHARGER, DAMPERS, TRUTH, require_charger
from speed_timing import check, cores, require, show, whole_process

HERE = Path(__file__).resolve().parent
DATASETS = HERE.parents[1] / "datasets"


def _jaxbeam(*arguments, out, cache):
    shutil.rmtree(out, ignore_errors=True)
    return whole_process("-m", "fitting", *arguments, "--out", out, JAX_COMPILATION_CACHE_DIR=cache)[0]


def _fitted(out):
    parameters = json.loads((out / "result.json").read_text())["parameters"]
    return {name: parameter["value"] for name, parameter in parameters.items()}


def _worst(values, reference):
    """The largest difference, in percent."""
    return 100 * max(abs(values[name] / value - 1) for name, value in reference.items())


def _check_agreement(ours, theirs, limit):
    worst = _worst(ours, theirs)
    check(f"the fitted values differ by at most {worst:.2g}% (limit {limit:g}%)", worst <= limit)


def _changed_lines(original, written):
    """Every line that one folder has and the other has not."""
    for file in (file for file in original.rglob("*") if file.is_file()):
        before, after = (
            path.read_bytes().split(b"\n") for path in (file, written / file.relative_to(original))
        )
        for kind, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
            if kind != "equal":
                yield from (line.decode() for line in before[i:j] + after[k:m])


def _check_written_mod(out):
    written = next((out / "model").rglob("suspension_F.jbeam")).parent
    rows = [f'["{first}","{second}"' for first, second in DAMPERS.values()]
    lines = list(_changed_lines(CHARGER, written))
    # The mod sets each axle's slow bump on a line of its own, above that axle's two rows.
    starts = (*rows, '{"beamSpring":0,"beamDamp":')
    only_dampers = all(line.strip().startswith(starts) and "beamDamp" in line for line in lines)
    check(f"only damper lines differ in the written mod ({len(lines) // 2} do)", lines and only_dampers)


def charger_fit(bench):
    require_charger()
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), bench.size(2.0, 0.4)
        study, out = folder / "study.toml", folder / "out"
        whole_process(HERE / "speed_charger_study.py", folder, seconds)
        print(f"  A {seconds:g} s sweep. One run each, whole process, with nothing cached.")
        ours = _jaxbeam("fit", study, out=out, cache=folder / "cache")
        show("jaxbeam fit", ours)
        values, rivals = _fitted(out), []
        _check_written_mod(out)
        for lanes in bench.size((1, 4), (4,)):
            timing, printed = whole_process(HERE / "speed_differences.py", study, lanes)
            found = json.loads(printed)
            _check_agreement(values, found["values"], bench.size(1, 5))
            show(f"SciPy, {found['jacobians']} Jacobians, {lanes} column(s) a rollout", timing)
            rivals.append(timing)
    bench.figure("the faster SciPy run's time over ours", min(rivals).wall / ours.wall, at_least=1.5)
    bench.figure("our worst error against the true values", _worst(values, TRUTH), "%", at_most=2)
    bench.figure("our time", ours.wall, "s", at_most=30)
    bench.figure("our peak memory", ours.memory, "GB", at_most=2)


def two_mass(bench):
    require("mujoco")
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(DATASETS / "two-mass", Path(name, "rig"))
        log, out, truth = folder / "ring.csv", Path(name, "out"), (folder / "truth.toml").read_text()
        log.write_text("".join(log.read_text().splitlines(keepends=True)[: bench.size(None, 600)]))
        rounds = []
        for number in range(bench.size(3, 1)):
            cache = Path(name, f"cache {number}")
            cold, warm = (_jaxbeam("fit", folder / "study.toml", out=out, cache=cache) for _ in range(2))
            theirs, printed = whole_process(HERE / "speed_mujoco.py", log, cores())
            values = _fitted(out)
            if not rounds:
                _check_agreement(values, json.loads(printed), 1)
            rounds.append((cold, warm, theirs))
    cold, warm, theirs = (min(timings) for timings in zip(*rounds, strict=True))
    show("jaxbeam fit, nothing cached", cold)
    show("jaxbeam fit, second run", warm)
    show("MuJoCo, values only", theirs)
    bench.figure("MuJoCo's time over our first run's", theirs.wall / cold.wall, at_least=3)
    bench.figure("MuJoCo's time over our second run's", theirs.wall / warm.wall)
    bench.figure("our worst error against the true values", _worst(values, tomllib.loads(truth)), "%")


def second_run(bench):
    car = DATASETS / "demo-car" / "car"
    command = bench.size(
        ("simulate", car, "--config", "track.pc", "--duration", 1),
        ("simulate", DATASETS / "two-mass" / "study.toml"),
    )
    with tempfile.TemporaryDirectory() as name:
        out, cache, runs = Path(name, "out"), Path(name, "cache"), []
        for _ in range(2):
            timing = _jaxbeam(*command, out=out, cache=cache)
            tables = [file.read_bytes() for file in sorted(out.glob("*.csv"))]
            runs.append((timing, tables, len(list(cache.glob("*-cache")))))
    (cold, first, stored), (warm, second, stored_after) = runs
    check("both runs write the same signals", first and first == second)
    show(f"jaxbeam simulate {command[1].parent.name}, nothing cached", cold)
    show("second run", warm)
    bench.figure("programs that the first run stored", stored, "", at_least=1)
    # One that compiles in about the time that is worth caching may be stored by either run.
    bench.figure("programs that the second run added", stored_after - stored, "")
    bench.figure("the first run's time over the second's", cold.wall / warm.wall, at_least=1)
