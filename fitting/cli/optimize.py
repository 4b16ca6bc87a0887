from typing import Annotated

import typer

from .options import Device, Method, Out, Precision, StudyFile
from .running import open_with, run_study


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
    run_study("optimize", opened, out, device, point=point, resume=resume)
