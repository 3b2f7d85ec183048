"""From what the user asked for to a lab that is ready to run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bidhall.agents.work import digest
from bidhall.labs.catalogue import NAMES, built_in, settings_of
from bidhall.labs.design import Cell, Lab
from bidhall.labs.lab_files import LabFile, own_lab, read_lab_file, scorer_named
from bidhall.labs.results import chosen_columns
from bidhall.labs.task_files import check_sendable, read_tasks
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import as_text
from bidhall.storage import user_path

MOST_CELLS = 100_000


class Recipe(BaseModel):
    """A lab's name or file, and the options given with it. What is None is left to the file or the lab."""

    lab: str
    brain: str | None = None
    seed: int | None = None
    repeats: int | None = None
    tasks: str | None = None
    limit: int | None = None
    scorer: str | None = None
    conditions: list[str] | None = None
    columns: list[str] | None = None
    settings: dict[str, Any] = {}
    budget: dict[str, Any] = {}


@dataclass(frozen=True)
class Experiment:
    recipe: Recipe
    lab: Lab
    brain: str | None
    """None leaves each of the user's agents the brain that it was declared with."""
    seed: int
    columns: dict[str, str]
    """Each heading of the table of results, and the column under it."""
    base: Path
    """The lab file's folder, or else the current one."""
    key_files: tuple[Path, ...] = ()
    """The files of the tasks and the scorer, which no agent may read."""
    only: frozenset[str] | None = None
    """The names of its cells, if they are not all the lab's."""

    def cells(self) -> Iterator[Cell]:
        return (cell for cell in self.lab.cells() if self.only is None or cell.name in self.only)

    def budget(self) -> Budget:
        return Budget(**self.lab.budget)

    def identity(self) -> dict[str, Any]:
        """Cells belong in one table only if they agree on all of this. Answers and the scorer may change."""
        lab = self.lab
        # What such a file holds is part of a task or a condition, and where it lies does not matter.
        files = getattr(built_in(lab.name), "FILE_SETTINGS", ()) if lab.settings else ()
        return {
            "lab": lab.name,
            "brain": self.brain or "as declared",
            "seed": self.seed,
            **{f"setting {name}": value for name, value in lab.settings.items() if name not in files},
            "budget": as_text(dict(sorted(lab.budget.items()))),
            **{f"condition {each.name}": each.digest for each in lab.conditions},
            **{f"task {each.id}": digest(as_text([each.input, each.world])) for each in lab.problems},
        }


def prepare(recipe: Recipe) -> Experiment:
    is_file = recipe.lab not in NAMES and (recipe.lab.lower().endswith(".toml") or Path(recipe.lab).is_file())
    path = Path(recipe.lab)
    file = read_lab_file(path) if is_file else LabFile(lab=recipe.lab)
    for name in ("repeats", "limit"):
        if (count := getattr(recipe, name)) is not None and count < 1:
            raise InputError(f"--{name} must be at least 1")
    seed = next((seed for seed in (recipe.seed, file.seed) if seed is not None), 0)
    tasks = (
        Path(recipe.tasks) if recipe.tasks else path.parent / user_path(file.tasks) if file.tasks else None
    )
    lab = _lab(path, file, recipe, tasks, seed)
    if tasks:
        check_sendable(lab.problems, tasks)

    if scorer := recipe.scorer or file.scorer:
        if not all(problem.answers for problem in lab.problems):
            raise InputError(f"{lab.name} is not scored by its answers, so it takes no scorer")
        lab = replace(lab, score=scorer_named(scorer, Path() if recipe.scorer else path.parent))
    budget = lab.budget | file.budget.model_dump(exclude_none=True) | recipe.budget
    Budget(**budget)
    lab = replace(
        _narrowed(lab, recipe), budget=budget, repeats=recipe.repeats or file.repeats or lab.repeats
    )
    if len(lab.problems) * len(lab.conditions) * lab.repeats > MOST_CELLS:
        raise InputError(f"a lab may have {MOST_CELLS:,} cells; use --limit, --conditions or --repeats")
    brain = recipe.brain or file.brain or ("rules" if file.lab else None)
    if not recipe.brain and file.brain and (recording := re.fullmatch("replay:(.+)", file.brain)):
        brain = f"replay:{path.parent / user_path(recording[1])}"
    columns = chosen_columns(recipe.columns or file.columns, lab)
    keys = (
        *_key_files(Path(), recipe.tasks, recipe.scorer),
        *_key_files(path.parent, file.tasks, file.scorer),
    )
    return Experiment(recipe, lab, brain, seed, columns, path.parent.resolve(), keys)


def _key_files(folder: Path, tasks: str | None, scorer: str | None) -> list[Path]:
    names = [tasks, scorer and scorer.rpartition(":")[0]]
    return [(folder / user_path(name)).absolute() for name in names if name]


def _lab(path: Path, file: LabFile, recipe: Recipe, tasks: Path | None, seed: int) -> Lab:
    if not file.lab:
        if recipe.settings:
            raise InputError("only a built-in lab has settings")
        if tasks is None:
            raise InputError(f'{path.name}: tasks: name a file of tasks, as in tasks = "tasks.csv"')
        return own_lab(path, file, read_tasks(tasks, recipe.limit))
    files = getattr(built_in(file.lab), "FILE_SETTINGS", ())
    beside = {name: str(path.parent / str(value)) for name, value in file.settings.items() if name in files}
    settings = settings_of(file.lab, file.settings | beside | recipe.settings)
    lab: Lab = replace(built_in(file.lab).build(settings, seed), settings=settings.model_dump())
    if tasks is None:
        return lab
    if file.lab != NAMES[0]:
        raise InputError(f"{file.lab} makes its own tasks; only {NAMES[0]} and labs of your own read a file")
    return replace(lab, problems=read_tasks(tasks, recipe.limit), needs_a_model=True)


def _narrowed(lab: Lab, recipe: Recipe) -> Lab:
    by_name = {each.name: each for each in lab.conditions}
    if unknown := [name for name in recipe.conditions or () if name not in by_name]:
        raise InputError(f"{lab.name} has no condition {unknown[0]!r}; it has {', '.join(by_name)}")
    conditions = [by_name[name] for name in dict.fromkeys(recipe.conditions or by_name)]
    problems = [problem for problem in lab.problems if any(each.takes(problem) for each in conditions)]
    if not problems:
        raise InputError("these settings leave no task to run")
    return replace(lab, conditions=conditions, problems=problems[: recipe.limit])
