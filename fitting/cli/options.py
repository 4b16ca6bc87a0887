"""The options that several commands share."""

from collections import Counter
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from jaxbeam.errors import InputError

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.", show_default=False)]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The output folder.  [default: jaxbeam-out/NAME]")
]
Device = Annotated[
    Literal["cpu", "gpu", "cuda", "tpu"] | None,
    typer.Option("--device", case_sensitive=False, help="Where to run.  [default: the best there is]"),
]
Precision = Annotated[
    Literal["float64", "float32"] | None,
    typer.Option(
        "--precision",
        case_sensitive=False,
        help="The number format.  [default: the study's, or float64; float32 on a TPU]",
    ),
]
Method = Annotated[
    Literal["auto", "adam", "lbfgs", "gauss-newton"] | None,
    typer.Option("--method", case_sensitive=False, help="The optimizer.  [default: the study's, or auto]"),
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the stopped run in the output folder.")]
Profile = Annotated[bool, typer.Option("--profile", help="Add each parameter's profile likelihood.")]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a spreadsheet.")]


def _model_sources(
    config: Annotated[
        str | None, typer.Option("--config", metavar="PC", help="The model's .pc configuration.")
    ] = None,
    game: Annotated[
        Path | None,
        typer.Option("--game", metavar="FOLDER", help="The game's folder, for its stock cars and parts."),
    ] = None,
    common: Annotated[
        list[Path] | None,
        typer.Option("--common", metavar="DIR", help="A folder or zip of further parts. May be repeated."),
    ] = None,
    stand_in_wheels: Annotated[
        bool, typer.Option("--stand-in-wheels", help="Build plausible wheels for missing stock parts.")
    ] = False,
) -> None:
    """Each is named as in a study's [model]."""


def with_model_sources(command: Callable[..., None]) -> Callable[..., None]:
    """Fills a command's `**sources` with the options of a model, for `ModelFile(path=..., **sources)`."""
    own = signature(command, eval_str=True)
    parameters = [one for one in own.parameters.values() if one.kind is not Parameter.VAR_KEYWORD]
    parameters += signature(_model_sources).parameters.values()
    vars(command)["__signature__"] = own.replace(parameters=parameters)
    return command


class EachFlagOnce(TyperCommand):
    """Refuses a flag that is given twice where only its last value would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or option.is_flag):
                raise InputError(
                    f"{option.opts[0]} is given {times} times, but it holds for the whole run. Give it once."
                )
        return super().parse_args(ctx, args)
