"""Builds a wheel's nodes, beams and triangles. The arithmetic keeps `Formula`s alive."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..formula import apply
from ..keys import POSITION_KEYS
from . import limits
from .placement import Vector
from .rows import scaled
from .schema import NODE
from .vehicle import Row, Wheel
from .wheel_beams import (
    GAS_BEAMS_PER_RAY,
    families,
    family_values,
    first_set,
    wheel_keys,
    with_automatic_values,
)

_NODE_WEIGHT = 25.0
_NODE_KEYS = sorted(NODE.keys)
# Corners as in `Family.ends`, wound so that normals point out of the air; then the share of dragCoef.
_SURFACES = {
    "rim": ("P-Q1-Q P-P1-Q1", 0.1),
    "tread": ("A-B-A1 A1-B-B1", 0.2),
    "wall": ("B-Q-Q1 B-Q1-B1 P-A-A1 P1-P-A1", 0.5),
}
# The rim's own triangles, by the key that asks for them: its bed, and its faces at node1 and node2.
_HUB_SURFACES = {
    "hubTriangleCollision": ("P-Q-Q1 P-Q1-P1", 0.1),
    "hubSide1TriangleCollision": ("1-P-P1", 0.5),
    "hubSide2TriangleCollision": ("2-Q1-Q", 0.5),
}
# The game's hubcap beams are not known. These, per kg of cap node, only carry the mass along.
_HUBCAP_SPRING, _HUBCAP_DAMP = 1e5, 20.0


@dataclass(frozen=True)
class BuiltWheel:
    wheel: Wheel
    nodes: list[Row]
    beams: list[Row]
    triangles: list[Row]


def build_wheel(wheel: Wheel, nodes: Mapping[str, Row]) -> BuiltWheel:
    builder = _Builder(wheel, nodes)
    tyre = list(builder.tyre_nodes()) if builder.has_tyre else []
    hub = list(builder.hub_nodes())
    cap_nodes, cap_beams = builder.hubcap()
    hub_names, tyre_names = (tuple(node.values["id"] for node in ring) for ring in (hub, tyre))
    return BuiltWheel(
        replace(wheel, hub_nodes=hub_names, tyre_nodes=tyre_names),
        [*tyre, *hub, *cap_nodes],
        [*builder.beams(), *cap_beams],
        [*(builder.tyre_triangles() if builder.has_chamber else ()), *builder.hub_triangles()],
    )


def _sum(*terms: tuple[float, Vector]) -> Vector:
    """A weighted sum of vectors."""
    (weight, first), *rest = terms
    result = tuple(weight * x for x in first)
    for weight, vector in rest:
        result = tuple(total + weight * x for total, x in zip(result, vector, strict=True))
    return result


def _length(vector: Vector) -> float:
    x, y, z = vector
    return apply("sqrt", x * x + y * y + z * z)


class _Builder:
    def __init__(self, wheel: Wheel, nodes: Mapping[str, Row]) -> None:
        self.wheel, self.values = wheel, wheel.row.values
        self.has_chamber = wheel.section == "pressureWheels" and self.values.get("hasTire", True)
        self.has_chamber &= "radius" in self.values and "pressurePSI" in self.values
        self.has_tyre = self.has_chamber or wheel.section == "hubWheels"
        self.single_nodes = dict(zip("12", wheel.axle, strict=True))
        if self.values.get("nodeS") in nodes:
            self.single_nodes["S"] = self.values["nodeS"]
        rays = self.values.get("numRays", 10)
        if not 2 <= rays <= limits.RAYS:
            raise self.error(
                f"numRays is {rays:g}, but must be from 2 to the limit of {limits.RAYS}.", "numRays"
            )
        self.rays = int(rays)
        self.scales = {key: value for key, value in self.values.items() if key.startswith("scale")}
        axle = [nodes[name].values for name in wheel.axle]
        first, second = (tuple(node[key] for key in POSITION_KEYS) for node in axle)
        span = _sum((1, second), (-1, first))
        if (length := _length(span)) == 0:
            raise self.error(f'The two axle nodes of wheel "{wheel.name}" are at the same place.')
        self.sizes = self._sizes(length, apply("minimum", *(n.get("nodeWeight", _NODE_WEIGHT) for n in axle)))
        x, y, z = self.axis = _sum((1 / length, span))
        shift = self.values.get("wheelOffset", 0.0)
        if (edge := self.values.get("offsetFromNode")) in (1, 2):
            shift = shift + (length - self.sizes["hubWidth"]) * (-0.5 if edge == 1 else 0.5)
        self.centre = _sum((0.5, first), (0.5, second), (shift, self.axis))
        q = (abs(x) + 0.5) % 1
        spoke = (-y, x - q * z, q * y)
        u, v, w = self.spoke = _sum((apply("divide", 1, _length(spoke)), spoke))
        self.across = (y * w - z * v, z * u - x * w, x * v - y * u)

    def error(self, message: str, key: str | None = None) -> InputError:
        origin = self.wheel.row.origin
        return InputError(message, *(origin.place(key) if origin else ()))

    def _sizes(self, axle_length: float, axle_node_weight: float) -> dict[str, float]:
        get = self.values.get
        radius, tyre_width = get("radius", 0.5), get("tireWidth", axle_length)
        hub_weight = first_set(self.wheel, ["hubNodeWeight", "nodeWeight"])
        self.weights = {"nodeWeight": get("nodeWeight"), "hubNodeWeight": hub_weight}
        for total, each in (("tireWeight", "nodeWeight"), ("hubWeight", "hubNodeWeight")):
            if total in self.values:
                self.weights[each] = self.values[total] / (2 * self.rays)
        return {
            **{key: _NODE_WEIGHT if weight is None else weight for key, weight in self.weights.items()},
            "radius": radius,
            "hubRadius": get("hubRadius", 0.65 * radius),
            "tireWidth": tyre_width,
            "hubWidth": get("hubWidth", tyre_width),
            "numRays": self.rays,
            "axleNodeWeight": axle_node_weight,
        }

    def name(self, end: str, ray: int) -> str:
        if end in self.single_nodes:
            return self.single_nodes[end]
        return f"{self.wheel.name}_{end[0]}{(ray + int(end[1:] or 0)) % self.rays}"

    def links(self, ends: str, ray: int) -> dict[str, str]:
        return {f"id{index}": self.name(end, ray) for index, end in enumerate(ends.split("-"), 1)}

    def row(self, values: dict[str, Any], written_as: Mapping[str, tuple[str, float]]) -> Row:
        return replace(self.wheel.row, values=values, wheel=self.wheel.name, written_as=written_as)

    def node(
        self, name: str, radius: float, along: float, step: float, own: Mapping[str, Any]
    ) -> dict[str, Any]:
        """`step` counts half rays, left-handedly about the axle."""
        angle = apply("radians", self.values.get("wheelAngle", 0.0)) - step * math.pi / self.rays
        position = _sum(
            (1, self.centre),
            (along, self.axis),
            (radius * apply("cos", angle), self.spoke),
            (radius * apply("sin", angle), self.across),
        )
        if not all(map(math.isfinite, position)):
            raise self.error(f'The sizes of wheel "{self.wheel.name}" must be finite.')
        inherited = {key: self.values[key] for key in _NODE_KEYS if key in self.values}
        values = {
            "id": name,
            **dict(zip(POSITION_KEYS, position, strict=True)),
            **inherited,
            **self.scales,
            **own,
        }
        return scaled(
            {key: value for key, value in values.items() if value is not None} | {"collision": True}
        )

    def weight_key(self, total: str, each: str) -> tuple[str, float]:
        return (total, 1 / (2 * self.rays)) if total in self.values else (each, 1.0)

    def tyre_nodes(self) -> Iterator[Row]:
        radius, half, cone = (
            self.sizes["radius"],
            self.sizes["tireWidth"] / 2,
            self.values.get("conicityFactor", 1),
        )
        own = {"nodeWeight": self.weights["nodeWeight"]}
        written_as = {key: (key, 1.0) for key in NODE.numbers}
        written_as["nodeWeight"] = self.weight_key("tireWeight", "nodeWeight")
        for ray in range(self.rays):
            yield self.row(
                self.node(self.name("A", ray), radius * (2 - cone), -half, 2 * ray, own), written_as
            )
            yield self.row(self.node(self.name("B", ray), radius * cone, half, 2 * ray + 1, own), written_as)

    def hub_nodes(self) -> Iterator[Row]:
        radius, half = self.sizes["hubRadius"], self.sizes["hubWidth"] / 2
        own = {
            "nodeWeight": self.weights["hubNodeWeight"],
            "frictionCoef": first_set(self.wheel, ["hubFrictionCoef", "frictionCoef"]),
            "group": first_set(self.wheel, ["hubGroup", "group"]),
        }
        written_as = {key: (key, 1.0) for key in NODE.numbers} | {"frictionCoef": ("hubFrictionCoef", 1.0)}
        written_as["nodeWeight"] = self.weight_key("hubWeight", "hubNodeWeight")
        for ray in range(self.rays):
            yield self.row(self.node(self.name("Q", ray), radius, half, 2 * ray, own), written_as)
            yield self.row(self.node(self.name("P", ray), radius, -half, 2 * ray + 1, own), written_as)

    def hubcap(self) -> tuple[list[Row], list[Row]]:
        """A ring of N/2 nodes and a centre on the node1 side, each tied to four hub nodes."""
        if not self.values.get("enableHubcaps") or self.rays % 2:
            return [], []
        radius, along = (
            self.values.get("hubcapRadius", 0.65 * self.sizes["hubRadius"]),
            -self.sizes["hubWidth"] / 2,
        )
        spots = [(radius, ray, "hubcapNodeWeight", "P P1 Q1 Q2") for ray in range(0, self.rays, 2)]
        third = self.rays // 3
        spots.append((0.0, 0, "hubcapCenterNodeWeight", f"P P{third} P{2 * third} Q"))
        nodes, beams = [], []
        for index, (distance, ray, key, ends) in enumerate(spots):
            name = f"{self.wheel.name}_C{index}"
            weight = first_set(self.wheel, [key, "hubcapNodeWeight", "nodeWeight"])
            node = self.node(name, distance, along, 2 * ray + 2, {"nodeWeight": weight})
            nodes.append(self.row(node, {}))
            mass = node.get("nodeWeight", _NODE_WEIGHT)
            tie = {"beamType": "NORMAL", "beamSpring": _HUBCAP_SPRING * mass, "beamDamp": _HUBCAP_DAMP * mass}
            beams += [self.row({"id1": name, "id2": self.name(end, ray), **tie}, {}) for end in ends.split()]
        return nodes, beams

    def beams(self) -> Iterator[Row]:
        for family in families(self.wheel, self.has_tyre, "S" in self.single_nodes):
            values = with_automatic_values(family_values(self.wheel, family), family, self.sizes)
            if family.beam_type == "SUPPORT":
                ratio = self.values.get("tireSupportBeamSidewallRatio", 0.9)
                values["precompressionRange"] = -(self.sizes["radius"] - self.sizes["hubRadius"]) * ratio
            if family.beam_type == "PRESSURED":  # they share the area of the tread
                tread = 2 * math.pi * self.sizes["radius"] * self.sizes["tireWidth"]
                values["surface"] = tread / (GAS_BEAMS_PER_RAY * self.rays)
            values = scaled(values | self.scales)
            written_as = {key: (names[0], 1.0) for key, names in wheel_keys(family).items()}
            for ray in range(self.rays):
                for ends in family.ends.split():
                    yield self.row(self.links(ends, ray) | values, written_as)

    def hub_triangles(self) -> Iterator[Row]:
        for switch, (corners, share) in _HUB_SURFACES.items():
            values = {"triangleType": "NORMAL", "dragCoef": share * self.values.get("dragCoef", 100.0)}
            for ray in range(self.rays if self.values.get(switch) else 0):
                for ends in corners.split():
                    yield self.row(self.links(ends, ray) | values, {"dragCoef": ("dragCoef", share)})

    def tyre_triangles(self) -> Iterator[Row]:
        for surface, (corners, share) in _SURFACES.items():
            collides = surface != "rim" and self.values.get("triangleCollision")
            values = {
                "triangleType": "NORMAL" if collides else "NONCOLLIDABLE",
                "dragCoef": share * self.values.get("dragCoef", 100.0),
                "pressureGroup": self.wheel.name + "_tyre",
                "pressurePSI": self.values["pressurePSI"],
            }
            written_as = {"dragCoef": ("dragCoef", share), "pressurePSI": ("pressurePSI", 1.0)}
            if surface == "tread":
                values["skinDragCoef"] = self.values.get("skinDragCoef", 0.0)
                written_as["skinDragCoef"] = ("skinDragCoef", 1.0)
            for ray in range(self.rays):
                for ends in corners.split():
                    yield self.row(self.links(ends, ray) | values, written_as)
