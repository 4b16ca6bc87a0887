"""A vehicle's corner figures, as plain numbers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import jax
import numpy as np

from ..build import Settings, assemble
from ..jbeam import Vehicle, beam_type, value_of
from ..model import Model
from .kinematics import Figures, Linkage, figures, linkage
from .on_wheels import CORNERS, Stance, no_corners, stance
from .whole_car import Body, body

HIGHEST_RIDE = 4.0  # Hz; only single-seaters with wings are sprung harder
_ON_ITS_SPRING = 0.8  # of a wheel's travel that one spring must take up, for the rest to be mere flex
_LEAST_RATIO = 0.2  # a beam that moves less with its wheel is not its spring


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
    model: Model = field(repr=False)  # in float64
    locked: tuple[str, ...] = ()  # corners that ride hard, and not on a spring

    @cached_property
    def body(self) -> Body[float]:
        """It takes a program of its own, so it waits until it is asked for."""
        with jax.enable_x64(True):
            return jax.tree.map(float, body(self.model, self.linkage, self.stance))

    @property
    def beam_ratios(self) -> dict[str, np.ndarray]:
        """Each beam's shortening for a metre of one wheel's bump travel, with the others held."""
        return dict(zip(CORNERS, np.asarray(self.linkage.beam_ratios).T, strict=True))

    @property
    def warnings(self) -> list[str]:
        text = (
            f"The suspension hardly gives at {', '.join(self.locked)}: it rides at over {HIGHEST_RIDE:g} "
            "Hz, as on a bump stop or a locked link. Much of the wheel's travel is then flex, so the motion "
            "ratios there are lower than the linkage's own."
        )
        return [text] if self.locked else []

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
    if not (np.minimum(links.ride_rate, links.sprung_mass) > 0).all():
        raise no_corners("the car doesn't rest on a spring at each corner")
    corners = _by_corner(vehicle, settings, links, pose)
    locked = tuple(
        name
        for (name, corner), ratios in zip(corners.items(), np.asarray(links.beam_ratios).T, strict=True)
        if corner.ride_frequency > HIGHEST_RIDE
        and _spring_rate(vehicle, ratios) < _ON_ITS_SPRING * corner.wheel_rate
    )
    return Suspension(corners, links, pose, settings, model, locked)


def _spring_rate(vehicle: Vehicle, ratios: np.ndarray) -> float:
    """N/m at the wheel, of the one beam's spring that adds most."""
    rates = (
        float(value_of(vehicle, "beams", row, "beamSpring") or 0) * ratio**2
        for row, ratio in zip(vehicle.beams, ratios, strict=True)
        if abs(ratio) > _LEAST_RATIO and beam_type(row) != "SUPPORT"
    )
    return max(rates, default=0.0)
