"""Steps the model through an experiment and reads its sensors."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from math import ceil, isqrt
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbeam.analysis.stability import stability
from jaxbeam.build import GAME_STEP, assemble
from jaxbeam.errors import InputError
from jaxbeam.model import Model, State
from jaxbeam.rollouts import repeat, unrolling
from jaxbeam.sensors import drag_area
from jaxbeam.stepper import Loads, Stepper

from ....messages import Ticker, single_runs_report
from ....result import Review
from ...instant import Instant
from ...plate import plate_constants
from ...sensors import SENSORS, build_instrument
from ..rig import Rig, Setup
from .drives import Drives, build_drives
from .review import review_run
from .start import Start, entangled
from .surroundings import heading, settings_of, stated_velocity

SCENARIO = "(scenario)"  # the value that tells a shared rig which run each lane is
LONGEST_STRIDE = 50  # steps between samples
OVERSAMPLING = 4  # where logged times fall between the steps
_STEP_SECONDS, _ROW_SECONDS = 1e-6, 6e-8  # for each step, and for each node, edge and triangle in it
_LONG_RUN = 5.0  # s of cost. Only a longer run reports progress, since a program that does so can't be cached


def _stride(setup: Setup) -> int:
    """Steps between samples: on the logged times where steps fall on them, and finer where not."""
    step, sensors = setup.simulation.step, setup.experiment.sensors
    period = 1 / (setup.rate * step)
    clocks = np.concatenate([[period * step], *(series.time for series in setup.measured.values())]) / step
    if all(sensor.delay == 0 for sensor in sensors):
        for stride in range(min(round(period), LONGEST_STRIDE), int(period / OVERSAMPLING / 100), -1):
            if np.abs(clocks / stride - np.round(clocks / stride)).max() < 1e-3:
                return stride
    return int(np.clip(period / OVERSAMPLING, 1, LONGEST_STRIDE))


class SteppingRig(Rig):
    integrates = True

    def __init__(self, setup: Setup) -> None:
        if setup.vehicle is None:
            raise InputError(f"the {setup.experiment.rig} rig needs a model. Add [model] with its path.")
        self.setup, self.vehicle, step = setup, setup.vehicle, setup.simulation.step
        self.settings = settings_of(setup, self.vehicle)
        self.assembly = assemble(self.vehicle, self.settings, free=setup.start)
        structure, sensors = self.assembly.structure, setup.experiment.sensors
        self.instruments = {
            sensor.name: build_instrument(sensor, self.vehicle, self.assembly) for sensor in sensors
        }
        self.stride = _stride(setup)
        samples = max(4, ceil(setup.duration / (self.stride * step) - 1e-6) + 1)
        self.times = step * self.stride * np.arange(samples)
        # Samples run in blocks, which a short horizon skips whole and reverse mode recomputes one at a time.
        self.block = max(1, isqrt(samples // self.stride))
        self.drives = build_drives(setup, self.vehicle, self.assembly.model, samples * self.stride)
        self.start = Start(setup, self.vehicle, self.settings, self.assembly, self.drives)
        self.unknowns, self._others = self.start.unknowns, [self.assembly]
        self.constants = plate_constants(setup.simulation, self.vehicle)
        rows = len(structure.node_names) + len(structure.edge_nodes) + len(self.vehicle.triangles)
        rows += 50 * bool(structure.surfaces) + 300 * bool(structure.collision)  # many small kernels
        self.cost = (setup.duration + self.start.resettling) / step * (_STEP_SECONDS + _ROW_SECONDS * rows)

    def bind(self, values: Mapping[str, Array]) -> tuple[Model, Array | None]:
        """The model at these values, and each lane's scenario if the rig is shared."""
        if SCENARIO not in values:
            return self.assembly.bind(values), None
        scenario = values[SCENARIO].astype(jnp.int32)
        if all(other is self.assembly for other in self._others):
            return self.assembly.bind(values), scenario

        def own(varies: bool, *leaves: Array) -> Array:
            return jnp.select(
                [scenario == i for i in range(len(leaves))], [x if varies else x[..., None] for x in leaves]
            )

        params = jax.tree.map(
            own, self.assembly.varying, *(other.bind(values).params for other in self._others)
        )
        return Model(self.assembly.structure, params), scenario

    def drives_of(self, model: Model) -> Drives:
        if self.assembly.varying.nodes.mass:
            return self.drives.shared_by(model.params.nodes.mass)
        return self.drives

    def begin(self, values: Mapping[str, Array]) -> tuple[Model, State, Array | None, Array]:
        """`bind`'s model, the first state, the scenarios, and each sensor's zero as (sensors, lanes)."""
        model, scenario = self.bind(values)
        drives, lanes = self.drives_of(model), max((len(value) for value in values.values()), default=1)
        state, pose = self.start.states(model, values, drives, scenario, lanes)
        sensors = self.setup.experiment.sensors
        zeros = jnp.zeros((len(sensors), lanes), state.frame.dtype)
        if rows := [row for row, sensor in enumerate(sensors) if sensor.offset == "rest"]:
            resting = self.start.at_rest(model, pose, drives, scenario)
            for row in rows:
                zeros = zeros.at[row].set(self.instruments[sensors[row].name](resting))
        return model, state, scenario, zeros

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        model, state, scenario, zeros = self.begin(values)
        state = entangled(state, values)
        signals = self.record(model, state, len(self.times), scenario=scenario, horizon=horizon)[1] - zeros
        return {name: signals[:, number] for number, name in enumerate(self.instruments)}

    def record(
        self,
        model: Model,
        state: State,
        samples: int,
        first: Array | int = 0,
        scenario: Array | None = None,
        horizon: Array | float = np.inf,
    ) -> tuple[State, Array]:
        """The sensors, (samples, sensors, lanes), from sample number `first`: one for all lanes, or one each.

        The state that is returned is the one after whole blocks of samples.
        """
        moving = np.any([one.moving_beams for one in self._others], axis=0)
        stepper, drives, lanes = Stepper(model, moving), self.drives_of(model), state.frame.shape[-1]
        wanted = {load for sensor in self.setup.experiment.sensors if (load := SENSORS[sensor.kind].load)}
        blank = jnp.zeros((self.block, len(self.instruments), lanes), state.frame.dtype)
        shapes = {
            "acceleration": state.relative_position.shape,
            "ground_load": state.relative_position.shape[1:],
        }
        shapes["tension"] = (len(model.structure.beam_names), lanes)

        unread: dict[str, Any] = dict.fromkeys(shapes)

        @partial(jax.checkpoint, prevent_cse=False)
        def advance(
            carry: tuple[State, dict], number: Array, offset: Array
        ) -> tuple[tuple[State, dict], None]:
            after, loads = stepper.advance(
                carry[0], drives.at((first + number) * self.stride + offset, scenario)
            )
            return (
                after,
                {name: jnp.where(offset == 0, getattr(loads, name), kept) for name, kept in carry[1].items()},
            ), None

        def sample(before: State, number: Array) -> tuple[State, Array]:
            carry = before, {name: jnp.zeros(shapes[name], blank.dtype) for name in sorted(wanted)}
            after, kept = repeat(
                lambda now, offset: advance(now, number, offset), carry, self.stride, unroll=unrolling()
            )[0]
            now = Instant(stepper, before, Loads(**unread | kept))
            readings = [jnp.broadcast_to(read(now), (lanes,)) for read in self.instruments.values()]
            return after, jnp.stack(readings) if readings else blank[0]

        tick = self._ticker("recording") if single_runs_report.get() and self.cost > _LONG_RUN else None

        def block(before: State, number: Array) -> tuple[State, Array]:
            if tick is not None:
                jax.debug.callback(tick, number * (self.block * self.stride * drives.step))

            def run() -> tuple[State, Array]:
                return lax.scan(sample, before, number * self.block + jnp.arange(self.block))

            if isinstance(horizon, float) and horizon == np.inf:
                return run()
            # The margin is for the interpolation between samples.
            begins = (number * self.block - 3) * self.stride * self.drives.step
            return lax.cond(begins <= horizon, run, lambda: (before, blank))

        state, signals = repeat(block, state, -(-samples // self.block), self.block * self.stride)
        return state, signals.reshape(len(signals) * self.block, *blank.shape[1:])[:samples]

    def _ticker(self, activity: str) -> Ticker:
        return Ticker(f'Experiment "{self.setup.experiment.name}", {activity}', self.setup.duration)

    def _lanes(self, values: Mapping[str, float]) -> dict[str, Array]:
        return {name: np.array([value], self.assembly.dtype) for name, value in values.items()}  # type: ignore[misc]

    def _model_at(self, values: Mapping[str, float]) -> Model:
        return jax.device_put(self.assembly.on_host(values))

    def stability(self, values: Mapping[str, float]) -> float:
        if self.drives.step <= GAME_STEP:
            return 0.0
        return stability(self.assembly.on_host(values), held=self.start.held).number

    def derived(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
        """The drag area, if a fitted value changes it. Unlike dragCoef it needs no plate coefficient."""
        varying, experiment = self.assembly.varying, self.setup.experiment
        aero = varying.aero
        if aero is None or not (aero.drag or aero.skin_drag or varying.world.plate_coefficient):
            return {}
        flow = stated_velocity(experiment) - experiment.wind
        if not flow.any():
            falls = self.start.rest is None and self.settings.gravity > 0 and not self.vehicle.wheels
            flow = np.array([0, 0, -1.0]) if falls else heading(self.vehicle, experiment)
        return {"drag_area": (jax.jit(drag_area)(self.assembly.bind(values), flow), "m^2")}

    def compile_review(self, values: Mapping[str, float]) -> None:
        model = self._model_at(values)
        self.start.compile_for_host(model, self._lanes(values), self.drives_of(model))

    def review(self, values: Mapping[str, float]) -> Review:
        model, lanes = self._model_at(values), self._lanes(values)
        drives = self.drives_of(model)
        state = self.start.state_on_host(model, lanes, drives)
        steps = round(self.times[-1] / self.drives.step)
        seen = review_run(
            self.vehicle,
            model,
            state,
            drives,
            steps,
            self.start.held,
            set(self.setup.start),
            self._ticker("checking"),
        )
        about = [
            f'Experiment "{self.setup.experiment.name}": {text}'
            for text in (*self.start.warnings, *seen.warnings)
        ]
        return replace(seen, warnings=[*self.assembly.warnings, *about])


def build_scenarios(rigs: Sequence[Rig]) -> Rig | None:
    """One rig whose lanes each run one of these, chosen by `SCENARIO`; None if they differ too much."""
    alike = [rig for rig in rigs if isinstance(rig, SteppingRig)]

    def outline(rig: SteppingRig) -> tuple:
        return rig.assembly.structure, jax.tree.flatten(rig.assembly.varying), rig.stride, len(rig.times)

    if len(alike) < len(rigs) or any(outline(rig) != outline(alike[0]) for rig in alike):
        return None
    shared = copy(alike[0])
    shared.drives = replace(shared.drives, table=jnp.concatenate([rig.drives.table for rig in alike], axis=2))
    shared._others = [shared.assembly if rig.vehicle is shared.vehicle else rig.assembly for rig in alike]
    other_models = any(other is not shared.assembly for other in shared._others)
    shared.start = shared.start.shared(other_models or bool(np.ptp(shared.drives.row(0, None), axis=1).any()))
    return shared
