"""The "did you mean" that ends a message about an unknown name."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12
_LONGEST = 100  # characters compared, since the comparison takes quadratic time


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is spelt most like `name`, whatever the letter case."""
    by_lower_case = {option.lower(): option for option in known}
    matches = get_close_matches(name.lower()[:_LONGEST], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str], listing: bool = True) -> str:
    """A sentence that offers the nearest known name, or else, with `listing`, lists some."""
    options = list(dict.fromkeys(known))
    if match := nearest(name, options):
        return f' Did you mean "{match}"?'
    if not options or not listing:
        return ""
    more = f" and {len(options) - _LISTED} more" if len(options) > _LISTED else ""
    return f" Choose from: {', '.join(options[:_LISTED])}{more}."
