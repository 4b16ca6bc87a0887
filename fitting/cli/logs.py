"""The commands that fit logs with no study to write."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from .options import Device, Method, Out, Precision, Profile, Resume, Sheet, with_model_sources
from .running import run_on_logs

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
_EACH = "Give it once, or once for each file."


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
    velocity: Annotated[
        list[str] | None, _column("--velocity", "[default: taken from the displacement]")
    ] = None,
    force: Annotated[
        list[str] | None,
        _column("--force", "Either sign. Twice for a table's bump and rebound.  [default: found]"),
    ] = None,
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
    settings: Annotated[
        bool,
        typer.Option("--settings", help="Fit each setting on its own: by file, sheet, columns or rows."),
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


@with_model_sources
def coastdown(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Logs with one coast or more in each.")
    ],
    mass: Annotated[
        float | None, typer.Option(metavar="KG", help="As tested, with the driver. Needed without --model.")
    ] = None,
    time: Time = None,
    rate: Rate = None,
    speed: Annotated[
        str | None, typer.Option(metavar="COLUMN", help='Such as "1 [km/h]".  [default: found]')
    ] = None,
    wheel_radius: Annotated[
        float | None,
        typer.Option(metavar="M", help="The rolling radius, for a speed logged as a wheel's turns."),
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
    two_way: Annotated[
        bool,
        typer.Option("--two-way", help="The runs alternate in direction. Fit the slope and any wind."),
    ] = False,
    bins: Annotated[
        list[str] | None,
        typer.Option(
            metavar='"FROM:TO:WIDTH UNIT"',
            help=f'For a sheet of seconds in each speed bin, one run a row: "95:70:5 km/h". {_EACH}',
        ),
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
    plate_coefficient: Annotated[
        str | None,
        typer.Option(
            metavar="VALUE|fit",
            help="With --model: the game's, or fit it instead of dragCoef.  [default: 1.2]",
        ),
    ] = None,
    loss: Loss = None,
    sheet: Sheet = None,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
    **sources: Any,
) -> None:
    """Find drag area and rolling force from logs of a vehicle coasting."""
    run_on_logs("coastdown", **locals())
