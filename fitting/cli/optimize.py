from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Device, Method, Out, Precision, StudyFile
from .running import finish, open_with, output_path

if TYPE_CHECKING:
    from ..study.schema import Study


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
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the stopped run in the output folder.")
    ] = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Find the best design for objectives and constraints."""
    opened = open_with(study, precision, method)
    if front is not None:
        opened = opened.model_copy(update={"optimize": opened.optimize.model_copy(update={"front": front})})
    run_design(opened, out, device=device, point=point, resume=resume)


def run_design(
    study: Study,
    out: Path | None,
    *,
    name: str | None = None,
    device: str | None = None,
    point: int | None = None,
    resume: bool = False,
) -> None:
    from ..output.provenance import title_of
    from .backend import start_backend
    from .terminal import progress_bar

    start_backend(device, study)

    from ..workflows.optimize import optimize as optimize_study

    with progress_bar("Preparing", "objective") as advance:
        folder = output_path(out, name or title_of(study))
        result = optimize_study(study, out=folder, point=point, resume=resume, on_progress=advance)
    finish(result)
