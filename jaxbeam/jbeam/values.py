"""What a key comes to for one row: its own value, a fall-back or a default."""

from math import inf

from ..keys import KEYS
from .vehicle import Row, Vehicle

FUEL = "(fuel)"  # kg that tanks put on a node. No file holds this key, so fuel is never written back


def beam_type(row: Row) -> str:
    return row.values.get("beamType", "NORMAL")


def value_of(vehicle: Vehicle, section: str, row: Row, key: str) -> float | None:
    """The value in force for a row, after fall-backs and defaults; None if it is unset and has neither."""
    value = row.values.get(key)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if key == "beamLongBound" and beam_type(row) == "ANISOTROPIC":
        return inf
    if section == "slide_nodes" and key == "spring":
        return vehicle.defaults.get("beamSpring", KEYS["beams"]["beamSpring"].default)
    known = KEYS[section][key]
    if known.fallback:
        return value_of(vehicle, section, row, known.fallback)
    if key in ("beamSpring", "beamDamp", "beamDeform", "beamStrength", "nodeWeight"):
        return vehicle.defaults.get(key, known.default)
    return known.default


def node_mass(vehicle: Vehicle, node: Row) -> float:
    """In kg: the `nodeWeight` in force, and any fuel."""
    weight = value_of(vehicle, "nodes", node, "nodeWeight")
    assert weight is not None
    return weight + node.values[FUEL] if FUEL in node.values else weight


def applies(section: str, row: Row, key: str) -> bool:
    """False where a beam's type ignores the key, as a NORMAL beam does beamDampFast."""
    types = KEYS[section][key].types
    return not types or beam_type(row) in types
