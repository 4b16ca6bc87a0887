"""The commands that run a study file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxbeam.errors import InputError

from .options import Device, Method, Out, Precision, Profile, Resume, StudyFile, with_model_sources
from .running import open_with, run_study

if TYPE_CHECKING:
    from ..study.schema import Study

_DURATION = 2.0  # s


def fit(
    study: StudyFile,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Fit any parameters of a model to measurements."""
    run_study("fit", open_with(study, precision, method), out, device, resume=resume, profile=profile)


def optimize(
    study: StudyFile,
    out: Out = None,
    front: Annotated[
        int | None,
        typer.Option(
            "--front", metavar="POINTS", min=0, max=256, help="Trace the trade-off of two objectives."
        ),
    ] = None,
    point: Annotated[
        int | None, typer.Option("--point", metavar="NUMBER", help="Write this point of the front.")
    ] = None,
    method: Method = None,
    resume: Resume = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Find the best design for objectives and constraints."""
    opened = open_with(study, precision, method)
    if front is not None:
        opened = opened.model_copy(update={"optimize": opened.optimize.model_copy(update={"front": front})})
    run_study("optimize", opened, out, device, point=point, resume=resume)


@with_model_sources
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
    vtk: Annotated[bool, typer.Option("--vtk", help="Also write VTK files for ParaView.")] = False,
    device: Device = None,
    precision: Precision = None,
    **sources: Any,
) -> None:
    """Run a study's experiments, or set a model on the ground."""
    study: Study | Path = path
    if path.suffix.lower() != ".toml":
        from ..study.schema import ModelFile
        from ..workflows.on_the_ground import on_the_ground

        study = on_the_ground(ModelFile(path=path, **sources), _DURATION if duration is None else duration)
    elif duration is not None or any(sources.values()):
        raise InputError(
            "--duration, --config, --game, --common and --stand-in-wheels go with a model. "
            "A study states its own.",
            path,
        )
    run_study("simulate", open_with(study, precision), out, device, vtk=vtk)
