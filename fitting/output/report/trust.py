"""The figures that say how far a fit can be trusted: convergence, correlation and profile likelihoods."""

from itertools import groupby

import numpy as np

from ...notation import counted, with_unit
from ...result import Result
from .blocks import Block, Correlation, Curve, Figure, Mark, Note, Section

CHI_SQUARE_95 = 3.841  # one degree of freedom
MAX_CORRELATED = 30
FEWEST_ITERATIONS = 3  # that make a curve
FLAT = 0.01  # a loss that changes by less than this share draws a level line


def trust_section(result: Result) -> Section:
    blocks: list[Block] = []
    losses = np.array([loss for _, loss in result.history if np.isfinite(loss)])
    if len(losses) >= FEWEST_ITERATIONS and np.ptp(losses) > FLAT * np.abs(losses).max():
        blocks.append(_convergence([(_stage(name, result), loss) for name, loss in result.history]))
    elif len(losses) and result.status == "converged":
        iterations = counted(len(result.history), "iteration")
        blocks.append(Note(f"The last search began close to the answer, and converged in {iterations}."))
    if result.correlation is not None and np.isfinite(np.diag(result.correlation)).sum() > 1:
        blocks.append(_correlation(list(result.parameters), result.correlation))
    for name, profile in result.profiles.items():
        estimate = result.parameters[name]
        blocks.append(
            Figure(
                f"Profile likelihood of {name}",
                with_unit(name, estimate.unit),
                "rise in χ²",
                [Curve(name, profile.values, profile.rise, "front")],
                [Mark("y", CHI_SQUARE_95, "95%"), Mark("x", estimate.value, "fitted")],
            )
        )
    return Section("Convergence and trust" if result.kind == "fit" else "Convergence", blocks)


def _stage(name: str, result: Result) -> str:
    """A design's rounds are one search, and may be one iteration each."""
    return "search" if result.kind == "optimize" and name.startswith("round ") else name


def _convergence(history: list[tuple[str, float]]) -> Figure:
    """One curve for each stage, broken where other stages ran in between."""
    stages: dict[str, list[tuple[float, float]]] = {}
    for stage, entries in groupby(enumerate(history), key=lambda entry: entry[1][0]):
        stages.setdefault(stage, []).extend([*((i, loss) for i, (_, loss) in entries), (np.nan, np.nan)])
    curves = [
        Curve(stage, [x for x, _ in points], [y for _, y in points]) for stage, points in stages.items()
    ]
    losses = [loss for _, loss in history if np.isfinite(loss)]
    spans_decades, step = 0 < 10 * min(losses) < max(losses), 1 if len(history) <= 10 else None
    return Figure("Convergence", "iteration", "loss", curves, log_y=spans_decades, x_step=step)


def _correlation(names: list[str], matrix: np.ndarray) -> Correlation:
    caption = (
        "Near ±1, two values trade off and the data fixes only their combination. Blank: not determined."
    )
    if len(names) > MAX_CORRELATED:
        strongest = np.abs(np.nan_to_num(matrix) * (1 - np.eye(len(names)))).max(axis=1)
        kept = np.sort(np.argsort(-strongest, kind="stable")[:MAX_CORRELATED])
        caption += f" These are the {MAX_CORRELATED} most correlated of {len(names)}."
        names, matrix = [names[i] for i in kept], matrix[np.ix_(kept, kept)]
    return Correlation("Correlation of the parameters", names, matrix, caption)
