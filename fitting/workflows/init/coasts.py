"""Where the vehicle coasts in the log of a drafted study."""

from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError

from ...messages import Messages


def coasting_keys(data: Path, sheet: str | None, speed: str) -> dict[str, Any] | None:
    """The experiment's keys that leave out run-ups and braking; None if no coast can be found."""
    from ..coastdown.logs import read_coasts  # slow to load, and only a coast-down needs it
    from ..logs import Logs

    try:
        (coast,) = read_coasts(Logs([data], [], None, None, None, sheet), [{}], speed, Messages())
    except InputError:
        return None
    run = coast.experiment
    return {"window": run.window and list(run.window), "coasts": [list(one) for one in run.coasts] or None}
