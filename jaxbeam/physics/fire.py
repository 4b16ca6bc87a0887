"""Heat and burning, as a continuous-time form of the game's rates. Energy units are the game's own."""

from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..engine import Loop, Sum, at, each, shared
from ..records import leaf, record
from .damage import Watch
from .geometry import TINY, at_least, dot, finite, least, norm, positive, switch
from .world import Moment, Node, Surroundings, World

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
    contact_work: Array  # J since the last update, for every node of the model


@dataclass(frozen=True)
class FireRows:
    nodes: np.ndarray
    objects: np.ndarray  # fire stays within one object
    has_base: np.ndarray
    contained: np.ndarray
    container_beams: Watch
    game_rules: bool


@record
class Burner:
    """A node that takes part in fire."""

    keys: FireParams
    mass: Array
    has_base: Any  # 1 or 0
    exposed: Any  # 0 while its container is whole
    temperature: Array
    fuel: Array
    game_rules: bool = field(metadata={"static": True})

    def above(self, point: Array, world: World) -> Array:
        return switch(self.temperature - finite(point), IGNITION_WIDTH * world.smoothing)

    def alight(self, world: World) -> Array:
        return self.exposed * self.above(
            self.keys.smoke_point if self.game_rules else self.keys.flash_point, world
        )


def _wet(height: Array, world: World) -> Array | float:
    return (
        0.0
        if world.water_level is None
        else switch(world.water_level - height, REACH_WIDTH * world.smoothing)
    )


def burning_intensity(burner: Burner, height: Array, world: World) -> Array:
    plenty = least(2 * burner.fuel / (burner.keys.fuel + TINY), 1)
    strength = plenty * positive(burner.temperature) / HOTTEST * burner.keys.burn_rate
    return burner.alight(world) * (1 - _wet(height, world)) * strength


def heat_transfer(
    nodes: list[Node], receiver: Burner, source: Burner, around: Surroundings
) -> tuple[Array, Array]:
    """The heat flow into the receiver, and the conductance between the two."""
    world, apart = around.world, nodes[0].position - nodes[1].position
    distance = jnp.sqrt(dot(apart, apart) + 1e-8)
    intensity = burning_intensity(source, around.frame.in_world(nodes[1].position).z, world)
    radiation = RADIATION * intensity / (1 + distance**3)
    if source.game_rules:  # only from a source hotter than the receiver's smoke point
        radiation *= source.above(receiver.keys.smoke_point, world)
    radius = source.keys.conduction_radius
    reached = switch(radius - distance, least(radius, REACH_WIDTH * world.smoothing))
    conductance = (
        CONDUCTION * (source.alight(world) if source.game_rules else source.has_base) * reached / distance
    )
    return radiation + conductance * (source.temperature - receiver.temperature), conductance


def burn(
    node: Node,
    burner: Burner,
    received: tuple[Array, Array],
    work: Array,
    interval: Array,
    around: Surroundings,
) -> tuple[Array, Array]:
    """The temperature and the fuel, `interval` seconds later."""
    world, keys, (flow, conductance) = around.world, burner.keys, received
    height, airspeed = (
        around.frame.in_world(node.position).z,
        norm(node.velocity + around.frame.drift - world.wind),
    )
    intensity, wet = burning_intensity(burner, height, world), _wet(height, world)
    cooling = (STILL_COOLING + WIND_COOLING * airspeed) * (1 + (WATER_FACTOR - 1) * wet)
    floor = world.ambient_temperature + positive(keys.base_temperature - world.ambient_temperature) * (
        1 - wet
    )
    flow = flow + cooling * (floor - burner.temperature) + HEAT_RELEASE * intensity
    # The exchange terms are taken implicitly, so that a light node stays stable at any interval.
    inertia = burner.mass * keys.specific_heat + TINY + interval * (cooling + conductance)
    rise = (interval * flow + keys.self_ignition * work) / inertia
    if burner.game_rules:
        temperature = least(burner.temperature + rise, HOTTEST)
    else:
        temperature = least(burner.temperature + jnp.where(burner.exposed > 0, rise, 0), HOTTEST)
        temperature = at_least(temperature, keys.base_temperature)
    fuel = burner.fuel - CONSUMPTION * intensity * interval
    return temperature, jnp.where(fuel < BURNT_OUT * keys.fuel, 0, fuel)


class Fire:
    def __init__(self, rows: FireRows, params: FireParams, mass: Array, world: World, elements: int) -> None:
        self.rows, self.params, self.world, self.elements = rows, params, world, elements
        self.mass, self.no_work = mass[rows.nodes], np.zeros((len(mass), 1), mass.dtype)

    def initial_state(self) -> FireState:
        temperature = jnp.zeros_like(self.mass) + self.world.ambient_temperature
        if not self.rows.game_rules:
            temperature = at_least(temperature, self.params.base_temperature)
        return FireState(temperature, self.params.fuel, jnp.asarray(self.no_work))

    def _burners(self, state: FireState, intact: Array | None) -> Burner:
        rows, exposed = self.rows, ~self.rows.contained[:, None]
        if intact is not None and len(rows.container_beams.pairs):
            exposed = exposed | (rows.container_beams.failures(intact, self.elements) > 0)
        has_base = rows.has_base[:, None]
        return Burner(
            self.params, self.mass, has_base, exposed, state.temperature, state.fuel, rows.game_rules
        )

    def intensity(self, state: FireState, height: Array, intact: Array | None) -> Array:
        return burning_intensity(self._burners(state, intact), height, self.world)

    def flame(self, state: FireState, height: Array, intact: Array | None) -> Array:
        """The burning intensity where flames show, which under both rule sets is above the flash point."""
        burners = self._burners(state, intact)
        shows = burners.above(self.params.flash_point, self.world) if self.rows.game_rules else 1
        return burning_intensity(burners, height, self.world) * shows

    def smoke(self, state: FireState, intact: Array | None) -> Array:
        """From 0 to 1."""
        burners = self._burners(state, intact)
        return burners.exposed * burners.above(self.params.smoke_point, self.world)

    def later(self, now: Moment, state: FireState, intact: Array | None, interval: Array) -> FireState:
        nodes, objects, burners = self.rows.nodes, self.rows.objects, self._burners(state, intact)
        sources, receivers = np.nonzero((objects[:, None] == objects) & ~np.eye(len(nodes), dtype=bool))
        pairs = (
            now.nodes_at(np.c_[nodes[receivers], nodes[sources]]),
            at(burners, receivers),
            at(burners, sources),
        )
        received, burnt = ((Sum(len(nodes)), Sum(len(nodes))) for _ in range(2))
        received = each(
            [Loop(heat_transfer, (*pairs, now.around), at(received, receivers))], received, self.elements
        )
        own = at(now.nodes, nodes), at(burners), at(received), at(state.contact_work, nodes)
        temperature, fuel = each(
            [Loop(burn, (*own, shared(interval), now.around), at(burnt))], burnt, self.elements
        )
        return FireState(temperature, fuel, jnp.zeros_like(state.contact_work))
