"""What runs in both directions tell of the road's slope and of the wind along it."""

from collections.abc import Sequence
from dataclasses import replace

from jaxbeam.errors import InputError

from ...messages import Messages
from ...study.schema import Experiment
from .conditions import Conditions
from .linear import Regression, Rows
from .logs import Coast

_TOLD_WIND = 1.5  # m/s, half of its interval; a light breeze, so a vaguer figure adds nothing
_STRONGEST_WIND = 15.0  # m/s; nobody tests in more, so it would stand for some other misfit
_BREEZE = 2.0  # m/s, the wind whose effect is quoted


def by_turns(coasts: Sequence[Coast], conditions: Conditions) -> list[Coast]:
    """Every other run goes the other way."""
    firsts = {coast.file: index for index, coast in reversed(list(enumerate(coasts)))}
    return [
        replace(
            one, experiment=conditions.directed(one.experiment, index % 2 == 1, firsts[one.file] % 2 == 1)
        )
        for index, one in enumerate(coasts)
    ]


def road_unknowns(
    runs: Sequence[Experiment],
    rows: Sequence[Rows],
    conditions: Conditions,
    losses: Sequence[str],
    messages: Messages,
) -> list[str]:
    """Those of `grade` and `headwind` to fit. `runs` are the fitted experiments and `rows` their runs'.

    Both help one way as they hinder the other, and only the wind's force grows with speed.
    """
    if len({run.reverse for run in runs}) < 2:
        raise InputError("--two-way needs a run in each direction, and there is only one. Add the way back.")
    back = ", ".join(run.name for run in runs if run.reverse)
    messages.note(f"Grade and headwind are as met in {runs[0].name}. They are reversed in {back}.")
    unknowns = [] if conditions.grades else ["grade"]
    if conditions.winds:
        return unknowns
    free, kinds = Regression(rows, [*losses, *unknowns, "headwind"]), len(runs)
    if (area := free.values["drag_area"]) > 0:
        wind, reach = abs(free.values["headwind"]) / area, free.reach("headwind", kinds) / area
        if wind < _STRONGEST_WIND and reach < max(_TOLD_WIND, wind):
            return [*unknowns, "headwind"]
    messages.note(_held_wind(Regression(rows, [*losses, *unknowns])))
    return unknowns


def _held_wind(held: Regression) -> str:
    area = held.values["drag_area"]
    moves = {name: _BREEZE * area * move for name, move in held.moves("headwind").items()}
    # In both directions the square of the air speed also gains that of the wind.
    for name, move in held.moves("wind_squared").items():
        moves[name] += _BREEZE**2 * area * move
    words = [
        f"{name} by {moves[name] / value:+.1%}" if name != "grade" else f"grade by {moves[name]:+.2g}"
        for name, value in held.values.items()
        if value and name != "f1"
    ]
    return (
        f"These runs can't tell the wind, so headwind is held at 0. A headwind of {_BREEZE:g} m/s in the "
        f"first run would move {', '.join(words)}. Give --wind, or add runs over a wider range of speeds."
    )
