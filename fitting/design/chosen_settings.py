"""Puts the chosen settings into a result: by name, with their curves, beside those that lost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..experiments.choices import Choice
from ..messages import Messages
from ..result import Result
from ..result.findings import ChosenSetting, ComparedSetting
from .plan import Plan
from .settings import Design, SettingSearch


def with_settings(result: Result, plan: Plan, search: SettingSearch | None, messages: Messages) -> Result:
    """With no `search`, as for a stored front, nothing is compared."""
    choices, estimates, chosen = plan.parameters.choices, dict(result.parameters), {}
    if not choices or result.design is None:
        return result
    for index, choice in enumerate(choices):
        estimate = estimates[choice.name]
        setting, start = choice.nearest(estimate.value), choice.nearest(choice.start)
        compared = list(_compared(plan, choice, search.best_with_each(index) if search else []))
        chosen[choice.name] = ChosenSetting(
            setting.name, start.name, setting.measured.as_keys(), start.measured.as_keys(), compared
        )
        # The ends of the file's order are no bounds, and the slope to a neighbour says nothing of the rest.
        estimate = replace(estimate, status="ok", reason="", setting=setting.name, start_setting=start.name)
        figures = [(one.objectives, one.constraints) for one in compared if one.status != "unstable"]
        if len(figures) > 1 and all(one == figures[0] for one in figures):
            estimate = replace(estimate, status="not_determined", reason="every setting gives the same")
        estimates[choice.name] = estimate
        about = f'"{choice.name}" at "{setting.name}": '
        messages.warn(*(about + text for text in setting.remarks.warnings))
        messages.note(*(about + text for text in setting.remarks.notes))
        if unstable := ", ".join(f'"{one.setting}"' for one in compared if one.status == "unstable"):
            messages.warn(
                f'"{choice.name}" leaves out {unstable}: too stiff to be stable at the time step. Heavier '
                "nodes or a dampCutoffHz would allow more."
            )
    front = [
        replace(point, settings={one.name: one.nearest(point.parameters[one.name]).name for one in choices})
        for point in result.design.front
    ]
    design = replace(result.design, clicks=chosen, front=front)
    return replace(
        result, parameters=estimates, design=design, warnings=messages.warnings, notes=messages.notes
    )


def _compared(plan: Plan, choice: Choice, designs: Sequence[Design | None]) -> Iterator[ComparedSetting]:
    bench, merit = plan.checker.bench, plan.checker.merit
    for setting, design in zip(choice.settings, designs, strict=False):
        if design is None:
            yield ComparedSetting(setting.name, "unstable", {}, {})
            continue
        figures = [
            (one.name, one.over(design.table[row, bench.counts[row]]))
            for row, one in enumerate(bench.criteria)
        ]
        count, broken = len(plan.study.objectives), merit.broken(design.table[..., None]).any()
        yield ComparedSetting(
            setting.name, "infeasible" if broken else "feasible", dict(figures[:count]), dict(figures[count:])
        )
