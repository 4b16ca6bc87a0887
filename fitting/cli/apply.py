"""The command that puts a measured damper into a mod."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxbeam.errors import InputError

from .options import Out, with_model_sources


@with_model_sources
def apply(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT", help="The output folder of jaxbeam dyno, or its result.json.")
    ],
    mod: Annotated[Path, typer.Argument(metavar="MOD", help="A .jbeam file, vehicle folder or mod zip.")],
    beams: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECTOR", help="The dampers. May be repeated. Leave it out to list them."),
    ] = None,
    setting: Annotated[
        str | None, typer.Option(metavar="NAME", help="One setting of a result of dyno --settings.")
    ] = None,
    motion_ratio: Annotated[
        float | None,
        typer.Option(
            metavar="R", help="The real car's damper travel over wheel travel.  [default: the model's]"
        ),
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="The dampCutoffHz to write.  [default: the mod's, if that is stable]"
        ),
    ] = None,
    out: Out = None,
    **sources: Any,
) -> None:
    """Put a damper from the dyno into a mod."""
    from inspect import unwrap

    from ..experiments.dampers.linkage import read_selector
    from ..experiments.dampers.measured import result_file
    from ..output.folder import file_stems
    from ..study.schema import ModelFile, Study
    from ..workflows.apply import command
    from .backend import start_backend
    from .summary import show_result
    from .terminal import show, show_error, show_table

    result_file(result)
    start_backend("cpu", Study())  # one car settles sooner than a GPU starts
    if not beams:
        choices = command.damper_choices(ModelFile(path=mod, **sources))
        if not choices.rows:
            raise InputError("No beam here looks like a damper. Name one with --beams.", mod)
        show_table(choices)
        show("Nothing was written. Run this again with one of these selectors.", "bold")
        return
    name = mod.resolve().stem
    applied = unwrap(command.apply)(  # its errors name flags
        result,
        mod,
        beams=[read_selector(text) for text in beams],
        setting=setting,
        motion_ratio=motion_ratio,
        cutoff=cutoff,
        out=out or Path("jaxbeam-out", file_stems([name])[name]),
        **sources,
    )
    show_result(applied, {})
    if applied.model is None:
        show_error(
            "The damper is too stiff for this model, so no mod was written. The first warning has the cure."
        )
        raise typer.Exit(1)
