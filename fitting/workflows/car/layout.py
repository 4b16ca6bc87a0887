"""Where a generated car's nodes are, and what they weigh.

The ground is z = 0 with the car at rest, and y = 0 is midway between the axles. Each upright slides on a
vertical rail. A long level lever runs from a pivot on the body to the upright, and the coil-over stands on
it at the motion ratio. Four heavy nodes give the body its centre of gravity and its inertias.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jaxbeam.errors import InputError

from .frame import DAMPING_TIME, STEP, Frame, mass_for
from .sheet import GRAVITY, Sheet

SIDES = {"L": 1, "R": -1}
CORE = ("nose", "tail", "side_L", "side_R")

BUMP_RATIO, REBOUND_RATIO = 0.4, 0.7  # of critical damping for the body on its springs, below the split
FAST_SHARE = 0.5  # of the slow slope
DAMPER_SPLIT = 0.08  # m/s
DAMPER_CUTOFF = 250.0  # Hz; a lag of 0.6 ms, for which a damper needs under a third of the mass
DAMPER_HEADROOM = 3.0  # the factor by which the steepest slope may rise and stay stable
SPRING_HEADROOM = 2.0  # likewise for a spring or a bar
TRAVEL, STOP_ZONE = 0.1, 0.04  # m at the wheel: to the stops, and from there to their full rate
STOP_LOAD = 5.0  # times the corner's sprung weight, at the end of that zone

RAYS = 3  # a ring of six nodes is rigid, so it stands on the same two at any load
RING_SPRING = 1.5  # times the tyre's rate
TYRE_DAMPING_TIME = 5e-4  # s, damping over spring
WING_ANGLE = 0.74  # rad; near the peak of lift, so that pitch hardly changes it

# Lengths, as shares of the track
HALF_AXLE, HALF_UPRIGHT, FLOOR, HALF_PIVOTS, WING_CHORD = 0.16, 0.14, 0.11, 0.25, 0.3
# The most that each node has of the sprung mass. All shrink where the inertias are too small for that.
TOWER_MASS, PIVOT_MASS, LIGHT_MASS = 0.03, 0.04, 0.004
_SHRINKING = 0.85 ** np.arange(16)
_CORE_INERTIA = 0.2  # the least share of each inertia that is left to the core, which needs depth
_DEPTH_SHARE = 0.6  # of the smaller of those, that comes from its depth
_SEAT_SHARES = (0.1, 0.4)  # of the unsprung mass: the least and the most that moves with the spring's seat
_JOINT_FLEX = 0.005  # a joint's give over the spring's, which a heavier seat is to keep


@dataclass(frozen=True)
class Trim:
    """Factors, front and rear, that make up for the give of the structure."""

    lever: np.ndarray
    spring: np.ndarray
    bar: np.ndarray
    tyre: np.ndarray
    unsprung: np.ndarray
    brace: np.ndarray  # no factor, but N/m that are added to a slight bar


NO_TRIM = Trim(*np.ones((5, 2)), *np.zeros((1, 2)))


class Axle:
    """The rates and sizes at one end of the car."""

    def __init__(self, sheet: Sheet, trim: Trim, end: int) -> None:
        self.name, self.y = "FR"[end], (end - 0.5) * sheet.wheelbase
        self.ratio, self.spring, self.bar = sheet.motion_ratio[end], sheet.spring[end], sheet.anti_roll[end]
        self.lever, self.spring_trim = self.ratio * trim.lever[end], trim.spring[end]
        self.downforce, self.unsprung = sheet.downforce[end], sheet.unsprung * trim.unsprung[end]
        self.preload = GRAVITY * sheet.sprung_mass[end] / self.lever  # N, in the spring
        critical = 2 * math.sqrt(sheet.wheel_rate[end] * sheet.sprung_mass[end]) / self.ratio**2
        self.bump, self.rebound = BUMP_RATIO * critical, REBOUND_RATIO * critical
        self.stop = STOP_LOAD * self.preload / ((TRAVEL + STOP_ZONE) * self.ratio)
        self.stiffest_bar = SPRING_HEADROOM * max(self.bar, sheet.wheel_rate[end] / 2)
        self.torsion = trim.bar[end] * self.y**2 / 2  # N·m/rad for each N/m at the wheel
        self.brace = trim.brace[end]
        sag = GRAVITY * sheet.corner_mass[end] / sheet.tyre
        self.radius = (sheet.hub_height + sag) / math.cos(math.pi / (2 * RAYS))
        slant = 1 + (HALF_AXLE * sheet.track / self.radius) ** 2
        self.spoke, self.ring = trim.tyre[end] * sheet.tyre * slant / (2 * RAYS), RING_SPRING * sheet.tyre
        spoke = mass_for(self.spoke, self.spoke * TYRE_DAMPING_TIME)
        self.ring_mass = 5 * mass_for(self.ring, self.ring * DAMPING_TIME) + 2.5 * spoke  # of one node
        self.tyre_need = 2 * RAYS * spoke  # kg, at each end of the axle
        turn = 2 * math.pi * DAMPER_CUTOFF * STEP
        stiffest = SPRING_HEADROOM * self.spring + self.stop * (2 + TRAVEL / STOP_ZONE)
        self.strut_need = mass_for(stiffest, DAMPER_HEADROOM * self.rebound * turn / (2 + turn))
        self.bar_need = 2 * mass_for(self.stiffest_bar * trim.bar[end])


def laid_out(sheet: Sheet, axles: list[Axle]) -> Frame:
    for share in _SHRINKING:
        frame = Frame()
        _add_body(frame, sheet, axles, share * 2 * sheet.sprung_mass.sum())
        for axle in axles:
            for side in SIDES:
                _add_corner(frame, sheet, axle, side, share * 2 * sheet.sprung_mass.sum())
        if _add_core(frame, sheet, axles):
            break
    else:
        raise InputError(
            "No body with these --inertia values can reach its wheels and hold springs this stiff. They are "
            "of the whole sprung mass, roll first, in kg·m². Check them, or leave them out."
        )
    for first, second in combinations(CORE, 2):
        frame.tie("body", first, second)
    for name in (name for group in ("body", "wings") for name in frame.groups[group]):
        frame.tie("body", name, *CORE)
    for axle in axles:
        frame.tie("body", f"tower_{axle.name}L", f"tower_{axle.name}R")
        for side in SIDES:
            frame.tie("body", f"tower_{axle.name}{side}", "pivot_L", "pivot_R")
    frame.stiffen()
    return frame


def sprung_centre(sheet: Sheet) -> np.ndarray:
    moment = sheet.mass * np.array([0, (0.5 - sheet.front) * sheet.wheelbase, sheet.cg_height])
    return (moment - [0, 0, 4 * sheet.unsprung * sheet.hub_height]) / (2 * sheet.sprung_mass.sum())


def wing_area(sheet: Sheet) -> float:
    return WING_CHORD * sheet.track**2 / 4


def _add_body(frame: Frame, sheet: Sheet, axles: list[Axle], mass: float) -> None:
    track, centre, light = sheet.track, sprung_centre(sheet), LIGHT_MASS * mass
    for name, offset in {"ref": 0, "back": np.eye(3)[1], "left": np.eye(3)[0], "up": np.eye(3)[2]}.items():
        frame.add("body", name, centre + 0.1 * track * offset, light)
    frame.add("body", "right", centre - [0.1 * track, 0, 0], light)
    frame.add("body", "rack", [0, 0, sheet.hub_height], 4 * light)
    need = sum(axle.bar_need for axle in axles) / HALF_PIVOTS**2
    for side, sign in SIDES.items():
        place = [sign * HALF_PIVOTS * track, 0, sheet.hub_height - HALF_UPRIGHT * track]
        frame.add("body", f"pivot_{side}", place, PIVOT_MASS * mass + need, need)
    chord = WING_CHORD * track * np.array([0, math.cos(WING_ANGLE), math.sin(WING_ANGLE)])
    for axle in axles:
        middle = np.array([0, axle.y, sheet.cg_height])
        for side, sign in SIDES.items():
            frame.add(
                "wings", f"wing_{axle.name}{side}", middle - chord / 3 + [sign * track / 4, 0, 0], light
            )
        frame.add("wings", f"wing_{axle.name}", middle + 2 * chord / 3, light)


def _add_corner(frame: Frame, sheet: Sheet, axle: Axle, side: str, mass: float) -> None:
    corner, track = axle.name + side, sheet.track
    hub, up = np.array([SIDES[side] * track / 2, axle.y, sheet.hub_height]), np.array([0, 0, track])
    knuckle, pivot = hub - HALF_UPRIGHT * up, frame.nodes[f"pivot_{side}"].position
    seat = pivot + axle.lever * (knuckle - pivot)
    length = 0.15 + 1.5 * TRAVEL * max(axle.ratio, 1)  # m; the stops close before the coil-over does
    need = 1.5 * axle.strut_need
    frame.add(
        "body", f"tower_{corner}", seat + np.array([0, 0, length]), TOWER_MASS * mass + 2 * need, 2 * need
    )
    frame.add("body", f"floor_{corner}", hub * [1, 1, 0] + FLOOR * up, LIGHT_MASS * mass)
    frame.add("body", f"guide_{corner}", hub + HALF_UPRIGHT * up, LIGHT_MASS * mass)

    least, most = (share * axle.unsprung / axle.lever for share in _SEAT_SHARES)
    seat_mass = max(np.clip(need + 3 * mass_for(axle.spring / _JOINT_FLEX), least, most), 1.3 * need)
    spare = axle.unsprung - axle.lever * seat_mass - 2 * RAYS * axle.ring_mass
    spare -= 2 * axle.tyre_need + axle.bar_need
    if spare < _SEAT_SHARES[0] * axle.unsprung:
        raise InputError(
            f"--unsprung of {sheet.unsprung:g} kg is too light to be stable on this spring, bar and tyre. "
            f"Give at least {math.ceil(1.25 * (axle.unsprung - spare))}, or check their rates."
        )
    group, outwards = f"corner {corner}", np.array([SIDES[side] * HALF_AXLE * track, 0, 0])
    frame.add(group, f"seat_{corner}", seat, seat_mass, need)
    frame.add(group, f"knuckle_{corner}", knuckle, 0.4 * spare + axle.bar_need, axle.bar_need)
    frame.add(group, f"kingpin_{corner}", hub + HALF_UPRIGHT * up, 0.1 * spare)
    for name, place in ((f"outer_{corner}", hub + outwards), (f"inner_{corner}", hub - outwards)):
        frame.add(group, name, place, 0.25 * spare + axle.tyre_need, axle.tyre_need)
        frame.tie(group, name, f"knuckle_{corner}", f"kingpin_{corner}", "rack")
    frame.tie(group, f"outer_{corner}", f"inner_{corner}")
    frame.tie(group, f"seat_{corner}", f"pivot_{side}")
    frame.slide(f"lever_{corner}", f"seat_{corner}", f"pivot_{side}", f"knuckle_{corner}")
    for name in ("knuckle", "kingpin"):
        frame.slide(f"rail_{corner}", f"{name}_{corner}", f"floor_{corner}", f"guide_{corner}")
    frame.tie("body", f"floor_{corner}", f"guide_{corner}", f"tower_{corner}")


def _add_core(frame: Frame, sheet: Sheet, axles: list[Axle]) -> bool:
    """Adds what the other nodes leave of the sprung mass and its moments, unless that is too little."""
    points = [(node.mass, node.position) for node in frame.nodes.values()]
    turns = np.arange(2 * RAYS) * math.pi / RAYS
    for axle in axles:
        ring = axle.radius * np.c_[0 * turns, np.cos(turns), np.sin(turns)]
        for sign in SIDES.values():
            hub = np.array([sign * sheet.track / 2, axle.y, sheet.hub_height])
            points += [(-sheet.unsprung, hub), *((axle.ring_mass, hub + offset) for offset in ring)]
    masses, arms = (
        np.array([mass for mass, _ in points]),
        np.array([at for _, at in points]) - sprung_centre(sheet),
    )
    mass = 2 * sheet.sprung_mass.sum() - masses.sum()
    shift = -masses @ arms / mass
    x, y, z = masses @ arms**2 + mass * shift**2
    left_over = sheet.inertia - [x + z, y + z]
    if mass < 0.3 * 2 * sheet.sprung_mass.sum() or (left_over < _CORE_INERTIA * sheet.inertia).any():
        return False
    depth = math.sqrt(left_over.min() / mass * _DEPTH_SHARE)
    width, length = np.sqrt(2 * (left_over / mass - depth**2))
    offsets = [[0, -length, -depth], [0, length, -depth], [width, 0, depth], [-width, 0, depth]]
    for name, offset in zip(CORE, offsets, strict=True):
        frame.add("core", name, sprung_centre(sheet) + shift + offset, mass / len(CORE))
    return True
