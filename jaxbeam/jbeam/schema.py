"""The keys that each simulated section understands, by the type of their values.

The numbers that the simulator reads come from `KEYS`. Those spelt out here shape the model or have no effect.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ..keys import KEYS, POSITION_KEYS, WHEEL_BEAMS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Schema:
    numbers: frozenset[str] = frozenset()
    flags: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()
    links: tuple[str, ...] = ()  # the nodes that a row can't do without

    def __or__(self, other: "Schema") -> "Schema":
        return Schema(
            self.numbers | other.numbers, self.flags | other.flags, self.texts | other.texts, self.links
        )

    @cached_property
    def keys(self) -> frozenset[str]:
        return self.numbers | self.flags | self.texts | frozenset(self.links)


_ACTUATION = frozenset(name for name, key in KEYS["beams"].items() if key.types == ("HYDRO",))
CARGO_FUNCTIONS = {
    key: f"{key}Function" for key in ("beamLongBound", "beamShortBound", "beamLimitSpring", "beamLimitDamp")
}
NODE = Schema(
    frozenset(KEYS["nodes"]).difference(POSITION_KEYS) | _words("treadCoef softnessCoef vaporPoint"),
    _words("fixed collision staticCollision selfCollision"),
    _words("group containerBeam tag"),
)
BEAM = Schema(
    frozenset(KEYS["beams"]) - _ACTUATION | {"breakGroupType"},
    _words("disableTriangleBreaking"),
    _words("beamType name tag breakGroup containerBeam id3 cargoGroup").union(CARGO_FUNCTIONS.values()),
    ("id1", "id2"),
)
_HYDRO = Schema(_ACTUATION | {"autoCenterRate"}, texts=_words("inputSource"))
_TRIANGLE = Schema(
    frozenset(KEYS["triangles"]),
    texts=_words("triangleType pressureGroup groundModel breakGroup externalCollisionBias group name"),
    links=("id1", "id2", "id3"),
)
_FOUR_NODES = Schema(links=("id1", "id2", "id3", "id4"))
_TORSION_BAR = _FOUR_NODES | Schema(
    frozenset(KEYS["torsion_bars"]) - _ACTUATION,
    texts=_words("name breakGroup"),
)
_SUFFIXES = "Spring Damp Deform Strength Precompression DampCutoffHz SpringExpansion DampExpansion"
_WHEEL = Schema(
    frozenset(KEYS["wheels"])
    | _words("""numRays wheelOffset wheelAngle wheelDir hubFrictionCoef offsetFromNode conicityFactor
    wheelSideTransitionZone wheelSideReinfTransitionZone tireSupportBeamSidewallRatio hubcapNodeWeight
    hubcapCenterNodeWeight hubcapRadius brakeTorque parkingTorque brakeSpring beamSpring beamDamp beamDeform
    beamStrength springExpansion dampExpansion transitionZone""")
    | {f"{family}Beam{end}" for family, end in product((*WHEEL_BEAMS, "tireSupport"), _words(_SUFFIXES))},
    _words("""hasTire enableTireSideReinfBeams enableTireReinfBeams enableTireLbeams enableTreadReinfBeams
    enableTirePeripheryReinfBeams enableTireSupportBeams enableHubcaps triangleCollision
    hubTriangleCollision hubSide1TriangleCollision hubSide2TriangleCollision"""),
    _words("name hubGroup nodeS nodeArm"),
    ("node1", "node2"),
)
_GAS_BEAMS = Schema(
    _words("""pressureSpring pressureDamp maxPressurePSI reinforcementPressurePSI reinforcementPressureSpring
    reinforcementPressureDamp""")
)
_RAIL = Schema(flags=_words("looped capped"), texts=_words("id name links broken"))

SCHEMAS = {
    "nodes": NODE | Schema(frozenset(POSITION_KEYS), texts=_words("id")),
    "beams": BEAM,
    "hydros": BEAM | _HYDRO,
    "triangles": _TRIANGLE,
    "quads": _FOUR_NODES | _TRIANGLE,
    "torsionbars": _TORSION_BAR,
    "torsionHydros": _TORSION_BAR | _HYDRO,
    "pressureWheels": _WHEEL | NODE,
    "hubWheels": _WHEEL | NODE | _GAS_BEAMS,
    "ropes": Schema(_words("segments length"), texts=_words("id2"), links=("id1",)) | NODE | BEAM,
    "rails": _RAIL,
    "rails2": _RAIL,
    "slidenodes": Schema(
        frozenset(KEYS["slide_nodes"]) | {"capStrength"},
        _words("attached fixToRail"),
        _words("railName"),
        ("id",),
    ),
    "thrusters": Schema(frozenset(KEYS["thrusters"]), texts=_words("control name"), links=("id1", "id2")),
    "camerasInternal": Schema(_words("x y z"), texts=_words("type id1 id2 id4 id5 id6 id7 id8"))
    | NODE
    | BEAM,
    "energyStorage": Schema(
        _words("fuelCapacity startingFuelCapacity fuelLiquidDensity"),
        texts=_words("type name energyType fuel"),
    ),
    "refNodes": Schema(texts=_words("ref back left up leftCorner rightCorner")),
}
# Real keys that change nothing here. Knowing them keeps them from being taken for misspellings.
UNSIMULATED_KEYS = _words("""nodeMaterial hubNodeMaterial couplerStrength couplerTag couplerRadius deformGroup
    deformationTriggerRatio disableMeshBreaking disableHubMeshBreaking engineGroup steeringWheelLock
    lockDegrees hubcapGroup hubcapWidth hubcapOffset hubcapFrictionCoef hubcapNodeMaterial hubcapCollision
    hubcapSelfCollision hubRadiusSimple torqueArm torqueArm2 torqueCoupling nodeCoupling steerAxisUp""")
