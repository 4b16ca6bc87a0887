"""The speed benchmark's rows that time compiled rollouts and derivatives, against the release and Warp."""

import numpy as np
from speed_charger_study import require_charger
from speed_models import STANDARD, TENFOLD, check_gradients, check_velocities
from speed_sides import current, in_processes, plain, release
from speed_timing import check, check_same, require, show

CAR, LATTICE, WARP = "speed_car.works", "speed_lattice.works", "speed_warp.works"
PER_LANE = "µs a step and lane"
LANES = 16


def _car_against_release(bench, side, steps):
    """Each work's timing on that side and on the release, once their results agree."""
    require_charger()
    (ours, results), (theirs, expected) = in_processes(
        bench, (side, CAR, steps), (release(bench), CAR, steps)
    )
    for work in ours:
        check_same(f"the Charger's results, {work},", results[work], expected[work], 1e-6)
        show(f"{work}, {side.label}", ours[work].per(steps), "µs a step")
        show(f"{work}, the release", theirs[work].per(steps), "µs a step")
    return {work: (ours[work], theirs[work]) for work in ours}


def charger(bench):
    targets = {"rollout": 3, "eight Jacobian columns": 3.5, "gradient": 3}
    for work, (ours, theirs) in _car_against_release(bench, current(bench), bench.size(2000, 200)).items():
        bench.figure(
            f"the release's CPU time over ours, {work}", theirs.cpu / ours.cpu, at_least=targets[work]
        )
        bench.figure("the same in wall time", theirs.wall / ours.wall)


def _check_lattice(ours, theirs):
    check_velocities(ours["rollout"], theirs["rollout"])
    check_gradients(ours["gradient"], theirs["gradient"])


def plain_lowering(bench):
    def compare(label, ours, theirs):
        bench.figure(f"time over the release's, {label}", ours.wall / theirs.wall, at_most=1.3)
        bench.figure("the same in CPU time", ours.cpu / theirs.cpu)

    job = LATTICE, STANDARD, 1, bench.size(1000, 40)
    (ours, results), (theirs, expected) = in_processes(bench, (plain(bench), *job), (release(bench), *job))
    _check_lattice(results, expected)
    for work in ours:
        compare(f"lattice, {work}", ours[work], theirs[work])
    for work, timings in _car_against_release(bench, plain(bench), bench.size(600, 200)).items():
        compare(f"Charger, {work}", *timings)


def one_lane(bench):
    require("warp")
    side, steps = current(bench), bench.size(2000, 100)
    (ours, results), (theirs, expected) = in_processes(
        bench, *((side, works, STANDARD, 1, steps) for works in (LATTICE, WARP))
    )
    _check_lattice(results, expected)
    for work, target in (("rollout", 0.6), ("gradient", 0.8)):
        show(f"{work}, jaxbeam", ours[work].per(steps), "µs a step")
        show(f"{work}, Warp as one graph", theirs[work].per(steps), "µs a step")
        bench.figure(f"our time over Warp's, {work}", ours[work].wall / theirs[work].wall, at_most=target)
        bench.figure("the same in CPU time", ours[work].cpu / theirs[work].cpu)


def many_lanes(bench):
    require("warp")
    side, steps = current(bench), bench.size(200, 40)
    jobs = (LATTICE, LANES), (WARP, LANES), (WARP, 1)
    (lanes, results), (together, expected), (alone, _) = in_processes(
        bench, *((side, works, STANDARD, count, steps) for works, count in jobs)
    )
    _check_lattice(results, expected)
    for work, target in (("rollout", 4), ("gradient", None)):
        ours, theirs = lanes[work].per(LANES), min(together[work].per(LANES), alone[work])
        show(f"{work}, jaxbeam", ours.per(steps), PER_LANE)
        show(f"{work}, Warp, lanes together or singly", theirs.per(steps), PER_LANE)
        bench.figure(f"throughput per CPU second over Warp's, {work}", theirs.cpu / ours.cpu, at_least=target)
        bench.figure("the same in wall time (Warp runs on one core)", theirs.wall / ours.wall)


def ten_times(bench):
    steps = bench.size(400, 20)
    sizes = (STANDARD, steps), (TENFOLD, steps), (STANDARD, 10 * steps)
    measured = in_processes(
        bench, *((current(bench), LATTICE, lattice, 1, count) for lattice, count in sizes)
    )
    check(
        "results are finite", all(np.isfinite(one).all() for _, all_of in measured for one in all_of.values())
    )
    for work in ("rollout", "gradient"):
        timings = [by_work[work] for by_work, _ in measured]
        for (lattice, count), timing in zip(sizes, timings, strict=True):
            show(f"{work}, {len(lattice.beams):,} beams x {count:,} steps", timing.per(count), "µs a step")
        for name, timing in zip(("beams", "steps"), timings[1:], strict=True):
            bench.figure(f"time for ten times the {name}, {work}", timing.wall / timings[0].wall, at_most=12)
