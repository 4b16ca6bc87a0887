"""Synthetic laps for tests and benchmarks, from the lap case's seven-mass integrator."""

import runpy
from pathlib import Path
from types import SimpleNamespace

CASE = Path(__file__).parents[2] / "datasets/lap"
seven_mass = SimpleNamespace(**runpy.run_path(str(CASE / "make_data.py")))
Car, Circuit, Logger = seven_mass.Car, seven_mass.Circuit, seven_mass.Logger
drive, record, save = seven_mass.drive, seven_mass.record, seven_mass.save
