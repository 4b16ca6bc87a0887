"""The keys that give a beam a new curve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from jaxbeam.jbeam import Change, Vehicle, beam_type, value_of

from ...notation import as_written
from ..strokes import BUMP_KEYS, REBOUND_KEYS
from .curve import Curve

# A whole length, or a metre, each way: no suspension gets there.
_OUT_OF_REACH = dict.fromkeys(("beamLongBound", "beamShortBound", "longBoundRange", "shortBoundRange"), 1.0)


def curve_changes(vehicle: Vehicle, index: int, curve: Curve) -> Iterator[Change]:
    """Only the keys that would otherwise be wrong. A NORMAL beam becomes a BOUNDED one with no bounds."""
    row = vehicle.beams[index]
    if beam_type(row) == "NORMAL":
        yield Change("beams", index, "beamType", "BOUNDED")
        for key, far in _OUT_OF_REACH.items():  # modifiers that it ignored until now
            if (bound := value_of(vehicle, "beams", row, key)) is not None and bound < far:
                yield Change("beams", index, key, far)
    for (slow, fast, split), stroke in zip((BUMP_KEYS, REBOUND_KEYS), curve.strokes, strict=True):
        wanted = {slow: stroke.slow, fast: stroke.fast}
        for key, value in (wanted | {split: stroke.split} if any(wanted.values()) else wanted).items():
            if value_of(vehicle, "beams", row, key) != as_written(value):
                row = replace(row, values={**row.values, key: as_written(value)})
                yield Change("beams", index, key, as_written(value))


def all_changes(vehicle: Vehicle, curves: Mapping[int, Curve]) -> list[Change]:
    return [change for index, curve in curves.items() for change in curve_changes(vehicle, index, curve)]
