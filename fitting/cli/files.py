"""The commands that read a model or a log, and run nothing."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxbeam
from jaxbeam.errors import InputError

from .options import Sheet, with_model_sources


@with_model_sources
def inspect(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A .jbeam file, vehicle folder or mod zip; or a telemetry file."),
    ],
    sheet: Sheet = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    **sources: Any,
) -> None:
    """Show how a model or a log is read, and what is in it."""
    from jaxbeam.jbeam import on_disk

    from .. import telemetry
    from ..messages import logger
    from ..result import strict
    from .terminal import show

    if not on_disk(path).exists():
        raise InputError("There is no such file or folder.", path)
    if path.suffix.lower() == ".toml":
        raise InputError(
            "This is a study. Inspect its model or its data, or run it with jaxbeam simulate.", path
        )
    if telemetry.is_telemetry(on_disk(path)):
        log = telemetry.read(path, sheet)
        facts = telemetry.summarize(log)
        if not as_json:
            show("\n".join([telemetry.describe(log), *log.notes]))
    else:
        from ..study.schema import ModelFile
        from ..workflows.inspect import model_facts
        from .backend import start_cache
        from .model_facts import show_model

        jaxbeam.tune_cpu()
        start_cache()
        facts = model_facts(ModelFile(path=path, **sources))
        if not as_json:
            show_model(facts)
    if as_json:
        typer.echo(json.dumps(strict(facts), indent=2, allow_nan=False))
    for warning in facts["warnings"]:
        logger.warning("%s", warning)


@with_model_sources
def init(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .jbeam file, vehicle folder or mod zip.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A telemetry file.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for study.toml, or a name that ends in .toml.")
    ] = Path(),
    sheet: Sheet = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help='A column with its unit: "Force [lbf]". May be repeated.'),
    ] = None,
    **sources: Any,
) -> None:
    """Write a commented study for a model and a log, and print it."""
    from ..messages import logger
    from ..study.schema import ModelFile
    from ..workflows.init.draft import write_draft

    target = out if out.suffix.lower() == ".toml" else out / "study.toml"
    text, gaps = write_draft(ModelFile(path=model, **sources), data, sheet, target, unit or [])
    typer.echo(text, nl=False)
    for gap in gaps:
        logger.warning("%s", gap)
    logger.info("Wrote %s. Check it, then run: jaxbeam fit %s", target, target)
