"""The keys that each simulated section understands, by the type of their values."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product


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


NODE = Schema(
    _words("""nodeWeight frictionCoef slidingFrictionCoef stribeckExponent stribeckVelMult noLoadCoef
    fullLoadCoef loadSensitivitySlope treadCoef softnessCoef flashPoint smokePoint vaporPoint specHeat
    chemEnergy burnRate conductionRadius selfIgnitionCoef baseTemp"""),
    _words("fixed collision staticCollision selfCollision"),
    _words("group containerBeam tag"),
)
BEAM = Schema(
    _words("""beamSpring beamDamp beamDeform beamStrength beamPrecompression precompressionRange
    beamPrecompressionTime deformLimit deformLimitExpansion deformLimitStress dampCutoffHz breakGroupType
    beamLongBound beamShortBound longBoundRange shortBoundRange boundZone beamLimitSpring beamLimitDamp
    beamLimitDampRebound beamDampRebound beamDampFast beamDampReboundFast beamDampVelocitySplit
    beamDampVelocitySplitRebound beamLongExtent springExpansion dampExpansion transitionZone pressure
    pressurePSI surface volumeCoef maxPressure maxPressurePSI pressureLimit pressureLimitPSI"""),
    _words("disableTriangleBreaking"),
    _words("beamType name tag breakGroup containerBeam id3"),
    ("id1", "id2"),
)
_HYDRO = Schema(
    _words("""inLimit outLimit inputInLimit inputOutLimit inputCenter inputFactor factor inExtent outExtent
    extentFactor inRate outRate autoCenterRate"""),
    texts=_words("inputSource"),
)
_TRIANGLE = Schema(
    _words("dragCoef liftCoef skinDragCoef stallAngle pressure pressurePSI"),
    texts=_words("triangleType pressureGroup groundModel breakGroup externalCollisionBias group name"),
    links=("id1", "id2", "id3"),
)
_FOUR_NODES = Schema(links=("id1", "id2", "id3", "id4"))
_TORSION_BAR = _FOUR_NODES | Schema(
    _words("spring damp spring2 damp2 deform strength precompressionAngle precompressionTime"),
    texts=_words("name breakGroup"),
)
_FAMILIES = """hub hubTread hubPeriphery hubSide hubReinf hubStabilizer wheelSide wheelSideReinf wheelReinf
    wheelTread wheelTreadReinf wheelPeriphery wheelPeripheryReinf tireSupport"""
_SUFFIXES = "Spring Damp Deform Strength Precompression DampCutoffHz SpringExpansion DampExpansion"
_WHEEL = Schema(
    _words("""numRays radius hubRadius tireWidth hubWidth wheelOffset wheelAngle wheelDir hubNodeWeight
    hubFrictionCoef tireWeight hubWeight offsetFromNode conicityFactor pressurePSI dragCoef skinDragCoef
    wheelSideTransitionZone wheelSideReinfTransitionZone tireSupportBeamSidewallRatio hubcapNodeWeight
    hubcapCenterNodeWeight hubcapRadius brakeTorque parkingTorque brakeSpring beamSpring beamDamp beamDeform
    beamStrength springExpansion dampExpansion transitionZone""")
    | {f"{family}Beam{suffix}" for family, suffix in product(_words(_FAMILIES), _words(_SUFFIXES))},
    _words("""hasTire enableTireSideReinfBeams enableTireReinfBeams enableTireLbeams enableTreadReinfBeams
    enableTirePeripheryReinfBeams enableTireSupportBeams enableHubcaps triangleCollision"""),
    _words("name hubGroup nodeS nodeArm"),
    ("node1", "node2"),
)
_RAIL = Schema(flags=_words("looped capped"), texts=_words("id name links broken"))

SCHEMAS = {
    "nodes": NODE | Schema(_words("posX posY posZ"), texts=_words("id")),
    "beams": BEAM,
    "hydros": BEAM | _HYDRO,
    "triangles": _TRIANGLE,
    "quads": _FOUR_NODES | _TRIANGLE,
    "torsionbars": _TORSION_BAR,
    "torsionHydros": _TORSION_BAR | _HYDRO,
    "pressureWheels": _WHEEL | NODE,
    "rails": _RAIL,
    "rails2": _RAIL,
    "slidenodes": Schema(
        _words("tolerance spring strength capStrength"),
        _words("attached fixToRail"),
        _words("railName"),
        ("id",),
    ),
    "thrusters": Schema(_words("factor thrustLimit"), texts=_words("control name"), links=("id1", "id2")),
    "camerasInternal": Schema(_words("x y z"), texts=_words("type id1 id2 id4 id5 id6 id7 id8"))
    | NODE
    | BEAM,
    "refNodes": Schema(texts=_words("ref back left up leftCorner rightCorner")),
}
# Real keys that change nothing here. Knowing them keeps them from being taken for misspellings.
UNSIMULATED_KEYS = _words("""nodeMaterial hubNodeMaterial couplerStrength couplerTag couplerRadius deformGroup
    deformationTriggerRatio disableMeshBreaking disableHubMeshBreaking engineGroup steeringWheelLock
    lockDegrees hubcapGroup hubcapWidth hubcapOffset hubcapFrictionCoef hubcapNodeMaterial hubcapCollision
    hubcapSelfCollision hubRadiusSimple torqueArm torqueArm2 torqueCoupling nodeCoupling steerAxisUp""")
