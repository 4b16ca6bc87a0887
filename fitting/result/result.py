"""A whole result: as attributes, as result.json, and in a few lines or tables."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from jaxbeam.display import html_text, printable
from jaxbeam.jbeam import WrittenModel, bearing_on_figures

from ..table import Table
from .agreement import Traces, errors_table, own_values, ranges_table
from .click_tables import compared_tables, curves_table
from .findings import Findings
from .lap_tables import channels_table
from .records import Estimate, Profile, Run
from .road_load import in_trade_units
from .tables import brief_table, design_tables, front_table, standing_tables
from .verdict import Verdict, of_applied, of_design, of_fit, of_simulation

Status = Literal["converged", "not_converged", "interrupted", "infeasible", "simulated", "applied"]

MOD = "mod.zip"
RESULT = "result.json"

_KINDS = {"fit": "Fit", "optimize": "Design study", "simulate": "Simulation", "apply": "Measured damper"}
_PRINTED_ROWS, _NOTEBOOK_ROWS = 8, 40  # of each table
_PRINTED_WIDTH = 110


@dataclass(frozen=True)
class Result:
    """Has every name that result.json has: the entries of `design`, `extra` and `provenance` too."""

    format: ClassVar[int] = 1

    status: Status
    kind: Literal["fit", "optimize", "simulate", "apply"] = "fit"
    title: str = ""
    parameters: dict[str, Estimate] = field(default_factory=dict)
    derived: dict[str, Estimate] = field(default_factory=dict)
    experiments: dict[str, Run] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # choices made for the user, such as a column or a sign
    method: str = ""
    history: list[tuple[str, float]] = field(default_factory=list)  # stage and best loss, by iteration
    correlation: np.ndarray | None = None  # in the order of `parameters`; NaN where not determined
    profiles: dict[str, Profile] = field(default_factory=dict)
    model: WrittenModel | None = None  # with the new values; it goes in model/
    diff: str = ""  # unified, from the user's model to the written one
    paste: str = ""  # JBeam text ready to paste
    provenance: dict[str, Any] = field(default_factory=dict)  # versions, seed, inputs, device, precision
    design: Findings | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # further top-level entries of result.json
    folder: Path | None = None  # where it was written
    files: list[str] = field(default_factory=list)  # what was written there, beside result.json
    run: str = ""  # the hash of the command, its settings and its inputs
    checksums: dict[str, str] = field(default_factory=dict)  # of each file as written

    @property
    def values(self) -> dict[str, float]:
        """Each parameter's final value, by name."""
        return {name: estimate.value for name, estimate in self.parameters.items()}

    @property
    def mod(self) -> Path | None:
        """The zip for the game's mods folder, if one was written."""
        return self.folder / MOD if self.folder and MOD in self.files else None

    @property
    def further_figures(self) -> dict[str, Estimate]:
        """The derived figures, less those that are parameters themselves."""
        return {name: one for name, one in self.derived.items() if not one.same_as(self.parameters.get(name))}

    @property
    def road_load(self) -> dict[str, Estimate]:
        """A coast-down's f0, f1 and f2 for speeds in km/h."""
        return in_trade_units(self.derived)

    @property
    def traces(self) -> Traces:
        runs = self.experiments.items()
        return {(name, run.role, sensor): one for name, run in runs for sensor, one in run.traces.items()}

    @property
    def heading(self) -> str:
        return f"{_KINDS[self.kind]}: {self.title}".removesuffix(": ")

    @property
    def verdict(self) -> Verdict:
        """Whether the result can be used as it is, and why."""
        warnings = bearing_on_figures(self.warnings)
        if self.kind == "optimize":
            return of_design(self.status, self.design, list(self.parameters.values()), warnings)
        if self.kind == "simulate":
            return of_simulation(self.status, self.design, warnings)
        if self.kind == "apply":
            return of_applied(self.status, warnings)
        return of_fit(self.status, [*self.parameters.values(), *self.further_figures.values()], warnings)

    def tables(self, truth: Mapping[str, float] | None = None) -> list[Table]:
        """What the terminal shows. `truth` holds the values that synthetic data was made with, by name."""
        runs = [(name, run) for name, run in self.experiments.items() if not run.laps]  # those are too many
        own = {f"{key} ({name})": one for name, run in runs for key, one in own_values(run).items()}
        groups = {"Parameter": self.parameters, "Derived": self.further_figures}
        groups |= {"Road load": self.road_load, "Each run's own": own}
        recorded = {key: one for key, one in self.traces.items() if one.rms is None}
        design = standing_tables(self.design) if self.design else []
        if self.design and self.kind != "simulate":
            recorded, design = {}, [*design_tables(self.design), front_table(self.design, self.parameters)]
        tables = [
            channels_table(self.experiments),
            *(brief_table(group, name, truth or {}) for name, group in groups.items()),
            *design,
            *([curves_table(self.design), *compared_tables(self.design)] if self.design else []),
            errors_table(self.traces),
            ranges_table(recorded).filled(without=("Mean", "Standard deviation")),
        ]
        return [table for table in tables if table.rows]

    def as_json(self) -> dict[str, Any]:
        """What result.json holds."""
        keys = ["format", "status", "kind", "parameters", "derived", "experiments", "warnings", "notes"]
        keys += ["method", "correlation", "profiles", "paste", *self._further(), "files", "run", "checksums"]
        return strict({key: getattr(self, key) for key in keys})

    def _further(self) -> dict[str, Any]:
        own = vars(self)  # empty while a copy is being made
        design = vars(own["design"]) if own.get("design") else {}
        return {**design, **own.get("extra", {}), **own.get("provenance", {})}

    def __getattr__(self, name: str) -> Any:
        if name not in (further := self._further()):
            raise AttributeError(f"This result has no {name!r}", name=name, obj=self)
        return further[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._further()]

    def __repr__(self) -> str:
        tables = [table.head(_PRINTED_ROWS) for table in self.tables()]
        lines = [printable(self._headline()), *(line for table in tables for line in table.lines())]
        if self.warnings:
            lines.append(f"{len(self.warnings)} warning(s): see .warnings")
        return "\n".join(
            line if len(line) <= _PRINTED_WIDTH else f"{line[: _PRINTED_WIDTH - 3]}..." for line in lines
        )

    def _repr_html_(self) -> str:
        parts = [
            html_text(self._headline(), "h4"),
            html_text(self.verdict.reason),
            *(html_text(f"Warning: {warning}") for warning in self.warnings),
            *(table.head(_NOTEBOOK_ROWS).html() for table in self.tables()),
            html_text(self.paste, "pre") if self.paste else "",
        ]
        return "".join(parts)

    def _headline(self) -> str:
        ending = self.status.replace("_", " ").capitalize() + (f" ({self.method})" if self.method else "")
        return f"{self.heading}. {ending}. {self.verdict.badge.text}"


def strict(value: Any) -> Any:
    """Plain lists, dicts and numbers, with None for a number that JSON has no spelling for."""
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    if isinstance(value, Estimate | Run):
        return strict(value.as_json())
    if is_dataclass(value):
        return strict(vars(value))
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
