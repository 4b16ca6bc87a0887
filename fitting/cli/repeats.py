"""Refuses a flag that is given twice where only its last value would count."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from jaxbeam.errors import InputError


class EachFlagOnce(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or option.is_flag):
                raise InputError(
                    f"{option.opts[0]} is given {times} times, but it holds for the whole run. Give it once."
                )
        return super().parse_args(ctx, args)
