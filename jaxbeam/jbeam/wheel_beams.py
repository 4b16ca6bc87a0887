"""The families of beams in a wheel, and the wheel keys that each one reads."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..formula import apply
from .vehicle import Wheel


@dataclass(frozen=True)
class Family:
    """`ends` name rings: tyre A and B, hub P and Q, then the step in rays; 1, 2 and S are single nodes."""

    prefix: str
    ends: str
    fall_backs: tuple[str, ...] = ()  # before the wheel's plain beamSpring, beamDamp and so on
    switch: str | None = None
    beam_type: str = "NORMAL"


_HUB = (
    Family("hubTreadBeam", "Q-P P-Q1", ("hubBeam",)),
    Family("hubPeripheryBeam", "Q-Q1 P-P1", ("hubBeam",)),
    Family("hubSideBeam", "P-1 Q-2", ("hubBeam",)),
    Family("hubReinfBeam", "Q-1 P-2", ("hubSideBeam", "hubBeam")),
)
_STABILIZER = Family("hubStabilizerBeam", "Q-S", ("hubSideBeam", "hubBeam"))
_TYRE = (
    Family("wheelSideBeam", "Q-B B-Q1 P-A P-A1", beam_type="ANISOTROPIC"),
    Family(
        "wheelSideReinfBeam",
        "Q-B1 B-Q2 A-P1 P-A2",
        ("wheelSideBeam",),
        "enableTireSideReinfBeams",
        "ANISOTROPIC",
    ),
    Family("wheelReinfBeam", "A-Q P-B", (), "enableTireReinfBeams"),
    Family("wheelReinfBeam", "A-Q-P P-B-Q", (), "enableTireLbeams", "LBEAM"),
    Family("wheelTreadBeam", "A-B B-A1"),
    Family("wheelTreadReinfBeam", "A-B1 B-A2", ("wheelTreadBeam",), "enableTreadReinfBeams"),
    Family("wheelPeripheryBeam", "A-A1 B-B1", ("wheelTreadBeam",)),
    Family(
        "wheelPeripheryReinfBeam",
        "A-A2 B-B2",
        ("wheelPeripheryBeam", "wheelTreadBeam"),
        "enableTirePeripheryReinfBeams",
    ),
    Family("tireSupportBeam", "1-A 2-B", (), "enableTireSupportBeams", "SUPPORT"),
)
# A hub wheel has no closed surface: gas-filled beams hold its tread off the rim.
_GAS_TYRE = (
    Family("pressure", "Q-B B-Q1 P-A P-A1", beam_type="PRESSURED"),
    Family("reinforcementPressure", "A-Q P-B", ("pressure",), beam_type="PRESSURED"),
    *(family for family in _TYRE if family.beam_type == "NORMAL" and family.switch is None),
)
GAS_BEAMS_PER_RAY = 6
_SLACK_BY_DEFAULT = ("wheelSideBeam", "wheelSideReinfBeam", "wheelReinfBeam")


def families(wheel: Wheel, has_tyre: bool, has_stabilizer: bool) -> Iterator[Family]:
    def is_on(switch: str | None) -> bool:
        return switch is None or bool(wheel.row.values.get(switch))

    yield from _HUB
    if has_stabilizer:
        yield _STABILIZER
    tyre = _GAS_TYRE if wheel.section == "hubWheels" else _TYRE
    for family in tyre if has_tyre else ():
        if is_on(family.switch) and not (family.beam_type == "LBEAM" and is_on("enableTireReinfBeams")):
            yield family


def wheel_keys(family: Family) -> dict[str, list[str]]:
    """For each beam key, the wheel keys that can set it, the strongest first."""
    prefixes = (family.prefix, *family.fall_backs)
    keys = {
        f"beam{suffix}": [prefix + suffix for prefix in (*prefixes, "beam")]
        for suffix in ("Spring", "Damp", "Deform", "Strength")
    }
    if family.prefix in _SLACK_BY_DEFAULT:
        for suffix in ("Spring", "Damp"):
            del keys[f"beam{suffix}"][1:]
            expansion = f"{suffix.lower()}Expansion"
            keys[expansion] = [*(f"{prefix}{suffix}Expansion" for prefix in prefixes), expansion]
    if family.beam_type == "PRESSURED":
        keys["beamSpring"].insert(-1, "springExpansion")
        keys["beamDamp"].insert(-1, "dampExpansion")
        keys["pressurePSI"] = [f"{prefix}PSI" for prefix in prefixes]
        keys["maxPressurePSI"] = ["maxPressurePSI"]
    if family.prefix.startswith("wheel"):
        keys["beamPrecompression"] = [f"{family.prefix}Precompression"]
    if family.beam_type == "ANISOTROPIC":
        zones = (prefix.replace("Beam", "TransitionZone") for prefix in prefixes)
        keys["transitionZone"] = [*zones, "transitionZone"]
    elif family.prefix.startswith("hub"):
        keys["dampCutoffHz"] = [f"{prefix}DampCutoffHz" for prefix in prefixes]
    elif family.prefix.startswith("wheel"):
        keys["dampCutoffHz"] = [f"{family.prefix}DampCutoffHz"]
    return keys


def first_set(wheel: Wheel, keys: list[str]) -> Any:
    """The value of the first key that is set. One reset with "" counts as set, and gives None."""
    return next((wheel.row.values.get(k) for k in keys if k in wheel.row.values or k in wheel.blank), None)


def family_values(wheel: Wheel, family: Family) -> dict[str, Any]:
    values: dict[str, Any] = {"beamType": family.beam_type, "family": family.prefix}
    if family.prefix in _SLACK_BY_DEFAULT:
        blank = {key: f"{family.prefix}{key[4:]}" in wheel.blank for key in ("beamSpring", "beamDamp")}
        values.update({key: 0.0 for key in blank if not blank[key]})
    found = {key: first_set(wheel, names) for key, names in wheel_keys(family).items()}
    return values | {key: value for key, value in found.items() if value is not None}


def with_automatic_values(
    values: dict[str, Any], family: Family, sizes: Mapping[str, float]
) -> dict[str, Any]:
    """A hub spring or damping of -x stands for x times a value that suits the wheel's masses."""
    if family.prefix[:3] != "hub" or min(values.get("beamSpring", 0), values.get("beamDamp", 0)) >= 0:
        return values
    mass, spring = _automatic_spring(family.prefix, sizes)
    if values.get("beamSpring", 0) < 0:
        values["beamSpring"] = -values["beamSpring"] * spring
    if values.get("beamDamp", 0) < 0:
        values["beamDamp"] = (
            -values["beamDamp"] * 0.012 * apply("sqrt", values.get("beamSpring", spring) * mass)
        )
    return values


def _automatic_spring(prefix: str, sizes: Mapping[str, float]) -> tuple[float, float]:
    """The mass that the family's beams move, and their spring."""
    hub_mass, radius, width = sizes["hubNodeWeight"], sizes["hubRadius"], sizes["hubWidth"]
    if prefix in ("hubTreadBeam", "hubPeripheryBeam"):
        gamma = 2 * apply("arctan2", math.pi * radius, sizes["numRays"] * width)
        angle = 2 * gamma if prefix == "hubTreadBeam" else gamma / 2
        return hub_mass, 3e6 * hub_mass * (0.8 + 0.2 * apply("cos", angle))
    axle = sizes["axleNodeWeight"] / sizes["numRays"]
    rim = apply("maximum", 0.85 * hub_mass - 0.33 * sizes["nodeWeight"], 0.01)
    reduced = apply("divide", axle * rim, axle + rim)
    if prefix != "hubReinfBeam":
        return reduced, 9.5e6 * reduced
    beta = apply("arctan2", sizes["tireWidth"] + width, 2 * radius)
    return reduced, 8.5e6 * reduced * (0.75 + 0.25 * apply("cos", 3 * beta - 0.666 * math.pi))
