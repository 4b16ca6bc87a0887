"""What one load has to tell the user, and how much of each limit it has used."""

from collections import Counter

from ..errors import InputError
from . import limits
from .syntax import Place

_ALLOWANCES = {
    "parts": limits.PARTS,
    "part names": limits.PARTS,
    "includes": limits.INCLUDES,
    "rows": limits.ROWS,
    "values": limits.VALUES,
    "substitutions": limits.SUBSTITUTIONS,
}
_NOWHERE = Place()


class Notes:
    def __init__(self) -> None:
        self._warnings: dict[str, Place] = {}
        self._times: Counter[str] = Counter()
        self._spent: Counter[str] = Counter()
        self.ignored: dict[str, None] = {}
        self.losses: list[InputError] = []

    def lose(self, what: str, error: InputError) -> None:
        """Records that a fault in a file has cost the vehicle something."""
        message = f"{error.message} Fix this first: because of it, the vehicle has lost {what}."
        self.losses.append(InputError(message, error.file, error.line))

    def warn(self, message: str, where: Place = _NOWHERE) -> None:
        """A message that recurs is given once, with its first place."""
        self._warnings.setdefault(message, where)
        self._times[message] += 1

    def spend(self, what: str, count: int, where: Place = _NOWHERE) -> None:
        self._spent[what] += count
        if self._spent[what] > _ALLOWANCES[what]:
            raise InputError(f"The vehicle is over the limit of {_ALLOWANCES[what]:,} {what}.", *where)

    @property
    def warnings(self) -> tuple[str, ...]:
        lines = []
        for message, where in list(self._warnings.items())[: limits.WARNINGS]:
            times = f" ({self._times[message]} times)" if self._times[message] > 1 else ""
            lines.append(str(InputError(message + times, where.file, where.line)))
        if (more := len(self._warnings) - len(lines)) > 0:
            lines.append(f"{more} more warnings are left out.")
        return tuple(lines)
