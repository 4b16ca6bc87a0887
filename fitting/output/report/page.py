"""Puts a report's sections into one page: the answer first, and last how it was made."""

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jaxbeam.export import Replay, viewer_assets, viewer_element

from ...notation import readable
from ...result import Result
from ...table import Table
from . import sizes
from .answer import answer_section
from .blocks import Block, Figure, Note, Ranking, Section, Tabs
from .charts import chart
from .dampers import damper_section
from .design import design_sections
from .experiments import experiment_sections, replay_sections
from .laps import lap_sections
from .settings import with_setting
from .trust import trust_section

POINTS_IN_PAGE = 800_000  # shared between all curves
POINTS_IN_CURVE = (400, 6000)
POINTS_IN_TABS = 240_000  # between the curves of all tabs, so that many laps make a page that can be mailed

_ASSETS = Path(__file__).with_name("assets")
_templates = Environment(
    loader=PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(readable=readable, kind=lambda block: type(block).__name__)
_templates.filters.update(
    camel_parts=sizes.camel_parts,
    chart_height=sizes.chart_height,
    keeps_to_one_sheet=sizes.keeps_to_one_sheet,
    least_width=sizes.least_width,
    length_class=sizes.length_class,
    strongest_pairs=sizes.strongest_pairs,
    with_widths=sizes.with_widths,
)
_templates.tests.update(finite=math.isfinite)
_templates.globals.update(SHORT_ROWS=sizes.SHORT_ROWS, LONG_ROWS=sizes.LONG_ROWS)
_templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}


def render_report(result: Result, sections: Sequence[Section] = ()) -> str:
    """The whole page. `sections` are further ones, placed right under the answer."""
    contents = [
        answer_section(result),
        *design_sections(result),
        *sections,
        *lap_sections(result),
        *(with_setting(result, section) for section in experiment_sections(result)),
        trust_section(result),
        damper_section(result),
        *replay_sections(result),
        provenance_section(result),
    ]
    blocks = [block for section in contents for block in section.blocks]
    curves = sum(len(block.curves) + len(block.below) for block in blocks if isinstance(block, Figure))
    pages = [page for block in blocks if isinstance(block, Tabs) for _, _, page in block.pages]
    lengths = [np.size(curve.x) for page in pages for strip in page.strips for curve in strip.curves]
    tabbed = sum(length > POINTS_IN_CURVE[0] for length in lengths)  # the others are never thinned
    has_charts = any(isinstance(block, Figure | Tabs | Ranking) for block in blocks)
    page = _templates.get_template("report.html").render(
        title=result.heading,
        verdict=result.verdict.badge,
        warnings=len(result.warnings),
        sections=[section for section in contents if section.blocks],
        chart=lambda block: chart(block, _share(POINTS_IN_PAGE, curves)),
        tab_chart=lambda block: chart(block, _share(POINTS_IN_TABS, tabbed)),
        viewer=viewer_element,
        viewer_assets=viewer_assets() if any(isinstance(block, Replay) for block in blocks) else "",
        style=_trusted(*(_ASSETS / name for name in ("report.css", "print.css", "narrow.css"))),
        script=_trusted(
            *(_ASSETS / name for name in ("log_ticks.js", "drawing.js", "gestures.js", "report.js"))
        ),
        plotly=_trusted(_plotly_script()) if has_charts else "",
    )
    # A mod's Latin-1 bytes reach us as lone surrogates, which no file can hold.
    return page.encode("utf-8", "replace").decode()


def _share(points: int, curves: int) -> int:
    return min(max(points // max(curves, 1), POINTS_IN_CURVE[0]), POINTS_IN_CURVE[1])


def _trusted(*paths: Path) -> Markup:
    return Markup("\n".join(path.read_text("utf-8") for path in paths))


def _plotly_script() -> Path:
    """Found without importing plotly, whose Python side is slow to load and not needed."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("the report needs plotly: pip install plotly")
    return Path(package.origin).with_name("package_data") / "plotly.min.js"


def provenance_section(result: Result) -> Section:
    rows = list(_flattened({"method": result.method or None, **result.provenance}))
    blocks: list[Block] = [Note(note) for note in result.notes]
    return Section("Provenance", [*blocks, Table(["Item", "Value"], rows)] if rows else blocks)


def _flattened(entries: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}: ")
        elif value is not None:
            yield [f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
