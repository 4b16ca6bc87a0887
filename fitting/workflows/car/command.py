"""Builds a car from a set-up sheet, measures it as `inspect` does, and trims it until the two agree."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxbeam.analysis import Suspension, suspension
from jaxbeam.errors import InputError
from jaxbeam.jbeam import WrittenModel, load_vehicle

from ...messages import Messages
from ...output.folder import file_stems
from ...result import MOD, RESULT
from .layout import NO_TRIM, Trim
from .sheet import Sheet, flag, sheet_of
from .text import MADE_BY, jbeam_text

CLOSE_ENOUGH, FURTHEST = 0.002, 0.02  # relative misses: where trimming ends, and where a car is refused
_MOST_TRIMS = 8
_INFO = "info.json"
_SLIGHT_BAR = 0.1  # of the wheel rate; the body's own twist blurs a softer bar's rate


@dataclass(frozen=True)
class Car:
    sheet: Sheet  # with the numbers that stand in for those left out
    model: WrittenModel
    suspension: Suspension  # as measured on the model
    folder: Path | None = None  # where it was written, which is what the other commands take


def car(
    *,
    mass: float,
    front: float,
    wheelbase: float,
    track: float,
    cg_height: float,
    spring: Sequence[float],
    motion_ratio: Sequence[float] | None = None,
    anti_roll: Sequence[float] | None = None,
    unsprung: float | None = None,
    tyre: float | None = None,
    inertia: Sequence[float] | None = None,
    downforce: Sequence[float] | None = None,
    drag_area: float | None = None,
    out: str | Path | None = None,
) -> Car:
    """Each keyword is the option of `jaxbeam car` of that name. Only `out` makes it write files."""
    sheet = sheet_of(**{name: value for name, value in locals().items() if name != "out"})
    folder = None if out is None else Path(out)
    name = next(iter(file_stems([folder.resolve().name if folder else "car"]).values()))
    if folder is not None:
        _check_folder(folder, name)
    text, measured = _trimmed(sheet, name)
    info = json.dumps({"Name": name, "Type": "Car"}, indent=4) + "\n"
    files = {f"{name}.jbeam": text.encode(), _INFO: info.encode()}
    model = WrittenModel(files, "", ".", None, frozenset(), name)
    if folder is not None:
        with tempfile.TemporaryDirectory() as scratch:
            model.as_mod().copy_as_zip(zipped := Path(scratch, MOD))
            replace(model, files=files | {MOD: zipped.read_bytes()}).write_to(folder, Messages())
    return Car(sheet, model, measured, folder)


def _check_folder(folder: Path, name: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file, so the car can't go in it. Choose another --out.", folder)
    own = folder / f"{name}.jbeam"
    others = (path for kind in ("**/*.jbeam", "**/*.pc", RESULT) for path in folder.glob(kind) if path != own)
    if other := next(others, None):
        raise InputError("The car needs a folder of its own, without this file. Choose another --out.", other)
    if not (own.is_file() and MADE_BY.encode() in own.read_bytes()):
        for path in filter(os.path.lexists, (own, folder / _INFO, folder / MOD)):
            raise InputError(
                "The car would replace this file, which jaxbeam car did not write. Choose another --out.",
                path,
            )


def _trimmed(sheet: Sheet, name: str) -> tuple[str, Suspension]:
    """No beam can be rigid at the game's step, so each rate comes out a little soft at first."""
    trim, slight = NO_TRIM, sheet.anti_roll < _SLIGHT_BAR * sheet.wheel_rate
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "car.jbeam")
        for _ in range(_MOST_TRIMS):
            path.write_text(text := jbeam_text(sheet, trim, name), encoding="utf-8")
            measured = suspension(load_vehicle(path))
            shares = _shares(sheet, measured)
            worst, option = max((np.abs(share - 1).max(), option) for option, share in shares.items())
            if worst < CLOSE_ENOUGH:
                break
            brace = slight * np.maximum(trim.brace + (1 - shares["anti_roll"]) * _bar_scale(sheet), 0)
            trim = Trim(
                lever=trim.lever / shares["motion_ratio"],
                spring=trim.spring / shares["spring"] * shares["motion_ratio"] ** 2,
                bar=trim.bar / np.where(brace > 0, 1, shares["anti_roll"]),
                brace=brace,
                tyre=trim.tyre / shares["tyre"],
                unsprung=trim.unsprung / shares["unsprung"],
            )
    if not worst < FURTHEST:
        raise InputError(
            f"A car this light can't be built that stiff at the game's step: {flag(option)} would be "
            f"{worst:.0%} off. Check the rates, or give more --unsprung."
        )
    return text, measured


def _bar_scale(sheet: Sheet) -> np.ndarray:
    return np.maximum(sheet.anti_roll, _SLIGHT_BAR * sheet.wheel_rate)


def _shares(sheet: Sheet, measured: Suspension) -> dict[str, np.ndarray]:
    """By option: what was measured over what was asked for, front and rear."""

    def read(figure: str) -> np.ndarray:
        return np.array([getattr(measured.corners[corner], figure) for corner in ("FL", "RL")])

    bar_miss = read("anti_roll_rate") - sheet.anti_roll
    bar_miss = np.where(sheet.anti_roll > 0, bar_miss, np.minimum(bar_miss, 0))  # no bar can take it away
    return {
        "motion_ratio": read("motion_ratio") / sheet.motion_ratio,
        "spring": read("wheel_rate") / sheet.wheel_rate,
        "anti_roll": 1 + bar_miss / _bar_scale(sheet),
        "tyre": read("tyre_rate") / sheet.tyre,
        "unsprung": read("unsprung_mass") / sheet.unsprung,
    }
