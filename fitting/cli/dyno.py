from pathlib import Path
from typing import Annotated, Literal

import typer

from .log_options import Loss, Rate, Time, Validate, Window
from .options import Device, Method, Out, Precision, Profile, Resume, Sheet
from .running import run_on_logs


def _column(flag: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar="COLUMN", help=text)


def dyno(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Dyno runs or force-velocity tables of one damper."),
    ],
    time: Time = None,
    rate: Rate = None,
    displacement: Annotated[
        str | None, _column("--displacement", 'Such as "dist [mm]".  [default: found]')
    ] = None,
    velocity: Annotated[str | None, _column("--velocity", "[default: taken from the displacement]")] = None,
    force: Annotated[str | None, _column("--force", "Either sign.  [default: found]")] = None,
    units: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="MOTION FORCE", help="For columns that have none, such as: mm/s N"),
    ] = None,
    positive: Annotated[
        Literal["bump", "rebound"],
        typer.Option(case_sensitive=False, help="Which way the motion column rises."),
    ] = "bump",
    window: Window = None,
    validate: Validate = None,
    lowpass: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="A zero-phase filter on the motion, for hum or vibration."),
    ] = None,
    hysteresis: Annotated[
        bool,
        typer.Option("--hysteresis", help="Also fit a gas spring, a spring in series and seal friction."),
    ] = False,
    loss: Loss = None,
    sheet: Sheet = None,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Turn a damper's dyno logs, or its force-velocity table, into a JBeam row."""
    run_on_logs("dyno", **locals())
