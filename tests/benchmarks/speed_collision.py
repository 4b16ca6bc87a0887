"""The speed benchmark's row on collision: a sheet slides over a floor, so every node is in contact."""

import jax
import numpy as np
from speed_models import sheet_on_floor
from speed_timing import check, compiled, show

import jaxbeam

SPEED = 3.0  # m/s; enough that the search for near pairs runs again and again


def _sliding(side, steps):
    model = sheet_on_floor(side)
    state, nodes = jaxbeam.initial_state(model, velocity=np.array([SPEED, 0, 0])), 2 * side**2
    run = compiled(
        f"rollout, {nodes:,} nodes", lambda *start: jaxbeam.rollout(*start, steps)[0], model, state
    )
    end, sheet = run(), ~model.structure.fixed
    held = np.quantile(end.position[sheet, 2], 0.1) > 0 and np.median(end.velocity[sheet, 0]) < 0.9 * SPEED
    check("the floor holds and slows the sheet, and no list overflowed", held and end.candidates.demand <= 1)
    return nodes, run


def more_nodes(bench):
    jax.config.update("jax_enable_x64", True)
    steps = 400
    counts, runs = zip(*(_sliding(side, steps) for side in bench.size((16, 28, 50), (12, 16))), strict=True)
    timings = bench.in_turn(runs, rounds=3)
    for nodes, timing in zip(counts, timings, strict=True):
        show(f"{nodes:,} nodes, float64", timing.per(steps), "µs a step")
    growth = timings[-1].per(counts[-1]).wall / timings[0].per(counts[0]).wall
    bench.figure(f"time per node, {counts[-1]:,} nodes over {counts[0]:,} (1 is linear)", growth, at_most=1.2)
