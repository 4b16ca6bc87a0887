"""A quarter car with a synthetic adjustable damper, and its best setting by exhaustive search."""

import itertools
import json

import jax
import numpy as np
from design_cases import SPRING, SPRUNG, TYRE, UNSPRUNG, on_a_road, write_model

import fitting

SLOPES = ("beamDamp", "beamDampFast", "beamDampRebound", "beamDampReboundFast")
KEYS = (*SLOPES, "beamDampVelocitySplit", "beamDampVelocitySplitRebound")
FAMILIES = ("even", "uneven", "noisy", "shuffled", "grid")


def synthetic_settings(seed, count=12):
    """By name. The seed picks the family, so that any five seeds in a row hold one of each."""
    random, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    bump = rebound = np.linspace(0, 1, count) if family == "even" else np.sort(random.random(count))
    if family == "grid":
        bump, rebound = np.array(
            list(itertools.product(np.linspace(0, 1, count // 4), np.linspace(0, 1, 4)))
        ).T
    soft, knee, reach = random.uniform(400, 900), random.uniform(0.3, 0.8), random.uniform(4, 8)
    bump, rebound = soft * reach**bump, 1.5 * soft * reach**rebound
    values = np.column_stack([bump, knee * bump, rebound, knee * rebound, np.full((count, 2), 0.12)])
    if family in ("noisy", "shuffled"):
        values *= np.exp(random.normal(0, [0.2] * 4 + [0.6] * 2, values.shape))
    if family == "shuffled":
        values = random.permutation(values)
    return {
        f"click {number}": {key: float(f"{value:.5g}") for key, value in zip(KEYS, row, strict=True)}
        for number, row in enumerate(values, 1)
    }


def write_result(folder, settings):
    """As `dyno --settings` would."""
    entries = {
        name: {
            "status": "converged",
            "parameters": {key: {"value": value, "status": "ok"} for key, value in curve.items()},
            "warnings": [],
        }
        for name, curve in settings.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(json.dumps({"kind": "fit", "parameters": {}, "settings": entries}))
    return folder / "result.json"


def corner(folder, road_seed=0, duration=6.0, shock=None):
    """The tables of a study, less its parameters and aims. `shock` holds the damper's keys."""
    nodes = [
        ["base", 0, 0, 0, {"fixed": True}],
        ["hub", 0, 0, 1, {"nodeWeight": UNSPRUNG}],
        ["body", 0, 0, 2, {"nodeWeight": SPRUNG}],
    ]
    beams = [
        ["base", "hub", {"name": "tyre", "beamSpring": TYRE, "beamDamp": 0}],
        ["hub", "body", {"name": "spring", "beamSpring": SPRING, "beamDamp": 0}],
        ["hub", "body", {"name": "shock", "beamSpring": 0, "beamDamp": 2500, **(shock or {})}],
    ]
    road = {"kind": "road", "class": "C", "speed": 20, "seed": road_seed}
    run = on_a_road(road, duration, 500, "body", {"name": "travel", "kind": "length", "beams": "spring"})
    folder.mkdir(parents=True, exist_ok=True)
    model = {"path": write_model(folder, nodes, beams)}
    return {"model": model, "simulation": {"step": 0.002}, "experiments": [run]}


class Exhaustive:
    """Runs any curves as plain parameters and measures them in NumPy, with none of the design code."""

    def __init__(self, folder, **conditions):
        shock = {"beamType": "|BOUNDED"} | dict.fromkeys(SLOPES, 1000) | dict.fromkeys(KEYS[4:], 0.1)
        parameters = [{"name": key, "beams": "shock", "key": key} for key in KEYS]
        parameters.append({"name": "beamSpring", "beams": "spring", "key": "beamSpring"})
        study = fitting.Study(**corner(folder, shock=shock, **conditions), parameters=parameters)
        self._predict = jax.jit(jax.vmap(fitting.problem(study).predict))

    def figures(self, curves, spring=SPRING):
        """The standard deviation of each sensor, (curves,)."""
        values = {key: np.array([curve[key] for curve in curves], float) for key in KEYS}
        signals = self._predict(values | {"beamSpring": np.broadcast_to(spring, len(curves))})["road"]
        return {name: np.asarray(signal).std(axis=1) for name, signal in signals.items()}


def measure(sensor, **keys):
    return {"name": sensor, "experiment": "road", "sensor": sensor, "measure": "std", **keys}


def contest(folder, seed, exhaustive, **conditions):
    """Returns the result, and the best setting's name. Odd seeds have a limit that rules out the best."""
    settings = synthetic_settings(seed)
    figures, weight = (
        exhaustive.figures(list(settings.values())),
        np.random.default_rng(seed).uniform(0, 3e-3),
    )
    cost, constraints = figures["body"] + weight * figures["tyre"], []
    tighter = np.sort(figures["travel"][figures["travel"] <= figures["travel"][np.argmin(cost)]])
    if seed % 2 and len(tighter) > 1:
        limit = float(tighter[len(tighter) // 2 - 1 :][:2].mean())
        cost, constraints = np.where(figures["travel"] <= limit, cost, np.inf), [measure("travel", max=limit)]
    study = fitting.Study(
        **corner(folder, **conditions),
        parameters=[
            {"name": "clicks", "beams": "shock", "settings": write_result(folder / "dyno", settings)}
        ],
        objectives=[measure("body"), measure("tyre", weight=weight)],
        constraints=constraints,
    )
    return fitting.optimize(study), list(settings)[np.argmin(cost)]
