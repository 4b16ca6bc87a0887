"""What differs for a mod that is a few parts laid over a stock car."""

from collections.abc import Collection

from ..errors import InputError
from ..suggestions import suggest
from .configs import Config, configs_in
from .files import is_jbeam
from .library import Library, is_main
from .mod import Mod
from .notes import Notes
from .rows import names_in
from .syntax import Object, Place, Source, parse, place

_MOST_SLOTS = 4  # named in a message


def refuse_add_on_alone(library: Library, config: Config) -> None:
    """Without its car, an add-on would load as the few nodes that it has, or none."""
    mod, parts = library.mod, library.own.values()
    if mod is None or not _lacks_its_car(library, mod, config):
        return
    problem = 'No part has "slotType": "main".'
    if config.main:
        problem = f'The main part "{config.main}" is missing.{suggest(config.main, library.own)}'
    elif slots := list(dict.fromkeys(kind for part in parts for kind in names_in(part["slotType"]))):
        problem += f" Missing is the car with a slot for {', '.join(slots[:_MOST_SLOTS])}."
    if mod.single and not mod.stock:
        remedy = "Load the vehicle's whole folder, with --game if it is an add-on to a stock car."
    elif mod.game is None:
        remedy = "If this is an add-on to a stock car, give the game's folder with --game (game in [model])."
    elif mod.stock:
        remedy = f"The game's \"{mod.name}\" has none either. Have the game's files verified."
    else:
        remedy = f'The game has no vehicle "{mod.name}". An add-on goes in vehicles/NAME/, named as its car.'
    raise InputError(f"{problem} {remedy}", mod.path)


def _lacks_its_car(library: Library, mod: Mod, config: Config) -> bool:
    parts = library.own.values()
    if library.broken or any(map(is_main, parts)) or (config.main and library.find(config.main)):
        return False
    if not parts:
        return mod.game is not None
    if not all("slotType" in part for part in parts):
        return False
    if not any(key in part for part in parts for key in ("nodes", "slots", "slots2")):
        return True
    if mod.single or (len(mod.own) == 1 and _is_whole(parts)):  # the latter is a single file's mod.zip
        return False
    return (mod.path.resolve() / mod.folder).parent.name.lower() == "vehicles" or bool(configs_in(mod))


def _is_whole(parts: Collection[Object]) -> bool:
    """Whether they have beams, and every node that those join."""

    def leading(section: str, count: int) -> set[str]:
        tables = (table for part in parts if isinstance(table := part.get(section), list))
        return {
            str(cell)
            for table in tables
            for row in table[1:]
            if isinstance(row, list)
            for cell in row[:count]
        }

    ends = leading("beams", 2)
    return bool(ends) and ends <= leading("nodes", 1)


def warn_if_unfitted(library: Library, part_files: Collection[str | None]) -> None:
    """`part_files` are the labels of the fitted parts' files."""
    if (mod := library.mod) is None or not mod.stock:
        return
    brought = {file.label for name, file in mod.files.items() if is_jbeam(name)}
    if brought and brought.isdisjoint(part_files):
        message = (
            "None of the add-on's parts is fitted, so this is the stock car. Give a config that chooses them."
        )
        library.notes.warn(message, Place(str(mod.path)))


def without_overridden(mod: Mod, source: Source) -> Source:
    """A stock file's copy leaves out the parts that the mod overrides, or the two would compete."""
    library, root = Library(Notes(), mod), parse(source)
    if not isinstance(root, Object):
        return source
    text, start = source.text, root.start + 1
    kept = [text[:start]]
    for part, (_, end) in sorted(root.spans.items(), key=lambda item: item[1]):
        if (winner := library.find(part)) is None or place(winner).file == source.name:
            kept.append(text[start:end] if len(kept) > 1 else text[start:end].removeprefix(","))
        start = end
    return Source("".join([*kept, text[start:]]).encode(errors="surrogateescape"), source.name)
