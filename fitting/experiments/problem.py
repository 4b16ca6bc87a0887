"""A study as pure functions of its named values. Fits, designs and simulations start from the same object."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbeam.build import Assembly, Settings, assemble
from jaxbeam.errors import InputError
from jaxbeam.model import Model
from jaxbeam.suggestions import suggest

from ..devices import precise
from ..messages import Messages, logger
from ..notation import printed_unit
from ..solvers.likelihood import KNEES, Likelihood, softened_squares
from ..solvers.noise import passed_share
from ..solvers.records import LeastSquares
from ..solvers.space import Unknown
from ..study.schema import Study
from ..table import Cell, Table
from .least_squares import least_squares
from .loading import open_study
from .measurements import read_measurements
from .memory import check_memory
from .parameters import Parameters
from .plate import PLATE, plate_coefficient
from .targets import with_aliases
from .trials import build_trials

Values = Mapping[str, ArrayLike]
BySensor = dict[str, dict[str, Any]]  # by experiment, then by sensor
_MOST_SHOWN = 12  # values in a repr
_ROUNDING = 1e-6  # by which float32 may put a clipped value past its bound


def problem(study: Study | str | Path) -> "Problem":
    """The differentiable problem of a study, given as a file or built in code. It needs no experiments."""
    return Problem(open_study(study, needs_experiments=False), Messages())


class Problem:
    """`model`, `predict`, `residuals` and `log_likelihood` are pure functions of a dict like `start`.

    Making one reads the model and the logs and builds the rigs, so bad input is refused before any run.
    With `constants_only`, the model keeps its own values and only the rigs' constants are free.
    """

    def __init__(self, study: Study, messages: Messages, constants_only: bool = False) -> None:
        self.study, self.messages, self._constants_only = study, messages, constants_only
        check_memory(study)
        logs = [read_measurements(study, index, messages) for index in range(len(study.experiments))]
        self.parameters = parameters = Parameters(study, messages, constants_only)
        check_memory(study, logs, parameters.vehicle(0 if logs else None), len(parameters.free))
        self.limit = None if constants_only else parameters.start_stable()
        self.trials = build_trials(study, parameters, logs, self.limit)
        self.fitted = [
            trial for trial in self.trials if trial.experiment.role == "fit" and trial.measurements.measured
        ]
        self._by_precision = {jnp.result_type(float): self}
        self._assemblies: dict[str | None, Assembly] = {}
        self._programs: dict[Callable[..., Any], Callable[..., Any]] = {}

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The fitted runs, as the solvers take them."""
        return least_squares(self.fitted, self.parameters.free)

    @cached_property
    def unknowns(self) -> dict[str, Unknown]:
        """The study's parameters, then each run's own, such as "start speed (north)"."""
        own = {name: one for trial in self.trials for name, one in trial.unknowns.items()}
        return {one.name: one for one in self.parameters.free} | own

    @property
    def start(self) -> dict[str, float]:
        return {name: float(one.start) for name, one in self.unknowns.items()}

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {name: (float(one.lower), float(one.upper)) for name, one in self.unknowns.items()}

    @property
    def times(self) -> BySensor:
        """Of each sample of `predict`, in seconds after its log's first."""
        return {
            trial.experiment.name: {
                sensor.name: trial.times(sensor) + trial.measurements.origin
                for sensor in trial.experiment.sensors
            }
            for trial in self.trials
        }

    @property
    def measured(self) -> BySensor:
        """What `predict` is compared with: in SI, screened and filtered. Only sensors with a column."""
        return {
            trial.experiment.name: {
                sensor.name: trial.filtered(sensor, logged[sensor.name].values[:, None].copy())[:, 0]
                for sensor in trial.experiment.sensors
                if sensor.name in logged
            }
            for trial in self.trials
            if (logged := trial.measurements.measured)
        }

    @property
    def noise(self) -> BySensor:
        """What `residuals` divides by: one sigma, as stated, or else from the scatter between samples."""
        found: BySensor = {}
        for block, sigma in zip(self._likelihood.blocks, self._likelihood.noises, strict=True):
            found.setdefault(block.experiment, {})[block.sensor] = float(sigma)
        return found

    def model(self, values: Values, experiment: str | None = None) -> Model:
        """The scene at these values, with the variables and surroundings of `experiment` if one is named."""
        lanes = self._lanes(values, [one.name for one in self.parameters.free])
        return self._in_precision()._assembly(experiment).at(with_aliases(self.parameters.free, lanes))

    def predict(self, values: Values) -> BySensor:
        """What every sensor would log at `times`, with its gain, offset, delay and filter."""
        runs = self._run(Problem._predict, self._lanes(values, self.unknowns))
        return {
            run.name: {sensor.name: signals[sensor.name] for sensor in run.sensors}
            for run, signals in zip((trial.experiment for trial in self.trials), runs, strict=True)
        }

    def residuals(self, values: Values) -> Array:
        """Predicted minus measured, over `noise`: each sensor of each fitted run, in the study's order."""
        return self._run(Problem._residuals, self._lanes(values, self._likelihood.space.names))

    def log_likelihood(self, values: Values) -> Array:
        """Of the fitted runs, with no priors. A noise that isn't stated is the likeliest for these values."""
        return self._run(Problem._log_likelihood, self._lanes(values, self._likelihood.space.names))

    def write(self, values: Values, path: str | Path) -> Path:
        """Writes the model with these values into a folder or, if `path` ends in .zip, as a mod."""
        path, names = Path(path), [one.name for one in self.parameters.free]
        self._check(values, names)
        numbers = {name: float(np.asarray(values[name])) for name in names}
        for name, value in numbers.items():
            if not np.isfinite(value):
                raise InputError(f'"{name}" is {value}, so the model is not written.')
            lower, upper = self.unknowns[name].lower, self.unknowns[name].upper
            if abs(value - np.clip(value, lower, upper)) > _ROUNDING * abs(value):
                raise InputError(
                    f'"{name}" is {value:g}, outside its bounds, {lower:g} to {upper:g}. '
                    "Clip it, or widen them in the study."
                )
        if (written := self.parameters.written(numbers)) is None or self.study.model is None:
            raise self.study.source.error("There is nothing to write: the study has no [model].")
        if self.limit is not None and (number := self.limit.number(numbers)) >= 1:
            text = "These values are unstable at %s: the stability number is %.3g, and must be below 1."
            logger.warning(text, self.limit.step_in_words, number)
        if path.suffix.lower() == ".zip":
            written.as_mod().write_zip(path)
        elif path.resolve().is_relative_to(self.study.model.path.resolve()):
            raise InputError("This is in the model itself. Choose a folder outside it.", path)
        else:
            written.write_to(path)
        return path

    def __repr__(self) -> str:
        heading = f"Problem: {len(self.unknowns)} value(s), {len(self.trials)} experiment(s)"
        return "\n".join([heading, *self._table().lines()])

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        rows: list[list[Cell]] = [
            [name, one.start, f"{one.lower:g} to {one.upper:g}", printed_unit(one.unit)]
            for name, one in self.unknowns.items()
        ]
        return Table(["Value", "Start", "Bounds", "Unit"], rows).head(_MOST_SHOWN)

    def _check(self, values: Values, needed: Collection[str]) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"Give the values as a dict like problem.start, not {type(values).__name__}.")
        for name, value in values.items():
            if name not in self.unknowns:
                raise InputError(f'The problem has no value "{name}".{suggest(str(name), self.unknowns)}')
            if shape := np.shape(value):
                raise InputError(f'"{name}" must be one number, not of shape {shape}. Sweep with jax.vmap.')
        if missing := [name for name in needed if name not in values]:
            more = f" and {len(missing) - 1} more" * (len(missing) > 1)
            raise InputError(
                f'The values lack "{missing[0]}"{more}. Give problem.start | values to hold the rest.'
            )

    def _lanes(self, values: Values, needed: Collection[str]) -> dict[str, Array]:
        self._check(values, needed)
        return {name: jnp.asarray(values[name], float)[None] for name in needed}

    def _in_precision(self) -> "Problem":
        """Rigs hold arrays of one precision, so they are built again if JAX's has changed."""
        if (dtype := jnp.result_type(float)) not in self._by_precision:
            with jax.core.eval_context():  # the caller may be tracing
                self._by_precision[dtype] = Problem(self.study, self.messages, self._constants_only)
        return self._by_precision[dtype]

    def _run(self, method: Callable[..., Any], lanes: dict[str, Array]) -> Any:
        """Compiled once, so that a call outside `jit` doesn't trace the runs again."""
        if method not in self._programs:
            self._programs[method] = jax.jit(precise(lambda given: method(self._in_precision(), given)))
        return self._programs[method](lanes)

    def _assembly(self, experiment: str | None) -> Assembly:
        if experiment not in self._assemblies:
            from .rigs.stepping.surroundings import settings_of

            runs = {run.name: index for index, run in enumerate(self.study.experiments)}
            if experiment is not None and experiment not in runs:
                raise InputError(f'No experiment is named "{experiment}".{suggest(experiment, runs)}')
            index = None if experiment is None else runs[experiment]
            if (vehicle := self.parameters.vehicle(index)) is None:
                raise self.study.source.error("The study has no [model].")
            stated = self.study.simulation.model_dump(exclude={"precision"}, exclude_none=True)
            starts = with_aliases(self.parameters.free, {})
            stated[PLATE] = plate_coefficient(self.study.simulation, starts)
            settings = Settings(**stated) if index is None else settings_of(self.trials[index].setup, vehicle)
            self._assemblies[experiment] = assemble(vehicle, settings, starts)
            self.messages.warn(*self._assemblies[experiment].warnings)
        return self._assemblies[experiment]

    @cached_property
    def _likelihood(self) -> Likelihood:
        if not self.fitted:
            message = 'There are no residuals: no experiment with role = "fit" has a sensor with a column.'
            raise self.study.source.error(message, "experiment")
        return Likelihood(self.least_squares, self.study.fit.loss)

    def _predict(self, lanes: dict[str, Array]) -> list[dict[str, Array]]:
        return [{name: rows[:, 0] for name, rows in trial.signals(lanes).items()} for trial in self.trials]

    def _differences(self, lanes: dict[str, Array]) -> list[Array]:
        """One array for each of the likelihood's blocks."""
        values = [lanes[name] for name in self.least_squares.space.names]
        whole: Any = np.inf  # not traced, so that the rigs test no horizon
        rows = jnp.concatenate([part.residuals(values, whole)[:, 0] for part in self.least_squares.parts])
        return jnp.split(rows, np.cumsum([len(block.times) for block in self.least_squares.blocks])[:-1])

    def _residuals(self, lanes: dict[str, Array]) -> Array:
        pairs = zip(self._differences(lanes), self._likelihood.noises.tolist(), strict=True)
        return jnp.concatenate([rows / sigma for rows, sigma in pairs])

    def _log_likelihood(self, lanes: dict[str, Array]) -> Array:
        likelihood, loss, total = self._likelihood, self.study.fit.loss, jnp.zeros(())
        for index, rows in enumerate(self._differences(lanes)):
            block, sigma, count = likelihood.blocks[index], float(likelihood.noises[index]), len(rows)
            squares = softened_squares(loss, rows, KNEES[loss] * sigma, jnp).sum()
            # What `term` leaves out of the normal density, since no value changes it.
            constant = count / 2 * float(np.log(2 * np.pi * sigma**2) + (block.noise is None))
            # A low-pass filter leaves only this share of the samples independent.
            total -= passed_share(block) ** 2 * (likelihood.term(index, count, squares, jnp)[0] + constant)
        return total
