from pathlib import Path
from typing import Annotated

import typer

from .options import Common, Config, Sheet


def init(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .jbeam file, vehicle folder or mod zip.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A telemetry file.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for study.toml, or a name that ends in .toml.")
    ] = Path(),
    config: Config = None,
    common: Common = None,
    sheet: Sheet = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help='A column with its unit: "Force [lbf]". May be repeated.'),
    ] = None,
) -> None:
    """Write a commented study for a model and a log, and print it."""
    from ..messages import logger
    from ..study.schema import ModelFile
    from ..workflows.init.draft import write_draft

    target = out if out.suffix.lower() == ".toml" else out / "study.toml"
    text, gaps = write_draft(
        ModelFile(path=model, config=config, common=common), data, sheet, target, unit or []
    )
    typer.echo(text, nl=False)
    for gap in gaps:
        logger.warning("%s", gap)
    logger.info("Wrote %s. Check it, then run: jaxbeam fit %s", target, target)
