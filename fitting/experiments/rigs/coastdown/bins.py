"""A coast as the time that it spends in each speed bin."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError

from ....result import Review
from ..rig import Setup
from .road_load import RoadLoadRig

_GAUSS_POINTS = 6
_LEAST_SLOWING = 1e-6  # m/s^2; a vehicle that doesn't slow never leaves its bin


class BinsRig(RoadLoadRig):
    """Each row is one bin of one run: its middle speed, and its width over the time spent in it, negated."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        experiment, width = setup.experiment, setup.experiment.bin_width or 0.0
        kinds = [one.kind for one in experiment.inputs], [one.kind for one in experiment.sensors]
        if not experiment.table or not setup.inputs or kinds != (["velocity"], ["acceleration"]):
            raise InputError(
                'bin_width needs table = true, one input of kind = "velocity" whose column holds the middle '
                'of each bin, and one sensor of kind = "acceleration".'
            )
        self._sensor = experiment.sensors[0].name
        self.times, self._middles = setup.inputs[0].time, setup.inputs[0].values
        points, self._shares = np.polynomial.legendre.leggauss(_GAUSS_POINTS)
        self._speeds = self._middles + width / 2 * points[:, None]
        self.cost = 1e-7 * len(self.times)
        area, rolling = 0.0, 2 * self._usual_rolling
        if logged := setup.measured.get(self._sensor):
            speed = np.interp(logged.time, self.times, self._middles)
            basis = np.column_stack([self._pressure(speed), np.ones(len(speed))])
            area, rolling = np.linalg.lstsq(basis, -self._inertia * logged.values - experiment.f1 * speed)[0]
        starts = self._starts(area, rolling, self._pressure(self._middles))
        self.constants = self._constants(*starts, float(self._middles.max()))

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        """The time in a bin is the integral of dv over the slowing, which holds for a wide bin too."""
        slowing = -self.acceleration(values)(jnp.asarray(self._speeds[..., None], float))
        shares = jnp.asarray(self._shares[:, None, None] / 2, float)
        return {self._sensor: -1 / (shares / jnp.maximum(slowing, _LEAST_SLOWING)).sum(0)}

    def review(self, values: Mapping[str, float]) -> Review:
        return Review(axes={self._sensor: {"speed": (self._middles, "m/s")}})
