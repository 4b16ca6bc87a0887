"""The "did you mean" that ends a message about an unknown name."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

LISTED = 12


def suggest(name: str, known: Iterable[str], listing: bool = True) -> str:
    """A sentence that offers the nearest known name, or else, with `listing`, lists some."""
    by_lower_case = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f' Did you mean "{by_lower_case[nearest[0]]}"?'
    options = list(by_lower_case.values())
    if not options or not listing:
        return ""
    more = f" and {len(options) - LISTED} more" if len(options) > LISTED else ""
    return f" Choose from: {', '.join(options[:LISTED])}{more}."


def missing_file(key: str, path: Path) -> str:
    """The message for a path in a study that leads nowhere."""
    neighbours = sorted(entry.name for entry in path.parent.iterdir()) if path.parent.is_dir() else []
    return f"{key}: {path} does not exist. Paths are relative to the study.{suggest(path.name, neighbours)}"
