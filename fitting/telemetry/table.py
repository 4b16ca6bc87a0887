"""What every reader hands over: channels as the file holds them, before units and time are applied."""

from dataclasses import dataclass, field

import numpy as np

from jaxbeam.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
MAX_CHANNELS = 5000
MAX_SHEET_BYTES = 2**30  # of a workbook, unpacked
STEADY_ROWS = 20  # enough to show a table's pattern, so that a row which breaks it is the flaw


@dataclass(eq=False)
class Channel:
    name: str
    unit: str | None
    values: np.ndarray  # float64 in the file's unit, NaN where a cell is missing
    lines: np.ndarray | None = None  # each row's line in the file
    clock: "Channel | None" = None  # set where the channel has a time column of its own
    stamped: bool = False  # clock times or dates, already in seconds
    is_master: bool = False  # the format itself says that this is the time
    text: np.ndarray | None = None  # the cells of a column of words
    unread: dict[int | None, str] = field(default_factory=dict)  # by line, the text in a column of numbers
    fault: InputError | None = None  # raised only if the channel is used
    warning: str | None = None  # given only if the channel is used
    repeats: "Channel | None" = None  # the first channel of the same name
    rate: float | None = None  # Hz, where the channel is sampled at a rate of its own
    heading: str | None = None  # of its column, where the name comes from the rows

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    def line(self, row: int) -> int | None:
        return None if self.lines is None else int(self.lines[row])


@dataclass
class Table:
    channels: list[Channel]
    named: bool = True  # False for a file without a header
    rate: float | None = None  # Hz, where the file states it
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    constants: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    above: list[list[str]] = field(default_factory=list)  # the last filled rows above the data, top first
