"""A model's facts as the terminal shows them."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..experiments.dampers.finding import SLOPES, SPLITS
from ..notation import readable
from ..study.selectors import spell
from ..table import Cell, Table
from ..workflows.inspect import SPEEDS
from .terminal import show, show_table

_CORNER_FIGURES = {
    "load": "Load, N",
    "wheel_rate": "Wheel rate, N/m",
    "motion_ratio": "Motion ratio, damper/wheel",
    "ride_frequency": "Ride frequency, Hz",
    "damping_ratio": "Damping ratio",
    "bump_damping_ratio": "  in slow bump",
    "rebound_damping_ratio": "  in slow rebound",
    "anti_roll_rate": "Anti-roll rate, N/m",
    "tyre_rate": "Tyre rate, N/m",
    "sprung_mass": "Sprung mass, kg",
    "unsprung_mass": "Unsprung mass, kg",
    "ride_height": "Ride height, m",
}


def corner_table(corners: Mapping[str, Mapping[str, float]]) -> Table:
    rows: list[list[Cell]] = [
        [heading, *(one[key] for one in corners.values())] for key, heading in _CORNER_FIGURES.items()
    ]
    return Table(["At rest", *corners], rows)


def body_lines(facts: Mapping[str, Any]) -> dict[str, str]:
    """By heading, for a car that stands on its wheels."""
    if "wheelbase" not in facts:
        return {}
    lines = {
        "Wheelbase": "{wheelbase:.3f} m",
        "Track": "{track_front:.3f} m front, {track_rear:.3f} m rear",
        "At rest": "{front_share:.1%} on the front, centre of gravity {cg_height:.3f} m above the ground",
        "Sprung mass": "{sprung_mass:,.1f} kg, {roll_inertia:,.1f} kg·m² roll, {pitch_inertia:,.1f} pitch",
        "Downforce area": "{downforce_area_front:z.3f} m² front, {downforce_area_rear:z.3f} m² rear",
    }
    return {heading: line.format_map(facts) for heading, line in lines.items()}


def show_overview(lines: Mapping[str, str]) -> None:
    for heading, text in lines.items():
        if text:
            show(textwrap.fill(text, 110, initial_indent=f"{heading:19}", subsequent_indent=" " * 19))


def show_model(facts: dict[str, Any]) -> None:
    stability = facts["stability"]
    verdict = "below 1, so stable" if stability["number"] < 1 else "UNSTABLE, as it is not below 1"
    if (capped := stability["with_dampers_capped"]) is not None:
        verdict += f". It is simulated at {capped:.3f}, with the dampers capped that the warnings name"
    corners = ", ".join(f"{wheel} {mass:,.1f} kg" for wheel, mass in facts["corner_weights"].items())
    overview = {
        "Counts": ", ".join(f"{facts[key]:,} {key}" for key in ("nodes", "beams", "triangles")),
        "Wheels": ", ".join(facts["wheels"]),
        "Mass": f"{facts['mass']:,.2f} kg",
        "Centre of gravity": ", ".join(f"{value:.4f}" for value in facts["centre_of_gravity"]) + " m",
        "Corner weights": corners,
        **body_lines(facts),
        "Drag area": f"{readable(facts['drag_area'])} m²" if facts["triangles"] else "",
        "Stability number": f"{stability['number']:.3f} at node {stability['node']}: {verdict}",
        "Parts": ", ".join(facts["parts"]),
        "Ignored sections": ", ".join(name for name in facts["ignored"] if "." not in name),
        "Ignored keys": _by_section(name for name in facts["ignored"] if "." in name),
    }
    show_overview(overview)
    if "corners" in facts:
        show()
        show_table(corner_table(facts["corners"]))
    for dampers in facts["dampers"]:
        _show_dampers(dampers)
    if facts["variables"]:
        show()
        rows = [
            [name, *(readable(one[key]) for key in ("value", "min", "max")), one["unit"], one["title"]]
            for name, one in facts["variables"].items()
        ]
        numbers = ["Value", "Min", "Max"]
        show_table(Table(["Variable", *numbers, "Unit", "Title"], rows, numeric=numbers))


def _by_section(names: Iterable[str]) -> str:
    keys = defaultdict(list)
    for section, _, key in (name.partition(".") for name in names):
        keys[section].append(key)
    return "; ".join(f"{section}: {', '.join(found)}" for section, found in keys.items())


def _show_dampers(dampers: dict[str, Any]) -> None:
    selector = f": beams = {spell(dampers['selector'])}" if dampers["selector"] else ""
    show()
    show(f"{dampers['count']} damper(s) in {dampers['part']}{selector}", "bold")
    numbers = [
        "Slow, N·s/m",
        "Fast, N·s/m",
        "Split, m/s",
        f"N at {SPEEDS[0]:g} m/s",
        *map("{:g}".format, SPEEDS[1:]),
    ]
    rows = [
        [
            f"  {side}",
            *(
                readable(value)
                for value in [*(dampers["values"][key] for key in keys), *dampers["curve"][side]]
            ),
        ]
        for side, keys in (("bump", (*SLOPES[:2], SPLITS[0])), ("rebound", (*SLOPES[2:], SPLITS[1])))
    ]
    show_table(Table(["", *numbers], rows, numeric=numbers))
    for beam in dampers["beams"] if dampers["count"] > 1 else ():
        place = f"{Path(beam['file']).name}:{beam['line']}"
        show(f"  {place}  {'beams = ' + spell(beam['selector']) if beam['selector'] else beam['name']}")
    if dampers["count"] > len(dampers["beams"]):
        show(f"  ... and {dampers['count'] - len(dampers['beams'])} more")
