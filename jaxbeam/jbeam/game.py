"""The game's own folder: where its vehicles are. It is only ever read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .files import File, list_files
from .notes import Notes

COMMON = "common"


@dataclass(frozen=True)
class Game:
    folder: Path
    sources: Mapping[Path, str]  # each zip or unpacked folder, with its vehicle's name in lower case

    @property
    def vehicles(self) -> list[str]:
        return sorted(set(self.sources.values()) - {COMMON})

    def files(self, vehicle: str, notes: Notes) -> Iterator[tuple[str, File]]:
        """The files of one vehicle, or the common ones, by their paths in the game."""
        for path in (path for path, name in self.sources.items() if name == vehicle.lower()):
            for name, file in list_files(path, notes).items():
                yield (name if re.match("(?i)vehicles/", name) else _placed(name, vehicle.lower())), file


def _placed(name: str, vehicle: str) -> str:
    """For a file of an unpacked folder, or of a zip that was packed from inside `vehicles`."""
    return f"vehicles/{name}" if name.lower().startswith(f"{vehicle}/") else f"vehicles/{vehicle}/{name}"


def open_game(folder: Path) -> Game:
    """`folder` is the one that the game is installed in, or its content or content/vehicles."""
    if not folder.is_dir():
        raise InputError("--game takes the game's folder, the one with content/vehicles in it.", folder)
    content = child(folder, "content") or folder
    vehicles = child(content, "vehicles")
    paths = sorted((vehicles or content).iterdir(), key=lambda path: (path.is_file(), path.name))
    sources = {path: path.stem.lower() for path in paths if path.suffix.lower() == ".zip" and path.is_file()}
    if vehicles or folder.resolve().name.lower() == "vehicles":  # as in the game, unpacked files win
        sources = {path: path.name.lower() for path in paths if path.is_dir()} | sources
    if not sources:
        raise InputError("The game's vehicles are not here. Give the folder with content/vehicles.", folder)
    return Game(folder, sources)


def child(folder: Path, name: str) -> Path | None:
    """A folder's subfolder, in any letter case."""
    return next((path for path in folder.iterdir() if path.name.lower() == name and path.is_dir()), None)


def game_folder(model: Path, game: Path | None) -> Path | None:
    """A stock car's own zip tells where the game is."""
    above = model.resolve().parent
    in_content = [name.lower() for name in above.parts[-2:]] == ["content", "vehicles"]
    return above.parents[1] if game is None and in_content and (above / "common.zip").is_file() else game


def refuse_inside(game: Path | None, target: Path) -> None:
    if game is not None and target.resolve().is_relative_to(game.resolve()):
        raise InputError("This is in the game's folder, which is never written to. Choose another.", target)
