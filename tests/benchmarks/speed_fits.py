"""The speed benchmark's rows that time whole processes."""

import json
import shutil
import tempfile
import tomllib
from difflib import SequenceMatcher
from importlib.util import find_spec
from pathlib import Path

from speed_charger_study import CHARGER, DAMPERS, TRUTH, require_charger
from speed_sides import current, release
from speed_timing import best, check, cores, show

HERE = Path(__file__).resolve().parent
DATASETS = HERE.parents[1] / "datasets"


def _fit(side, study, out, cache):
    """The timing of `jaxbeam fit`, and the values that it found."""
    shutil.rmtree(out, ignore_errors=True)
    timing, _ = side.python("-m", "fitting", "fit", study, "--out", out, JAX_COMPILATION_CACHE_DIR=cache)
    return timing, _fitted(out)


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
    side, old = current(bench), release(bench)
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), bench.size(2.0, 0.4)
        study, out = folder / "study.toml", folder / "out"
        side.python(HERE / "speed_charger_study.py", folder, seconds)
        print(f"  A {seconds:g} s sweep. Whole processes, with nothing cached.")
        rounds, widths = [], bench.size((1, 4), (4,))
        for number in range(bench.repeats):
            released, old_values = _fit(old, study, out, folder / f"old cache {number}")
            ours, values = _fit(side, study, out, folder / f"cache {number}")
            rivals = {lanes: side.python(HERE / "speed_differences.py", study, lanes) for lanes in widths}
            widths = (min(rivals, key=rivals.get),)  # later rounds run only SciPy's faster way
            rival, printed = rivals[widths[0]]
            rounds.append((ours, released, rival))
        _check_written_mod(out)
    found = json.loads(printed)
    for others in (old_values, found["values"]):
        _check_agreement(values, others, bench.size(1, 5))
    ours, released, rival = map(best, zip(*rounds, strict=True))
    show("jaxbeam fit", ours)
    show("the release", released)
    show(f"SciPy, {found['jacobians']} Jacobians, {widths[0]} column(s) a rollout", rival)
    bench.figure("the release's time over ours", released.wall / ours.wall, at_least=2.5)
    bench.figure("our peak memory", ours.memory, "GB", at_most=1)
    bench.figure("SciPy's time over ours", rival.wall / ours.wall, at_least=1.5)
    bench.figure("our worst error against the true values", _worst(values, TRUTH), "%", at_most=2)


def apply_and_inspect(bench):
    require_charger()
    side, old = current(bench), release(bench)
    with tempfile.TemporaryDirectory() as name:
        folder, rounds = Path(name), []
        damper, out = folder / "damper", folder / "out"
        side.python("-m", "fitting", "dyno", DATASETS / "damper-and-drag" / "dyno.csv", "--out", damper)
        front = "{ part = 'Camso_coilover_F_doublewishbone' }"
        commands = [
            (old, "simulate", CHARGER, "--duration", 2, "--out", folder / "released"),
            (side, "inspect", CHARGER, "--json"),
            (side, "apply", damper, CHARGER, "--beams", front, "--motion-ratio", 0.7, "--out", out),
        ]
        for number in range(bench.repeats):
            runs = [
                one.python("-m", "fitting", *words, JAX_COMPILATION_CACHE_DIR=folder / f"{words[0]} {number}")
                for one, *words in commands
            ]
            rounds.append([timing for timing, _ in runs])
        check("inspect gave four corners", len(json.loads(runs[1][1])["corners"]) == 4)
        _check_written_mod(out)
        tuned = json.loads(side.python("-m", "fitting", "inspect", out / "mod.zip", "--json")[1])
        check("mod.zip stands, and is stable", "corners" in tuned and tuned["stability"]["number"] < 1)
    released, *ours = map(best, zip(*rounds, strict=True))
    show("the release's simulate, nothing cached", released)
    for command, timing in zip(("inspect", "apply"), ours, strict=True):
        show(f"jaxbeam {command}, nothing cached", timing)
        bench.figure(f"{command}'s time over the release's simulate", timing.wall / released.wall, at_most=1)


def two_mass(bench):
    side, old = current(bench), release(bench)
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(DATASETS / "two-mass", Path(name, "rig"))
        study, log, out = folder / "study.toml", folder / "ring.csv", Path(name, "out")
        truth = tomllib.loads((folder / "truth.toml").read_text())
        log.write_text("".join(log.read_text().splitlines(keepends=True)[: bench.size(None, 600)]))
        rounds, rivals = [], []
        for number in range(bench.repeats):
            sides = old, old, side, side  # each side's second run finds the first's cache
            runs = [_fit(one, study, out, Path(name, f"{one.label} {number}")) for one in sides]
            rounds.append([timing for timing, _ in runs])
            if find_spec("mujoco"):
                rivals.append(side.python(HERE / "speed_mujoco.py", log, cores()))
    values = runs[-1][1]
    _check_agreement(values, runs[0][1], 1)
    old_cold, old_warm, cold, warm = map(best, zip(*rounds, strict=True))
    show("jaxbeam fit, nothing cached", cold)
    show("jaxbeam fit, second run", warm)
    show("the release, nothing cached", old_cold)
    show("the release, second run", old_warm)
    bench.figure("the release's time over ours", old_cold.wall / cold.wall, at_least=1.5)
    bench.figure("the release's time over our second run's", old_cold.wall / warm.wall, at_least=2)
    bench.figure("the release's second run over our second run", old_warm.wall / warm.wall)
    bench.figure("our worst error against the true values", _worst(values, truth), "%")
    if not rivals:
        print('  MuJoCo is not installed, and was not measured. Run pip install ".[bench]".')
        return
    _check_agreement(values, json.loads(rivals[0][1]), 1)
    rival = best(timing for timing, _ in rivals)
    show("MuJoCo, values only", rival)
    bench.figure("our time over MuJoCo's", cold.wall / rival.wall)
