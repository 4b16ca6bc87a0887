"""Heat and burning, as a continuous-time form of the game's rates. Energy units are the game's own."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..records import leaf, record
from .damage import Watch
from .geometry import TINY, dot, finite, norm, positive, switch
from .world import World

HOTTEST = 1950.0  # °C
IGNITION_WIDTH = 1.0  # °C
REACH_WIDTH = 1e-3  # m, for the conduction radius and the waterline
CONDUCTION, RADIATION, HEAT_RELEASE, CONSUMPTION = 0.2, 24.0, 100.0, 3.0
STILL_COOLING, WIND_COOLING, WATER_FACTOR = 0.015, 0.00012, 6001.0
BURNT_OUT = 0.01  # of the first fuel


@record
class FireParams:
    fuel: Array = leaf("chemEnergy")
    burn_rate: Array = leaf("burnRate")
    flash_point: Array = leaf("flashPoint")
    smoke_point: Array = leaf("smokePoint")
    specific_heat: Array = leaf("specHeat")
    self_ignition: Array = leaf("selfIgnitionCoef")
    conduction_radius: Array = leaf("conductionRadius")
    base_temperature: Array = leaf()  # absolute zero where there is none


@record
class FireState:
    temperature: Array  # °C
    fuel: Array
    contact_work: Array  # J since the last update


@dataclass(frozen=True)
class FireLayout:
    nodes: np.ndarray
    objects: np.ndarray  # fire stays within one object
    has_base: np.ndarray
    contained: np.ndarray
    container_beams: Watch
    game_rules: bool


class Fire:
    def __init__(self, layout: FireLayout, params: FireParams, mass: Array, world: World) -> None:
        self.layout, self.params, self.world = layout, params, world
        self.capacity = mass[layout.nodes] * params.specific_heat + TINY
        self.ignition = finite(params.smoke_point if layout.game_rules else params.flash_point)
        self.width = IGNITION_WIDTH * world.smoothing

    def initial_state(self, lanes: int) -> FireState:
        zero = jnp.zeros((len(self.capacity), lanes), self.capacity.dtype)
        return FireState(
            self._at_least_base(zero + self.world.ambient_temperature), zero + self.params.fuel, zero
        )

    def _at_least_base(self, temperature: Array) -> Array:
        base = self.params.base_temperature
        return temperature if self.layout.game_rules else jnp.where(temperature < base, base, temperature)

    def _exposed(self, intact: Array | None) -> Array:
        free = ~self.layout.contained[:, None]
        return (
            jnp.asarray(free) if intact is None else free | (self.layout.container_beams.failures(intact) > 0)
        )

    def _wet(self, height: Array) -> Array:
        if self.world.water_level is None:
            return jnp.zeros_like(height)
        return switch(self.world.water_level - height, REACH_WIDTH * self.world.smoothing)

    def _hot(self, state: FireState, intact: Array | None) -> Array:
        return jnp.where(self._exposed(intact), switch(state.temperature - self.ignition, self.width), 0)

    def intensity(self, state: FireState, height: Array, intact: Array | None) -> Array:
        plenty = 2 * state.fuel / (self.params.fuel + TINY)
        strength = (
            jnp.where(plenty > 1, 1, plenty) * positive(state.temperature) / HOTTEST * self.params.burn_rate
        )
        return self._hot(state, intact) * (1 - self._wet(height)) * strength

    def flame(self, state: FireState, height: Array, intact: Array | None) -> Array:
        """The burning intensity where flames show, which under both rule sets is above the flash point."""
        shows = switch(state.temperature - finite(self.params.flash_point), self.width)
        return self.intensity(state, height, intact) * (shows if self.layout.game_rules else 1)

    def smoke(self, state: FireState, intact: Array | None) -> Array:
        """From 0 to 1."""
        smokes = switch(state.temperature - finite(self.params.smoke_point), self.width)
        return jnp.where(self._exposed(intact), smokes, 0)

    def __call__(
        self, state: FireState, position: Array, velocity: Array, intact: Array | None, interval: Array
    ) -> FireState:
        """The state `interval` seconds later, for the fire nodes' world positions and velocities."""
        layout, params, world, temperature = self.layout, self.params, self.world, state.temperature
        intensity, wet = self.intensity(state, position[2], intact), self._wet(position[2])
        # Pairs are (receiver, source, lanes).
        count, apart = len(temperature), position[:, :, None] - position[:, None]
        distance = jnp.sqrt(dot(apart, apart) + 1e-8)
        others = ((layout.objects[:, None] == layout.objects) & ~np.eye(count, dtype=bool))[..., None]
        radiation = RADIATION * intensity[None] / (1 + distance**3)
        if layout.game_rules:  # only from a source hotter than the receiver's smoke point
            radiation *= switch(temperature[None] - finite(params.smoke_point)[:, None], self.width)
        radiated = jnp.where(others, radiation, 0).sum(axis=1)
        source = self._hot(state, intact) if layout.game_rules else layout.has_base[:, None]
        radius = params.conduction_radius[None]
        reached = switch(radius - distance, jnp.minimum(REACH_WIDTH * world.smoothing, radius))
        conductance = jnp.where(others, CONDUCTION * source * reached / distance, 0)

        cooling = (STILL_COOLING + WIND_COOLING * norm(velocity - world.wind[:, None])) * (
            1 + (WATER_FACTOR - 1) * wet
        )
        floor = world.ambient_temperature + positive(params.base_temperature - world.ambient_temperature) * (
            1 - wet
        )
        flow = (conductance * (temperature[None] - temperature[:, None])).sum(axis=1) + radiated
        flow = flow + cooling * (floor - temperature) + HEAT_RELEASE * intensity
        # The exchange terms are taken implicitly, so that a light node stays stable at any interval.
        inertia = self.capacity + interval * (cooling + conductance.sum(axis=1))
        rise = (interval * flow + params.self_ignition * state.contact_work) / inertia
        if not layout.game_rules:
            rise = jnp.where(self._exposed(intact), rise, 0)
        temperature = self._at_least_base(
            jnp.where(temperature + rise > HOTTEST, HOTTEST, temperature + rise)
        )
        fuel = state.fuel - CONSUMPTION * intensity * interval
        return FireState(
            temperature, jnp.where(fuel < BURNT_OUT * params.fuel, 0, fuel), jnp.zeros_like(fuel)
        )
