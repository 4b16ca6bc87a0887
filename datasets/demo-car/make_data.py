"""Writes this case's synthetic four-post log from truth.toml.

Only the rows come from jaxbeam's loader. The forces and the integrator are plain NumPy and SciPy, with sharp
laws and no code in common with the simulator. The run stays elastic, so nothing yields or breaks here.
"""

import tomllib
from pathlib import Path

import numpy as np
from scipy import sparse

from jaxbeam.jbeam.loading import load_vehicle

HERE = Path(__file__).parent
STEP, GRAVITY, ATMOSPHERE, PSI = 0.0005, 9.81, 101325.0, 6894.757
RATE, DURATION = 200, 2.5
WHEELS = ("FL", "FR", "RL", "RR")
DAMPER_KEYS = {
    "bump": "beamDamp",
    "fast bump": "beamDampFast",
    "rebound": "beamDampRebound",
    "fast rebound": "beamDampReboundFast",
}


def column(rows, key, default=np.nan):
    return np.array([row.get(key, default) for row in rows], float)


def size(vectors):
    return np.sqrt((vectors**2).sum(axis=-1))


class Car:
    def __init__(self, dampers):
        vehicle = load_vehicle(HERE / "car")
        nodes = [row.values for row in vehicle.nodes]
        self.index = {row["id"]: number for number, row in enumerate(nodes)}
        self.placed = np.column_stack([column(nodes, f"pos{axis}") for axis in "XYZ"])
        self.mass, self.grip = column(nodes, "nodeWeight"), column(nodes, "frictionCoef")
        self.on_post = np.array([[row.wheel == wheel for wheel in WHEELS] for row in vehicle.nodes], float)

        beams = [dict(row.values) for row in vehicle.beams]
        self.shocks = [[row.get("name") for row in beams].index(f"shock_{wheel}") for wheel in WHEELS]
        for number, end in zip(self.shocks, ("front", "front", "rear", "rear"), strict=True):
            beams[number] |= {key: dampers[f"{end} {name}"] for name, key in DAMPER_KEYS.items()}
        self.span = self.picker(beams, "id2") - self.picker(beams, "id1")
        self.pull = -self.span.T
        self.length = size(self.span @ self.placed)
        self.rest = self.length * column(beams, "beamPrecompression", 1)
        self.rest += column(beams, "precompressionRange", 0)
        self.beams = {
            key: column(beams, key) for key in {key for row in beams for key in row} if _is_law(key)
        }
        self.walls = np.array([row.get("beamType") == "ANISOTROPIC" for row in beams])
        self.stops = np.isfinite(self.beams["shortBoundRange"])

        self.bars = [row.values for row in vehicle.torsion_bars]
        self.triangles = [row.values for row in vehicle.triangles]
        self.corners = [self.picker(self.triangles, f"id{corner}") for corner in (1, 2, 3)]
        self.thirds = sum(self.corners).T / 3
        groups = [[row.get("pressureGroup") == f"{wheel}_tyre" for row in self.triangles] for wheel in WHEELS]
        self.tyres = np.array(groups, float)
        fill = column(self.triangles, "pressurePSI")[self.tyres.argmax(axis=1)] * PSI + ATMOSPHERE
        self.gas = fill * self.tyre_shape(self.placed)[1]

    def picker(self, rows, key):
        """The matrix that picks the node that each row names."""
        picked = [self.index[row[key]] for row in rows]
        return sparse.eye_array(len(self.index), format="csr")[picked]

    def beam_forces(self, position, velocity):
        keys, span = self.beams, self.span @ position
        length = size(span)
        along = span / length[:, None]
        stretch, rate = length - self.rest, (along * (self.span @ velocity)).sum(axis=1)
        spring, damping = keys["beamSpring"], keys["beamDamp"] * rate

        taut = np.clip(stretch / (keys["transitionZone"] * self.length), 0, 1)
        spring = np.where(self.walls, spring + taut * (keys["springExpansion"] - spring), spring)
        damping = np.where(self.walls, damping + taut * (keys["dampExpansion"] * rate - damping), damping)

        travel = length - self.length
        past = np.maximum(travel - keys["longBoundRange"], -travel - keys["shortBoundRange"])
        engaged = np.clip(past / keys["boundZone"], 0, 1)
        spring = np.where(self.stops, spring + engaged * (keys["beamLimitSpring"] - spring), spring)
        damping = np.where(self.stops, damping + engaged * (keys["beamLimitDamp"] * rate - damping), damping)

        for shock in self.shocks:
            side = "beamDampRebound" if rate[shock] > 0 else "beamDamp"
            slow = np.clip(rate[shock], *(keys["beamDampVelocitySplit"][shock] * np.array([-1, 1])))
            damping[shock] = keys[side][shock] * slow + keys[side + "Fast"][shock] * (rate[shock] - slow)
        return self.pull @ ((spring * stretch + damping)[:, None] * along)

    def bar_forces(self, position, velocity):
        """From each bar's energy, with the angle's gradient by central differences."""
        force, nudges = np.zeros_like(position), 1e-6 * np.eye(12).reshape(12, 4, 3)
        for bar in self.bars:
            nodes = [self.index[bar[f"id{end}"]] for end in (1, 2, 3, 4)]
            now = position[nodes]
            angles = _twist(np.concatenate([[self.placed[nodes], now], now + nudges, now - nudges]))
            gradient = ((angles[2:14] - angles[14:]) / 2e-6).reshape(4, 3)
            torque = (
                bar["spring"] * (angles[1] - angles[0]) + bar["damp"] * (gradient * velocity[nodes]).sum()
            )
            force[nodes] -= torque * gradient
        return force

    def tyre_shape(self, position):
        """Each triangle's area times its normal, and each tyre's volume."""
        a, b, c = (corner @ position for corner in self.corners)
        area = np.cross(b - a, c - a) / 2
        return area, self.tyres @ (a * area).sum(axis=1) / 3

    def gas_forces(self, position):
        area, volume = self.tyre_shape(position)
        return self.thirds @ (((self.gas / volume - ATMOSPHERE) @ self.tyres)[:, None] * area)

    def step(self, position, velocity, posts, next_posts, viscosity=0.0):
        """The next velocities, and each node's load on its post. Air drag, below 0.1 N here, is left out."""
        force = self.beam_forces(position, velocity) + self.bar_forces(position, velocity)
        force += self.gas_forces(position)
        free = (velocity + STEP * (force / self.mass[:, None] - [0, 0, GRAVITY])) * (1 - STEP * viscosity)
        gap = position[:, 2] - self.on_post @ posts
        needed = (self.on_post @ (next_posts - posts) - np.where(gap > 0, gap, 0.2 * gap)) / STEP
        push = np.maximum(needed - free[:, 2], 0)
        asphalt = 0.68 + 0.32 * np.exp(-((size(velocity[:, :2]) / 4) ** 1.75))
        held = np.minimum(self.grip * asphalt * push / (size(free[:, :2]) + 1e-30), 1)
        return np.column_stack(
            [free[:, :2] * (1 - held[:, None]), free[:, 2] + push]
        ), self.mass * push / STEP


def _is_law(key):
    return key.startswith(("beamSpring", "beamDamp", "beamLimit")) or key.endswith(
        ("Expansion", "Zone", "Range")
    )


def _twist(points):
    """The angle between the two levers of each (4, 3) set of points."""
    axis = points[:, 2] - points[:, 1]
    near, far = np.cross(axis, points[:, 0] - points[:, 1]), np.cross(axis, points[:, 3] - points[:, 2])
    return np.arctan2((np.cross(near, far) * axis).sum(axis=1) / size(axis), (near * far).sum(axis=1))


def post_heights(time):
    """A sweep from 1 to 12 Hz at a peak speed of 0.2 m/s. Each post starts later than the one before."""
    own = np.maximum(time - np.array([0.05, 0.09, 0.17, 0.21]), 0)
    growth = np.log(12) / DURATION
    frequency = np.exp(growth * own)
    fade_in = np.sin(np.pi / 2 * np.minimum(own / 0.25, 1)) ** 2
    return fade_in * 0.2 / (2 * np.pi * frequency) * np.sin(2 * np.pi * (frequency - 1) / growth)


def settled(car):
    position, level = car.placed - [0, 0, car.placed[:, 2].min()], np.zeros(4)
    velocity = np.zeros_like(position)
    for _ in range(round(3 / STEP)):
        velocity = car.step(position, velocity, level, level, viscosity=10)[0]
        position = position + STEP * velocity
    return position


def four_post_run(car, position, duration=DURATION):
    """Rows of time, four posts, four damper lengths, four wheel loads and the accelerometer. SI, no noise."""
    velocity, rows = np.zeros_like(position), []
    ref, back, left = (car.index[name] for name in ("ref", "back", "left"))
    for number in range(round(duration / STEP) + 1):
        time = number * STEP
        after, load = car.step(position, velocity, post_heights(time), post_heights(time + STEP))
        if number % round(1 / (RATE * STEP)) == 0:
            up = np.cross(position[left] - position[ref], position[back] - position[ref])
            felt = ((after[ref] - velocity[ref]) / STEP + [0, 0, GRAVITY]) @ up / size(up)
            rows.append(
                [time, *post_heights(time), *size(car.span @ position)[car.shocks], *load @ car.on_post, felt]
            )
        position, velocity = position + STEP * after, after
    return np.array(rows)


def main():
    car = Car(tomllib.loads((HERE / "truth.toml").read_text()))
    rows = four_post_run(car, settled(car))
    rows[:, 5:9] -= rows[0, 5:9]  # the potentiometers are zeroed at rest
    rows *= [1, *[1000] * 8, *[1] * 4, 1 / 9.80665]
    rows += np.random.default_rng(1).normal(size=rows.shape) * [*[0] * 5, *[0.1] * 4, *[15] * 4, 0.005]
    channels = (("Post", "mm"), ("Damper", "mm"), ("Load", "N"))
    names = [f"{name} {wheel} [{unit}]" for name, unit in channels for wheel in WHEELS]
    header = ",".join(["Time [s]", *names, "Accel Z [g]"])
    formats = ["%.3f", *["%.4f"] * 4, *["%.2f"] * 4, *["%.0f"] * 4, "%.4f"]
    np.savetxt(HERE / "sweep.csv", rows, formats, ",", header=header, comments="")


if __name__ == "__main__":
    main()
