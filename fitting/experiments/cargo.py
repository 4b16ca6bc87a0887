"""A study's cargo, and the fitted keys that it overrides."""

from collections.abc import Iterable

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle, set_by_cargo

from ..messages import Messages
from ..study.schema import Study
from .targets import Free


def cargo_of(study: Study, experiment: int | None) -> dict[str, float]:
    """A run's own loads, on top of the model's."""
    own = {} if experiment is None else study.experiments[experiment].cargo
    return (study.model.cargo if study.model else {}) | own


def check_in_force(study: Study, model: Vehicle, found: Iterable[Free], messages: Messages) -> None:
    """Refuses a value that cargo functions override wherever it is fitted, and warns if they do in part."""
    fitted = [index for index, run in enumerate(study.experiments) if run.role == "fit"]
    loads = {frozenset(cargo_of(study, index)) for index in fitted} or {frozenset(cargo_of(study, None))}
    for one in found:
        overridden = [
            change.section == "beams" and change.key in set_by_cargo(model.beams[change.index], groups)
            for change in one.rows
            for groups in loads
        ]
        if any(overridden):
            key = one.rows[0].key
            cause = f"{key}Function sets {key} from the cargo"
            if all(overridden):
                raise InputError(
                    f"{cause}, so a fit would change nothing. Remove the parameter or the cargo."
                )
            messages.warn(f'"{one.name}" has no effect in those beams and runs where {cause}.')
