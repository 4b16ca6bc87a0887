"""Reads one JBeam key down many rows. Columns are object arrays, so that `Formula`s survive in them."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..formula import variables_of
from ..jbeam.values import node_mass, value_of
from ..jbeam.vehicle import Row, Vehicle
from ..keys import ATMOSPHERE, PASCAL_PER_PSI

T = TypeVar("T")


def column(values: Any) -> Any:
    return np.array(values, dtype=object)


def names_in(row: Row, key: str) -> tuple[str, ...]:
    """A key that holds one name or several; `false` and "" hold none."""
    value = row.values.get(key)
    return tuple(
        name
        for name in (value if isinstance(value, list | tuple) else [value])
        if name and isinstance(name, str)
    )


def place(row: Row) -> str:
    return f"{row.file}:{row.line}: " if row.file else ""


class Reader:
    def __init__(self, vehicle: Vehicle, free: Collection[str]) -> None:
        self.vehicle, self.free = vehicle, frozenset(free)
        self.index = {row.values["id"]: number for number, row in enumerate(vehicle.nodes)}
        self.position = column(
            [[self.value("nodes", row, f"pos{axis}") for axis in "XYZ"] for row in vehicle.nodes]
        )
        self.placed = self.position.astype(float)
        self.mass = column([node_mass(vehicle, node) for node in vehicle.nodes])
        self.fixed = self.flags("fixed", False)
        self.objects = np.array([row.values.get("(object)", 0) for row in vehicle.nodes], np.int32)
        self.channels: list[str] = []
        self.warnings: list[str] = []

    def value(self, section: str, row: Row, key: str) -> Any:
        return value_of(self.vehicle, section, row, key)

    def read(self, section: str, rows: Sequence[Row], key: str) -> Any:
        return column([self.value(section, row, key) for row in rows])

    def group(self, kind: type[T], section: str, rows: Sequence[Row], **given: Any) -> T:
        """A parameter record, with each field that is not given read from the key it declares."""
        fields = dataclasses.fields(kind)  # type: ignore[arg-type]
        return kind(
            **{f.name: self.read(section, rows, f.metadata["key"]) for f in fields if f.name not in given},
            **given,
        )

    def pressure(self, section: str, row: Row, key: str) -> float:
        """Absolute, in Pa. A pascal key is absolute and wins; its PSI twin is gauge."""
        pascals = self.value(section, row, key)
        return (
            ATMOSPHERE + PASCAL_PER_PSI * self.value(section, row, f"{key}PSI")
            if pascals is None
            else pascals
        )

    def flags(self, key: str, default: bool) -> np.ndarray:
        return np.array([bool(row.values.get(key, default)) for row in self.vehicle.nodes], bool)

    def links(self, rows: Sequence[Row], *keys: str) -> np.ndarray:
        return np.array([[self.index[row.values[key]] for key in keys] for row in rows], np.int32).reshape(
            -1, len(keys)
        )

    def is_free(self, value: object) -> bool:
        return not variables_of(value).isdisjoint(self.free)

    def used(self, values: Iterable[float], off: float = 0.0) -> bool:
        """Whether a term is needed: some value is not `off`, or may move away from it."""
        return any(value != off or self.is_free(value) for value in values)

    def channel(self, name: object) -> int:
        name = "steering" if name in (None, "steering_input") else str(name)
        if name not in self.channels:
            self.channels.append(name)
        return self.channels.index(name)
