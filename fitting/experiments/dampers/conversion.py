"""The curves that give a model's wheel what the real one feels from a measured damper."""

from collections.abc import Sequence

from jaxbeam.errors import InputError

from ...messages import Messages
from .curve import Curve, shared_out
from .linkage import Beam, Linkage, lever, named


def converted(
    measured: Curve,
    dampers: Sequence[Sequence[Beam]],
    motion_ratio: float | None,
    linkage: Linkage,
    messages: Messages,
) -> tuple[dict[int, Curve], dict[int, float]]:
    """By beam: its new curve, and the real car's motion ratio that it stands for."""
    beams = [beam for damper in dampers for beam in damper]
    if motion_ratio is not None and not beams[0].corner:
        raise InputError(
            f"--motion-ratio needs beams that move with a wheel, and these don't: {named(beams)}. If the "
            "mod's wheels are stock parts, add --game or --stand-in-wheels."
        )
    if motion_ratio is None:
        messages.note(
            "With no --motion-ratio, the real car's is taken to be the model's, so the damper goes in as "
            "measured. If they differ, give the real car's damper travel over wheel travel."
        )
    curves, levers = {}, {}
    for damper in dampers:
        real = motion_ratio or lever(damper)
        whole = measured.through(real)
        for beam, part in zip(damper, shared_out(whole, [beam.at_wheel for beam in damper]), strict=True):
            curves[beam.index], levers[beam.index] = part.through(1 / beam.ratio), real
        if others := linkage.beside(damper, whole.forces):
            messages.warn(f"Beside {named(damper)}, the wheel also feels the damping of {named(others)}.")
    if reversed_beams := [beam for beam in beams if beam.ratio < 0]:
        messages.note(
            f"These lengthen in bump, so their rebound keys hold the bump curve: {named(reversed_beams)}."
        )
    return curves, levers
