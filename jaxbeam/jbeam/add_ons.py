"""What differs for a mod that is a few parts laid over a stock car."""

from ..errors import InputError
from ..suggestions import suggest
from .configs import Config, configs_in
from .library import Library, is_main
from .mod import Mod
from .notes import Notes
from .syntax import Object, Source, parse, place


def refuse_add_on_alone(library: Library, config: Config) -> None:
    """Without its car, an add-on would load as the few nodes that it has, or none."""
    mod, parts = library.mod, library.own.values()
    if (
        mod is None
        or library.broken
        or any(map(is_main, parts))
        or (config.main and library.find(config.main))
    ):
        return
    in_game_layout = (mod.path.resolve() / mod.folder).parent.name.lower() == "vehicles"
    is_bodiless = not any(key in part for part in parts for key in ("nodes", "slots", "slots2"))
    is_mod = not mod.single and (in_game_layout or configs_in(mod))
    if (
        not (parts or mod.game)
        or not all("slotType" in part for part in parts)
        or not (is_mod or is_bodiless)
    ):
        return
    problem = 'No part has "slotType": "main".'
    if config.main:
        problem = f'The main part "{config.main}" is missing.{suggest(config.main, library.own)}'
    if mod.game is None:
        remedy = "If this is an add-on to a stock car, give the game's folder with --game (game in [model])."
    elif mod.stock:
        remedy = f"The game's \"{mod.name}\" has none either. Have the game's files verified."
    else:
        remedy = f'The game has no vehicle "{mod.name}". An add-on goes in vehicles/NAME/, named as its car.'
    raise InputError(f"{problem} {remedy}", mod.path)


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
