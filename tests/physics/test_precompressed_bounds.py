"""Which length a precompressed beam's bounds count from, under each rule set."""

import warnings

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import FIXED, in_space, law, parts, upright

from jaxbeam.build import Settings, assemble
from jaxbeam.formula import variable
from jaxbeam.jbeam import Change, with_changes
from jaxbeam.jbeam.loading import vehicle_from_parts
from jaxbeam.sensors import beam_tension

SPRING = {"beamType": "|BOUNDED", "beamSpring": 1e3, "beamLimitSpring": 9e3, "boundZone": 0.1}
PROGRESSIVE = {**SPRING, "beamPrecompression": 1.6, "beamShortBound": 0.45}


def loaded(rules, *all_keys):
    pieces = (upright(str(x), x, FIXED, **keys) for x, keys in enumerate(all_keys))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return in_space(parts(*pieces), rules=rules, smoothing=0), [str(one.message) for one in caught]


@pytest.mark.parametrize("rules", ["documented", "game"])
def test_ratios_count_from_the_rest_length_in_the_game_and_ranges_never_do(rules):
    random, lengths = np.random.default_rng(14), np.linspace(0.1, 3, 59)
    all_keys, expected = [], []
    for _ in range(40):
        rest, long, short, metres = random.uniform([0.6, -0.1, -0.1, 0], [1.7, 0.8, 0.8, 0.3]).tolist()
        keys = {"beamPrecompression": rest} if random.random() < 0.5 else {"precompressionRange": rest - 1}
        base = rest if rules == "game" else 1
        longest, shortest = base * (1 + max(long, 0)), base * (1 - max(short, 0))
        if random.random() < 0.3:
            keys["shortBoundRange"], shortest = metres, 1 - metres
        all_keys.append({**SPRING, **keys, "beamLongBound": long, "beamShortBound": short})
        blend = np.clip(np.maximum(lengths - longest, shortest - lengths) / 0.1, 0, 1)
        expected.append((1e3 + 8e3 * blend) * (lengths - rest))
    model, _ = loaded(rules, *all_keys)
    assert_allclose([law(model, str(x), lengths - 1) for x in range(40)], expected, atol=1e-6)


def test_a_fitted_precompression_carries_the_bound_with_it():
    start = {"beamPrecompression": 1.6, "beamShortBound": 0.45}
    changes = [Change("beams", 0, key, variable(key, value)) for key, value in start.items()]
    vehicle = with_changes(vehicle_from_parts(parts(upright("0", 0, FIXED, **PROGRESSIVE))), changes)
    assembly = assemble(vehicle, Settings(rules="game"), start)

    def simulated(values):
        model = assembly.bind(dict(zip(start, values[:, None], strict=True)))
        return beam_tension(model, np.full((1, 1), 0.85), np.zeros((1, 1))).sum()

    def exact(values):
        rest, short = values
        return (1e3 + 8e3 * (rest * (1 - short) - 0.85) / 0.1) * (0.85 - rest)

    values = np.array([*start.values()])
    assert_allclose(jax.jit(jax.grad(simulated))(values), jax.grad(exact)(values), rtol=1e-6)


def test_an_infinite_bound_stays_out_of_reach():
    model, _ = loaded("game", {**SPRING, "precompressionRange": 0, "beamLongBound": "FLT_MAX"})
    assert_allclose(law(model, "0", 50), 5e4)


def test_loading_says_once_where_the_rules_differ():
    (note,) = loaded("documented", PROGRESSIVE, PROGRESSIVE)[1]
    assert all(words in note for words in ("beam 0 and 1 more", "0.550 m", "0.880 m", 'rules = "game"'))
    assert not loaded("game", PROGRESSIVE)[1]
    alike = {"beamPrecompression": 1}, {"shortBoundRange": 0.1}, {"beamShortBound": 1}
    assert not loaded("documented", *(PROGRESSIVE | keys for keys in alike))[1]
