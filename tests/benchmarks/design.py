"""Design studies at full size. Name any of: optima, demos, targets, car, ride, rivals."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import jax
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from design_cases import quarter_car, tuned_mass_damper

import fitting
from fitting.design.plan import make_plan
from fitting.design.scenarios import Bench
from fitting.design.search import Search
from fitting.messages import Messages
from fitting.solvers.records import Options
from fitting.workflows.inspect import model_facts

DATASETS = Path(__file__).parents[2] / "datasets"
CHARGER = Path(__file__).parents[3] / "shared/vehicles/automation-charger"
RIVAL_CAP = 40  # times our own time to the target
SHARE_OF_GAIN = 0.95


def optima(folder):
    front = fitting.optimize(quarter_car(folder, duration=240)).design.front
    found = [point.parameters["damping"] for point in (front[0], front[-1])]
    for name, value, known in zip(("comfort", "tyre load"), found, (907, 2345), strict=True):
        print(f"quarter car, {name}: {value:g} N*s/m, {value / known - 1:+.1%} from {known}")
    study, expected = tuned_mass_damper(folder, tones=33)
    for name, value in fitting.optimize(study).values.items():
        print(f"tuned mass damper, {name}: {value:g}, {value / expected[name] - 1:+.1%} from Den Hartog's")


def whole_process(study, folder):
    """Runs the command with an empty compilation cache, and prints what it took and found."""
    command = [sys.executable, "-m", "fitting", "optimize", str(study), "--out", str(folder / "out")]
    with tempfile.TemporaryDirectory() as cache:
        began, settings = time.monotonic(), os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
        usage = os.wait4(subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL).pid, 0)[2]
    result = json.loads((folder / "out/result.json").read_text())
    print(
        f"{study.parent.name}: {result['status']} in {time.monotonic() - began:.0f} s "
        f"({usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e3:.0f} MB)"
    )
    for name, one in (result["objectives"] | result["constraints"]).items():
        unseen = [
            f"; {run}: {seen['start']:.4g} -> {seen['value']:.4g}" for run, seen in one["unseen"].items()
        ]
        print(f"  {name}: {one['start']:.4g} -> {one['value']:.4g} {one['unit']}{''.join(unseen)}")


def demos(folder):
    for case in ("damper-design", "wing-design", "crush-design"):
        whole_process(DATASETS / case / "study.toml", folder)


def targets(folder):
    """Each axle's ride frequency and damping ratio, then the worst corner as `inspect` reads the mod."""
    studies = {DATASETS / "demo-car/targets.toml": "track.pc"}
    if CHARGER.is_dir():
        lines = [f"model.path = {json.dumps(str(CHARGER))}"]
        for axle, frequency in (("front", 1.6), ("rear", 1.8)):
            for quantity, value in (("ride_frequency", frequency), ("damping_ratio", 0.35)):
                lines += ["[[target]]", f'quantity = "{quantity}"', f'axle = "{axle}"', f"value = {value}"]
            for key, value in (("beamSpring", 38400), ("beamDamp", 4608), ("beamDampRebound", 4608)):
                beams = f'{{ part = "*coilover_{axle[0].upper()}*", {key} = {value} }}'
                lines += ["[[parameter]]", f'name = "{axle} {key}"', f'key = "{key}"', f"beams = {beams}"]
        (folder / "charger").mkdir()
        (folder / "charger/study.toml").write_text("\n".join(lines))
        studies[folder / "charger/study.toml"] = None
    else:
        print(f"The Charger is left out: there is no {CHARGER}")
    for study, config in studies.items():
        whole_process(study, folder)
        wanted = json.loads((folder / "out/result.json").read_text())["targets"]
        corners = model_facts(fitting.ModelFile(path=folder / "out/mod.zip", config=config))["corners"]
        misses = [
            corner[key] / wanted[f"{'front' if name[0] == 'F' else 'rear'} {key}"]["wanted"] - 1
            for name, corner in corners.items()
            for key in ("ride_frequency", "damping_ratio")
        ]
        print(f"  the worst corner is off by {np.abs(misses).max():.2%}")


def car(folder):
    whole_process(DATASETS / "demo-car/design.toml", folder)


def ride(folder):
    """Springs and dampers together. The written mod is then driven, and its travel read at every step."""
    path = DATASETS / "demo-car/ride.toml"
    whole_process(path, folder)
    study = fitting.load_study(path)
    written = {
        "model": study.model.model_copy(update={"path": folder / "out/mod.zip"}),
        "experiments": [study.experiments[0].model_copy(update={"rate": 1 / study.simulation.step})],
    }
    plain = study.model_copy(update=written | {"parameters": [], "objectives": [], "constraints": []})
    traces = fitting.simulate(plain).experiments["road"].traces
    for limit in study.constraints:
        reached = getattr(np, limit.measure)(traces[limit.sensor].after)
        print(f"  the written mod's {limit.name}: {1e3 * reached:.3f} mm")
        assert (limit.min or -np.inf) <= reached <= (limit.max or np.inf), f"{limit.name} is passed"


class Stopped(Exception):
    pass


class Race:
    """The crush box as the rivals see it: the same simulator, in batches of lanes, with a clock on it."""

    def __init__(self, plan, wide, target, cap):
        self.narrow, self.wide, self.space = plan.checker.bench, wide, wide.space
        self.limit, self.target, self.cap = plan.study.constraints[0].max, target, cap
        self.best, self.runs, self.began = np.inf, 0, time.process_time()

    def __call__(self, points, softness=0.0):
        """The smooth and the exact peak and intrusion, as shares of the target and the limit."""
        tables = (self.wide if points.shape[1] > 1 else self.narrow).measure(points, softness)
        soft, exact = (table[:, 0] / [[self.target], [self.limit]] for table in tables)
        self.best = min(self.best, self.target * exact[0, exact[1] <= 1].min(initial=np.inf))
        self.runs, self.seconds = self.runs + points.shape[1], time.process_time() - self.began
        if self.best <= self.target or self.seconds > self.cap:
            raise Stopped
        return soft, exact


def finite_differences(race, softness):
    """SLSQP, with one batch of differences serving both the objective and the constraint."""
    from scipy.optimize import Bounds, minimize

    known = {}

    def at(x, slopes):
        if (key := (x.tobytes(), slopes)) not in known:
            steps = 1e-6 * np.eye(len(x), len(x) + 1, 1) if slopes else 0.0
            soft, exact = race(x[:, None] + steps, softness)
            both = np.stack([soft[0] if softness else exact[0], 0.999 - exact[1]])
            known[key] = (both[:, 1:] - both[:, :1]) / 1e-6 if slopes else both[:, 0]
        return known[key]

    # SLSQP starts from a unit Hessian, which suits an objective of this size.
    size = 30.0
    minimize(
        lambda x: size * at(x, False)[0],
        race.space.scaled_start,
        jac=lambda x: size * at(x, True)[0],
        bounds=Bounds(race.space.scaled_lower, race.space.scaled_upper),
        constraints={"type": "ineq", "fun": lambda x: at(x, False)[1], "jac": lambda x: at(x, True)[1]},
        method="SLSQP",
        options={"maxiter": 10_000, "ftol": 1e-12},
    )


def evolution(race, diagonal):
    import cma

    bounds = [list(race.space.scaled_lower), list(race.space.scaled_upper)]
    options = {"bounds": bounds, "popsize": 32, "seed": 1, "verbose": -9, "CMA_diagonal": diagonal}
    strategy = cma.CMAEvolutionStrategy(race.space.scaled_start, 0.2, options)
    while True:
        population = strategy.ask()
        peak, intrusion = np.nan_to_num(race(np.array(population).T)[1], nan=1e3)
        strategy.tell(population, list(peak + 3 * np.maximum(intrusion - 1, 0)))


def rivals(_):
    """CPU seconds to a feasible design with most of our final gain. Compiling is left out for all."""
    plan = make_plan(fitting.load_study(DATASETS / "crush-design/study.toml"), Messages(), needs_front=False)
    checker, path = plan.checker, []

    def note(progress):
        if not checker.merit.broken(search.best_table).any():
            path.append((time.process_time() - began, progress.loss))

    for options in (Options(iterations=4), Options(on_progress=note)):  # the first pass compiles
        starts, began = plan.starts(checker.bench.space.scaled_start), time.process_time()
        search = Search(checker.bench, checker.merit, checker.guard, starts, plan.weights(), options)
        search.run()
    start, final = plan.start.values[0], path[-1][1]
    target = start - SHARE_OF_GAIN * (start - final)
    ours = next(seconds for seconds, peak in path if peak <= target)
    print(
        f"{len(starts)} variables, from {start:.1f} m/s^2; ours ends at {final:.1f} after {path[-1][0]:.1f} s"
    )
    print(f"to {target:.1f} m/s^2: ours {ours:.2f} s; rivals are capped at {RIVAL_CAP} times that")
    wide = Bench(checker.bench.scenarios, checker.bench.criteria, checker.bench.space, 32)
    wide.measure(starts)
    for name, rival, setting in (
        ("SciPy SLSQP, differences of the peak", finite_differences, 0.0),
        ("SciPy SLSQP, differences of our smooth peak", finite_differences, 0.07),
        ("CMA-ES", evolution, False),
        ("CMA-ES, diagonal", evolution, True),
    ):
        race = Race(plan, wide, target, RIVAL_CAP * ours)
        with suppress(Stopped):
            rival(race, setting)
        verdict = "reached it" if race.best <= target else f"stopped at {race.best:.1f} m/s^2"
        print(f"  {name}: {verdict} after {race.runs} runs and {race.seconds / ours:.1f} times our time")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    parts = {part.__name__: part for part in (optima, demos, targets, car, ride, rivals)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
