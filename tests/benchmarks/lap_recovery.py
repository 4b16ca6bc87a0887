"""The errors of `fitting.lap` on synthetic laps, and how often its intervals hold the true values.

    python tests/benchmarks/lap_recovery.py [--seeds 50] [--first 1000] [--cars gt ...] [--flaws] [--each]

Every seed has its own road, driving and noise. The fit gets the log and what `jaxbeam car` writes from the
set-up sheet: no slope, split, downforce, sign, zero or delay.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from made_up_laps import LIMITS, Car, Circuit, Logger, drive, kind_of, miswired, record, save, write_car

import fitting
import jaxbeam

FORMULA = Car(
    mass=620,
    front=0.41,
    wheelbase=2.8,
    track=1.5,
    cg_height=0.28,
    spring=(140_000, 120_000),
    motion_ratio=(0.85, 1.1),
    anti_roll=(70_000, 20_000),
    unsprung=22,
    tyre=220_000,
    inertia=(70, 620),
    dampers=((4500, 2000, 6000, 3200), (3200, 1500, 4600, 2000)),
    split=(0.05, 0.05),
    downforce_area=(1.3, 1.9),
)
SALOON = Car(
    mass=1480,
    front=0.58,
    wheelbase=2.7,
    track=1.55,
    cg_height=0.5,
    spring=(65_000, 110_000),
    motion_ratio=(0.95, 0.62),
    anti_roll=(28_000, 22_000),
    unsprung=48,
    tyre=250_000,
    inertia=(560, 2500),
    dampers=((2600, 1300, 5200, 2100), (5000, 2600, 9500, 4200)),
    split=(0.11, 0.07),
    downforce_area=(0.3, 0.45),
)
ZEROS = {"FL": 0.031, "FR": 0.027, "RL": 0.044, "RR": 0.040, "acceleration": 0.2, "gyro": 0.004}
# The car, its circuit, its logger, the kind of file, and the pots and channels that `miswired` gets wrong.
CARS = {
    "gt": (Car(), Circuit(), Logger(), ".ld", (("RL", "RR"), "travel")),
    "formula": (
        FORMULA,
        Circuit(grip=18, power=300),
        Logger("iracing", 500, {"speed": 50, "lap": 10, "gyro": 250}, anti_alias=True, gravity=False),
        ".csv",
        (("FL", "FR"), "acceleration"),
    ),
    "saloon": (
        SALOON,
        Circuit(grip=10, power=140, top_speed=62),
        Logger("aim", 200, {"speed": 10, "acceleration": 100, "gyro": 100}, zeros=ZEROS, beacon=True),
        ".csv",
        (("FL", "FR", "RL", "RR"), "travel"),
    ),
}
# What else a real car or logger does, one at a time: changes to the car, the circuit and the logger.
FLAWS = {
    "no gyros": ({}, {}, {"without": ("gyro",)}),
    "100 Hz": ({}, {}, {"rate": 100, "rates": {}}),
    "slow accelerometers": ({}, {}, {"rates": {"acceleration": 20, "vertical": 2}, "without": ("gyro",)}),
    "g as m/s2": ({}, {}, {"g_as_metric": True}),
    "other axes": ({}, {}, {"reversed": ("lateral", "vertical", "pitch", "yaw", "FR")}),
    "late speed": ({}, {}, {"delays": {"speed": 0.15}}),
    "off-centre accelerometer": ({}, {}, {"mounted_at": (0.5, 0.2, -0.1)}),
    "banking": ({}, {"banking": 6}, {}),
    "drag": ({"drag_area": 0.9}, {}, {}),
    "roll centres and anti-dive": ({"link_share": (0.15, 0.25)}, {}, {}),
}


def cases(name):
    car, circuit, logger, _, wiring = CARS[name]
    return {"plain": (car, circuit, logger), "miswired": (car, circuit, miswired(logger, *wiring))} | {
        flaw: tuple(
            replace(one, **change) for one, change in zip((car, circuit, logger), changes, strict=True)
        )
        for flaw, changes in FLAWS.items()
    }


def judged(result, truth):
    for name, true in truth.items():
        found = (result.parameters | result.derived)[name]
        low, high = found.interval or (float("nan"),) * 2
        yield {
            "name": name,
            "kind": kind_of(name),
            "error": found.value / true - 1,
            "half width": (high - low) / 2 / true,
            "held": low <= true <= high,
            "ok": found.status == "ok",
        }


def fits(options, folder):
    """Each fit's rows. The seeds go round the cars, roads and cases in turn."""
    models = {name: write_car(CARS[name][0], folder / name) for name in options.cars}
    wanted = options.cases or (FLAWS if options.flaws else ("plain", "miswired"))
    turns = cycle(product(wanted, options.roads, options.cars))
    for seed, (case, road, name) in enumerate(islice(turns, options.seeds), options.first):
        car, circuit, logger = cases(name)[case]
        motion = drive(car, options.seconds, road=road, circuit=circuit, seed=seed)
        log = save(record(motion, logger, seed), folder / f"synthetic{CARS[name][3]}")
        rows = pd.DataFrame(judged(fitting.lap(models[name], log, validate_laps="none"), car.truth()))
        yield rows.assign(car=name, road=road, case=case, seed=seed)


def summary(rows, by):
    rows = rows.assign(size=rows.error.abs(), within=rows.error.abs() <= rows.kind.map(LIMITS))
    rows["ok but outside"] = rows.ok & ~rows.within
    columns = {"mean error": ("error", "mean"), "median": ("size", "median"), "worst": ("size", "max")}
    columns["half width"] = ("half width", "median")
    columns |= {name: (name, "mean") for name in ("within", "held", "ok", "ok but outside")}
    return (100 * rows.groupby(by, sort=False).agg(**columns)).to_string(float_format="%.1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="the number of fits")
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--cars", nargs="+", choices=CARS, default=list(CARS))
    parser.add_argument("--roads", nargs="+", choices="ABC", default=["A", "B"])
    parser.add_argument("--flaws", action="store_true", help="try FLAWS in place of the wiring")
    parser.add_argument("--cases", nargs="+", help="only these")
    parser.add_argument("--each", action="store_true", help="a row for each value, not each kind")
    parser.add_argument("--save", type=Path, help="a CSV of every fitted value")
    options = parser.parse_args()
    jaxbeam.tune_cpu()
    rows = pd.DataFrame()
    with tempfile.TemporaryDirectory() as folder:
        for more in fits(options, Path(folder)):
            rows = pd.concat([rows, more], ignore_index=True)
            if options.save:
                rows.to_csv(options.save, index=False)
    print("In percent")
    print(summary(rows, ["car", "road", "case", "name" if options.each else "kind"]))
    print(summary(rows, ["car", "kind"]))
    print(summary(rows, ["kind"]))


if __name__ == "__main__":
    main()
