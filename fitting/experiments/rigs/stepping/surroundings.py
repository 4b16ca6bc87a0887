"""An experiment's keys as the simulator's settings."""

import numpy as np

from jaxbeam.build import Settings
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle
from jaxbeam.physics import HeightMap
from jaxbeam.sensors import DEFAULT_FORWARD

from .... import telemetry
from ....study import signals
from ....study.schema import Experiment, Terrain
from ...plate import plate_coefficient
from ...sensors import FIRE, SENSORS
from ..rig import Setup

PROFILE_SPACING = 0.01  # m
MOST_HEIGHTS = 20_000_000


def placed_positions(vehicle: Vehicle) -> np.ndarray:
    return np.array([[row.values.get(f"pos{axis}", 0.0) for axis in "XYZ"] for row in vehicle.nodes], float)


def stated_velocity(experiment: Experiment) -> np.ndarray:
    """The starting velocity, with 0 for what is fitted."""
    given = ("fit",) * 3 if experiment.velocity == "fit" else experiment.velocity
    return np.array([0.0 if value == "fit" else value for value in given])


def heading(vehicle: Vehicle, experiment: Experiment) -> np.ndarray:
    """The level unit vector that the vehicle travels along, or else faces."""
    direction = stated_velocity(experiment)
    names = [row.values["id"] for row in vehicle.nodes]
    ends = [vehicle.ref_nodes.get(name) for name in ("ref", "back")]
    if not direction[:2].any() and all(end in names for end in ends):
        ref, back = placed_positions(vehicle)[[names.index(end) for end in ends]]
        direction = ref - back
    size = np.linalg.norm(direction[:2])
    return np.append(direction[:2] / size, 0) if size > 1e-9 else np.array(DEFAULT_FORWARD)


def _profile(terrain: Terrain, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced distances, and the heights there."""
    first, last = 0.0, reach
    if terrain.data is not None:
        log = telemetry.read(terrain.data)
        distance, height = (log.column(number, "length").values for number in (1, 2))
        known = np.isfinite(distance + height)
        distance, height = distance[known], height[known]
        if len(distance) < 2 or (np.diff(distance) <= 0).any():
            raise InputError(
                "a road profile needs two columns: distances that rise, then heights.", terrain.data
            )
        first, last = distance[0], min(distance[-1], max(reach, distance[1]))
    count = round((last - first) / PROFILE_SPACING) + 2
    if count > MOST_HEIGHTS:
        raise InputError(f"the road would be longer than the limit of {MOST_HEIGHTS * PROFILE_SPACING:g} m.")
    distances = first + PROFILE_SPACING * np.arange(count)
    if terrain.signal is not None:
        return distances, signals.profile(terrain.signal, distances)
    return distances, np.interp(distances, distance, height)


def _height_map(terrain: Terrain, setup: Setup, vehicle: Vehicle) -> HeightMap | None:
    if terrain.signal is not None and terrain.data is not None:
        raise InputError("terrain takes a signal or data, not both.")
    if terrain.data is not None and terrain.spacing is not None:
        log = telemetry.read(terrain.data)
        heights = np.array([log.column(number + 1, "length").values for number in range(len(log.channels))])
        if not np.isfinite(heights).all():
            raise InputError("the height map has empty cells. Give every point a height.", terrain.data)
        corner = -0.5 * terrain.spacing * (np.array(heights.shape) - 1)
        return HeightMap(heights, corner, np.eye(2) / terrain.spacing)  # type: ignore[arg-type]
    if terrain.signal is None and terrain.data is None:
        return None
    along = heading(vehicle, setup.experiment)[:2]
    speed = max(float(np.linalg.norm(stated_velocity(setup.experiment))), 5.0)
    distances, heights = _profile(terrain, 1.5 * speed * setup.duration + 10)
    nose = (placed_positions(vehicle)[:, :2] @ along).max()
    axes = np.array([along / PROFILE_SPACING, (0, 0)])
    return HeightMap(heights[:, None], along * (nose + distances[0]), axes)  # type: ignore[arg-type]


def settings_of(setup: Setup, vehicle: Vehicle) -> Settings:
    experiment, simulation, terrain = setup.experiment, setup.simulation, setup.experiment.terrain
    ground = True if experiment.ground is None else experiment.ground
    if not ground and (terrain or any(drive.kind == "post" for drive in experiment.inputs)):
        raise InputError("posts and terrain move the ground, so they need one. Remove ground = false.")
    # Rigid contact follows a post exactly, but its gradients follow the tread's ripple once a tyre rolls.
    rolls = bool(vehicle.wheels) and (
        experiment.velocity == "fit" or any(v != 0 for v in experiment.velocity[:2])
    )
    return Settings(
        step=simulation.step,
        smoothing=simulation.smoothing,
        rules=simulation.rules,
        plate_coefficient=plate_coefficient(simulation, setup.start),
        gravity=Settings.gravity if experiment.gravity is None else experiment.gravity,
        air_density=experiment.air_density,
        wind=experiment.wind,
        ambient_temperature=experiment.ambient_temperature,
        water_level=experiment.water_level,
        ground=ground if isinstance(ground, str) else "asphalt" if ground else None,
        slope=terrain.slope if terrain else None,
        height_map=_height_map(terrain, setup, vehicle) if terrain else None,
        contact=experiment.contact or ("compliant" if rolls or experiment.contact_stiffness else "rigid"),
        contact_stiffness=experiment.contact_stiffness,
        self_collision=bool(experiment.self_collision),
        collision_capacity=experiment.collision_capacity,
        # Fire moves nothing, so a run that is only compared by other sensors can leave it out.
        fire=not setup.start or any(SENSORS[one.kind].mounting is FIRE for one in experiment.sensors),
    )
