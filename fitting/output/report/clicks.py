"""The measured settings that a design study chose, among those it could have."""

from ...result.click_tables import compared_tables, curves_table
from ...result.findings import ChosenSetting, Findings
from .blocks import Block, Figure
from .damper_curves import AXES, damper_curve


def click_blocks(findings: Findings) -> list[Block]:
    figures = [_figure(name, one) for name, one in findings.clicks.items()]
    return [curves_table(findings), *figures, *compared_tables(findings)] if figures else []


def _figure(name: str, chosen: ChosenSetting) -> Figure:
    curves = [
        damper_curve(f"{chosen.setting} (chosen)", chosen.curve, "after"),
        damper_curve(f"{chosen.start} (start)", chosen.start_curve, "before"),
    ]
    return Figure(name, *AXES, curves[: 1 + (chosen.start != chosen.setting)], wide=True)
