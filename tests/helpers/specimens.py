"""Small models for the physics tests. Compiling costs most, so one model holds many specimens."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jaxbeam
from jaxbeam.sensors import beam_tension
from jaxbeam.stepper import Stepper

STEP, GRAVITY, ATMOSPHERE, PSI = 0.0005, 9.81, 101325.0, 6894.757
FIXED = {"fixed": True}
HEADERS = {
    "nodes": ["id", "posX", "posY", "posZ"],
    "beams": ["id1:", "id2:"],
    "hydros": ["id1:", "id2:"],
    "thrusters": ["id1:", "id2:"],
    "triangles": ["id1:", "id2:", "id3:"],
    "quads": ["id1:", "id2:", "id3:", "id4:"],
    "torsionbars": ["id1:", "id2:", "id3:", "id4:"],
    "torsionHydros": ["id1:", "id2:", "id3:", "id4:"],
    "slidenodes": ["id:", "railName"],
    "variables": ["name", "type", "unit", "category", "default", "min", "max", "title", "description"],
}
_FACES = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)


def parts(*pieces, **sections):
    """One main part from pieces, each a dict of sections that holds rows without their header."""
    part = {"slotType": "main"}
    for piece in (*pieces, sections):
        for section, rows in piece.items():
            if section == "rails":
                part.setdefault(section, {}).update(rows)
            else:
                part.setdefault(section, [HEADERS[section]]).extend(rows)
    return {"specimen": part}


def on_earth(source, objects=None, dtype=None, **settings):
    return jaxbeam.load(source, objects=objects, dtype=dtype, settings=jaxbeam.Settings(**settings))


def in_space(source, **settings):
    return on_earth(source, **{"gravity": 0, "ground": None, **settings})


def with_world(model, **values):
    """The model in other surroundings, which needs no new compilation."""
    world = replace(model.params.world, **{key: np.asarray(value, float) for key, value in values.items()})
    return replace(model, params=replace(model.params, world=world))


def box(name, centre, size=(1, 1, 1), node=None, beam=None, skin=None):
    """Eight nodes of 1 kg, fully braced. With `skin`, its faces are triangles that face outwards."""
    names = [f"{name}{corner}" for corner in range(8)]
    places = np.array(centre) + np.array(size) * list(product((-0.5, 0.5), repeat=3))
    node, beam = {"nodeWeight": 1, **(node or {})}, {"beamSpring": 3e5, "beamDamp": 80, **(beam or {})}
    halves = [half for a, b, c, d in _FACES for half in ((a, b, c), (c, d, a))]
    return {
        "nodes": [[own, *place, node] for own, place in zip(names, places.tolist(), strict=True)],
        "beams": [[*pair, beam] for pair in combinations(names, 2)],
        "triangles": [] if skin is None else [[*(names[i] for i in half), skin] for half in halves],
    }


def plate(name, centre, pitch=0.0, node=FIXED, **keys):
    """A triangle of 2 m² around `centre`. It faces up, with its -Y end raised by `pitch`."""
    outline = np.array([(-1, 2 / 3), (0, -4 / 3), (1, 2 / 3)])
    places = centre + outline @ np.array([(1, 0, 0), (0, np.cos(pitch), -np.sin(pitch))])
    names = [f"{name}{corner}" for corner in range(3)]
    return {
        "nodes": [[own, *place, node] for own, place in zip(names, places.tolist(), strict=True)],
        "triangles": [[*names, keys]],
    }


def upright(name, x, tip=None, z=0, section="beams", **keys):
    """A beam of 1 m, from a fixed node up to the node `name`."""
    return {
        "nodes": [[f"{name} base", x, 0, z, FIXED], [name, x, 0, z + 1, {"nodeWeight": 100, **(tip or {})}]],
        section: [[f"{name} base", name, {"name": name, **keys}]],
    }


def bench(specimens, **settings):
    """One upright beam for each set of keys."""
    pieces = (upright(name, x, **keys) for x, (name, keys) in enumerate(specimens.items()))
    return in_space(parts(*pieces), **settings)


def rows_of(model, *names):
    return [model.structure.node_names.index(name) for name in names]


def corners(name, count=8):
    return [f"{name}{corner}" for corner in range(count)]


def per_node(model, vectors):
    """(nodes, 3), zero but for the named nodes."""
    result = np.zeros((len(model.structure.node_names), 3))
    result[rows_of(model, *vectors)] = np.reshape(list(vectors.values()), (-1, 3))
    return result


_tension = jax.jit(beam_tension)


def law(model, name, travel=0.0, rate=0.0):
    """The summed tension of the beams with this name, for travels from 1 m and rates: at most 64 of each."""
    travel, rate = np.broadcast_arrays(np.atleast_1d(travel), rate)
    names = np.array(model.structure.beam_names)[np.argsort(model.structure.beams.order)]
    length, rate = (np.tile(np.resize(x, 64), (len(names), 1)).astype(float) for x in (1 + travel, rate))
    return np.asarray(_tension(model, length, rate))[names == name].sum(axis=0)[: len(travel)]


@dataclass
class Trace:
    """States, and the loads of the step that starts from each. Time is the first axis."""

    model: jaxbeam.Model
    time: np.ndarray
    states: jaxbeam.State
    loads: object
    position: np.ndarray
    velocity: np.ndarray

    def at(self, *names):
        return self.position[:, rows_of(self.model, *names)].mean(axis=1)

    def speed(self, *names):
        return self.velocity[:, rows_of(self.model, *names)].mean(axis=1)

    def force(self, *names):
        """The force on each of these free nodes, (time, names, 3), gravity included."""
        rows = rows_of(self.model, *names)
        return (
            self.loads.acceleration.swapaxes(1, 2)[:, rows]
            * np.asarray(self.model.params.nodes.mass)[rows, None]
        )

    def tension(self, name):
        return self.loads.tension[:, self.model.structure.beam_names.index(name)]


@partial(jax.jit, static_argnames="samples")
def _record(model, position, velocity, inputs, every, samples):
    stepper = Stepper(model)
    start = jaxbeam.initial_state(model, position=position[..., None], velocity=velocity)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(stepper.advance, start)[1])

    def sample(state, held):
        def advance(number, carry):
            after, loads = stepper.advance(carry[0], held)
            return after, jax.tree.map(partial(jnp.where, number == 0), loads, carry[1])

        after, loads = lax.fori_loop(0, every, advance, (state, blank))
        return after, (state, loads, state.position, state.velocity)

    return lax.scan(sample, start, inputs, samples)[1]


def run(model, duration, samples=200, shift=None, velocity=None, inputs=None):
    """Steps the model. `shift` and `velocity` are by node name; `inputs` has a row for each sample.

    Only another structure, number of samples or kind of input compiles again.
    """
    every = round(duration / samples / float(model.params.world.step))
    position = np.asarray(model.params.nodes.position) + per_node(model, shift or {})
    recorded = _record(model, position, per_node(model, velocity or {}), inputs, every, samples)
    recorded = jax.tree.map(lambda x: x[..., 0] if x.ndim > 1 else x, jax.device_get(recorded))
    return Trace(model, np.arange(samples) * every * float(model.params.world.step), *recorded)


def drive(model, paths, controls=None):
    """Moves the named nodes along paths, a displacement (3,) or a rise for each step, that start at 0."""
    steps, nodes = len(next(iter(paths.values()))), len(model.structure.node_names)
    driven, displacement = np.zeros((steps, nodes, 3), bool), np.zeros((steps, nodes, 3))
    for row, path in zip(rows_of(model, *paths), paths.values(), strict=True):
        path = path if path.ndim == 2 else path[:, None] * [0, 0, 1]
        driven[:, row], displacement[:, row] = True, np.r_[path[1:], path[-1:]]
    inputs = jaxbeam.Inputs(driven=driven, displacement=displacement, controls=controls)
    return run(model, steps * STEP, steps, inputs=inputs)


def friction(speed, static=1.0, sliding=0.68, stribeck=4.0, exponent=1.75, hydrodynamic=0.0):
    """The friction curve, by default of asphalt."""
    speed = np.abs(speed)
    return sliding + (static - sliding) * np.exp(-((speed / stribeck) ** exponent)) + hydrodynamic * speed
