"""The lap rig's readings with their slopes, on the host.

Only the beam law is compiled, for batches of one size, so no program holds a log or grows with it. All that
follows the law is linear in the corners' forces, and most values act there.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from .driving import AXLES, BODY_SENSORS
from .rig import LapRig

_IMAGINARY_STEP = 1e-30  # gives a derivative with no rounding


class Slopes:
    def __init__(self, rig: LapRig) -> None:
        self._rig = rig
        self._last: tuple[tuple, dict[str | None, np.ndarray]] = (), {}

    def __call__(self, values: Mapping[str, float], names: Sequence[str]) -> dict[str, np.ndarray]:
        """As `Rig.linearized`."""
        rig, sums = self._rig, self._sums(values, names)
        errors = dict(
            zip(
                rig.balances,
                (*self._fast(values, names, sums), *self._slow(values, names, sums)),
                strict=True,
            )
        )
        for sensor, table in errors.items():
            balance, felt = rig.balances[sensor], table.any(1)
            table[felt] = balance.left_of(table[felt])
            table[0] += balance.measured
        return errors

    def _sums(self, values: Mapping[str, float], names: Sequence[str]) -> dict[str | None, np.ndarray]:
        """The spectra of the summed forces, under None, and their slopes by each value that has any."""
        rig, held = self._rig, self._rig.held_spectra[0]
        if not rig.driving.fast:
            return {None: held}
        own = {name: values[name] for name in rig.corners.names}
        moved = [name for name in names if name in own]
        if (key := (own, moved)) != self._last[0]:  # on held-back laps it never changes
            forces = rig.corners.with_slopes(values, moved, rig.sums)
            spectra = np.zeros((len(forces), *held.shape), complex)
            for spectrum, force in zip(spectra, forces, strict=True):
                felt = force.any(1)  # a front damper doesn't load the rear axle
                spectrum[felt] = rig.spectrum(force[felt])
            spectra[0] += held
            self._last = key, dict(zip([None, *moved], spectra, strict=True))
        return self._last[1]

    def _slow(
        self, values: Mapping[str, float], names: Sequence[str], sums: Mapping[str | None, np.ndarray]
    ) -> np.ndarray:
        """(axles, 1 + names, rows)."""
        rig, band = self._rig, self._rig.driving.slow
        loads = -rig.downforce.with_slopes(values, names)[..., None] * band.rows(rig.held_spectra[1])
        for at, name in enumerate([None, *names]):
            if name in sums:
                loads[:, at] += band.rows(sums[name][: len(AXLES)])
        return -loads / rig.axle_rates[:, None, None]

    def _fast(
        self, values: Mapping[str, float], names: Sequence[str], sums: Mapping[str | None, np.ndarray]
    ) -> list[np.ndarray]:
        """For each fast sensor, (1 + names, rows)."""
        rig, tables = self._rig, []
        if not rig.driving.fast:
            return []
        turning = 2j * np.pi * rig.widest.frequencies
        delays = {role: f"{BODY_SENSORS[role][0]} delay" for role in rig.driving.fast}
        shared_delay = next(iter(delays.values()))
        sources = np.vstack([sums[None], np.exp(turning * values[shared_delay]) * rig.load_transfer])
        mixing = self._mixing(values)
        changes = {
            name: self._mixing({**values, name: values[name] + 1j * _IMAGINARY_STEP}).imag / _IMAGINARY_STEP
            for name in names
        }
        for sensor, role in enumerate(BODY_SENSORS):
            if not (compared := rig.driving.fast.get(role)):
                continue
            band, (of_sums, of_transfer) = compared.band, np.split(mixing[sensor], 2)
            shaping = np.exp(-band.cut(turning) * values[delays[role]]) * compared.response
            sensed = _mixed(mixing[sensor], sources)
            spectra = {0: sensed}  # by row
            for row, name in enumerate(names, 1):
                terms = [_mixed(of_sums, sums[name])] if name in sums else []
                if changes[name][sensor].any():
                    terms.append(_mixed(changes[name][sensor], sources))
                if name == shared_delay:
                    terms.append(turning * _mixed(of_transfer, sources[len(of_sums) :]))
                if name == delays[role]:
                    terms.append(-turning * sensed)
                if terms:
                    spectra[row] = sum(terms[1:], terms[0])
            table = np.zeros((1 + len(names), len(band.kept)))
            table[list(spectra)] = band.rows(np.array([band.cut(one) * shaping for one in spectra.values()]))
            table[0] -= compared.measured
            tables.append(table)
        return tables

    def _mixing(self, values: Mapping[str, complex]) -> np.ndarray:
        """(sensors, 6): the accelerations for a unit of each summed force, then of each load transfer."""
        unit = np.eye(len(BODY_SENSORS))
        motion = np.hstack([self._rig.motion(values, unit[0], unit[1], unit[2]), -unit])
        return np.array(self._rig.sensed(values, motion))


def _mixed(weights: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Real weights act on real and imaginary parts alike, at a quarter of the work."""
    return (weights @ spectra.view(float)).view(complex)
