"""Properties that the smoothed laws keep for any values."""

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxbeam.engine import Vec
from jaxbeam.physics.aero import AeroParams, fluid_force, plate_of
from jaxbeam.physics.bounded import BoundedParams, bounded_law, damper_force
from jaxbeam.physics.friction import rigid_rebuff, slip_removed
from jaxbeam.physics.geometry import ramp, switch
from jaxbeam.physics.water import submersion

slopes = st.just(0.0) | st.floats(1, 5e4)
splits = st.sampled_from([0.0, np.inf]) | st.floats(1e-3, 2)
dampers = st.tuples(slopes, slopes, slopes, slopes, splits, splits)
smoothings = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 200)
SPEEDS = np.geomspace(1e-7, 10, 2000)
RATES = np.r_[-SPEEDS[::-1], 0, SPEEDS]
force = jax.jit(damper_force)
slope = jax.jit(jax.vmap(jax.grad(damper_force), (0, *[None] * 7)))


def sharp(rate, bump, rebound, bump_fast, rebound_fast, bump_split, rebound_split):
    def side(speed, slow, fast, split):
        return slow * np.clip(speed, 0, split) + fast * np.maximum(speed - split, 0)

    return side(rate, rebound, rebound_fast, rebound_split) - side(-rate, bump, bump_fast, bump_split)


@given(dampers, smoothings)
def test_a_damper_is_idle_at_rest_opposes_motion_and_never_falls(damper, smoothing):
    curve = np.asarray(force(RATES, *damper, smoothing))
    assert curve[len(SPEEDS)] == 0
    assert (curve * np.sign(RATES) >= -1e-9).all()
    assert (np.diff(curve) >= -1e-9).all()


@given(dampers)
def test_a_damper_is_the_sharp_one_away_from_its_switches(damper):
    assert_allclose(force(RATES, *damper, 0.0), sharp(RATES, *damper), rtol=1e-10, atol=1e-9)
    split = np.minimum(np.where(RATES < 0, *damper[4:]), 1e3)
    away = (np.abs(RATES) > 2e-4) & (np.abs(np.abs(RATES) - split) > 0.01 * split)
    assert_allclose(np.asarray(force(RATES, *damper, 1.0))[away], sharp(RATES, *damper)[away], 1e-10, 1e-9)


@given(st.tuples(slopes, slopes, slopes, slopes, st.floats(1e-3, 2), st.floats(1e-3, 2)))
def test_a_damper_has_no_kink_at_rest_or_at_a_split(damper):
    switches = np.array([-damper[4], 0, damper[5]])
    below, above = (slope(switches + side, *damper, 1.0) for side in (-1e-12, 1e-12))
    assert_allclose(below, above, atol=0.01)


@jax.jit
def stop(travel, bound, zone, smoothing):
    params = BoundedParams(0.0, 0.0, 0.0, np.inf, np.inf, 1.0, 0.0, 0.0, zone, 0.0, bound, 0.0, bound)
    return bounded_law(params, 0.0, 0.0, 1.0, travel, 0.0, smoothing)[0]


@given(st.floats(0.001, 0.5), st.floats(1e-4, 1), st.sampled_from([-1, 1]))
def test_the_bound_zone_rises_from_none_to_all_without_bias(bound, zone, side):
    overshoot = np.sort(np.r_[np.linspace(-1e-3, 1e-3, 201), zone + np.linspace(-1e-3, 1e-3, 201), zone / 2])
    smooth, plain = (np.asarray(stop(side * (bound + overshoot), bound, zone, s)) for s in (1.0, 0.0))
    assert_allclose(plain, np.clip(overshoot / zone, 0, 1), atol=1e-9)
    assert (np.diff(smooth) >= -1e-9).all()
    away = np.minimum(np.abs(overshoot), np.abs(overshoot - zone)) > 1e-4
    assert_allclose(smooth[away], plain[away], atol=1e-9)
    assert 0 < np.abs(smooth - plain).max() < 0.0051


@given(st.just(0.0) | st.floats(1e-6, 5))
def test_the_smooth_switches_are_exact_outside_their_width(width):
    outside = np.abs(RATES) > width
    for smooth, plain in ((ramp, np.maximum(RATES, 0)), (switch, RATES > 0)):
        curve = np.asarray(smooth(RATES, width))
        assert_allclose(curve[outside], plain[outside], atol=1e-12)
        assert (np.diff(curve) >= -1e-15).all()


@given(st.floats(1e-6, 1), smoothings)
def test_friction_never_reverses_slip_or_exceeds_its_limit(most, smoothing):
    share = np.asarray(jax.jit(slip_removed)(SPEEDS, most, smoothing))
    assert ((share >= 0) & (share <= 1)).all()
    assert (share * SPEEDS <= most * (1 + 1e-6)).all()
    clear = np.abs(SPEEDS - most) > 0.01 * smoothing * most
    assert_allclose((share * SPEEDS)[clear], np.minimum(SPEEDS, most)[clear], rtol=1e-6)


@given(st.floats(-0.1, 0.1), smoothings)
def test_contact_never_pulls_and_lets_no_gap_be_overshot(gap, smoothing):
    rebuff = np.asarray(jax.jit(rigid_rebuff)(gap, RATES, 0.0005, smoothing))
    assert (rebuff >= 0).all()
    assert (gap + 0.0005 * (RATES + rebuff) >= min(gap, 0) - 1e-12).all()


@jax.jit
def air_force(coefficients, area, flow, smoothing):
    plate = plate_of(AeroParams(*coefficients), 1.2, smoothing)
    return jax.numpy.stack(
        [*jax.vmap(fluid_force, (None, 0, 0, None))(plate, Vec(*area.T), Vec(*flow.T), 1.0)], 1
    )


@given(st.floats(0, 200), st.floats(-200, 200), st.floats(0, 50), st.floats(0, 1.6), smoothings)
def test_still_air_never_adds_energy_and_both_faces_are_alike(drag, lift, skin, stall, smoothing):
    area, flow = np.random.default_rng(0).normal(size=(2, 200, 3))
    front, back = (
        np.asarray(air_force((drag, lift, skin, stall), x, flow, smoothing)) for x in (area, -area)
    )
    assert ((front * flow).sum(axis=1) >= -1e-9).all()
    assert_allclose(front, back, atol=1e-12)


@given(st.floats(0.05, 1.5), smoothings)
def test_lift_is_zero_edge_on_and_peaks_at_the_stall_angle(stall, smoothing):
    attack = np.linspace(0, np.pi / 2, 200)
    area = np.c_[0 * attack, np.sin(attack), np.cos(attack)]
    lift = np.asarray(air_force((100.0, 100.0, 0.0, stall), area, np.tile([0.0, 1, 0], (200, 1)), smoothing))[
        :, 2
    ]
    assert abs(lift[0]) < 1e-12
    if smoothing <= 1:
        peak = lift.argmax()
        assert abs(attack[peak] - stall) < 0.03
        assert (np.diff(lift[: peak + 1]) > 0).all()
        assert (np.diff(lift[peak + 1 :]) < 0).all()


@given(st.tuples(*[st.floats(-1, 1).map(lambda depth: round(depth, 3))] * 3))
def test_the_wet_part_of_a_triangle_matches_quadrature(depths):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 40000)
    depth = shares @ depths
    wet, loads = jax.jit(submersion)([np.float64(one) for one in depths])
    assert_allclose(wet, (depth > 0).mean(), atol=0.01)
    assert_allclose(loads, np.maximum(depth, 0) @ shares / len(depth), atol=0.003)
