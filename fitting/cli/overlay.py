"""The fitted curves of a damper's settings, drawn in characters."""

from itertools import cycle
from string import ascii_lowercase, ascii_uppercase
from textwrap import wrap

import numpy as np

from ..notation import readable
from ..result.settings import SettingsResult

_WIDTH, _HEIGHT, _MARGIN = 67, 21, 10  # characters


def overlay(result: SettingsResult) -> list[str]:
    if not (curves := result.curves()):
        return []
    speeds, forces = (np.concatenate([[0.0], *(one[axis] for one in curves.values())]) for axis in (0, 1))
    across, low, high = np.linspace(speeds.min(), speeds.max(), _WIDTH), forces.min(), forces.max()

    def rows(force: np.ndarray) -> np.ndarray:
        return np.rint(np.interp(force, (low, high), (_HEIGHT - 1, 0))).astype(int)

    grid, zero = np.full((_HEIGHT, _WIDTH), " "), int(rows(np.zeros(1))[0])
    grid[zero], grid[:, np.abs(across).argmin()] = "-", "|"
    are_letters = all(len(name) == 1 for name in curves)
    marks = dict(
        zip(curves, curves if are_letters else cycle(ascii_lowercase + ascii_uppercase), strict=False)
    )
    for name, (velocity, force, _) in curves.items():
        columns = np.flatnonzero((across >= velocity[0]) & (across <= velocity[-1]))
        grid[rows(np.interp(across[columns], velocity, force)), columns] = marks[name]
    ticks = {zero: "0", 0: readable(high, 3), _HEIGHT - 1: readable(low, 3)}
    left, right = f"{readable(across[0], 3)} m/s, bump", f"rebound, {readable(across[-1], 3)} m/s"
    legend = "" if are_letters else ", ".join(f"{mark}: {name}" for name, mark in marks.items())
    return [
        "Force [N] against velocity",
        *(f"{ticks.get(row, ''):>{_MARGIN - 1}} {''.join(cells)}".rstrip() for row, cells in enumerate(grid)),
        " " * _MARGIN + left + right.rjust(_WIDTH - len(left)),
        *wrap(legend, _MARGIN + _WIDTH),
    ]
