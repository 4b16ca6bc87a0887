"""The search over both splits finds the knees that are there, and no others."""

import numpy as np
import pytest
from made_up_dampers import noise

from fitting.workflows.dyno.start import regress

RATE = 0.05 * np.sin(3 * np.arange(4000) / 500)


def splits(force, memory, seed):
    curve = regress(RATE, force + noise(np.random.default_rng(seed), len(RATE), 1, memory), 0 * RATE, False)
    return np.array([curve.bump.split, curve.rebound.split])


@pytest.mark.parametrize("memory", [0, 0.6])
def test_noise_gives_a_straight_line_no_knee(memory):
    assert sum(np.isfinite(splits(1000 * RATE, memory, seed)).any() for seed in range(10)) <= 1


def test_a_mild_knee_shows_through_lagging_noise():
    force = 800 * RATE + 200 * np.clip(RATE, -0.02, 0.03)
    assert splits(force, 0.9, 0) == pytest.approx([0.02, 0.03], rel=0.2)
