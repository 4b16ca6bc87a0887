"""The size of a stand-in wheel, and the wheel keys that give it a plausible mass and rate."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .rows import as_number

INCH = 0.0254
_RIM_SIZE = re.compile(r"(?<![\d.])(\d\d?(?:\.\d)?)x(\d\d?(?:\.\d+)?)(?!\d)")  # 17x8
_TYRE_SIZE = re.compile(r"(?<![\d.])(\d{2,3})_(\d\d?(?:\.\d+)?)_(\d\d?(?:\.\d)?)(?!\d)")  # 225_45_17
_NARROWEST_TYRE = 90  # mm. A smaller first figure is a diameter in inches, as in 31_10_15

# The wheel that the others are scaled from: 205/55 R16, at 30 psi under 350 kg.
_LOAD, _RADIUS, _WIDTH, _PRESSURE = 350.0, 0.316, 0.205, 30.0
_RIM_SHARE = 0.64  # of the tyre's radius
_LOWEST_SIDEWALL = 0.09  # m, on a rim of known size
_BULGE = 0.02  # m by which a tyre is wider than its rim
_HIGHEST_PRESSURE = 130.0  # psi, that of a lorry
RAYS = 16
_HUB_NODE_WEIGHT, _TYRE_NODE_WEIGHT = 0.35, 0.18  # kg: 17 kg in all
HUB_STIFFNESS = 0.45  # of the automatic springs, which leaves the mod's own beams their share of the step
_TYRE_BEAMS = {  # N/m and N*s/m
    "wheelSideBeam": (2_000, 10),
    "wheelReinfBeam": (12_000, 60),
    "wheelTreadBeam": (132_000, 40),
    "wheelTreadReinfBeam": (110_000, 40),
    "wheelPeripheryBeam": (88_000, 30),
    "wheelPeripheryReinfBeam": (88_000, 30),
}
_SIDEWALL_STRETCHED = 45_000  # N/m. Far below the game's, to give the vertical rate of a real tyre


@dataclass(frozen=True)
class Size:
    radius: float
    width: float
    rim_radius: float
    rim_width: float
    pressure: float  # psi
    basis: str  # where the size came from

    @property
    def scale(self) -> float:
        """Of masses, springs and dampers alike, so that every size is as stable as the first."""
        area = self.radius * self.width / (_RADIUS * _WIDTH)
        return round(max(self.pressure / _PRESSURE, 1) * min(area, math.sqrt(area)), 3)

    def __str__(self) -> str:
        aspect = 100 * (self.radius - self.rim_radius) / self.width
        return (
            f"{1000 * self.width:.0f}/{aspect:.0f} R{round(2 * self.rim_radius / INCH, 1):g} "
            f"(radius {self.radius:.3f} m, {self.pressure:.0f} psi; {self.basis})"
        )


def tyre_chosen_for(rim: str, axle: str | None, choices: Mapping[str, Any]) -> list[str]:
    """The config's tyre for a stock rim, whose slot is named after the rim's size: tire_F_17x8."""
    size = _RIM_SIZE.search(rim)
    slot = re.compile(rf"tire_{axle}_{re.escape(size[0]) if size else '(?!)'}(_[a-z]+)?/?$")
    return [choices[key] for key in sorted(choices) if slot.search(key) and isinstance(choices[key], str)]


def _first_size(pattern: re.Pattern[str], names: Sequence[str]) -> list[float]:
    sizes = ([float(x) for x in match.groups()] for match in map(pattern.search, names) if match)
    return next((size for size in sizes if all(size)), [])


def choose_size(names: Sequence[str], own: Mapping[str, Any], load: float, least_radius: float) -> Size:
    """From the mod's `own` keys, else the `names` of the missing parts, else the `load` in kg."""
    found: dict[str, float] = {}
    if rim := _first_size(_RIM_SIZE, names):
        found |= {"hubRadius": rim[0] * INCH / 2, "hubWidth": rim[1] * INCH}
    if tyre := _first_size(_TYRE_SIZE, names):
        found["hubRadius"] = tyre[2] * INCH / 2
        if tyre[0] < _NARROWEST_TYRE:
            found |= {"radius": tyre[0] * INCH / 2, "tireWidth": tyre[1] * INCH}
        else:
            found |= {"radius": found["hubRadius"] + tyre[0] * tyre[1] / 1e5, "tireWidth": tyre[0] / 1000}
    for key in ("radius", "tireWidth", "hubRadius", "hubWidth", "pressurePSI"):
        if (value := as_number(own.get(key))) and 0 < value < math.inf:
            found[key] = float(value)
    if found.get("radius", math.inf) <= found.get("hubRadius", 0):
        del found["hubRadius" if "radius" in own else "radius"]
    growth = (load / _LOAD) ** 0.2  # from 0.2 m under 35 kg to a lorry's 0.5 m
    usual = max(_RADIUS * growth, least_radius, found.get("hubRadius", 0) + _LOWEST_SIDEWALL)
    radius = found.get("radius", round(usual, 3))
    width = round(_WIDTH * growth / 0.005) * 0.005 or 0.005
    width = found.get("tireWidth", found["hubWidth"] + _BULGE if "hubWidth" in found else width)
    needed = _PRESSURE * load / _LOAD * _RADIUS * _WIDTH / (radius * width)
    if "radius" in found:
        basis = "the mod's own size" if "radius" in own else "size from the part's name"
    else:
        rim_from = "the mod's own rim" if "hubRadius" in own else "rim from the part's name"
        basis = f"{rim_from + ', tyre' if 'hubRadius' in found else 'size'} from the car's mass and shape"
    return Size(
        radius,
        width,
        found.get("hubRadius", max(round(2 * _RIM_SHARE * radius / INCH), 1) * INCH / 2),
        found.get("hubWidth", 0.9 * width),
        found.get("pressurePSI", round(min(max(needed, _PRESSURE), _HIGHEST_PRESSURE))),
        basis,
    )


def rim_keys(size: Size) -> dict[str, Any]:
    return {
        "numRays": RAYS,
        "hubRadius": size.rim_radius,
        "hubWidth": size.rim_width,
        "hubNodeWeight": _HUB_NODE_WEIGHT * size.scale,
        "hubFrictionCoef": 0.5,
        "hubBeamSpring": -HUB_STIFFNESS,
        "hubBeamDamp": -3.0,
        "hubBeamDeform": "FLT_MAX",
        "hubBeamStrength": "FLT_MAX",
    }


def tyre_keys(size: Size, rays: float) -> dict[str, Any]:
    scale = size.scale * RAYS / rays
    keys: dict[str, Any] = {
        "hasTire": True,
        "radius": size.radius,
        "tireWidth": size.width,
        "pressurePSI": float(size.pressure),
        "nodeWeight": _TYRE_NODE_WEIGHT * scale,
        "frictionCoef": 1.0,
        "slidingFrictionCoef": 1.0,
        "dragCoef": 5.0,
        "enableTireLbeams": True,
        "enableTreadReinfBeams": True,
        "enableTirePeripheryReinfBeams": True,
        "wheelSideBeamSpringExpansion": _SIDEWALL_STRETCHED * scale,
        "wheelSideBeamDampExpansion": _TYRE_BEAMS["wheelSideBeam"][1] * scale,
        "wheelSideTransitionZone": 0.09,
    }
    for family, (spring, damp) in _TYRE_BEAMS.items():
        keys |= {f"{family}Spring": spring * scale, f"{family}Damp": damp * scale}
        keys |= {f"{family}Deform": "FLT_MAX", f"{family}Strength": "FLT_MAX"}
        keys[f"{family}Precompression"] = 0.98 if family == "wheelSideBeam" else 0.99
        if family != "wheelSideBeam":
            keys[f"{family}DampCutoffHz"] = 500.0
    return keys
