"""Synthetic laps for tests and benchmarks, from the lap case's seven-mass integrator."""

import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import fitting

CASE = Path(__file__).parents[2] / "datasets/lap"
seven_mass = SimpleNamespace(**runpy.run_path(str(CASE / "make_data.py")))
Car, Circuit, Logger = seven_mass.Car, seven_mass.Circuit, seven_mass.Logger
drive, record, save = seven_mass.drive, seven_mass.record, seven_mass.save

# How far each kind of fitted value may be from the truth.
LIMITS = {"slow": 0.06, "fast": 0.10, "downforce": 0.05, "split": 0.10, "roll gradient": 0.05}


def kind_of(name):
    words = {"downforce": "downforce", "roll": "roll gradient", "Split": "split", "Fast": "fast"}
    return next((kind for word, kind in words.items() if word in name), "slow")


def write_car(car, folder):
    return fitting.car(**car.sheet(), out=folder).folder


def miswired(logger, pots=("RL", "RR"), late="travel"):
    """The logger with these pots reversed, and one kind of channel 10 ms late."""
    return replace(logger, reversed=(*logger.reversed, *pots), delays={late: 0.01})
