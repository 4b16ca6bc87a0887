"""Turns a report's figures into the JSON that plotly.js draws."""

import base64
import colorsys
import html
import textwrap
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np

from .blocks import Curve, Figure, Mark, Ranking, Strips
from .thinning import cloud, envelope

Json = dict[str, Any]

DOT_COST = 3  # a dot is an element of its own in the page, and far slower to draw than a line's point
MAX_BARS = 25
MAX_TICK_LETTERS = 32
AXIS_LETTERS = 30  # in a line of an axis's title that stands upright, so that its unit is not cut off
STRIP_LETTERS = 14  # in a line of a strip's name, which is as long as the strip is high
_BLUE, _ORANGE, _GREEN, _INK, _GREY = "#1667d9", "#e8922a", "#1a9c74", "#1d2633", "#7d8898"
_PALE_GREY = "#b9c0cb"
_SERIES = (_BLUE, _ORANGE, _GREEN, "#c4457b", "#7a5bd0", "#35a9cf", "#8c6a3c", _GREY)
_COLOURS = {
    "measured": _GREY,
    "rings": _GREY,
    "trend": _ORANGE,
    "left out": _PALE_GREY,
    "before": _ORANGE,
    "after": _BLUE,
    "residual": "#c4457b",
    "front": _BLUE,
    "start": _ORANGE,
    "written": _GREEN,
}
_SYMBOLS = {"start": ("diamond", 13), "written": ("star", 19)}
_NEIGHBOURS = (("solid", "circle"), ("dash", "square"), ("dot", "triangle-up"))  # of like hue
# The measured line shows on both sides of a good fit.
_STRIP_LINES = {"measured": {"color": "#a9b2bf", "width": 3.4}, "after": {"color": _BLUE, "width": 1}}
_AXIS = {
    "gridcolor": "#edf0f4",
    "zerolinecolor": "#ccd3dd",
    "linecolor": "#ccd3dd",
    "showline": True,
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 6,
    "hoverformat": ",.6~g",
}
_LAYOUT: Json = {
    "font": {
        "family": 'system-ui, "Segoe UI", "Liberation Sans", sans-serif',
        "size": 12,
        "color": "#465264",
    },
    "margin": {"l": 62, "r": 14, "t": 30, "b": 44},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
}


def chart(block: Figure | Strips | Ranking, points: int) -> Json:
    """Plotly's `data` and `layout`, with about `points` samples at most in each curve."""
    if isinstance(block, Strips):
        return _strips(block, points)
    return _ranking(block) if isinstance(block, Ranking) else _figure(block, points)


def _text(text: str) -> str:
    """Plotly reads tags and links in every label, and TeX between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _tick(text: str) -> str:
    half = MAX_TICK_LETTERS // 2
    return _text(text if len(text) <= MAX_TICK_LETTERS else f"{text[: half - 1]}…{text[-half:]}")


def _axis(title: str, log: bool = False, upright: bool = False, **options: Any) -> Json:
    scale = {"type": "log" if log else "linear"}  # the page labels a log axis, since that takes its length
    lines = "<br>".join(map(_text, textwrap.wrap(title, AXIS_LETTERS))) if upright else _text(title)
    return {**_AXIS, **scale, "title": {"text": lines, "standoff": 8}, **options}


def _packed(values: np.ndarray) -> Json:
    """Plotly's binary form, in single precision unless that would blur small changes on a large value."""
    known = values[np.isfinite(values)]
    largest = np.abs(known).max(initial=0.0)
    single = len(known) > 0 and largest < min(50 * np.ptp(known), 1e30)
    dtype = "f4" if single else "f8"
    return {"dtype": dtype, "bdata": base64.b64encode(values.astype(f"<{dtype}").tobytes()).decode()}


def _figure(figure: Figure, points: int) -> Json:
    x_label = None if figure.x_names else figure.x_label
    looks = _looks(sum(curve.style not in _COLOURS for curve in figure.curves))
    data = []
    for curve in figure.curves:
        look = (_COLOURS[curve.style], *_NEIGHBOURS[0]) if curve.style in _COLOURS else next(looks)
        data.append(_trace(curve, points, *look) | _tooltip(curve, x_label, figure.y_label))
    layout: Json = {
        **_LAYOUT,
        "showlegend": len(figure.curves) > 1,
        "xaxis": _axis(figure.x_label, figure.log_x, dtick=figure.x_step),
        "yaxis": _axis(
            figure.y_label, figure.log_y, upright=True, range=None if figure.log_y else _range(figure)
        ),
        "shapes": [_rule(mark) for mark in figure.marks if np.isfinite(mark.value)],
        "barmode": "overlay",
        "bargap": 0.08,
    }
    if figure.x_names:
        layout["xaxis"] = _names_axis(list(figure.x_names)) | {"title": layout["xaxis"]["title"]}
    if figure.below:
        for curve in figure.below:
            trace = _trace(curve, points, _COLOURS["residual"]) | _tooltip(curve, x_label, figure.below_label)
            data.append({**trace, "yaxis": "y2", "showlegend": False})
        layout["xaxis"]["anchor"] = "y2"
        layout["yaxis"]["domain"] = [0.27, 1]
        layout["yaxis2"] = _axis(figure.below_label, domain=[0, 0.21])
    return {"data": data, "layout": layout}


def _looks(count: int) -> Iterator[tuple[str, str, str]]:
    """Colour, dash and symbol. Past the palette's end, hues run in order from violet to red."""
    if count <= len(_SERIES):
        return ((colour, *_NEIGHBOURS[0]) for colour in _SERIES)
    shades = (colorsys.hls_to_rgb(hue, 0.43, 0.75) for hue in np.linspace(0.78, 0, count))
    colours = ("#" + bytes(round(255 * part) for part in shade).hex() for shade in shades)
    return ((colour, *look) for colour, look in zip(colours, cycle(_NEIGHBOURS)))


def _tooltip(curve: Curve, x_label: str | None, y_label: str) -> Json:
    lines = [_literal(curve.name), *["%{hovertext}"] * bool(len(curve.labels))]
    lines += [f"{_literal(label)}: %{{{axis}}}" for axis, label in (("x", x_label), ("y", y_label)) if label]
    return {"hovertemplate": "<br>".join(lines) + "<extra></extra>"}


def _literal(text: str) -> str:
    """For a template, where a brace would start a field."""
    return _text(text).replace("{", "&#123;")


def _strips(block: Strips, points: int) -> Json:
    count, data = len(block.strips), []
    named: set[str] = set()
    cursor: Json = {"showspikes": True, "spikemode": "across", "spikethickness": 1, "spikecolor": _GREY}
    layout: Json = {
        **_LAYOUT,
        "hovermode": "x",
        "xaxis": _axis(
            block.x_label, anchor=f"y{count}", **cursor, hoverformat=".2f", ticksuffix=f" {block.x_unit}"
        ),
    }
    for place, strip in enumerate(block.strips, 1):
        number = str(place) if place > 1 else ""
        for curve in strip.curves:
            tooltip = (
                f"{_literal(strip.name)}, {curve.name}: %{{y:.4~g}} {_literal(strip.unit)}<extra></extra>"
            )
            legend = {"legendgroup": curve.name, "showlegend": curve.name not in named}
            trace = _trace(curve, points, "") | {"mode": "lines", "line": _STRIP_LINES[curve.style]}
            del trace["marker"]
            data.append({**trace, **legend, "yaxis": f"y{number}", "hovertemplate": tooltip})
            named.add(curve.name)
        axis = _axis("", domain=[1 - place / count, 1 - (place - 0.88) / count], fixedrange=True, nticks=5)
        words = [*map(_text, textwrap.wrap(strip.name, STRIP_LETTERS)), f"[{_text(strip.unit)}]"]
        layout[f"yaxis{number}"] = axis | {"title": {"text": "<br>".join(words), "font": {"size": 12}}}
    return {"data": data, "layout": layout | {"margin": _LAYOUT["margin"] | {"l": 92}}}


def _range(figure: Figure) -> list[float] | None:
    """Unless stated, set only when a start that was far off would flatten the data and the fit."""
    if figure.y_range:
        return list(figure.y_range)
    ends = {}
    for is_start in (True, False):
        chosen = [np.asarray(c.y, float) for c in figure.curves if (c.style == "before") == is_start]
        known = [y[np.isfinite(y)] for y in chosen]
        if not any(map(len, known)):
            return None
        ends[is_start] = min(y.min(initial=np.inf) for y in known), max(y.max(initial=-np.inf) for y in known)
    (start_low, start_high), (low, high) = ends[True], ends[False]
    size = high - low
    if size == 0 or max(high, start_high) - min(low, start_low) < 2 * size:
        return None
    return [
        max(low - size / 2, min(low, start_low) - size / 20),
        min(high + size / 2, max(high, start_high) + size / 20),
    ]


def _trace(curve: Curve, points: int, colour: str, dash: str = "solid", symbol: str = "circle") -> Json:
    x, y = np.asarray(curve.x, float).ravel(), np.asarray(curve.y, float).ravel()
    joined = curve.joined and curve.style not in _SYMBOLS
    # A long loop can't be thinned along its length without cutting corners, so it becomes dots.
    joined = joined and (len(x) <= points or not np.any(np.diff(x[np.isfinite(x)]) < 0))
    kept = envelope(y, points) if joined else cloud(x, y, points // DOT_COST)
    trace: Json = {"name": _text(curve.name), "x": _packed(x[kept]), "y": _packed(y[kept])}
    if len(curve.labels):
        trace["hovertext"] = [_text(curve.labels[i]) for i in kept]
    if curve.style == "bars":
        return {**trace, "type": "bar", "marker": {"color": colour, "opacity": 0.85}}
    few = len(kept) <= 80
    dotted = few and curve.style in ("front", "series", "measured", "residual")
    trace["mode"] = ("lines+markers" if dotted else "lines") if joined and len(kept) > 1 else "markers"
    trace["line"] = {"color": colour, "dash": dash, "width": 1.6 if few or curve.style == "after" else 1.1}
    trace["marker"] = {
        "color": colour,
        "symbol": symbol,
        "size": 7 if few else 3,
        "opacity": 1 if few else 0.6,
    }
    if curve.style == "measured" and not few:
        trace["line"]["width"] = 2.2  # shows on both sides of a good fit
    if curve.style == "rings":  # show round the dots of a good fit
        trace["marker"].update(size=trace["marker"]["size"] + 4, symbol="circle-open")
    if curve.style == "trend":
        trace["line"]["width"] = 2.2
    if curve.style == "left out":
        trace["marker"].update(size=6 if few else 4, symbol="x", opacity=1)
    if curve.style in _SYMBOLS:
        symbol, size = _SYMBOLS[curve.style]
        trace["marker"].update(size=size, symbol=symbol, line={"color": _INK, "width": 1})
    if curve.style == "before":
        trace["opacity"] = 0.7
    return trace


def _rule(mark: Mark) -> Json:
    along, across = ("x", "y") if mark.axis == "x" else ("y", "x")
    side = "right" if mark.axis == "y" or mark.value < 0 else "left"
    return {
        "type": "line",
        f"{along}0": float(mark.value),
        f"{along}1": float(mark.value),
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": _INK, "width": 1, "dash": "dash"},
        "label": {
            "text": _text(mark.label),
            "textposition": "end",
            "textangle": 0,
            "xanchor": side,
            "yanchor": "top" if mark.axis == "x" else "bottom",
            "font": {"size": 11, "color": _INK},
        },
    }


def _names_axis(labels: list[str], **options: Any) -> Json:
    """Numbered positions with names as ticks, since plotly would read some names as dates or numbers."""
    ticks: Json = {"tickvals": list(range(len(labels))), "ticktext": [_tick(label) for label in labels]}
    return _axis("", **ticks, showgrid=False, zeroline=False, showline=False, fixedrange=True, **options)


def _ranking(ranking: Ranking) -> Json:
    values = np.nan_to_num(np.asarray(ranking.values, float))
    order = np.argsort(-np.abs(values), kind="stable")[:MAX_BARS]
    labels = [ranking.labels[i] for i in order]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values[order].tolist(),
        "y": list(range(len(order))),
        "hovertext": [_text(label) for label in labels],
        "hovertemplate": f"%{{hovertext}}<br>{_literal(ranking.value_label)}: %{{x:.3~g}}<extra></extra>",
        "marker": {"color": [_BLUE if value >= 0 else _ORANGE for value in values[order]]},
    }
    y_axis = _names_axis(labels, autorange="reversed", ticklabelstandoff=6)
    return {"data": [bars], "layout": {**_LAYOUT, "xaxis": _axis(ranking.value_label), "yaxis": y_axis}}
