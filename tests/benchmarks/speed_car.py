"""The speed benchmark's work on the Charger, dropped 5 cm onto the ground with every term on, in float64."""

import warnings
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from speed_charger_study import CHARGER, require_charger
from speed_lattice import with_beams
from speed_models import STANDARD, TENFOLD
from speed_timing import check, compiled, peak_memory, show, timed

import jaxbeam

STEPS_PER_SECOND = 2000
EVERY = 10  # steps between samples
DROP = 0.05  # m
AS_SHIPPED = np.ones(8)


def _dropped_charger():
    require_charger()
    jax.config.update("jax_enable_x64", True)
    with warnings.catch_warnings(action="ignore"):  # it lacks a stock horn
        model = jaxbeam.load(CHARGER)
    structure, position = model.structure, np.array(model.params.nodes.position)
    position[:, 2] += DROP - position[structure.touches_ground, 2].min()
    terms = [name for name, term in vars(model.params).items() if term is not None]
    print(f"  {structure} with {', '.join(terms[3:])}")
    return model, jaxbeam.initial_state(model, position=position)


def _with_dampers(model, factors):
    """Eight factors: slow and fast, bump and rebound, on the bounded beams of the front and the rear half."""
    beams, rows = model.params.beams, model.structure.beams.rows("bounded")
    along = model.params.nodes.position[:, 1]
    in_front = along[model.structure.edge_nodes[rows, 0]] < along.mean()
    bump, *others = jnp.where(in_front, factors[:4, None], factors[4:, None])
    names = "damp_rebound", "damp_fast", "damp_rebound_fast"
    scaled = {name: factor * getattr(beams.bounded, name) for name, factor in zip(names, others, strict=True)}
    return with_beams(
        model, damp=beams.damp.at[rows].multiply(bump), bounded=replace(beams.bounded, **scaled)
    )


def _mean_height(model, state):
    return state.position[:, 2].mean()


def _heights(model, state, seconds):
    return jaxbeam.rollout(model, state, round(seconds * STEPS_PER_SECOND), _mean_height, every=EVERY)[1]


def _bounce(seconds, factors, model, state):
    return _heights(_with_dampers(model, factors), state, seconds).var()


def works(steps):
    seconds, start = steps / STEPS_PER_SECOND, _dropped_charger()

    def heights(factors, model, state):
        return _heights(_with_dampers(model, factors), state, seconds)

    functions = {
        "rollout": heights,
        "eight Jacobian columns": jax.jacfwd(heights),
        "gradient": jax.grad(partial(_bounce, seconds)),
    }
    return {work: compiled(work, function, AS_SHIPPED, *start) for work, function in functions.items()}


def _jacobian_compile_time(label, change, model, state):
    def samples(factors, model, state):
        return _heights(change(model, factors), state, 2.0)

    jax.clear_caches()
    timing, _ = timed(lambda: jax.jit(jax.jacfwd(samples)).lower(AS_SHIPPED, model, state).compile())
    show(f"trace and compile 8 columns, {label}", timing)
    return timing.wall


def compile_time(bench):
    def with_eighths(model, factors):
        damp = model.params.beams.damp
        return with_beams(model, damp=damp * factors[np.arange(len(damp)) * 8 // len(damp)])

    models = STANDARD.load(), TENFOLD.load()
    small, large = (
        _jacobian_compile_time(
            f"{len(model.structure.beam_names):,} beams", with_eighths, model, jaxbeam.initial_state(model)
        )
        for model in models
    )
    bench.figure("compile time for ten times the lattice (aim: near 1)", large / small)
    car = _jacobian_compile_time("the Charger", _with_dampers, *_dropped_charger())
    bench.figure("compile time of a car's Jacobian", car, "s", at_most=10)


def long_gradient(bench):
    seconds = bench.size(60.0, 0.2)
    gradient = jax.grad(partial(_bounce, seconds))
    timing, slopes = timed(
        compiled(f"gradient over {seconds:g} s", gradient, AS_SHIPPED, *_dropped_charger())
    )
    show("gradient", timing)
    bench.figure("peak memory of the whole process", peak_memory(), "GB", at_most=2)
    check("the gradient is finite and not zero", np.isfinite(slopes).all() and np.any(slopes))
