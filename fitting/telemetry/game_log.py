"""The General.csv of BeamNG's stats logger, most of whose headings have no unit."""

from .table import Table

GROUND_SPEED = "airspeed"  # despite its name
_UNITS = {GROUND_SPEED: "m/s", "airflow speed": "m/s", "time": "s"}
_UNITS |= {f"vehicle {axis}-position": "m" for axis in "xyz"}


def is_game_log(table: Table) -> bool:
    return _UNITS.keys() <= {channel.name for channel in table.channels}


def add_game_units(table: Table) -> None:
    for channel in table.channels if is_game_log(table) else ():
        channel.unit = channel.unit or _UNITS.get(channel.name)
