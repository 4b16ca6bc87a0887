"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.", show_default=False)]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The output folder.  [default: jaxbeam-out/NAME]")
]
Device = Annotated[
    Literal["cpu", "gpu", "cuda", "tpu"] | None,
    typer.Option("--device", case_sensitive=False, help="Where to run.  [default: the best there is]"),
]
Precision = Annotated[
    Literal["float64", "float32"] | None,
    typer.Option(
        "--precision",
        case_sensitive=False,
        help="The number format.  [default: the study's, or float64; float32 on a TPU]",
    ),
]
Method = Annotated[
    Literal["auto", "adam", "lbfgs", "gauss-newton"] | None,
    typer.Option("--method", case_sensitive=False, help="The optimizer.  [default: the study's, or auto]"),
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the stopped fit in the output folder.")]
Profile = Annotated[bool, typer.Option("--profile", help="Add each parameter's profile likelihood.")]
Config = Annotated[str | None, typer.Option("--config", metavar="PC", help="The model's .pc configuration.")]
Common = Annotated[
    Path | None, typer.Option("--common", metavar="DIR", help="A folder of stock parts that the model uses.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a spreadsheet.")]
