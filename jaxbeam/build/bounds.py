"""Where the bounds of BOUNDED beams lie, under each rule set."""

from collections.abc import Sequence

import numpy as np

from ..formula import apply
from ..jbeam.vehicle import Row
from ..physics.bounded import BoundedParams
from .columns import Reader, column

_SIDES = {"long": ("beamLongBound", "longBoundRange", 1), "short": ("beamShortBound", "shortBoundRange", -1)}
_FARTHEST = 1e9  # lengths; stands for an infinite ratio, which can't be multiplied by a range of 0
_WITHIN_REACH = 0.5  # of the placed length; a suspension's links travel less
_NOTICEABLE = 1e-3  # m


def _not_negative(value: float) -> float:
    return apply("where", apply("less", value, 0.0), 0.0, value)


def _free_travel(reader: Reader, row: Row, side: str, from_rest: bool) -> tuple[float, float]:
    """From the placed length to the bound: a ratio of that length, plus metres."""
    ratio_key, range_key, sign = _SIDES[side]
    if (metres := reader.value("beams", row, range_key)) is not None:
        return 0.0, _not_negative(metres)
    ratio = _not_negative(reader.value("beams", row, ratio_key))
    if not from_rest:
        return ratio, 0.0
    onset = 1 + sign * min(ratio, _FARTHEST)  # of the rest length
    if (added := reader.value("beams", row, "precompressionRange")) is not None:
        return ratio, sign * onset * added
    return sign * (onset * reader.value("beams", row, "beamPrecompression") - 1), 0.0


def build_bounded(reader: Reader, rows: Sequence[Row], rules: str) -> BoundedParams:
    bounds: dict[str, np.ndarray] = {}
    for side in _SIDES:
        travels = column([_free_travel(reader, row, side, rules == "game") for row in rows])
        bounds |= {f"{side}_ratio": travels[:, 0], f"{side}_range": travels[:, 1]}
    return reader.group(BoundedParams, "beams", rows, **bounds)


def disputed_onsets(reader: Reader, row: Row) -> tuple[float, float] | None:
    """The length in m at a bound by the documented rules and by the game's, if a beam may feel the change."""
    first, second = reader.placed[reader.links([row], "id1", "id2")[0]]
    placed = float(np.linalg.norm(second - first))
    for side in ("short", "long"):
        ways = (_free_travel(reader, row, side, from_rest) for from_rest in (False, True))
        documented, game = (float(ratio) * placed + float(metres) for ratio, metres in ways)
        if min(documented, game) < _WITHIN_REACH * placed and abs(documented - game) > _NOTICEABLE:
            sign = _SIDES[side][2]
            return placed + sign * documented, placed + sign * game
    return None
