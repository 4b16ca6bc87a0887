"""Synthetic sheets of an adjustable damper."""

import numpy as np
from made_up_dampers import KEYS, ROAD_DAMPER, tension

SPEEDS = np.linspace(0.01, 0.3, 24)


def clicked(click):
    """Each click stiffens the slopes by 15% of the softest."""
    return {key: value * (1 + 0.15 * click * (key in KEYS[:4])) for key, value in ROAD_DAMPER.items()}


def forces(click, speeds, noise=0.0):
    """At speeds that are positive in bump, positive where they resist bump."""
    return -tension(clicked(click), -speeds) + np.random.default_rng(click).normal(0, noise, len(speeds))


def saved(path, header, columns):
    rows = (
        ",".join(c if isinstance(c, str) else f"{c:.6g}" for c in row) for row in zip(*columns, strict=True)
    )
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def side_by_side(path, count):
    """One speed column, and a bump and a rebound force for each click."""
    names = [f"{click} clicks {side} [N]" for click in range(count) for side in ("bump", "rebound")]
    both = np.r_[SPEEDS, -SPEEDS]
    columns = [half for click in range(count) for half in np.split(forces(click, both, 2.0), 2)]
    return saved(path, ",".join(["Velocity [mm/s]", *names]), [1000 * SPEEDS, *columns])
