"""Puts the parts together into a model, and keeps the recipes of the numbers that may change."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from ..engine import prepare_engine
from ..errors import InputError
from ..formula import evaluator, variables_of
from ..jbeam.vehicle import Vehicle
from ..model import Model, NodeParams, Params, Structure
from ..physics.friction import NodeFriction
from ..physics.thrusters import ThrusterParams
from ..physics.world import World
from .beams import beam_name, build_beams
from .columns import Reader, column
from .contact import build_collision, build_ground
from .failures import build_breakage
from .fire import build_fire
from .joints import build_slides, build_torsion_bars
from .settings import Settings
from .surfaces import build_surfaces

SLOW_INTERVAL = 0.005  # s
NO_LIMIT = 1e30  # in place of inf, so that arithmetic on all the parameters at once stays finite
_MOST_CAUSES = 3  # warnings in one error


class Assembly:
    """A model, and how its parameters follow from the free variables."""

    def __init__(self, structure: Structure, columns: Params, reader: Reader, dtype: DTypeLike) -> None:
        self.structure, self.warnings, self.dtype, self._free = (
            structure,
            tuple(reader.warnings),
            dtype,
            reader.free,
        )
        leaves, self._tree = jax.tree.flatten(columns)
        self._values = [
            np.asarray(np.asarray(leaf, float).clip(-NO_LIMIT, NO_LIMIT), dtype) for leaf in leaves
        ]
        self._slots: dict[int, np.ndarray] = {}  # the entries of each leaf that follow a free variable
        self._formulas: list[float] = []
        for number, leaf in enumerate(leaves if reader.free else ()):
            if leaf.dtype == object and (
                slots := [i for i, value in enumerate(leaf.flat) if reader.is_free(value)]
            ):
                self._slots[number] = np.array(slots)
                self._formulas += [leaf.flat[slot] for slot in slots]

    @cached_property
    def model(self) -> Model:
        with jax.ensure_compile_time_eval():
            return Model(self.structure, jax.device_put(jax.tree.unflatten(self._tree, self._values)))

    @property
    def varying(self) -> Params:
        """True in place of each leaf that a free variable reaches."""
        return jax.tree.unflatten(self._tree, [number in self._slots for number in range(len(self._values))])

    @property
    def variables(self) -> set[str]:
        """The free variables that reach any leaf."""
        return {name for formula in self._formulas for name in variables_of(formula) if name in self._free}

    @cached_property
    def moving_beams(self) -> np.ndarray:
        """Which beams a free variable may reach, by a key of theirs or by their length."""
        numbers, rows = jax.tree.unflatten(self._tree, range(len(self._values))), self.structure.beams
        reach_all = {numbers.nodes.position, numbers.world.step, numbers.world.smoothing}
        moving = np.full(len(rows.order), not reach_all.isdisjoint(self._slots))
        for name, leaves in vars(numbers.beams).items():
            for number in self._slots.keys() & set(jax.tree.leaves(leaves)):
                moving[rows.holding(name).start + self._slots[number]] = True
        return moving

    def bind(self, values: Mapping[str, Array]) -> Model:
        """The model with the free variables set to (lanes,) arrays. Only the leaves they reach get lanes."""
        leaves = [jnp.asarray(value) for value in self._values]
        if self._formulas:
            results = evaluator(self._formulas, self._free)(values).astype(self.dtype)
            lanes = results.shape[-1]
            for number, slots in self._slots.items():
                own, results = results[: len(slots)], results[len(slots) :]
                flat = jnp.broadcast_to(leaves[number].reshape(-1, 1), (leaves[number].size, lanes))
                leaves[number] = (
                    flat.at[slots].set(own, unique_indices=True).reshape(*leaves[number].shape, lanes)
                )
        return Model(self.structure, jax.tree.unflatten(self._tree, leaves))

    def at(self, values: Mapping[str, Array]) -> Model:
        """`bind` for one number each. The model has no lanes."""
        bound = self.bind({name: jnp.reshape(value, 1) for name, value in values.items()})
        params = jax.tree.map(lambda varies, x: x[..., 0] if varies else x, self.varying, bound.params)
        return replace(bound, params=params)

    def on_host(self, values: Mapping[str, float]) -> Model:
        """The model at one set of values, in NumPy arrays with no lanes. Nothing is compiled."""
        leaves = list(self._values)
        if self._formulas:
            given = {name: np.array([value], float) for name, value in values.items()}
            results = evaluator(self._formulas, self._free, np)(given)[:, 0]
            for number, slots in self._slots.items():
                leaves[number] = leaves[number].copy()
                leaves[number].flat[slots], results = results[: len(slots)], results[len(slots) :]
        return Model(self.structure, jax.tree.unflatten(self._tree, leaves))


def _no_nodes(vehicle: Vehicle) -> InputError:
    """The load's warnings hold the cause, and no result follows that would show them."""
    causes = sorted(vehicle.warnings, key=lambda text: "Missing parts: " not in text)[:_MOST_CAUSES]
    advice = "\n".join(causes) or "Give the vehicle's folder, or a part with a nodes section."
    return InputError(f"the model has no nodes. {advice}")


def _check_nodes(reader: Reader) -> None:
    for row, mass, position in zip(reader.vehicle.nodes, reader.mass, reader.placed, strict=True):
        if not 0 < mass < np.inf or not np.isfinite(position).all():
            fault = (
                "its position must be finite"
                if 0 < mass < np.inf
                else f"nodeWeight is {mass:g} but must be above 0"
            )
            raise InputError(f"node {row.values['id']}: {fault}.", row.file, row.line)


def _anchor(reader: Reader) -> int | None:
    if reader.fixed.any():
        return None
    centre = np.average(reader.placed, axis=0, weights=reader.mass.astype(float))
    return int(np.linalg.norm(reader.placed - centre, axis=1).argmin())


def assemble(
    vehicle: Vehicle,
    settings: Settings | None = None,
    free: Collection[str] = (),
    dtype: DTypeLike | None = None,
    cap_dampers: bool = True,
) -> Assembly:
    """`free` names the variables that `Assembly.bind` will set. The precision follows JAX's unless given."""
    settings = settings or Settings()
    if not vehicle.nodes:
        raise _no_nodes(vehicle)
    reader = Reader(vehicle, free)
    _check_nodes(reader)
    prepare_engine(len(vehicle.nodes) + len(vehicle.beams) + len(vehicle.triangles))
    beam_layout, beams, beam_edges = build_beams(reader, settings, cap_dampers)
    beam_rows = [vehicle.beams[number] for number in beam_layout.order]
    torsion_channels, torsion_bars, torsion_edges = build_torsion_bars(reader)
    slide_layout, slide_nodes, slide_edges = build_slides(reader)
    surface_layout, aero, fill_pressure = build_surfaces(reader, settings)
    touches_ground, ground = build_ground(reader, settings)
    collision_layout, triangle_friction = build_collision(reader, settings)
    fire_layout, fire = build_fire(reader, beam_rows, settings)
    thrusters = [row for row in vehicle.thrusters if row.values.get("control")]  # the others never fire
    thruster_channels = np.array([reader.channel(row.values["control"]) for row in thrusters], np.int32)
    breaks = beams.strength is not None or torsion_bars or slide_nodes
    axes = [vehicle.ref_nodes.get(name) for name in ("ref", "back", "left", "up")]
    structure = Structure(
        node_names=tuple(reader.index),
        beam_names=tuple(beam_name(row) for row in beam_rows),
        channels=tuple(reader.channels),
        fixed=reader.fixed,
        touches_ground=touches_ground,
        body_axes=tuple(reader.index[name] for name in axes)
        if all(name in reader.index for name in axes)
        else (),
        anchor=_anchor(reader),
        slow_period=max(1, round(SLOW_INTERVAL / settings.step)),
        edge_nodes=np.concatenate([beam_edges, torsion_edges, slide_edges]),
        beams=beam_layout,
        torsion_channels=torsion_channels,
        slides=slide_layout,
        thruster_nodes=reader.links(thrusters, "id1", "id2"),
        thruster_channels=thruster_channels,
        surfaces=surface_layout,
        collision=collision_layout,
        breakage=build_breakage(reader, beam_rows, surface_layout) if breaks else None,
        fire=fire_layout,
    )
    world = World(**{field.name: column(getattr(settings, field.name)) for field in fields(World)})
    columns = Params(
        world=replace(world, water_level=None) if settings.water_level is None else world,
        nodes=NodeParams(reader.mass, reader.position),
        beams=beams,
        torsion_bars=torsion_bars,
        slide_nodes=slide_nodes,
        thrusters=reader.group(ThrusterParams, "thrusters", thrusters) if thrusters else None,
        aero=aero,
        fill_pressure=fill_pressure,
        friction=reader.group(NodeFriction, "nodes", vehicle.nodes) if ground or collision_layout else None,
        ground=ground,
        triangle_friction=triangle_friction,
        fire=fire,
    )
    return Assembly(structure, columns, reader, jax.dtypes.canonicalize_dtype(dtype or float))
