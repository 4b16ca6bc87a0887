"""The command that fits a car to its laps."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .logs import Rate, Time
from .options import Device, Method, Out, Precision, Profile, Resume, Sheet, with_model_sources
from .running import run_on_logs


@with_model_sources
def lap(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The car: a mod, or one from jaxbeam car.")],
    files: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs with damper travel, speed and accelerations.")
    ],
    laps: Annotated[
        str | None,
        typer.Option(
            "--laps",
            metavar="LAPS",
            help='Such as 1-2,4. "2:3" is lap 3 of the second log.  [default: all others]',
        ),
    ] = None,
    validate_laps: Annotated[
        str | None,
        typer.Option(
            metavar="LAPS", help="Laps to check the fit on, or none.  [default: the last whole one]"
        ),
    ] = None,
    channel: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=COLUMN",
            help='Such as "travel_FL=-Pot 1 [mm]", with a sign if it was found wrongly, or vertical=none. '
            "May be repeated.  [default: found]",
        ),
    ] = None,
    wings: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="FRONT REAR", help="A mod's triangles whose liftCoef takes the fitted downforce."
        ),
    ] = None,
    air_density: Annotated[float, typer.Option(metavar="KG/M3", help="The air's density.")] = 1.225,
    time: Time = None,
    rate: Rate = None,
    sheet: Sheet = None,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
    **sources: Any,
) -> None:
    """Fit a car's dampers and downforce to lap logs."""
    run_on_logs("lap", **locals())
