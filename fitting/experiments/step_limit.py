"""Holds a study's whole model to the game's stability limit, whatever part of it a rig uses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np

from jaxbeam.analysis import linearize
from jaxbeam.analysis.stability import Remedies, Stability, remedies, stability
from jaxbeam.build import GAME_STEP, Settings, assemble
from jaxbeam.jbeam import Vehicle
from jaxbeam.model import Model, Params

from ..solvers.space import Space
from ..study.schema import Study
from .rigs import rig_kinds
from .targets import Free, with_aliases

CEILING = 0.99  # the number holds for one pose, so a result keeps clear of 1
_PROBE, _LEAST_MOVE, _MOST_MOVES = 0.25, 0.1, 40  # the first two in scaled units
_MOST_LISTED = 8


def ceiling_from(start: float) -> float:
    """Real cars sit just under 1, and keep half of the room that they have."""
    return min(max(CEILING, (1 + start) / 2), 1.0)


def judged_step(study: Study) -> float:
    """The game's step, or the study's if that is longer and every run steps every node with it."""
    runs = study.experiments
    holds = any(drive.kind == "motion" for run in runs for drive in run.inputs)
    whole = not holds and all(rig_kinds()[run.rig].steps for run in runs)
    return max(GAME_STEP, study.simulation.step) if whole else GAME_STEP


class StepLimit:
    """`values` hold the study's parameters by name. Whatever is missing is at its start."""

    def __init__(self, vehicles: Sequence[Vehicle], free: Sequence[Free], step: float) -> None:
        self._settings = Settings(step=step, ground=None, self_collision=False, fire=False)
        self.step_in_words = "the game's step" if step == GAME_STEP else f"the study's step of {step:g} s"
        self._vehicles, self._free = [one for one in vehicles if one.nodes], list(free)
        names = with_aliases(self._free, {})
        self._assemblies = [assemble(one, self._settings, names) for one in self._vehicles]
        self._known: dict[tuple[float, ...], list[Stability]] = {}
        # Most fits of drag or fire can't change the number, and then it is worked out once.
        self._varies = any(_reaches_the_number(one.varying) for one in self._assemblies)

    def _each(self, values: Mapping[str, float]) -> list[Stability]:
        variables = with_aliases(self._free, values)
        if (key := tuple(variables.values()) if self._varies else ()) not in self._known:
            self._known[key] = [stability(one.on_host(variables)) for one in self._assemblies]
        return self._known[key]

    def number(self, values: Mapping[str, float]) -> float:
        return max((one.number for one in self._each(values)), default=0.0)

    def _models(self, *values: Mapping[str, float]) -> list[Model]:
        """At each set of values, the scene that is least stable at the first."""
        worst = self._assemblies[int(np.argmax([one.number for one in self._each(values[0])]))]
        return [worst.on_host(with_aliases(self._free, one)) for one in values]

    def cure(self, wanted: Mapping[str, float], allowed: Mapping[str, float], ceiling: float = 1.0) -> str:
        """The edit to the model that would allow the `wanted` values, in words; empty if none is found."""
        model, stable = self._models(wanted, allowed)
        damping = [linearize(one.structure, one.params, self._settings.step).damp for one in (model, stable)]
        dampers = _filterable(model, np.flatnonzero(damping[0] > damping[1]))
        return cure_in_words(model, dampers, remedies(model, dampers, ceiling))

    def stable_start(self) -> dict[str, float]:
        """New starts for the values that make the start unstable. Empty if it isn't, or if none would do."""
        if self.number({}) < 1 or not self._varies:
            return {}
        space = Space(self._free)

        def number(scaled: np.ndarray) -> float:
            return self.number(space.by_name(space.to_values(scaled)))

        here, probes = space.scaled_start, _PROBE * np.eye(len(space))
        for _ in range(_MOST_MOVES):
            if (now := number(here)) < CEILING or not np.isfinite(now):
                break
            # Of two equal slopes neither alone lowers the number, but each raises it.
            up, down = (np.array([number(here + sign * one) for one in probes]) - now for sign in (1, -1))
            rise = np.maximum(up, down)
            away = np.where(rise > 1e-4 * now, np.sign(down - up), 0)
            away[space.clip(here + away) == here] = 0
            if not away.any():
                break
            away[rise < 0.1 * rise[away != 0].max()] = 0
            here = space.clip(here + away * max(np.log(now / CEILING), _LEAST_MOVE))
        if not number(here) < 1:
            return {}
        moved = zip(space.names, space.to_values(here), here != space.scaled_start, strict=True)
        return {name: float(value) for name, value, differs in moved if differs}

    def start_warnings(self, moved: Mapping[str, float]) -> Iterator[str]:
        """`moved` is what `stable_start` gave."""
        if self.number({}) >= 1:
            text = self._unstable("The start", max(self._each({}), key=lambda one: one.number))
            changes = [
                f'"{one.name}" starts at {one.in_words(moved[one.name])}, not {one.in_words(one.start)}'
                for one in self._free
                if one.name in moved
            ]
            outcome = (
                f"So {_listed(changes)}."
                if moved
                else "No values within the bounds mend that, so the result is only kept from getting worse."
            )
            cure = self.cure({}, moved)
            yield f"{text} {outcome}" + (f" With {cure}, the start would be stable." if cure else "")
            return
        for vehicle, capped in zip(self._vehicles, self._assemblies, strict=True):
            if capped.warnings:  # the damper cap always warns
                limit = stability(assemble(vehicle, self._settings, cap_dampers=False).on_host({}))
                if limit.number >= 1:
                    text = self._unstable("As written, the model", limit)
                    yield f"{text} The damper to blame is not fitted."
                    return

    def _unstable(self, subject: str, limit: Stability) -> str:
        return (
            f"{subject} is unstable at node {limit.node}: its stability number at {self.step_in_words} is "
            f"{limit.number:.3g}, and must be below 1."
        )


def cure_in_words(model: Model, dampers: Sequence[int], found: Remedies) -> str:
    """`jaxbeam.stability.remedies` as a phrase, such as "a nodeWeight of 6 on bob"."""
    cures = []
    if found.cutoff is not None:
        names = list(dict.fromkeys(model.structure.beam_names[row] for row in dampers))
        cures.append(f'"dampCutoffHz":{found.cutoff:g} on beam{"s" * (len(names) > 1)} {_listed(names)}')
    if found.node_weights:
        weights = [f"{weight:g} on {node}" for node, weight in found.node_weights.items()]
        cures.append(f"a nodeWeight of {_listed(weights)}")
    return ", or ".join(cures)


def _reaches_the_number(varying: Params) -> bool:
    beams = replace(varying.beams, yielding=None, strength=None)
    return any(jax.tree.leaves((varying.nodes, beams, varying.torsion_bars, varying.slide_nodes)))


def _filterable(model: Model, rows: np.ndarray) -> list[int]:
    """No rows unless all are beams of a type that reads dampCutoffHz."""
    return rows.tolist() if (rows < model.structure.beams.rows("lbeam").stop).all() else []


def _listed(words: Sequence[str]) -> str:
    shown = [*words[:_MOST_LISTED], *[f"{len(words) - _MOST_LISTED} more"] * (len(words) > _MOST_LISTED)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
