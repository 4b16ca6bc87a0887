"""What a result was made from: the files, by hash, and the versions."""

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from jaxbeam.jbeam import game_folder, on_disk, open_game

from ..frames import Frame
from ..result import RESULT
from ..study.file import relative_path
from ..study.schema import Study

_MODEL_SUFFIXES = (".jbeam", ".pc", ".json")
_ZIP_TAIL = 1 << 20  # bytes, in which a zip lists the checksums of some 8,000 files


def input_paths(study: Study) -> list[Path]:
    """Every file and folder that the study reads, but for the game's."""
    paths: list[Path | Frame | None] = [study.source.file]
    for model in filter(None, [study.model, *study.objects]):
        paths += [on_disk(model.path), *model.common_paths, Path(model.config) if model.config else None]
    if study.model and (result := study.model.result):
        paths.append(result / "result.json" if result.is_dir() else result)
    for experiment in study.experiments:
        paths += [experiment.data, experiment.terrain.data if experiment.terrain else None]
    for given in filter(None, (parameter.settings for parameter in study.parameters)):
        paths.append(given / RESULT if given.is_dir() else given)
    return list(dict.fromkeys(path for path in paths if isinstance(path, Path) and path.exists()))


def game_folders(study: Study) -> list[Path]:
    folders = (game_folder(model.path, model.game) for model in filter(None, [study.model, *study.objects]))
    return list(dict.fromkeys(folder for folder in folders if folder is not None and folder.is_dir()))


def _game_hash(folder: Path) -> str:
    """Tells one version of the game from another, without reading its many gigabytes."""
    digest = hashlib.sha256()
    for path in open_game(folder).sources:
        if path.is_dir():
            digest.update(sha256(path).encode())
        else:
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _ZIP_TAIL, 0))
                digest.update(file.read())
    return digest.hexdigest()


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # run from a checkout that was never installed
        return "unknown"


def input_hashes(study: Study) -> dict[str, str]:
    folder = study.source.file.parent if study.source.file else Path()
    files = {relative_path(path, folder).as_posix(): sha256(path) for path in input_paths(study)}
    files |= {relative_path(game, folder).as_posix(): _game_hash(game) for game in game_folders(study)}
    frames = [run.data for run in study.experiments if isinstance(run.data, Frame)]
    return files | {frame.path.name: frame.sha256 for frame in frames}


def provenance(study: Study, inputs: Mapping[str, str]) -> dict[str, Any]:
    """Hash the `inputs` before the run, and call this after it: the engine may fall back on the way."""
    from jaxbeam.engine import engine_name  # these import JAX, which --version does not need

    from ..devices import describe

    packages = {name: version(name) for name in ("jaxbeam", "jax", "jaxlib", "optax", "numpy", "scipy")}
    return {
        "versions": {**packages, "python": platform.python_version()},
        "seed": study.fit.seed,
        "inputs": dict(inputs),
        "device": describe(),
        "engine": engine_name(),
        "precision": study.simulation.precision,
    }


def run_hash(study: Study, command: str, inputs: Mapping[str, str]) -> str:
    """Of the command, its settings and what it read. Files count by their contents, not their paths."""
    keys = study.model_dump(exclude_defaults=True)  # so that keys added by a later version change nothing
    settings = json.dumps([command, keys, sorted(inputs.values())], default=lambda _: None)
    return hashlib.sha256(settings.encode()).hexdigest()


def sha256(path: Path) -> str:
    """For a folder, the hash of the names and hashes of the model files in it."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = sorted(
        file for file in path.rglob("*") if file.suffix.lower() in _MODEL_SUFFIXES and file.is_file()
    )
    listing = "".join(f"{sha256(file)}  {file.relative_to(path).as_posix()}\n" for file in files)
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


def title_of(study: Study) -> str:
    """The study's file name, or its folder's when the file is just study.toml."""
    file = study.source.file
    if file is None:
        return study.experiments[0].name if study.experiments else "targets"
    return file.absolute().parent.name or file.stem if file.stem.lower() == "study" else file.stem
