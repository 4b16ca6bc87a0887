"""A generated car as JBeam text."""

import json
import math
from collections.abc import Iterator
from typing import Any

from jaxbeam.build import Settings

from . import layout
from .frame import DAMPING_TIME, Frame, Joint
from .layout import SIDES, Axle, Trim
from .sheet import AXLES, Sheet

_RIDE_HEIGHT_RANGE = 0.05  # m, either way
_DOWNFORCE_RANGE, _DRAG_RANGE = (-5, 10), (0, 10)  # m²
_UNBREAKABLE = {"beamDeform": "FLT_MAX", "beamStrength": "FLT_MAX"}

Rows = Iterator[Any]  # a list, a dict of keys for the rows after it, or a comment
MADE_BY = "Made by jaxbeam car"


def jbeam_text(sheet: Sheet, trim: Trim, name: str) -> str:
    axles = [Axle(sheet, trim, end) for end in range(len(AXLES))]
    frame = layout.laid_out(sheet, axles)
    slides = {rail: joints for rail, joints in frame.joints.items() if len(joints[0].nodes) > 2}
    rails = (
        f'"{rail}": {_spelled({"links:": joints[0].nodes[1:], "capped": False})}'
        for rail, joints in slides.items()
    )
    sections = {
        "refNodes": [["ref:", "back:", "left:", "up:"], ["ref", "back", "left", "up"]],
        "variables": _variables(sheet, axles),
        "nodes": _nodes(frame),
        "beams": [["id1:", "id2:"], *_coil_overs(axles), *_stiff_beams(frame, slides)],
        "torsionbars": _bars(axles),
        "slidenodes": _slide_nodes(slides),
        "pressureWheels": _wheels(axles),
        "triangles": _wings(sheet, axles),
    }
    lines = [
        "{",
        f"// {MADE_BY}. +X is left, +Y is rearward and +Z is up. At rest, the ground is z = 0.",
        f"{json.dumps(name)}: {{",
        f'    "information": {_spelled({"name": name})},',
        '    "slotType": "main",',
    ]
    for section, rows in sections.items():
        body = (f"// {row}" if isinstance(row, str) else f"{_spelled(row)}," for row in rows)
        lines += [f'    "{section}": [', *(f"        {line}" for line in body), "    ],"]
    lines += ['    "rails": {', *(f"        {rail}," for rail in rails), "    },", "},", "}", ""]
    return "\n".join(lines)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}": {_spelled(one)}' for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_spelled, value)) + "]"
    if isinstance(value, str | bool):
        return json.dumps(value)
    return f"{float(f'{round(value, 6):.6g}') + 0:.12g}"


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _variables(sheet: Sheet, axles: list[Axle]) -> Rows:
    yield ["name", "type", "unit", "category", "default", "min", "max", "title", "description"]
    for axle, end in zip(axles, map(str.title, AXLES), strict=True):
        springs = axle.spring, axle.spring / layout.SPRING_HEADROOM, axle.spring * layout.SPRING_HEADROOM
        heights = 0, -_RIDE_HEIGHT_RANGE, _RIDE_HEIGHT_RANGE
        for name, unit, values, title, description in (
            ("spring", "N/m", springs, "Spring", "Rate at the spring. The ride height stays"),
            ("antiroll", "N/m", (axle.bar, 0, axle.stiffest_bar), "Anti-roll Bar", "At the wheel, in roll"),
            ("rideheight", "m", heights, "Ride Height", "Raises the body"),
            (
                "travel",
                "m",
                (layout.TRAVEL, 0.005, layout.TRAVEL),
                "Bump Travel",
                "At the wheel, to the stop",
            ),
        ):
            yield [
                f"${name}_{axle.name}",
                "range",
                unit,
                "Suspension",
                *values,
                f"{end} {title}",
                description,
            ]
        values = axle.downforce, *_DOWNFORCE_RANGE
        yield [
            f"$downforce_{axle.name}",
            "range",
            "m^2",
            "Aerodynamics",
            *values,
            f"{end} Downforce Area",
            "CzA",
        ]
    yield ["$drag_area", "range", "m^2", "Aerodynamics", sheet.drag_area, *_DRAG_RANGE, "Drag Area", "CdA"]


def _nodes(frame: Frame) -> Rows:
    yield ["id", "posX", "posY", "posZ"]
    for group in sorted(frame.groups, key=lambda group: (group.startswith("corner"), group)):
        yield {"group": group.replace(" ", "_").replace("core", "body"), "collision": False}
        if group == "core":
            yield "These four give the body its centre of gravity and its inertias."
        for name in frame.groups[group]:
            node, touches = frame.nodes[name], {"collision": True} if name.startswith("floor") else {}
            yield [name, *node.position.round(5), {"nodeWeight": node.mass, **touches}]
    yield {"group": "", "collision": True}


def _coil_overs(axles: list[Axle]) -> Rows:
    def pair(kind: str, axle: Axle) -> Rows:
        for corner in (axle.name + side for side in SIDES):
            yield [f"seat_{corner}", f"tower_{corner}", {"name": f"{kind}_{corner}"}]

    yield _UNBREAKABLE
    yield "Springs. Each carries the car at any rate. The factor makes up for the give of the linkage."
    yield {"beamType": "|NORMAL", "beamDamp": 0}
    for axle in axles:
        rate = f"$spring_{axle.name} * {axle.spring_trim:.4f}"
        yield {"beamSpring": f"$={rate}"}
        seat = f"{axle.preload:.1f} / ({rate}) + $rideheight_{axle.name} * {axle.lever:.4f}"
        yield {"precompressionRange": f"$={seat}"}
        yield from pair("spring", axle)
    yield {"precompressionRange": ""}
    yield "Dampers"
    yield {"beamType": "|BOUNDED", "beamSpring": 0, "beamLimitSpring": 0, "beamLimitDamp": 0}
    yield {"beamLongBound": 1, "beamShortBound": 1, "dampCutoffHz": layout.DAMPER_CUTOFF}
    for axle in axles:
        slopes: dict[str, float] = {}
        for key, slope in (("beamDamp", axle.bump), ("beamDampRebound", axle.rebound)):
            slopes |= {key: _rounded(slope), f"{key}Fast": _rounded(layout.FAST_SHARE * slope)}
        yield slopes
        yield {"beamDampVelocitySplit": layout.DAMPER_SPLIT}
        yield from pair("shock", axle)
    yield dict.fromkeys([*list(slopes)[1:], "beamDampVelocitySplit", "dampCutoffHz"], "")
    yield "Bump and droop stops"
    for axle in axles:
        yield {
            "beamDamp": 0,
            "beamLimitSpring": _rounded(axle.stop),
            "boundZone": layout.STOP_ZONE * axle.ratio,
        }
        bump = f"$=$travel_{axle.name} * {axle.ratio:g}"
        yield {"shortBoundRange": bump, "longBoundRange": layout.TRAVEL * axle.ratio}
        yield from pair("bumpstop", axle)
    yield dict.fromkeys(
        ("shortBoundRange", "longBoundRange", "boundZone", "beamLongBound", "beamShortBound"), ""
    )
    yield {"beamType": "|NORMAL", "beamLimitSpring": "", "beamLimitDamp": ""}


def _stiff_beams(frame: Frame, slides: dict[str, list[Joint]]) -> Rows:
    for group in sorted(frame.joints.keys() - slides.keys()):
        yield f"The {group}, as stiff as its nodes' weights allow"
        for joint in frame.joints[group]:
            spring = _rounded(joint.spring)
            yield [*joint.nodes, {"beamSpring": spring, "beamDamp": _rounded(spring * DAMPING_TIME)}]


def _bars(axles: list[Axle]) -> Rows:
    yield ["id1:", "id2:", "id3:", "id4:"]
    yield {"damp": 0, "deform": "FLT_MAX", "strength": "FLT_MAX"}
    for axle in axles:
        brace = f" + {axle.brace * axle.torsion:.4g}" if axle.brace else ""
        keys = {
            "name": f"antiroll_{axle.name}",
            "spring": f"$=$antiroll_{axle.name} * {axle.torsion:.5f}{brace}",
        }
        yield [f"knuckle_{axle.name}L", "pivot_L", "pivot_R", f"knuckle_{axle.name}R", keys]


def _slide_nodes(slides: dict[str, list[Joint]]) -> Rows:
    yield ["id:", "railName", "attached", "fixToRail", "tolerance", "spring", "strength", "capStrength"]
    yield "Each upright slides up a rail, and each spring's seat lies on a lever at the motion ratio."
    for rail, joints in slides.items():
        for joint in joints:
            yield [joint.nodes[0], rail, True, True, 0, _rounded(joint.spring), "FLT_MAX", "FLT_MAX"]


def _wheels(axles: list[Axle]) -> Rows:
    yield ["name", "hubGroup", "group", "node1:", "node2:", "nodeS", "nodeArm:", "wheelDir"]
    yield "A tyre is a stiff, light ring on soft spokes, so it has one rate at any load. It can't roll."
    yield {"hasTire": False, "numRays": layout.RAYS, "hubWidth": 0.002, "frictionCoef": 1.5, **_UNBREAKABLE}
    for axle in axles:
        yield {"hubRadius": axle.radius, "hubNodeWeight": axle.ring_mass}
        yield {"hubBeamSpring": axle.ring, "hubBeamDamp": axle.ring * DAMPING_TIME}
        yield {"hubSideBeamSpring": axle.spoke, "hubSideBeamDamp": axle.spoke * layout.TYRE_DAMPING_TIME}
        for side, sign in SIDES.items():
            corner = axle.name + side
            nodes = f"outer_{corner}", f"inner_{corner}", 9999, f"knuckle_{corner}"
            yield [corner, f"wheel_{corner}", f"tyre_{corner}", *nodes, -sign]


def _wings(sheet: Sheet, axles: list[Axle]) -> Rows:
    yield ["id1:", "id2:", "id3:"]
    yield "A wing over each axle. Its lift also cancels the load that the drag moves to the rear."
    frontal = Settings().plate_coefficient * layout.wing_area(sheet) * math.sin(layout.WING_ANGLE) / 100
    yield {"dragCoef": f"$=$drag_area * {0.5 / frontal:.6g}", "stallAngle": 0.785}
    for axle, end, sign in zip(axles, AXLES, "+-", strict=True):
        area = f"$downforce_{axle.name} {sign} $drag_area * {sheet.cg_height / sheet.wheelbase:.4f}"
        lift = f"$=({area}) * {1 / (frontal * math.cos(layout.WING_ANGLE)):.6g}"
        wing = f"wing_{axle.name}"
        yield [f"{wing}L", wing, f"{wing}R", {"group": f"wing_{end}", "liftCoef": lift}]
