"""Fits the two-mass rig with MuJoCo's own rollout and least squares, and prints the values as JSON.

python tests/benchmarks/speed_mujoco.py LOG.csv THREADS
"""

import copy
import json
import sys

import mujoco
import numpy as np
from mujoco import minimize, rollout

# The same masses, step, integrator and first guess as datasets/two-mass. The lower joint is the lower beam.
RIG = """
<mujoco>
  <option timestep="0.0005" gravity="0 0 0">
    <flag eulerdamp="disable" constraint="disable" contact="disable" actuation="disable" sensor="disable"/>
  </option>
  <worldbody>
    <body>
      <joint type="slide" axis="0 0 1" stiffness="1" damping="1"/>
      <inertial pos="0 0 0" mass="2" diaginertia="1 1 1"/>
      <body>
        <joint type="slide" axis="0 0 1" stiffness="1" damping="1"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""
START = {"upper spring": 4500, "lower spring": 80, "upper damper": 0.12, "lower damper": 1.5}
RELEASE = np.array([[0, 0, -0.02, 0, 0]])  # time, both joints' positions, their velocities
STEPS_PER_SAMPLE = 20
# Samples fitted in turn. From this far off, a fit of the whole log at once ends in a wrong valley.
HORIZONS = (10, 40, 300)


def fit(log, threads):
    measured = np.loadtxt(log, delimiter=",", skiprows=2)[:, 1:] / 1000
    model, first = mujoco.MjModel.from_xml_string(RIG), np.array(list(START.values()))
    models, workspaces = [copy.copy(model) for _ in START], [mujoco.MjData(model) for _ in range(threads)]

    def residuals(logarithms, samples):
        used = models[: logarithms.shape[1]]
        for one, values in zip(used, first * np.exp(logarithms.T), strict=True):
            one.jnt_stiffness, one.dof_damping = values[:2], values[2:]
        states, _ = rollout.rollout(
            used, workspaces, RELEASE, nstep=samples * STEPS_PER_SAMPLE, persistent_pool=True
        )
        travel = states[:, STEPS_PER_SAMPLE - 1 :: STEPS_PER_SAMPLE, 1:3].cumsum(axis=2)
        return 1000 * (travel - measured[:samples]).reshape(len(used), -1).T

    logarithms, bounds = np.zeros(4), [np.full(4, -3.0), np.full(4, 3.0)]
    for samples in (*HORIZONS, len(measured)):
        logarithms, _ = minimize.least_squares(
            logarithms, lambda x, samples=samples: residuals(x, samples), bounds, xtol=1e-3, verbose=0
        )
    rollout.shutdown_persistent_pool()
    return dict(zip(START, first * np.exp(logarithms), strict=True))


if __name__ == "__main__":
    print(json.dumps(fit(sys.argv[1], int(sys.argv[2]))))
