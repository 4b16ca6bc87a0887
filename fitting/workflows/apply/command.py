"""Puts a measured damper into a mod, so that the model's wheel feels what the real one does."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxbeam.analysis import Suspension, suspension
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle, with_changes, write_back

from ...experiments.dampers.conversion import converted
from ...experiments.dampers.curve import curve_of
from ...experiments.dampers.edits import all_changes
from ...experiments.dampers.linkage import Linkage
from ...experiments.dampers.measured import measured_curve, result_file
from ...experiments.models import load_model, pass_on_warnings
from ...messages import Messages
from ...output.folder import OutputFolder
from ...output.provenance import input_hashes, provenance, sha256
from ...result import Result
from ...result.applied import AppliedResult
from ...study.schema import MOTION_RATIOS, ModelFile, Selector, Study
from ...study.selectors import select
from ...table import Table
from ..logs import naming_keywords
from .step_check import StepCheck

_FIGURES = ("load", "wheel_rate", "motion_ratio", "ride_frequency", "damping_ratio")


@naming_keywords
def apply(
    result: Result | str | Path,
    mod: str | Path,
    *,
    beams: Selector | Sequence[Selector],
    setting: str | None = None,
    motion_ratio: float | None = None,
    cutoff: float | None = None,
    out: str | Path | None = None,
    **sources: Any,
) -> Result:
    """Gives the `beams` of a mod the damper of a `dyno` result. `.model` is the new mod.

    Each keyword is the option of `jaxbeam apply` of that name, and `sources` are keys of [model].
    Values too stiff for the game end as "infeasible", with no model. Only `out` makes it write files.
    """
    _check_numbers(motion_ratio, cutoff)
    messages, file = Messages(), result_file(result)
    measured = measured_curve(result, setting, messages)
    study = Study(model=ModelFile(path=Path(mod), **sources))
    vehicle = _vehicle(study, messages)
    selectors: list[Selector] = [beams] if isinstance(beams, str | Mapping) else list(beams) or [[]]
    selected = sorted({index for one in selectors for index in select(vehicle, "beams", one)})
    command = f"apply {measured} {selected} {motion_ratio=} {cutoff=}"
    folder = None if out is None else OutputFolder(out, study, command, given=[file] if file else [])
    inputs = input_hashes(study) | ({file.as_posix(): sha256(file)} if file else {})
    with jax.enable_x64(True):
        standing = _on_its_wheels(vehicle, messages)
        linkage = Linkage(vehicle, standing)
        dampers = linkage.dampers(selected, messages)
        curves, levers = converted(measured, dampers, motion_ratio, linkage, messages)
        check = StepCheck(vehicle, list(curves), messages)
        wanted = all_changes(vehicle, curves)
        changes, limit = check.passed(wanted, None if cutoff is None else float(cutoff))
        after = standing and standing.with_dampers(with_changes(vehicle, changes or wanted))
    model = None if changes is None else write_back(vehicle, changes, listener=messages)
    entries = [
        {
            "name": beam.name,
            "corner": beam.corner or None,
            "motion_ratio": beam.ratio if beam.corner else None,
            "real_motion_ratio": levers[beam.index] if beam.corner else None,
            "before": curve_of(vehicle, vehicle.beams[beam.index]).as_keys(),
            "after": curves[beam.index].as_keys(),
        }
        for damper in dampers
        for beam in damper
    ]
    applied = AppliedResult(
        "infeasible" if model is None else "applied",
        kind="apply",
        title=Path(mod).resolve().stem,
        warnings=messages.warnings,
        notes=messages.notes,
        model=model,
        diff=model.diff if model else "",
        provenance=provenance(study, inputs),
        extra={
            "beams": entries,
            "corners_before": _figures(standing),
            "corners": _figures(after),
            "stability": {"before": check.before.number, "number": limit.number, "node": limit.node},
        },
    )
    return applied if folder is None else folder.write(applied)


def damper_choices(model: ModelFile) -> Table:
    """The dampers of a mod, by corner, with the words that select each."""
    messages = Messages()
    vehicle = _vehicle(Study(model=model), messages)
    with jax.enable_x64(True):
        return Linkage(vehicle, _on_its_wheels(vehicle, messages)).choices()


def _check_numbers(motion_ratio: float | None, cutoff: float | None) -> None:
    if motion_ratio is not None and not MOTION_RATIOS[0] <= motion_ratio <= MOTION_RATIOS[1]:
        raise InputError(
            f"--motion-ratio is damper travel over wheel travel, from {MOTION_RATIOS[0]:g} to "
            f"{MOTION_RATIOS[1]:g}, not {motion_ratio:g}."
        )
    if cutoff is not None and not 0 < cutoff < math.inf:
        raise InputError(f"--cutoff must be above 0 Hz, not {cutoff:g}.")


def _vehicle(study: Study, messages: Messages) -> Vehicle:
    assert study.model is not None
    vehicle = load_model(study, study.model, {}, "model")
    pass_on_warnings(vehicle, messages)
    return vehicle


def _on_its_wheels(vehicle: Vehicle, messages: Messages) -> Suspension | None:
    try:
        standing = suspension(vehicle)
    except InputError as error:
        messages.warn(f"{error.message} So the motion ratios are unknown too.")
        return None
    messages.warn(*standing.warnings)
    return standing


def _figures(standing: Suspension | None) -> dict[str, dict[str, float]]:
    corners = standing.corners if standing else {}
    return {name: {key: getattr(corner, key) for key in _FIGURES} for name, corner in corners.items()}
