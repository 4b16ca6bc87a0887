"""The settings of a damper, one over another."""

import numpy as np

from ...result import Result
from ...result.settings import SettingsResult
from ...result.tables import estimates_table
from .blocks import Block, Code, Curve, Figure, Section
from .damper_curves import AXES


def settings_overview(result: Result) -> list[Block]:
    if not isinstance(result, SettingsResult):
        return []
    curves = result.curves().items()
    fitted = [Curve(name, velocity, force, "line") for name, (velocity, force, _) in curves]
    measured = [Curve(name, velocity, force, joined=False) for name, (velocity, _, force) in curves]
    overlays = [
        Figure("Fitted curves", *AXES, fitted, wide=True),
        Figure("Measured points", *AXES, measured, wide=True),
    ]
    return [result.values_table(), *(overlays if curves else []), *_slopes_figure(result)]


def with_setting(result: Result, section: Section) -> Section:
    """A run's section. Where the run is a setting, its values and its row to paste come first."""
    if not isinstance(result, SettingsResult) or (one := result.settings.get(section.title)) is None:
        return section
    paste = [Code("JBeam to paste", one.paste)] if one.paste else []
    values = estimates_table(one.parameters, doubted=one.verdict.doubts_all)
    return Section(section.title, [values, *paste, *section.blocks], "setting")


def _slopes_figure(result: SettingsResult) -> list[Figure]:
    names, fits = list(result.settings), result.settings.values()
    curves = [
        Curve(
            key,
            np.arange(len(names)),
            [one.values[key] if one.parameters[key].status == "ok" else np.nan for one in fits],
            labels=names,
        )
        for key in next(iter(fits)).parameters
        if key.startswith("beamDamp") and "Split" not in key
    ]
    caption = "Only values with the status ok are drawn."
    figure = Figure(
        "Slopes against setting",
        "setting",
        "slope [N·s/m]",
        curves,
        wide=True,
        caption=caption,
        x_names=names,
    )
    return [figure] if len(names) > 1 and any(np.isfinite(curve.y).any() for curve in curves) else []
