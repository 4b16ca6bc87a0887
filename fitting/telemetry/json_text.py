"""The values in a JSON file: one, or one a line."""

import json
import re
from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError

from ..decoding import decode

_BETWEEN = re.compile(r"[\s,\0\x1a\x1e\ufeff]*")  # with what loggers and joined files leave between records
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_values(path: Path) -> tuple[list[Any], list[int], list[str]]:
    """The values with every number a float, the line that each starts on, and warnings."""
    text, _ = decode(path.read_bytes()) or ("", "")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _ESCAPES.sub(
        lambda match: r"\ufffd" if match[1] else match[0], text
    )  # half a pair can't be printed
    decoder = json.JSONDecoder(parse_int=float, strict=False)
    values: list[Any] = []
    lines: list[int] = []
    line, previous, end = 1, 0, 0
    while (start := _after_separators(text, end)) < len(text):
        line, previous = line + text.count("\n", previous, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_cut = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
            rest = text[start:].rstrip()
            if len(values) > 1 and lines[-1] < line and "\n" not in rest and (is_cut or rest[-1] not in "}]"):
                return values, lines, [f"line {line} is cut off, so it is left out"]
            found = text[error.pos : error.pos + 20].partition("\n")[0]
            message = (
                "this JSON is cut off. Copy or save it again"
                if is_cut
                else (
                    f"this is not valid JSON at {found!r} ({error.msg}). "
                    "JSON has no comments, no text around it and no comma before a closing bracket"
                )
            )
            raise InputError(message, path, error.lineno, error.colno) from None
        if not isinstance(value, dict | list):
            message = "this is not a JSON object or list. If the file is a table, name it .csv"
            raise InputError(message, path, line)
        values.append(value)
        lines.append(line)
    return values, lines, []


def _after_separators(text: str, start: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, start)) else start
