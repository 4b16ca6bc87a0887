"""The options that say how to read the logs of `dyno` and `coastdown`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Time = Annotated[
    str | None,
    typer.Option(
        "--time", metavar="COLUMN", help='A name or number, with any unit: "1 [ms]".  [default: found]'
    ),
]
Rate = Annotated[float | None, typer.Option("--rate", metavar="HZ", help="For a log with no time column.")]
Window = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--window", metavar="FROM TO", help="The part of each file to use, in s after its first sample."
    ),
]
Validate = Annotated[
    list[Path] | None,
    typer.Option("--validate", metavar="FILE", help="A run to check the fit on. May be repeated."),
]
Loss = Annotated[
    Literal["squares", "huber", "soft_l1", "cauchy"] | None,
    typer.Option(
        "--loss", case_sensitive=False, help="[default: squares, or cauchy if there are gross outliers]"
    ),
]
