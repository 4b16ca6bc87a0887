"""Each corner's slow travel as a linear function of the driving, and the roll gradients.

These need no figure of the car but its track and motion ratios. They are learnt on the fitted laps alone, so
the held-back ones test them, and with them each channel's sign and scale.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from jaxbeam.analysis import CORNERS

from ...experiments.rigs.lap.clock import RATE, Band
from ...experiments.rigs.lap.driving import AXLES
from ...experiments.rigs.lap.rig import LapRig
from ...result import Estimate, Trace
from ...solvers.noise import rms
from ..trust.residuals import score_covariance

_STRIDE = 120  # halves a signal at about 1 Hz
_LEAST_CORNERING = 0.5  # m/s² RMS


def regression(terms: np.ndarray, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of (terms, rows), and half their 95% intervals for residuals that are correlated."""
    sizes = np.linalg.norm(terms, axis=1) + 1e-300
    solver = np.linalg.pinv((terms / sizes[:, None]).T, 1e-7) / sizes[:, None]
    coefficients, freedom = solver @ signal, max(len(signal) - len(terms), 1)
    variances = np.diag(score_covariance(solver, signal - coefficients @ terms)) * len(signal) / freedom
    return coefficients, special.stdtrit(max(freedom / 4, 1), 0.975) * np.sqrt(variances)


class SlowTravel:
    def __init__(self, rigs: Sequence[LapRig]) -> None:
        self._rows = {rig: _rows(rig) for rig in rigs}
        self._fitted = [rig for rig in rigs if rig.setup.experiment.role == "fit"]

    def traces(self, rig: LapRig) -> dict[str, Trace]:
        times, terms, travel = self._rows[rig]
        # Another log may have other zeros, and so it is learnt from only where this one has no fitted laps.
        alike = [one for one in self._fitted if one.setup.experiment.data == rig.setup.experiment.data]
        known, signals = (np.hstack([self._rows[one][at] for one in alike or self._fitted]) for at in (1, 2))
        traces = {}
        for corner, signal, measured in zip(CORNERS, signals, travel, strict=True):
            after = regression(known, signal)[0] @ terms
            after += 0.0 if alike else np.mean(measured - after)
            unit = rig.driving.log.channels[f"travel_{corner}"].logged_unit
            traces[f"travel {corner}"] = Trace(
                "m", times, after, measured=measured, rms=rms(measured - after), logged_unit=unit
            )
        return traces

    def roll_gradients(self) -> dict[str, Estimate]:
        def centred(at: int) -> np.ndarray:
            parts = [self._rows[rig][at] for rig in self._fitted]
            return np.hstack([part - part.mean(1, keepdims=True) for part in parts])

        body, terms = self._fitted[0].body, centred(1)[:4]
        wheels = centred(2) / body.motion_ratios[:, None]
        rolls = (wheels[1::2] - wheels[::2]) / (body.left[::2] - body.left[1::2])[:, None]
        found = {}
        for axle, roll in zip(AXLES, rolls, strict=True):
            value, reach = (float(one[0]) for one in regression(terms, roll))
            estimate = Estimate(value, "rad*s^2/m", (value - reach, value + reach))
            if rms(terms[0]) < _LEAST_CORNERING or reach > abs(value):
                reason = "the car hardly rolls with its lateral acceleration. Laps with bends would tell"
                estimate = Estimate(value, estimate.unit, None, "not_determined", reason=reason)
            found[f"roll_gradient_{axle}"] = estimate
        return found


def _rows(rig: LapRig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, the terms with lateral acceleration first, and the logged travel."""
    driving = rig.driving
    band, pair = Band(driving.clock, _STRIDE), np.stack([driving.lateral, driving.longitudinal])
    signals = [*pair, *np.gradient(pair, 1 / RATE, axis=1), *np.abs(pair), driving.speed**2, 1 + 0 * pair[0]]
    rows = band.rows(driving.clock.spectrum(np.array([*signals, *driving.travel])))
    return band.times, rows[: len(signals)], rows[len(signals) :]
