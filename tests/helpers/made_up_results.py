"""Synthetic results and replays, made from formulas, for the tests of the report and the exports."""

import numpy as np

from fitting.result import Estimate, Profile, Result, Review, Run, Trace
from jaxbeam.export.replay import Replay


def lattice_replay(shape=(3, 2, 2), frames=6, speed=0.0, hot=True):
    """A braced box of 0.25 m cells that bends as it travels along -y for 2 s."""
    cells = np.indices(shape).reshape(3, -1).T
    apart = np.abs(cells[:, None] - cells[None])
    beams = np.argwhere(np.triu((apart.max(axis=2) == 1) & (apart.sum(axis=2) <= 2)))
    top = np.arange(len(cells)).reshape(shape)[:, :, -1]
    corners = top[:-1, :-1], top[1:, :-1], top[1:, 1:], top[:-1, 1:]
    triangles = np.stack([*corners[:3], corners[0], *corners[2:]], axis=-1).reshape(-1, 3)
    times = np.linspace(0, 2, frames)
    positions = np.tile(0.25 * cells + [0, 0, 0.3], (frames, 1, 1))
    positions[..., 2] += 0.1 * np.sin(5 * times[:, None] + 1.3 * positions[..., 1])
    positions[..., 1] -= speed * times[:, None]
    lengths = np.linalg.norm(positions[:, beams[:, 0]] - positions[:, beams[:, 1]], axis=2)
    force = 1e5 * (lengths - 0.25 * np.linalg.norm(cells[beams[:, 0]] - cells[beams[:, 1]], axis=1))
    temperature = 20 + 300 * times[:, None] * np.exp(-0.3 * cells[:, 1]) if hot else None
    names = [f"n{i}" for i in range(len(cells))]
    return Replay(times, positions, beams, triangles, names, force, temperature, ground=True)


def dyno_run(samples=2400, role="fit", sensor="force", seed=0):
    time = np.arange(samples) / 100
    position = 0.025 * np.sin(2 * np.pi * 0.9 * time) * (0.6 + 0.4 * np.sin(0.3 * time))
    velocity = np.gradient(position, time)
    after = 900 * velocity + np.clip(velocity, -0.03, 0.05) * 2800
    measured = after + np.random.default_rng(seed).normal(0, 8, samples)
    axes = {"velocity": (velocity, "m/s"), "position": (position, "m")}
    trace = Trace("N", time, after, 2500 * velocity, measured, 8.02, 44.1, 8.0, 1.005, axes)
    review = Review(damper_speeds={"damper": velocity}, damper_splits={"damper": (0.03, 0.05)})
    unknowns = {f"{sensor} offset": Estimate(0.4, "N", (-0.1, 0.9))}
    return Run(role, "dyno", {sensor: trace}, 1.005, unknowns, review)


def dyno_result(samples=2400):
    values = np.linspace(3600, 3830, 9)
    return Result(
        "converged",
        title="front damper",
        parameters={
            "beamDamp": Estimate(3712.4, "N*s/m", (3650.2, 3775.9), "ok", 2500, (10, 1e5)),
            "beamDampFast": Estimate(900.0, "N*s/m", (900.0, 912.0), "at_bound", 2500, (900, 1e5)),
            "beamDampVelocitySplit": Estimate(0.030012, "m/s", (0.02951, 0.03049), "ok", 0.1, (0.001, 1)),
            "gas_force": Estimate(
                0.0, "N", None, "not_determined", 0, reason="it trades off with the offset"
            ),
        },
        derived={"drag_area": Estimate(0.71, "m^2", (0.69, 0.73))},
        experiments={"run 1": dyno_run(samples), "run 2": dyno_run(role="validate", seed=1)},
        warnings=["The residual is a loop. Try --hysteresis."],
        notes=["Force is positive in tension."],
        method="auto",
        history=[("adam", 50 * 0.9**i + 2) for i in range(40)]
        + [("gauss-newton", x) for x in (1.4, 1.01, 1)],
        correlation=np.array(
            [[1, -0.4, -0.9, np.nan], [-0.4, 1, 0.2, np.nan], [-0.9, 0.2, 1, np.nan], [np.nan] * 4]
        ),
        profiles={"beamDamp": Profile(values, ((values - 3712.4) / 32) ** 2)},
        paste='["a", "b", {"beamType": "|BOUNDED", "beamDamp": 3712, "beamDampFast": 900}],',
        diff='--- a/car.jbeam\n+++ b/car.jbeam\n@@ -7 +7 @@\n-{"beamDamp": 2500},\n+{"beamDamp": 3712},',
        provenance={"seed": 0, "versions": {"jaxbeam": "0.1.0"}, "inputs": {"run 1.csv": "3f" * 32}},
    )
