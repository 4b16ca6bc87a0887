"""Adds to the merged tables what the missing wheel and tyre parts would have held."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..keys import KEYS, POSITION_KEYS
from .lost_wheels import (
    AXLE_NODE,
    STOOD_IN,
    LostWheel,
    axle_of,
    lost_warning,
    lost_wheels,
    slot_name,
    without_a_trace,
)
from .merging import Merged
from .notes import Notes
from .parts import Fitted
from .placement import Vector, placed, transform_vector
from .rows import as_number, scaled, typed_values
from .sections import vehicle_from_tables
from .stand_in_sizes import RAYS, Size, choose_size, rim_keys, tyre_chosen_for, tyre_keys
from .syntax import Array
from .tables import Entry
from .vehicle import STAND_IN_PART

_INNER_X, _AXLE_LENGTH = 0.36, 0.26  # m: a stock wheel's inner axle node before the nodeOffset, and the next
_UPRIGHT_REACH = 0.35  # m from the middle of an upright to its own nodes; a strut's top is further
_CLEARANCE = 0.1  # m under the body, where the size is ours to choose
_AXLE_NODE_WEIGHT = 4.5  # kg, on a wheel of scale 1
_STEP = 0.0005  # s, the game's
# An axle node weighs this many times the least that its beams need, since their other ends shake too.
_WEIGHT_MARGIN = 2.2
_HOLDING_BEAMS = 3  # the fewest that hold a node in place
_TIE_SPRING, _TIE_DAMP = 2e5, 20.0  # per kg of the node that an added beam ties an axle to
_RIM_KEY = re.compile(r"hub(?!Group)|enableHubcaps|numRays|offsetFromNode")
_TYRE_KEY = re.compile(r"wheel\w*(Beam|Zone)|enableT|tire|hasTire|nodeWeight|conicity")
_KEPT = ("radius", "tireWidth", "hubRadius", "hubWidth", "pressurePSI", "frictionCoef", "dragCoef")


def mend_wheels(
    merged: Merged, missing: Sequence[Fitted], choices: Mapping[str, Any], stand_in: bool
) -> list[str]:
    """With `stand_in`, completes the wheels in `merged`. Returns what every result must say of them."""
    lost = lost_wheels(merged, missing)
    untraced = [part for part in without_a_trace(merged, missing) if not any(part in w.missing for w in lost)]
    if not stand_in or not lost:
        return lost_warning(lost, untraced, stand_in)
    car, sizes, unplaced = _Car(merged, lost), defaultdict(list), []
    for wheel in lost:
        if (size := car.add(wheel, choices)) is None:
            unplaced.append(wheel)
        else:
            made = "axle only, " if not (wheel.lacks_rim or wheel.lacks_tyre) else ""
            sizes[f"{made}{size}"].append(wheel.name)
    assumed = "; ".join(f"{', '.join(names)}: {size}" for size, names in sizes.items())
    warning = (
        f"{STOOD_IN} parts are missing, so these are made up: {assumed}. Ride height, unsprung mass, tyre "
        "rate and grip differ from the game's, and so does what depends on them. --game gives the real ones."
    )
    return [*([warning] if sizes else []), *lost_warning(unplaced, untraced, stand_in)]


class _Car:
    """The vehicle as far as it exists."""

    def __init__(self, merged: Merged, lost: Sequence[LostWheel]) -> None:
        self.merged, table = merged, merged.tables["pressureWheels"]
        count = len({id(entry.cells) for entry in (*table.enabled(), *(wheel.entry for wheel in lost))})
        bare = vehicle_from_tables(merged, Notes())
        nodes = {node.values["id"]: node.values for node in bare.nodes if node.wheel is None}
        self.at = {name: np.array([float(n[key]) for key in POSITION_KEYS]) for name, n in nodes.items()}
        self.mass = {name: self._value("nodes", node, "nodeWeight") for name, node in nodes.items()}
        self.body = np.array(list(self.at.values())).reshape(-1, 3)
        solid = [name for name, node in nodes.items() if node.get("collision", True)]
        self.floor = min((self.at[name][2] for name in solid), default=np.inf)
        whole = {wheel.name for wheel in bare.wheels if wheel.tyre_nodes} - {wheel.name for wheel in lost}
        radii = (float(wheel.row.values.get("radius", 0)) for wheel in bare.wheels if wheel.name in whole)
        self.other_radius = max(radii, default=0.0)
        self.load = max(sum(self.mass.values()) / max(count, 2), 1.0)
        self.lateral = 0  # the axis that runs across the car
        if bare.ref_nodes:
            self.lateral = int(
                np.abs(self.at[bare.ref_nodes["left"]] - self.at[bare.ref_nodes["ref"]])[:2].argmax()
            )
        axle_nodes = {name for wheel in lost for name in wheel.axle_nodes} - self.at.keys()
        self.beams: dict[str, list[tuple[str, dict[str, Any]]]] = {name: [] for name in axle_nodes}
        for entry in (*merged.tables["beams"].enabled(), *merged.tables["hydros"].enabled()):
            ends = [str(entry.values.get(key)) for key in ("id1:", "id2:")]
            for end, other in (ends, ends[::-1]):
                if end in axle_nodes and (other in self.at or other in axle_nodes):
                    self.beams[end].append((other, scaled(typed_values(entry, Notes()))))

    def _value(self, section: str, values: Mapping[str, Any], key: str) -> float:
        return float(values.get(key, self.merged.defaults.get(key, KEYS[section][key].default)))

    def _holders(self, name: str) -> set[str]:
        """The mod's nodes that plain beams tie an axle node to. Limiters and dampers hold nothing."""
        return {
            other
            for other, beam in self.beams.get(name, ())
            if other in self.mass
            and beam.get("beamType", "NORMAL") == "NORMAL"
            and self._value("beams", beam, "beamSpring") > 0
        }

    def add(self, wheel: LostWheel, choices: Mapping[str, Any]) -> Size | None:
        """None if nothing tells where the wheel is."""
        if (positions := self._axle_positions(wheel)) is None:
            return None
        height = min(float(position[2]) for position in positions.values())
        names = [part.name for part in wheel.missing]
        names += [tyre for name in names for tyre in tyre_chosen_for(name, axle_of(wheel.name), choices)]
        own = {key: value for key, value in wheel.entry.values.items() if value not in ("", False)}
        least_radius = max(float(height - self.floor) + _CLEARANCE, self.other_radius)
        size = choose_size([*names, *map(slot_name, wheel.missing)], own, self.load, least_radius)
        new = [name for name in positions if name not in self.at]
        self.at |= {name: np.array(positions[name], float) for name in new}
        for name in new:
            self._add_axle_node(name, positions[name], size)
        if wheel.lacks_rim or wheel.lacks_tyre:
            self._replace_row(wheel, _wheel_values(wheel, own, size))
        return size

    def _replace_row(self, wheel: LostWheel, values: dict[str, Any]) -> None:
        entries = wheel.entry.table.entries
        index = next((i for i, entry in enumerate(entries) if entry.cells is wheel.entry.cells), len(entries))
        entries[index : index + 1] = [replace(wheel.entry, values=values, part=STAND_IN_PART)]

    def _append(self, section: str, values: dict[str, Any]) -> None:
        table = self.merged.tables[section]
        table.entries.append(Entry(values, Array(), {}, table, STAND_IN_PART))

    def _add_axle_node(self, name: str, position: Vector, size: Size) -> None:
        beams = [beam for _, beam in self.beams[name]]
        if len(holders := self._holders(name)) < _HOLDING_BEAMS:
            distance = {other: np.linalg.norm(self.at[other] - self.at[name]) for other in self.mass}
            others = sorted(
                (n for n in distance if n not in holders and distance[n]), key=distance.__getitem__
            )
            for other in others[: _HOLDING_BEAMS + 1]:
                tie = {"beamSpring": _TIE_SPRING * self.mass[other], "beamDamp": _TIE_DAMP * self.mass[other]}
                beams.append(tie)
                lasting = {"beamDeform": "FLT_MAX", "beamStrength": "FLT_MAX"}
                self._append("beams", {"id1:": name, "id2:": other, **tie, **lasting})
        rigid = [beam for beam in beams if beam.get("beamType", "NORMAL") == "NORMAL"]
        spring, damp = (
            sum(self._value("beams", b, key) for b in rigid) for key in ("beamSpring", "beamDamp")
        )
        needed = _WEIGHT_MARGIN * (_STEP**2 * spring + 2 * _STEP * damp) / 4
        weight = round(max(_AXLE_NODE_WEIGHT * size.scale, needed), 2)
        node = {"id": name, **dict(zip(POSITION_KEYS, position, strict=True)), "nodeWeight": weight}
        self._append("nodes", node | {"frictionCoef": 0.5})

    def _axle_positions(self, wheel: LostWheel) -> dict[str, Vector] | None:
        """By the slot's nodeOffset where that meets the upright, else beside the upright."""
        known = {name: tuple(self.at[name].tolist()) for name in wheel.axle_nodes if name in self.at}
        if len(known) == len(set(wheel.axle_nodes)):
            return known
        ranks = dict(zip(wheel.axle_nodes, (1, 0), strict=True))  # counted outwards
        matches = [match for match in map(AXLE_NODE.fullmatch, ranks) if match]
        if len({len(match["side"]) for match in matches}) == 2:
            ranks = {match[0]: len(match["side"]) - 1 for match in matches}
        upright = self._upright(wheel)
        across = self.body[:, self.lateral] if len(self.body) else np.zeros(1)
        side = -1.0 if (matches[0]["side"] if matches else wheel.name).lower().endswith("r") else 1.0
        if len(upright):
            side = 1.0 if upright[:, self.lateral].mean() >= (across.min() + across.max()) / 2 else -1.0
        outwards = side * _AXLE_LENGTH * np.eye(3)[self.lateral]
        for name, position in known.items():
            return {
                n: tuple((position + (rank - ranks[name]) * outwards).tolist()) for n, rank in ranks.items()
            }
        inner = None
        if len(upright):
            inner = np.median(upright, axis=0)  # a steering arm must not pull it along
            inner[2] = (upright[:, 2].min() + upright[:, 2].max()) / 2
            inner[self.lateral] = upright[:, self.lateral].mean() - side * _AXLE_LENGTH / 4
        for options in (self.merged.options[part] for part in wheel.missing):
            if len(self.body) and any(
                transform_vector(options.get(key)) for key in ("nodeOffset", "nodeMove")
            ):
                stock = {
                    n: placed((side * (_INNER_X + r * _AXLE_LENGTH), 0.0, 0.0), options)
                    for n, r in ranks.items()
                }
                innermost = np.array(placed((side * _INNER_X, 0.0, 0.0), options), float)
                if inner is None or np.abs(innermost - inner).max() < _AXLE_LENGTH:
                    return stock
                if np.abs(innermost - inner)[1:].max() < _AXLE_LENGTH:  # only the track is off
                    inner[1:] = innermost[1:]
        return (
            None if inner is None else {n: tuple((inner + r * outwards).tolist()) for n, r in ranks.items()}
        )

    def _upright(self, wheel: LostWheel) -> np.ndarray:
        """The positions of the nodes that carry the axle, or else of the wheel's `nodeArm`."""
        names = sorted(set().union(*map(self._holders, wheel.axle_nodes)))
        arm = [name for name in [str(wheel.entry.values.get("nodeArm:"))] if name in self.at]
        points = np.array([self.at[name] for name in names or arm]).reshape(-1, 3)
        if not len(points):
            return points
        distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        return points[distance <= max(_UPRIGHT_REACH, np.median(distance))]


def _wheel_values(wheel: LostWheel, own: Mapping[str, Any], size: Size) -> dict[str, Any]:
    """The mod's sizes, pressure and grip stay. Masses and springs belong together, so they are all ours."""
    values = dict(wheel.entry.values)
    if wheel.lacks_rim:
        kept = {key: value for key, value in values.items() if not _RIM_KEY.match(key)}
        values = {key: value for key, value in kept.items() if not key.startswith("scale")} | rim_keys(size)
    if wheel.lacks_tyre:
        rays = max(as_number(values.get("numRays")) or 10, 2) if not wheel.lacks_rim else RAYS
        hub_weight = {"hubNodeWeight": values["nodeWeight"]} if "nodeWeight" in values else {}
        kept = {key: value for key, value in values.items() if not _TYRE_KEY.match(key)}
        values = hub_weight | kept | tyre_keys(size, rays)
    return values | {key: own[key] for key in _KEPT if key in own}
