"""How much of its time each damper spends at each speed."""

import numpy as np

from ...notation import readable
from ...result import Result
from .blocks import Block, Curve, Figure, Mark, Note, Section
from .experiments import is_table

SPEED_LABEL = "speed, extension positive [m/s]"
MAX_HISTOGRAMS = 16
BINS_A_SIDE = 30  # at most
HEADROOM = 1.15  # for the splits' labels, above the tallest bar
SUBTITLE = "a slope can only be fitted where there are samples"


def damper_section(result: Result) -> Section:
    dampers = [
        (f"{damper}, {name}" if len(result.experiments) > 1 else damper, speeds, splits)
        for name, run in result.experiments.items()
        if run.review and not run.laps and not any(map(is_table, run.traces.values()))
        for damper, speeds in run.review.damper_speeds.items()
        for splits in [run.review.damper_splits.get(damper)]
        if np.any(np.isfinite(speeds) & (speeds != 0))
    ]
    blocks: list[Block] = [histogram(*damper) for damper in dampers[:MAX_HISTOGRAMS]]
    if len(dampers) > MAX_HISTOGRAMS:
        blocks.append(Note(f"{len(dampers) - MAX_HISTOGRAMS} more are not shown."))
    return Section("Damper speeds", blocks, SUBTITLE if result.kind == "fit" else "")


def histogram(
    title: str, speeds: np.ndarray, splits: tuple[float, float] | None, top: float | None = None
) -> Figure:
    """Its end bars also hold the speeds beyond `top`."""
    speeds = speeds[np.isfinite(speeds)]
    fastest = float(np.abs(speeds).max())
    top = top or fastest
    width = _round_width(top / BINS_A_SIDE)
    half = int(np.ceil(top / width))
    edges = width * np.arange(-half, half + 1)
    shares = 100 * np.histogram(speeds.clip(edges[0], edges[-1]), edges)[0] / len(speeds)
    centres = edges[:-1] + width / 2
    curves = [
        Curve("bump", centres[:half], shares[:half], "bars"),
        Curve("rebound", centres[half:], shares[half:], "bars"),
    ]
    marks, sentences = [], []
    for side, sign, split in zip(("bump", "rebound"), (-1, 1), splits or (np.inf, np.inf), strict=True):
        fast = 100 * np.mean(sign * speeds > split)
        slow = 100 * np.mean((sign * speeds > 0) & (sign * speeds <= split))
        if split < 2 * top:
            marks.append(Mark("x", sign * split, f"{side} split"))
        if np.isfinite(split):
            shares_text = f"{slow:.1f}% slow, {fast:.1f}% fast (over {readable(split, 3)} m/s)"
            sentences.append(f"{side.capitalize()}: {shares_text}.")
    if fastest > edges[-1]:
        sentences.append(f"The end bars hold all faster samples, up to {readable(fastest, 2)} m/s.")
    labels, heights = (SPEED_LABEL, "share of samples [%]"), (0, HEADROOM * float(shares.max()))
    return Figure(title, *labels, curves, marks, caption=" ".join(sentences), y_range=heights)


def _round_width(least: float) -> float:
    decade = 10 ** np.floor(np.log10(least))
    return float(next(step * decade for step in (1, 2, 2.5, 5, 10, 20) if step * decade >= least))
