"""Reads JBeam files and mods into a plain description, and writes new values back."""

from .cargo import set_by_cargo, with_cargo
from .changes import SECTIONS, Change, Section, remembering, rows_of, with_changes
from .files import file_on_disk, on_disk
from .game import game_folder, open_game, refuse_inside
from .loading import load_vehicle
from .lost_wheels import about_wheels
from .parts import bearing_on_figures
from .syntax import read
from .values import applies, beam_type, node_mass, value_of
from .variables import with_dollars
from .vehicle import Row, Vehicle
from .write_expressions import following
from .write_model import check_writable, write_back
from .written import WrittenModel

__all__ = [
    "SECTIONS",
    "Change",
    "Row",
    "Section",
    "Vehicle",
    "WrittenModel",
    "about_wheels",
    "applies",
    "beam_type",
    "bearing_on_figures",
    "check_writable",
    "file_on_disk",
    "following",
    "game_folder",
    "load_vehicle",
    "node_mass",
    "on_disk",
    "open_game",
    "read",
    "refuse_inside",
    "remembering",
    "rows_of",
    "set_by_cargo",
    "value_of",
    "with_cargo",
    "with_changes",
    "with_dollars",
    "write_back",
]
