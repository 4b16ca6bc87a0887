"""A vehicle's corner figures, as plain numbers."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from ..build import Settings, assemble
from ..jbeam.vehicle import Vehicle
from .kinematics import Figures, Linkage, figures, linkage
from .on_wheels import CORNERS, Stance, no_corners, stance
from .whole_car import Body, body

HIGHEST_RIDE = 4.0  # Hz; only single-seaters with wings are sprung harder


def standing(settings: Settings | None = None) -> Settings:
    """The surroundings that corner figures hold in: level, rigid ground and still air."""
    given = settings or Settings()
    kept = ("step", "smoothing", "rules", "plate_coefficient", "gravity", "air_density")
    return Settings(self_collision=False, fire=False, **{name: getattr(given, name) for name in kept})


@dataclass(frozen=True)
class Suspension:
    """A car at rest. Arrays by beam are in the order of the vehicle's beams."""

    corners: dict[str, Figures[float]]  # FL, FR, RL and RR
    linkage: Linkage
    stance: Stance
    settings: Settings
    body: Body[float]

    @property
    def beam_ratios(self) -> dict[str, np.ndarray]:
        """Each beam's shortening for a metre of one wheel's bump travel, with the others held."""
        return dict(zip(CORNERS, np.asarray(self.linkage.beam_ratios).T, strict=True))

    @property
    def warnings(self) -> list[str]:
        locked = [name for name, corner in self.corners.items() if corner.ride_frequency > HIGHEST_RIDE]
        text = (
            f"The suspension hardly gives at {', '.join(locked)}: it rides at over {HIGHEST_RIDE:g} Hz, as "
            "on a bump stop or a locked link. Much of the wheel's travel is then flex, so the motion ratios "
            "there are lower than the linkage's own."
        )
        return [text] if locked else []

    def with_dampers(self, vehicle: Vehicle) -> "Suspension":
        """For the same car with other damping, which leaves it standing as it does."""
        return replace(self, corners=_by_corner(vehicle, self.settings, self.linkage, self.stance))


def _by_corner(
    vehicle: Vehicle, settings: Settings, links: Linkage, pose: Stance
) -> dict[str, Figures[float]]:
    with jax.enable_x64(True):  # the dampers count as written, and not as capped for the step
        found = jax.device_get(figures(assemble(vehicle, settings, cap_dampers=False).model, links, pose))
    return {
        name: jax.tree.map(lambda values, at=at: values[at].item(), found) for at, name in enumerate(CORNERS)
    }


def suspension(vehicle: Vehicle, settings: Settings | None = None) -> Suspension:
    """Sets the car down and measures it. An `InputError` says why a model has no such figures."""
    settings = standing(settings)
    with jax.enable_x64(True):
        model = assemble(vehicle, settings).model
        pose = stance(vehicle, model)
        links = jax.device_get(linkage(model, pose))
        whole = jax.tree.map(float, body(model, links, pose))
    if not (np.minimum(links.ride_rate, links.sprung_mass) > 0).all():
        raise no_corners("the car doesn't rest on a spring at each corner")
    return Suspension(_by_corner(vehicle, settings, links, pose), links, pose, settings, whole)
