"""The CPU time of twenty damper settings against one: python tests/benchmarks/dyno_settings.py

The data is synthetic. Each figure is a whole `jaxbeam dyno` command in a process of its own, with an empty
compilation cache, and the one setting is fitted without --settings.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from made_up_dampers import road_run
from made_up_settings import clicked, side_by_side

SETTINGS, MOST = 20, 3.0


def cpu_seconds(folder, *arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    own, before = Path(tempfile.mkdtemp(dir=folder)), used()
    command = [sys.executable, "-m", "fitting", "dyno", *map(str, arguments), "--out", str(own / "out")]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(own / "cache"), "XDG_CACHE_HOME": str(own)}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return used() - before


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one, sheet = (side_by_side(folder / f"{count}.csv", count) for count in (1, SETTINGS))
        logs = [
            road_run(click, clicked(click), duration=5 + click % 3).save(folder / f"click {click}.csv")
            for click in range(SETTINGS)
        ]
        ratios = []
        for label, single, several in (("one sheet", one, [sheet]), ("a log each", logs[1], logs)):
            first, all_of_them = cpu_seconds(folder, single), cpu_seconds(folder, *several, "--settings")
            ratios.append(all_of_them / first)
            print(f"{label}: one {first:.1f} s, {SETTINGS} {all_of_them:.1f} s, ratio {ratios[-1]:.2f}")
    sys.exit(max(ratios) > MOST)


if __name__ == "__main__":
    main()
