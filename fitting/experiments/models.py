"""Loads a study's model and the further objects of its scene."""

from collections.abc import Mapping

from jaxbeam.jbeam import Vehicle, load_vehicle, on_disk, with_cargo, with_dollars

from ..messages import Messages
from ..study.schema import ModelFile, Study
from ..study.source import missing_file

_MOST_WARNINGS = 5  # a real mod can have hundreds


def vehicle_of(model: ModelFile) -> Vehicle:
    """The keys of [model] are the keywords of `load_vehicle`. Cargo is put on later, and never written."""
    keys = ModelFile.model_fields.keys() - {"cargo", "result"}
    return load_vehicle(**{key: getattr(model, key) for key in keys})


def load_model(
    study: Study, model: ModelFile, variables: Mapping[str, float], *place: str | int, whole: bool = True
) -> Vehicle:
    """The model with these `variables` on top of its own. `place` is its table in the study.

    With `whole`, a vehicle that lost a part to a broken file is refused: a fit would make up for the loss.
    """
    for key, path in (
        ("path", model.path),
        ("game", model.game),
        *(("common", one) for one in model.common_paths),
    ):
        if path is not None and not on_disk(path).exists():
            raise study.source.error(missing_file(key, path), *place, key)
    config = model.config and model.config.replace("\\", "/")
    if config and study.source.file and (beside := study.source.file.parent / config).is_file():
        config = config if (model.path / config).is_file() else str(beside.absolute())
    with study.source.at(*place):
        values = with_dollars(model.variables) | dict(variables)
        vehicle = vehicle_of(model.model_copy(update={"config": config, "variables": values}))
    if whole and vehicle.source and vehicle.source.losses:
        raise vehicle.source.losses[0]
    return vehicle


def load_objects(
    study: Study, messages: Messages, whole: bool
) -> list[tuple[str, Vehicle, tuple[float, float, float]]]:
    objects = []
    for index, body in enumerate(study.objects):
        vehicle = load_model(study, body, {}, "object", index, whole=whole)
        with study.source.at("object", index, "cargo"):
            vehicle = with_cargo(vehicle, body.cargo)
        pass_on_warnings(vehicle, messages)
        objects.append((body.name, vehicle, body.position))
    return objects


def pass_on_warnings(vehicle: Vehicle, messages: Messages) -> None:
    messages.warn(*vehicle.warnings[:_MOST_WARNINGS])
    if (more := len(vehicle.warnings) - _MOST_WARNINGS) > 0:
        messages.warn(f"The model has {more} more warning(s). jaxbeam inspect lists them.")
