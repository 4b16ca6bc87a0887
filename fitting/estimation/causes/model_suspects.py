"""Held values of the model, such as masses and springs. Their effect takes one more compiled run."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest

import jax
import numpy as np

from jaxbeam.errors import InputError, SimulationError
from jaxbeam.formula import variables_of
from jaxbeam.jbeam import Row, Vehicle, applies, rows_of, set_by_cargo, value_of

from ...devices import precise
from ...experiments.cargo import cargo_of
from ...experiments.least_squares import differences
from ...experiments.models import load_model
from ...experiments.parameters import Parameters
from ...experiments.sensors import FIRE, SENSORS
from ...experiments.suspects import Channel, Suspect, parameter_lines, quantity
from ...experiments.targets import Free
from ...experiments.trials import Trial, build_trials
from ...messages import Unheard
from ...study.schema import Parameter, Selector, Study
from ...study.selectors import label, select

_DAMPER = (
    "beamSpring", "beamDamp", "beamDampRebound", "beamDampFast", "beamDampReboundFast",
    "beamDampVelocitySplit", "beamDampVelocitySplitRebound", "dampCutoffHz",
)  # fmt: skip
# Numbers that are guessed rather than measured. Positions and strengths are left out.
_MOTION = {"nodes": ("nodeWeight",), "beams": _DAMPER}
_SURFACES_AND_STOPS = {
    "triangles": ("dragCoef", "liftCoef"),
    "nodes": ("frictionCoef",),
    "beams": ("beamLimitSpring", "beamLimitDamp", "pressurePSI"),
}
_FIRE = {"nodes": ("chemEnergy", "burnRate", "specHeat", "conductionRadius")}
_MOST_OF_A_KEY = 6  # so that a chassis's many stiffnesses leave room for the wing
_ALWAYS_IN_FORCE = ("nodeWeight", "beamSpring", "beamDamp")
_FEW_ROWS = 8  # up to this many, each row is a suspect of its own
_FEWEST, _MOST = 8, 32
_BUDGET = 2.0  # s of one core, for more than the fewest


def model_suspects(
    study: Study, parameters: Parameters, channels: Sequence[Channel], values: Mapping[str, float]
) -> list[Suspect]:
    """Each is resolved as a parameter of the study, so the lines that are offered are known to work."""
    fitted = {one.trial.experiment.name: one.trial for one in channels}
    trials = [trial for trial in fitted.values() if not trial.kind.coasts]
    if study.model is None or not trials:
        return []
    count = int(np.clip(_BUDGET / (2 * sum(trial.rig.cost for trial in trials) + 1e-9), _FEWEST, _MOST))
    model = load_model(study, study.model, {}, "model")
    try:
        if not (extra := list(islice(_candidates(study, parameters, model, trials), count))):
            return []
        runs = [trial.experiment for trial in fitted.values()]
        own = [one.model_copy(update={"start": values.get(one.name, one.start)}) for one in study.parameters]
        wider = study.model_copy(update={"parameters": [*own, *extra], "experiments": runs})
        freed = Parameters(wider, Unheard())
        rebuilt = build_trials(wider, freed, [trial.measurements for trial in fitted.values()])
    except (InputError, SimulationError):  # a model that can't take these parameters still has its fit
        return []
    held = [next(one for one in freed.free if one.name == parameter.name) for parameter in extra]
    jacobians = {
        trial.experiment.name: _jacobian(trial, values, held) for trial in rebuilt if not trial.kind.coasts
    }
    blocks = {}
    for channel in channels:
        if (name := channel.trial.experiment.name) in jacobians:
            blocks[channel.index], jacobians[name] = np.split(jacobians[name], [len(channel.trace.time)])
    suspects = [
        _suspect(parameter, free, {index: rows[:, lane] for index, rows in blocks.items()})
        for lane, (parameter, free) in enumerate(zip(extra, held, strict=True))
    ]
    return [one for one in suspects if all(np.isfinite(rows).all() for rows in one.column.values())]


def _jacobian(trial: Trial, values: Mapping[str, float], held: Sequence[Free]) -> np.ndarray:
    """The residuals' derivative by each held value, (rows, held): a lane and a tangent for each."""

    def residuals(lanes: dict) -> jax.Array:
        return differences(trial, trial.readings({**values, **lanes}), np.inf, (len(held),))

    starts = {one.name: np.full(len(held), one.start) for one in held}
    tangents = dict(zip(starts, np.eye(len(held)), strict=True))
    derivative = jax.jit(precise(lambda lanes, along: jax.jvp(residuals, (lanes,), (along,))[1]))
    return np.asarray(derivative(starts, tangents), float)


def _suspect(parameter: Parameter, free: Free, column: dict[int, np.ndarray]) -> Suspect:
    def finding(change: float) -> str:
        found, held = (quantity(value, free.unit) for value in (free.start + change, free.start))
        return f"{free.name} is {found}, not {held}"

    lines = parameter_lines(**parameter.model_dump(exclude_defaults=True))
    changes = free.lower - free.start, free.upper - free.start
    return Suspect(free.name, column, finding, "To fit it, add to the study:", lambda _: lines, changes)


def _candidates(
    study: Study, parameters: Parameters, model: Vehicle, trials: Sequence[Trial]
) -> Iterator[Parameter]:
    """One key after another in turn, so that a short list has a mass, a spring and a damper."""
    sensed = None
    if not any(trial.rig.integrates for trial in trials):  # a dyno feels only the beams that it measures
        selectors = [one.beams for trial in trials for one in trial.experiment.sensors if one.beams]
        sensed = {index for selector in selectors for index in select(model, "beams", selector)}
    kinds = {sensor.kind for trial in trials for sensor in trial.experiment.sensors}
    wanted: list[Mapping[str, Sequence[str]]] = [_MOTION, _SURFACES_AND_STOPS]
    if sensed is not None:
        wanted = [{"beams": _DAMPER}]
    elif any(SENSORS[kind].mounting is FIRE for kind in kinds):
        wanted.insert(0, _FIRE)
    elif "aero" in kinds:
        wanted.reverse()
    taken = {(row.section, row.index, row.key) for one in parameters.free for row in one.rows}
    set_elsewhere = {one.alias for one in parameters.free if one.alias}
    set_elsewhere |= {"$" + name.removeprefix("$") for run in study.experiments for name in run.variables}
    loaded = {group for run in range(len(study.experiments)) for group in cargo_of(study, run)}

    def for_key(section: str, key: str) -> Iterator[Parameter]:
        rows, groups = rows_of(model, section), defaultdict(list)
        for index, row in enumerate(rows):
            value = value_of(model, section, row, key)
            if (
                (key in row.values or key in _ALWAYS_IN_FORCE)
                and applies(section, row, key)
                and key not in set_by_cargo(row, loaded)
                and (sensed is None or index in sensed)
                and not (row.wheel or row.values.get("fixed") or (section, index, key) in taken)
                and value is not None
                and 0 < value < np.inf
                and not variables_of(value) & set_elsewhere
            ):
                own = index if len(rows) <= _FEW_ROWS else -1
                groups[variables_of(value), float(value), own].append(index)
        held = {index for group in groups.values() for index in group}
        if key == "nodeWeight" and len(rows) > _FEW_ROWS and (parts := list(_part_masses(model, held))):
            # A variable that sets some of these masses is tested with them, and a value has one owner.
            set_elsewhere.update(name for variables, *_ in groups for name in variables)
            yield from parts
            return
        # The softest springs, the strongest dampers and the heaviest masses move the most.
        sign = 1 if key == "beamSpring" else -1
        order = sorted(
            groups, key=lambda one: sign * one[1] * (len(groups[one]) if section == "nodes" else 1)
        )
        for variables, value, own in order:
            indices = groups[variables, value, own]
            if variables:
                for name in sorted(variables):
                    if model.variables[name].minimum < model.variables[name].maximum:
                        yield Parameter(name=name.removeprefix("$"), variable=name)
            elif selector := _selector(model, section, key, indices):
                name = f"{key} of {_rows_in_words(section, [rows[index] for index in indices])}"
                yield Parameter.model_validate({"name": name, section: selector, "key": key})

    names = {one.name for one in study.parameters} | {one.name for one in parameters.free}
    for table in wanted:
        each_key = [
            islice(for_key(section, key), _MOST_OF_A_KEY) for section in table for key in table[section]
        ]
        for parameter in (one for turn in zip_longest(*each_key) for one in turn if one is not None):
            if parameter.name not in names:
                names.add(parameter.name)
                yield parameter


def _part_masses(model: Vehicle, held: Collection[int]) -> Iterator[Parameter]:
    """A scale on each part whose nodes are all held, the heaviest first. No one node of a car is to blame."""
    masses: dict[str, float] = defaultdict(float)
    for index in held:
        masses[model.nodes[index].part] += value_of(model, "nodes", model.nodes[index], "nodeWeight") or 0.0
    for part in sorted(filter(None, masses), key=lambda part: -masses[part]):
        selector = {"part": part, "wheel": False}
        if all(
            index in held or model.nodes[index].values.get("fixed")
            for index in select(model, "nodes", selector)
        ):
            yield Parameter(name=f"nodeWeight scale of {part}", key="nodeWeight", nodes=selector, scale=True)


def _rows_in_words(section: str, rows: Sequence[Row]) -> str:
    labels = list(dict.fromkeys(map(partial(label, section), rows)))
    return " and ".join(labels) if len(labels) <= 2 else f"{labels[0]} and {len(rows) - 1} more"


def _selector(model: Vehicle, section: str, key: str, indices: list[int]) -> Selector | None:
    """The plainest selector that means just these rows."""
    rows = [rows_of(model, section)[index] for index in indices]
    labels = list(dict.fromkeys(map(partial(label, section), rows)))
    ends = [rows[0].values[link] for link in ("id1", "id2", "id3") if link in rows[0].values]
    by_value = {key: float(rows[0].values.get(key, 0.0))}
    by_name: Selector = labels[0] if len(labels) == 1 else labels
    choices: list[Selector] = [by_value, {**by_value, "wheel": False}, {"between": ends}]
    choices.insert(0 if len(labels) <= _FEW_ROWS else len(choices), by_name)
    for selector in choices:
        with suppress(InputError):
            if select(model, section, selector) == indices:
                return selector
    return None
