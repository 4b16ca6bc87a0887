"""The numeric JBeam keys that the simulator reads: unit, default, fall-back and physical range."""

from dataclasses import dataclass, replace
from math import inf, pi

ATMOSPHERE = 101325.0  # Pa
PASCAL_PER_PSI = 6894.757
POSITION_KEYS = ("posX", "posY", "posZ")


@dataclass(frozen=True)
class Key:
    unit: str
    default: float | None = None  # None: unset, and then the feature is off
    fallback: str | None = None  # the key that an unset value follows
    lower: float = 0.0
    upper: float = inf
    types: tuple[str, ...] = ()  # the beam types that read it; empty for all


_DAMP, _SPRING = "N*s/m", "N/m"
_BOUNDED, _PRESSURED, _HYDRO = ("BOUNDED",), ("PRESSURED",), ("HYDRO",)
_ONE_SIDED = ("SUPPORT", "ANISOTROPIC")
_TWO_WAY = ("ANISOTROPIC", "LBEAM")

_NODES = {
    **dict.fromkeys(POSITION_KEYS, Key("m", 0.0, lower=-inf)),
    "nodeWeight": Key("kg", 25.0),
    "frictionCoef": Key("", 1.0),
    "slidingFrictionCoef": Key("", fallback="frictionCoef"),
    "stribeckExponent": Key("", 1.75),
    "stribeckVelMult": Key("", 1.0),
    "noLoadCoef": Key("", 1.0),
    "fullLoadCoef": Key("", 0.0),
    "loadSensitivitySlope": Key("1/N", 0.0),
    "chemEnergy": Key("", 0.0),
    "burnRate": Key("", 0.0),
    "flashPoint": Key("degC", inf),
    "smokePoint": Key("degC", fallback="flashPoint"),
    "specHeat": Key("", 1.0),
    "selfIgnitionCoef": Key("", 0.0),
    "baseTemp": Key("degC", lower=-273.15),
    "conductionRadius": Key("m", 0.0),
}
_BEAMS = {
    "beamSpring": Key(_SPRING, 4_300_000.0),
    "beamDamp": Key(_DAMP, 580.0),
    "beamDeform": Key("N", 220_000.0),
    "beamStrength": Key("N", inf),
    "beamPrecompression": Key("", 1.0),
    "precompressionRange": Key("m", lower=-inf),
    "beamPrecompressionTime": Key("s", 0.0),
    "deformLimit": Key("", inf),
    "deformLimitExpansion": Key("", fallback="deformLimit"),
    "deformLimitStress": Key("N", inf),
    "dampCutoffHz": Key("Hz", 0.0, types=("NORMAL", "BOUNDED", "LBEAM")),
    "beamLongBound": Key("", 1.0, types=_BOUNDED + _ONE_SIDED),
    "beamShortBound": Key("", 1.0, types=_BOUNDED),
    "longBoundRange": Key("m", types=_BOUNDED),
    "shortBoundRange": Key("m", types=_BOUNDED),
    "boundZone": Key("m", 1.0, types=_BOUNDED),
    "beamLimitSpring": Key(_SPRING, 1.0, types=_BOUNDED),
    "beamLimitDamp": Key(_DAMP, 1.0, types=_BOUNDED),
    "beamLimitDampRebound": Key(_DAMP, fallback="beamLimitDamp", types=_BOUNDED),
    "beamDampRebound": Key(_DAMP, fallback="beamDamp", types=_BOUNDED),
    "beamDampFast": Key(_DAMP, fallback="beamDamp", types=_BOUNDED),
    "beamDampReboundFast": Key(_DAMP, fallback="beamDampRebound", types=_BOUNDED),
    "beamDampVelocitySplit": Key("m/s", inf, types=_BOUNDED),
    "beamDampVelocitySplitRebound": Key("m/s", fallback="beamDampVelocitySplit", types=_BOUNDED),
    "beamLongExtent": Key("m", types=_ONE_SIDED),
    "springExpansion": Key(_SPRING, fallback="beamSpring", types=_TWO_WAY),
    "dampExpansion": Key(_DAMP, fallback="beamDamp", types=_TWO_WAY),
    "transitionZone": Key("", 0.0, types=("ANISOTROPIC",)),
    "pressure": Key("Pa", types=_PRESSURED),
    "pressurePSI": Key("psi", 30.0, lower=-14.69, types=_PRESSURED),
    "maxPressure": Key("Pa", types=_PRESSURED),
    "maxPressurePSI": Key("psi", inf, types=_PRESSURED),
    "pressureLimit": Key("Pa", types=_PRESSURED),
    "pressureLimitPSI": Key("psi", inf, types=_PRESSURED),
    "surface": Key("m^2", 1.0, types=_PRESSURED),
    "volumeCoef": Key("", 1.0, types=_PRESSURED),
    "factor": Key("", lower=-inf, types=_HYDRO),
    "extentFactor": Key("m", lower=-inf, types=_HYDRO),
    "inExtent": Key("m", lower=-inf, types=_HYDRO),
    "outExtent": Key("m", lower=-inf, types=_HYDRO),
    "inLimit": Key("", 0.0, types=_HYDRO),
    "outLimit": Key("", 2.0, types=_HYDRO),
    "inputInLimit": Key("", -1.0, lower=-inf, types=_HYDRO),
    "inputOutLimit": Key("", 1.0, lower=-inf, types=_HYDRO),
    "inputCenter": Key("", 0.0, lower=-inf, types=_HYDRO),
    "inputFactor": Key("", 1.0, lower=-inf, types=_HYDRO),
    "inRate": Key("1/s", 2.0, types=_HYDRO),
    "outRate": Key("1/s", fallback="inRate", types=_HYDRO),
}
_TRIANGLES = {
    "dragCoef": Key("%", 100.0),
    "liftCoef": Key("%", fallback="dragCoef", lower=-inf),
    "skinDragCoef": Key("%", 0.0),
    "stallAngle": Key("rad", 0.58, upper=pi / 2),
    "pressure": Key("Pa"),
    "pressurePSI": Key("psi", 0.0, lower=-14.69),
}
_TORSION_BARS = {
    "spring": Key("N*m/rad", 0.0),
    "damp": Key("N*m*s/rad", 0.0),
    "spring2": Key("N*m/rad", fallback="spring"),
    "damp2": Key("N*m*s/rad", fallback="damp"),
    "deform": Key("N*m", inf),
    "strength": Key("N*m", inf),
    "precompressionAngle": Key("rad", 0.0, lower=-pi, upper=pi),
    "precompressionTime": Key("s", 0.0),
    **dict.fromkeys(("factor", "extentFactor", "inExtent", "outExtent"), Key("rad", lower=-inf)),
    "inLimit": Key("rad", -1.0, lower=-inf),
    "outLimit": Key("rad", 1.0, lower=-inf),
    **{key: replace(known, types=()) for key, known in _BEAMS.items() if key.startswith("input")},
}
WHEEL_BEAMS = (
    "hub", "hubTread", "hubPeriphery", "hubSide", "hubReinf", "hubStabilizer", "wheelSide", "wheelSideReinf",
    "wheelReinf", "wheelTread", "wheelTreadReinf", "wheelPeriphery", "wheelPeripheryReinf",
)  # fmt: skip
_WHEEL_SUFFIXES = {"Spring": _SPRING, "Damp": _DAMP, "SpringExpansion": _SPRING, "DampExpansion": _DAMP}
_WHEELS = {
    **{key: Key("m") for key in ("radius", "hubRadius", "tireWidth", "hubWidth")},
    **{key: Key("kg") for key in ("hubNodeWeight", "tireWeight", "hubWeight")},
    **{key: _NODES[key] for key in list(_NODES)[3:11]},
    **{key: _TRIANGLES[key] for key in ("dragCoef", "skinDragCoef")},
    "pressurePSI": Key("psi"),
    **{f"{beam}Beam{end}": Key(unit) for beam in WHEEL_BEAMS for end, unit in _WHEEL_SUFFIXES.items()},
}

KEYS: dict[str, dict[str, Key]] = {
    "nodes": _NODES,
    "beams": _BEAMS,
    "triangles": _TRIANGLES,
    "torsion_bars": _TORSION_BARS,
    "slide_nodes": {"spring": Key(_SPRING), "tolerance": Key("m", 0.0), "strength": Key("N", inf)},
    "thrusters": {"factor": Key("N", 1.0, lower=-inf), "thrustLimit": Key("N", inf)},
    "wheels": _WHEELS,
}
