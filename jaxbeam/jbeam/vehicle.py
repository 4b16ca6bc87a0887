"""The plain description that loading ends in: rows of JBeam keys, with no simulator types."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .loaded import Loaded
    from .tables import Entry

STAND_IN_PART = "(stand-in wheels)"  # the `part` of rows that no file holds


@dataclass(frozen=True)
class Row:
    """One table row with its modifiers, variables and scale keys applied, and no defaults filled in.

    Keys keep their JBeam spelling, less a link's colon ("id1"). A key that was reset is absent. Numbers are
    floats, or `Formula`s where a variable is involved. `beamType` and `triangleType` are upper-case names
    with no pipe; `group` and `breakGroup` are tuples of names. A node's position is the placed one.
    """

    values: Mapping[str, Any]
    part: str = ""
    file: str | None = None
    line: int | None = None
    wheel: str | None = None  # the pressure wheel that generated this row
    origin: Entry | None = field(default=None, compare=False, repr=False)
    # For a generated row: the wheel key behind each of its keys, and the share of that key's value.
    written_as: Mapping[str, tuple[str, float]] | None = field(default=None, compare=False, repr=False)
    # The values in the user's own model, where a run has set others. Selectors match these.
    original: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Wheel:
    """A built pressure wheel."""

    name: str
    row: Row
    axle: tuple[str, str]
    hub_nodes: tuple[str, ...]
    tyre_nodes: tuple[str, ...]
    blank: frozenset[str] = frozenset()  # keys reset with "", which the wheel builder counts as set
    section: str = "pressureWheels"  # or "hubWheels", whose air is in its beams


@dataclass(frozen=True)
class Variable:
    """A `$variable` as declared, with the value in force."""

    name: str
    value: float
    minimum: float
    maximum: float
    unit: str = ""
    title: str = ""
    follows_others: bool = False  # until it is given a value of its own


@dataclass(frozen=True)
class Vehicle:
    """Everything the simulator needs. Every link in it names a node that exists."""

    nodes: tuple[Row, ...] = ()
    beams: tuple[Row, ...] = ()  # with hydros (beamType "HYDRO"), wheel and camera beams
    triangles: tuple[Row, ...] = ()  # with quads and tyres
    torsion_bars: tuple[Row, ...] = ()
    rails: Mapping[str, Row] = field(default_factory=dict)  # "links" is a tuple of node names
    slide_nodes: tuple[Row, ...] = ()
    thrusters: tuple[Row, ...] = ()
    wheels: tuple[Wheel, ...] = ()
    ref_nodes: Mapping[str, str] = field(default_factory=dict)  # "ref", "back", "left", "up"
    variables: Mapping[str, Variable] = field(default_factory=dict)
    defaults: Mapping[str, float] = field(default_factory=dict)  # part-level beamSpring, nodeWeight, ...
    parts: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()  # sections that play no part in the simulation
    warnings: tuple[str, ...] = ()
    source: Loaded | None = field(default=None, compare=False, repr=False)  # None if built in code
