"""The study behind `jaxbeam simulate MODEL`."""

import math

from jaxbeam.errors import InputError
from jaxbeam.jbeam import on_disk

from ..experiments.models import vehicle_of
from ..study.schema import Experiment, Initial, ModelFile, Sensor, Study


def on_the_ground(model: ModelFile, duration: float) -> Study:
    """Lets the model down onto its lowest node. One with fixed nodes hangs from them where it is."""
    if not on_disk(model.path).exists():
        raise InputError("There is no such study or model.", model.path)
    if not 0 < duration < math.inf:
        raise InputError(f"--duration must be above 0 seconds, not {duration:g}.")
    sensors = [
        Sensor(name="height", kind="position", nodes="*", axis="z"),
        Sensor(name="vertical speed", kind="velocity", nodes="*", axis="z"),
    ]
    nodes = [node.values for node in vehicle_of(model).nodes]
    lowest = float(min((node["posZ"] for node in nodes), default=0.0))
    anchored = any(node.get("fixed") for node in nodes)
    experiment = Experiment(
        name=model.path.resolve().stem,
        duration=duration,
        settle=False,
        ground=not anchored or lowest >= 0,
        initial=[] if anchored else [Initial(axis="z", position=-lowest)],
        sensor=sensors,
    )
    return Study(model=model, experiment=[experiment])
