"""The three records: what is connected to what, every physical number, and what changes."""

import dataclasses
import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jax import Array
from jax.core import Tracer

from .collision_search import Candidates, CollisionLayout
from .display import html_table, text_table
from .physics.aero import AeroParams
from .physics.beams import BeamParams, BeamRows, BeamState
from .physics.damage import Dependencies, Intact
from .physics.fire import FireParams, FireRows, FireState
from .physics.friction import NodeFriction, SurfaceFriction
from .physics.ground import GroundParams
from .physics.rails import Rails, SlideParams
from .physics.surfaces import SurfaceRows
from .physics.thrusters import ThrusterParams
from .physics.torsion import TorsionParams
from .physics.world import World
from .records import leaf, record


def _content(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        return repr((value.shape, value.dtype)).encode() + value.tobytes()
    if dataclasses.is_dataclass(value):
        return b"|".join(_content(getattr(value, part.name)) for part in dataclasses.fields(value))
    return repr(value).encode()


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """Indices and switches. Static and compared by content, so equal structures share compiled code."""

    node_names: tuple[str, ...]
    beam_names: tuple[str, ...]  # in the order of `Params.beams`; "id1-id2" for a beam with no name
    channels: tuple[str, ...]  # control inputs
    fixed: np.ndarray
    touches_ground: np.ndarray
    body_axes: tuple[int, ...]  # the nodes ref, back, left and up, or none
    anchor: int | None  # the node that the origin follows; None where fixed nodes keep it still
    slow_period: int  # steps between updates of fire and of what follows a broken beam
    edge_nodes: np.ndarray  # (edges, 2): beams, L-beam arms, torsion bars, then rails
    beams: BeamRows
    torsion_channels: np.ndarray
    slides: Rails | None
    thruster_nodes: np.ndarray
    thruster_channels: np.ndarray
    surfaces: SurfaceRows | None
    collision: CollisionLayout | None
    breakage: Dependencies | None
    fire: FireRows | None

    @property
    def beam_nodes(self) -> np.ndarray:
        """(beams, 2)"""
        return self.edge_nodes[: len(self.beam_names)]

    @property
    def torsion_nodes(self) -> np.ndarray:
        """(bars, 4)"""
        first, count = self.beams.edge_count, len(self.torsion_channels)
        near, _, far = np.split(self.edge_nodes[first : first + 3 * count], 3)
        return np.c_[near, far]

    @property
    def slide_nodes(self) -> np.ndarray:
        """(segments, 3): a rail segment's start and end, and the slide node."""
        to_node, segment = np.split(
            self.edge_nodes[self.beams.edge_count + 3 * len(self.torsion_channels) :], 2
        )
        return np.c_[segment, to_node[:, 1]]

    @property
    def elements(self) -> int:
        """How many things a step runs a law for."""
        triangles, pairs = (
            len(self.surfaces.rows) if self.surfaces else 0,
            self.collision.capacities[-1] if self.collision else 0,
        )
        return len(self.node_names) + len(self.edge_nodes) + triangles + pairs

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(_content(self)).digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._digest == other._digest

    def __repr__(self) -> str:
        return f"Structure({len(self.node_names)} nodes, {len(self.beam_names)} beams)"


@record
class NodeParams:
    mass: Array = leaf("nodeWeight")
    position: Array = leaf(rank=2)  # as placed; rest lengths, areas and volumes follow from it


@record
class Params:
    """Every physical number, in SI. Any leaf may have lanes as a last axis. Unused terms are None."""

    world: World
    nodes: NodeParams
    beams: BeamParams
    torsion_bars: TorsionParams | None
    slide_nodes: SlideParams | None
    thrusters: ThrusterParams | None
    aero: AeroParams | None
    fill_pressure: Array | None = leaf()  # Pa, absolute, for each closed volume
    friction: NodeFriction | None = leaf()
    ground: GroundParams | None = leaf()
    triangle_friction: SurfaceFriction | None = leaf()
    fire: FireParams | None = leaf()


@record
class Model:
    structure: Structure = field(metadata={"static": True})
    params: Params = leaf()

    def __repr__(self) -> str:
        return "\n  ".join(["Model", *text_table(self._overview())])

    def _repr_html_(self) -> str:
        return html_table([("Model", ""), *self._overview()])

    def _overview(self) -> list[tuple[str, str]]:
        """Without the numbers that are being traced."""
        structure, params = self.structure, self.params
        terms = [name for name, term in vars(params).items() if term is not None and name != "world"]
        rows = {
            "Nodes": f"{len(structure.node_names):,}, of which {int(structure.fixed.sum()):,} fixed",
            "Beams": f"{len(structure.beam_names):,}",
            "Mass": _figure(params.nodes.mass, "kg", summed=True),
            "Step": _figure(params.world.step, "s"),
            "Params": ", ".join(terms),
            "Controls": ", ".join(structure.channels),
        }
        return [(heading, text) for heading, text in rows.items() if text]


def _figure(value: Any, unit: str, summed: bool = False) -> str:
    """One number, or its range over the lanes."""
    if isinstance(value, Tracer) or not isinstance(value, Array | np.ndarray | float):
        return ""
    lanes = np.atleast_1d(value).sum(axis=0) if summed else np.asarray(value)
    return " to ".join(dict.fromkeys(f"{end:,.6g}" for end in (lanes.min(), lanes.max()))) + f" {unit}"


@record
class State:
    """Nodes are kept relative to a moving origin, so that float32 holds after kilometres of travel."""

    steps_taken: Array
    frame: Array  # (3, 3): the origin, the rounding error in it, and its velocity
    relative_position: Array  # (3, nodes)
    relative_velocity: Array
    beams: BeamState
    torsion_set: Array | None
    intact: Intact | None
    candidates: Candidates | None
    fire: FireState | None

    @property
    def position(self) -> Array:
        """(nodes, 3) in world axes, m."""
        return self._frame_row(0) + (self._by_node(self.relative_position) - self._frame_row(1))

    @property
    def velocity(self) -> Array:
        """(nodes, 3) in world axes, m/s."""
        return self._frame_row(2) + self._by_node(self.relative_velocity)

    # vmap and scan stack states along leading axes, and the step counter has only those.
    def _frame_row(self, row: int) -> Array:
        return self.frame[(*[slice(None)] * self.steps_taken.ndim, slice(row, row + 1))]

    def _by_node(self, vectors: Array) -> Array:
        return vectors.swapaxes(self.steps_taken.ndim, self.steps_taken.ndim + 1)


def in_world(state: State) -> tuple[Array, Array]:
    """Positions and velocities in world axes, as the laws take them: (3, nodes, lanes)."""
    origin, error, drift = state.frame[:, :, None]
    return origin + (state.relative_position - error), drift + state.relative_velocity


@record
class Inputs:
    """What acts on the model from outside during one step."""

    force: Array | None = field(default=None, metadata={"rank": 2})  # (nodes, 3), N
    driven: Array | None = field(default=None, metadata={"rank": 2})  # (nodes, 3), true where prescribed
    displacement: Array | None = field(default=None, metadata={"rank": 2})  # from as placed, after the step
    ground_height: Array | None = field(default=None, metadata={"rank": 1})  # (nodes,), m, before the step
    ground_speed: Array | None = field(default=None, metadata={"rank": 1})  # (nodes,), m/s upwards
    controls: Array | None = field(default=None, metadata={"rank": 1})  # one for each of `Structure.channels`
    viscosity: Array | None = field(default=None, metadata={"rank": 0})  # 1/s; slows every node, to settle
