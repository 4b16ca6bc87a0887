from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxbeam.errors import InputError

from .options import Common, Config, Device, Out, Precision
from .running import open_with, run_study

if TYPE_CHECKING:
    from ..study.schema import Study

_DURATION = 2.0  # s


def simulate(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY.toml|MODEL", help="A study, or a .jbeam file, vehicle folder or mod zip."
        ),
    ],
    out: Out = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help=f"How long a model runs.  [default: {_DURATION:g}]"),
    ] = None,
    config: Config = None,
    common: Common = None,
    vtk: Annotated[bool, typer.Option("--vtk", help="Also write VTK files for ParaView.")] = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Run a study's experiments, or set a model on the ground."""
    study: Study | Path = path
    if path.suffix.lower() != ".toml":
        from ..workflows.on_the_ground import on_the_ground

        study = on_the_ground(path, config, common, _DURATION if duration is None else duration)
    elif (duration, config, common) != (None, None, None):
        raise InputError("--duration, --config and --common go with a model. A study states its own.", path)
    run_study("simulate", open_with(study, precision), out, device, vtk=vtk)
