"""Adding a folder's saved cells to those that a command asks for, so that no option drops a row from the table."""

from dataclasses import replace

from bidhall.labs.design import Lab
from bidhall.labs.experiment import Experiment, prepare
from bidhall.labs.folder import Folder
from bidhall.protocols.errors import InputError


def with_saved_cells(experiment: Experiment, folder: Folder) -> Experiment:
    """The experiment with its own cells and the folder's, and no others."""
    saved, asked = folder.cells(), {cell.name for cell in experiment.cells()}
    if saved.keys() <= asked or (manifest := folder.manifest()) is None:
        return experiment
    lab = experiment.lab
    tasks = {each.task for each in saved.values()} | {problem.id for problem in lab.problems}
    for limit in (len(tasks), None):  # They are nearly always the first of the file, which may be huge.
        update = {"conditions": None, "limit": limit, "repeats": 1}
        whole = prepare(experiment.recipe.model_copy(update=update)).lab
        if tasks <= {problem.id for problem in whole.problems}:
            break

    names = [each.name for each in lab.conditions]
    if not (earlier := {each.condition for each in saved.values()}) <= set(names):
        # The baseline stays, unless the command names every condition.
        in_order = [
            key.removeprefix("condition ") for key in manifest.identity if key.startswith("condition ")
        ]
        names = [*(name for name in in_order if name in earlier), *names]
    conditions = {each.name: each for each in whole.conditions}
    lab = replace(
        lab,
        conditions=[conditions[name] for name in dict.fromkeys(names) if name in conditions],
        problems=[problem for problem in whole.problems if problem.id in tasks],
        repeats=max(lab.repeats, *(each.repeat for each in saved.values())),
    )
    _check_none_is_lost(lab, folder)
    return replace(experiment, lab=lab, only=frozenset(asked | saved.keys()))


def _check_none_is_lost(lab: Lab, folder: Folder) -> None:
    names = {cell.name for cell in lab.cells()}
    for name, saved in folder.cells().items():
        if name not in names:
            is_of_a_condition = all(each.name != saved.condition for each in lab.conditions)
            condition, task, _ = name.split("_")
            what, files = (
                (f"condition {saved.condition}", f"{condition}_*")
                if is_of_a_condition
                else (f"task {saved.task}", f"*_{task}_*")
            )
            raise InputError(
                f"{folder.path} holds results for the {what}, which this lab no longer has; "
                f"put it back, choose another --out, or delete cells/{files} to drop them"
            )
