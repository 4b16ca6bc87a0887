"""Runs a study's experiments with the model as it is."""

from pathlib import Path

import jax

from ..design.standing import standing
from ..estimation.solved import held_run
from ..experiments.loading import open_study
from ..experiments.problem import Problem
from ..experiments.runs import derived_estimates
from ..experiments.trials import with_precision
from ..messages import Messages, reporting_single_runs
from ..output.folder import OutputFolder
from ..output.provenance import input_hashes, provenance, title_of
from ..result import Result
from ..solvers.records import Options
from ..study.schema import Study


def simulate(study: Study | str | Path, *, out: str | Path | None = None, vtk: bool = False) -> Result:
    """Runs each experiment with the model's own values, and each constant of a rig at its `start`.

    Where there is data, the run's own "fit" offsets and initial state are fitted and the error is reported.
    For a design study, `result.design` holds its objectives, constraints and targets for this model.
    Nothing is written unless `out` names a folder; `vtk` adds files for ParaView there.
    """
    study = with_precision(open_study(study))
    folder = None if out is None else OutputFolder(out, study, "simulate", vtk=vtk)
    messages = Messages()
    options = Options(loss=study.fit.loss, seed=study.fit.seed)
    with jax.enable_x64(study.simulation.precision == "float64"), reporting_single_runs():
        problem = Problem(study, messages, constants_only=True)
        trials = problem.trials
        result = Result(
            "simulated",
            kind="simulate",
            title=title_of(study),
            experiments={trial.experiment.name: held_run(trial, {}, options, messages) for trial in trials},
            derived=derived_estimates(trials, {}),
            design=standing(problem, messages),
            warnings=messages.warnings,
            notes=messages.notes,
            provenance=provenance(study, input_hashes(study)),
        )
    return result if folder is None else folder.write(result)
