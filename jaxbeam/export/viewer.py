"""A replay as HTML that needs neither a network nor WebGL."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from .replay import Replay
from .scene import scene_of

_SCRIPTS = ("colours.js", "pose.js", "camera.js", "scenery.js", "painter.js", "gestures.js", "player.js")

_templates = Environment(
    loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined
)


def replay_page(replay: Replay, title: str = "Replay") -> str:
    """A whole page that holds only the viewer."""
    page = _templates.get_template("page.html")
    return page.render(title=title, viewer=viewer_element(replay), assets=viewer_assets())


def viewer_element(replay: Replay) -> Markup:
    """One viewer with its data. The page must also hold `viewer_assets()`, once, after the last of them."""
    return Markup(
        _templates.get_template("viewer.html").render(scene=scene_of(replay), warnings=replay.warnings)
    )


def viewer_assets() -> Markup:
    """The style and the script that bring every viewer on a page to life."""
    style, *scripts = (
        (files(__package__) / "assets" / name).read_text("utf-8") for name in ("viewer.css", *_SCRIPTS)
    )
    # One block holds them all, so that they share their names with each other and not with the page.
    return Markup(f'<style>{style}</style><script>"use strict"; {{\n{"".join(scripts)}}}</script>')
