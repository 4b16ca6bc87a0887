"""What a [[target]] must satisfy. A value in another unit is refused, with the SI value that it may mean."""

from collections.abc import Iterator

from .schema import Study, Target
from .source import Place

# The most that any vehicle has, what the quantity is given in, and the unit that a larger value may be in.
_CEILINGS = {
    "front_weight": (1.0, "a share of the weight", "%", 100),
    "ride_frequency": (15.0, "in Hz", " cycles a minute", 60),
    "damping_ratio": (5.0, "a share of critical damping", "%", 100),
    "ride_height": (3.0, "in metres", " mm", 1000),
}


def target_faults(study: Study, target: Target) -> Iterator[tuple[str, Place]]:
    quantity, value = target.quantity, target.value
    if study.model is None:
        yield "A target is a figure of the model, but the study has no [model].", ()
    if target.axle and quantity in ("front_weight", "drag_area"):
        yield f"{quantity} belongs to the whole car. Remove axle.", ("axle",)
    if value <= 0 and quantity != "downforce_area":
        yield f"{quantity} must be above 0.", ("value",)
    if quantity in _CEILINGS:
        most, meaning, other, factor = _CEILINGS[quantity]
        if value >= most:
            advice = f"For {value:g}{other}, write {value / factor:.4g}."
            yield f"{quantity} is {meaning}, and must be below {most:g}. {advice}", ("value",)
    if target.tolerance and target.tolerance >= value > 0 and quantity != "downforce_area":
        yield "tolerance is in the unit of value, and must be less than it.", ("tolerance",)
