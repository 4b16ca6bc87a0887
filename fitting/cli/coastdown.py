from pathlib import Path
from typing import Annotated

import typer

from .log_options import Loss, Rate, Time, Validate, Window
from .options import Common, Config, Device, Method, Out, Precision, Profile, Resume, Sheet
from .running import run_on_logs

_EACH = "Give it once, or once for each file."


def coastdown(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Speed logs, one coast in each.")],
    mass: Annotated[
        float | None, typer.Option(metavar="KG", help="As tested, with the driver. Needed without --model.")
    ] = None,
    time: Time = None,
    rate: Rate = None,
    speed: Annotated[
        str | None, typer.Option(metavar="COLUMN", help='Such as "1 [km/h]".  [default: found]')
    ] = None,
    window: Window = None,
    validate: Validate = None,
    air_density: Annotated[float, typer.Option(metavar="KG/M3", help="The air's density.")] = 1.225,
    wind: Annotated[
        list[float] | None, typer.Option(metavar="M/S", help=f"Headwind; a tailwind is negative. {_EACH}")
    ] = None,
    grade: Annotated[
        list[str] | None,
        typer.Option(metavar="SLOPE", help=f"Rise over run, uphill positive: 0.01 or 1%. {_EACH}"),
    ] = None,
    rotating_mass: Annotated[
        float, typer.Option(metavar="KG", help="The wheels' inertia as a mass, I/r^2, added to --mass.")
    ] = 0.0,
    f1: Annotated[
        str, typer.Option("--f1", metavar="VALUE|fit", help="The loss in proportion to speed, in N·s/m.")
    ] = "0",
    model: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Fit one scale on this vehicle's dragCoef, and write it back."),
    ] = None,
    triangles: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP", help="The triangles to scale, by group, name or part.  [default: all but tyres]"
        ),
    ] = None,
    config: Config = None,
    common: Common = None,
    loss: Loss = None,
    sheet: Sheet = None,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Find drag area and rolling force from logs of a vehicle coasting."""
    run_on_logs("coastdown", **locals())
