"""The measured settings that a design study chose, among those it could have."""

import numpy as np

from ...experiments.dampers.curve import BRISK
from ...experiments.dampers.curve import Curve as Damper
from ...result.click_tables import compared_tables, curves_table
from ...result.findings import ChosenSetting, Findings
from .blocks import Block, Curve, Figure
from .settings import AXES


def click_blocks(findings: Findings) -> list[Block]:
    figures = [_figure(name, one) for name, one in findings.clicks.items()]
    return [curves_table(findings), *figures, *compared_tables(findings)] if figures else []


def _figure(name: str, chosen: ChosenSetting) -> Figure:
    speeds = np.linspace(0, 2 * BRISK, 121)

    def drawn(label: str, keys: dict[str, float]) -> Curve:
        bump, rebound = ([one.force(speed) for speed in speeds] for one in Damper.from_keys(keys).strokes)
        return Curve(label, np.r_[-speeds[::-1], speeds], np.r_[-np.array(bump[::-1]), rebound])

    curves = [
        drawn(f"{chosen.setting} (chosen)", chosen.curve),
        drawn(f"{chosen.start} (start)", chosen.start_curve),
    ]
    return Figure(name, *AXES, curves[: 1 + (chosen.start != chosen.setting)], wide=True)
