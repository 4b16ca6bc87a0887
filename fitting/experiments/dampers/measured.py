"""Reads the damper out of a `dyno` result."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle
from jaxbeam.suggestions import suggest

from ...messages import Messages, Unheard
from ...notation import readable
from ...result import RESULT, Result
from .curve import KEYS, Curve, curve_of

_NOT_OF_A_DYNO = (
    "This is not a result of jaxbeam dyno. Give that command's output folder, or its result.json."
)
_LOST = {"gas_force": "N", "gas_spring": "N/m", "series_stiffness": "N/m", "seal_friction": "N"}


def result_file(source: Result | str | Path) -> Path | None:
    if isinstance(source, Result):
        return None if source.folder is None else source.folder / RESULT
    file = Path(source, RESULT) if Path(source).is_dir() else Path(source)
    if not file.is_file():
        raise InputError("There is no such result. Give the output folder of jaxbeam dyno first.", file)
    return file


def measured_curve(source: Result | str | Path, setting: str | None, messages: Messages) -> Curve:
    file = result_file(source)
    with _reading(source, file) as document:
        return _curve(_chosen(document, setting, file), file, messages)


def measured_settings(source: Path) -> dict[str, tuple[Curve, Messages]]:
    """Every setting in the file's order, each with what there is to say if it is used."""
    file, found = result_file(source), {}
    with _reading(source, file) as document:
        if document.get("kind", "fit") != "fit":
            raise InputError(_NOT_OF_A_DYNO, file)
        if len(settings := document.get("settings") or {}) < 2:
            has = f'only the setting "{next(iter(settings))}"' if settings else "no settings"
            raise InputError(
                f"This result has {has}, so there is nothing to choose. Run jaxbeam dyno --settings on two "
                "or more, or put this damper in with jaxbeam apply.",
                file,
            )
        for name, fit in settings.items():
            remarks: Messages = Unheard()
            try:
                found[name] = _curve(fit, file, remarks), remarks
            except InputError as error:
                raise InputError(f'Setting "{name}": {error.message}', file) from None
    return found


@contextmanager
def _reading(source: Result | str | Path, file: Path | None) -> Iterator[Mapping[str, Any]]:
    try:
        yield source.as_json() if isinstance(source, Result) else json.loads(Path(file or "").read_bytes())
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(_NOT_OF_A_DYNO, file) from None


def _curve(fit: Mapping[str, Any], file: Path | None, messages: Messages) -> Curve:
    curve = Curve.from_keys(_values(fit, file, messages))
    _pass_on_doubts(fit, messages)
    return curve


def _chosen(document: Mapping[str, Any], setting: str | None, file: Path | None) -> Mapping[str, Any]:
    settings = document.get("settings") or {}
    if setting is None and len(settings) > 1:
        raise InputError(
            f"This result has several settings: {', '.join(settings)}. Add --setting NAME.", file
        )
    if setting is None:
        return next(iter(settings.values()), document)
    if not settings:
        raise InputError("This result is of one setting, with no name. Leave out --setting.", file)
    if setting not in settings:
        hint = suggest(setting, settings) or f" It has {', '.join(settings)}."
        raise InputError(f'This result has no setting "{setting}".{hint}', file)
    return settings[setting]


def _values(fit: Mapping[str, Any], file: Path | None, messages: Messages) -> dict[str, float]:
    values = {name: entry["value"] for name, entry in fit["parameters"].items()}
    if "plain_curve" in fit:
        values = fit["plain_curve"]["parameters"]
    elif values.keys() & _LOST.keys() - {"gas_force"}:
        raise InputError(
            "These slopes hold only together with the hysteresis terms, which a beam lacks. Use a finished "
            "result of jaxbeam dyno, or one of jaxbeam fit on the plain.toml that it wrote.",
            file,
        )
    held = [key for key in KEYS if key not in values]
    if held and file and (model := file.parent / "model" / "damper.jbeam").is_file():
        vehicle = load_vehicle(model)
        values = curve_of(vehicle, vehicle.beams[0]).as_keys() | values
        messages.note(f"Held in the fit, so taken from {model}: {', '.join(held)}.")
    for key in KEYS:
        if isinstance(values[key], bool) or not (0 <= values[key] < math.inf or key in held):
            raise InputError(f"{key} is {values[key]} here, which no damper has. Fit it again.", file)
    return {key: float(values[key]) for key in KEYS}


def _pass_on_doubts(fit: Mapping[str, Any], messages: Messages) -> None:
    parameters = fit["parameters"]
    if fit.get("status", "converged") != "converged":
        messages.warn(f"The dyno's fit ended as {fit['status'].replace('_', ' ')}, so its values may be off.")
    if "plain_curve" in fit:
        messages.note("The values are the result's plain curve, as a beam has no hysteresis.")
        # The statuses are the fuller model's. The plain curve's stand only above the row to paste.
        doubts = re.findall(r"beamDamp\w*", fit["paste"].partition("\n")[0])
    else:
        doubts = [key for key in KEYS if key in parameters and parameters[key].get("status", "ok") != "ok"]
    if doubts:
        messages.warn(
            f"The dyno's data leave {', '.join(doubts)} in doubt. They are applied as the result has them, "
            "so trust the curve only at the speeds that were measured."
        )
    messages.warn(*(f"From the dyno: {text}" for text in fit.get("warnings", ())))
    lost = [
        f"{key} ({readable(parameters[key]['value'])} {unit})"
        for key, unit in _LOST.items()
        if key in parameters
    ]
    if lost:
        messages.note(f"Left out, as a damper's beam has no such term: {', '.join(lost)}.")
