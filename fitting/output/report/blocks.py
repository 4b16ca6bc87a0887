"""What a report is made of. Every string is plain text, and is escaped where the page is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from jaxbeam.export import Replay

from ...table import Badge, Table, Tone

Style = Literal[
    "measured",
    "left out",
    "before",
    "after",
    "residual",
    "series",
    "line",
    "written",
    "start",
    "front",
    "bars",
    "rings",
    "trend",
]


@dataclass(frozen=True)
class Note:
    text: str
    tone: Tone = "plain"
    stressed: bool = False


@dataclass(frozen=True)
class Warnings:
    """Folded on a phone, if they would push what follows off the screen."""

    texts: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Text to copy, such as a JBeam row."""

    title: str
    text: str
    diff: bool = False


@dataclass(frozen=True)
class Curve:
    """Any number of samples, which are thinned for drawing. NaN breaks the line."""

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Style = "series"
    labels: Sequence[str] = ()  # one for each point, shown under the pointer
    joined: bool = True  # False for samples in no order, which are drawn as dots


@dataclass(frozen=True)
class Mark:
    """A labelled line across a figure, at one value of one axis."""

    axis: Literal["x", "y"]
    value: float
    label: str = ""


@dataclass(frozen=True)
class Figure:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    marks: Sequence[Mark] = ()
    below: Sequence[Curve] = ()  # residuals, in a strip that shares the x axis
    below_label: str = "residual"
    log_x: bool = False
    log_y: bool = False
    wide: bool = False  # takes a whole row, instead of half
    caption: str = ""
    x_names: Sequence[str] = ()  # shown at x = 0, 1, ... in place of those numbers
    y_range: tuple[float, float] | None = None  # for figures that are read side by side
    x_step: float | None = None  # between ticks, where only some values make sense


@dataclass(frozen=True)
class Strip:
    name: str
    unit: str
    curves: Sequence[Curve]


@dataclass(frozen=True)
class Strips:
    """Channels one under another, which zoom together along x."""

    title: str
    x_label: str
    x_unit: str
    strips: Sequence[Strip]


@dataclass(frozen=True)
class Tabs:
    """Charts of which one is shown, and drawn, at a time."""

    pages: Sequence[tuple[str, Badge, Strips]]  # each with its button's name and mark
    first: int = 0


@dataclass(frozen=True)
class Ranking:
    """Horizontal bars, the largest in size on top."""

    title: str
    labels: Sequence[str]
    values: ArrayLike
    value_label: str
    caption: str = ""


@dataclass(frozen=True)
class Correlation:
    title: str
    labels: Sequence[str]
    matrix: np.ndarray
    caption: str = ""


Block = Note | Warnings | Table | Code | Figure | Tabs | Ranking | Correlation | Replay


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = field(default_factory=list)
    subtitle: str = ""
