"""A lab of the user's own: a TOML file that names its tasks, its scorer and a federation for each condition."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from bidhall.agents.agent import Agent
from bidhall.agents.marking import marked
from bidhall.agents.user_code import describe
from bidhall.federation.declared import Declared
from bidhall.federation.modules import load_function, loading_afresh
from bidhall.federation.plan import BudgetPlan, Positive
from bidhall.federation.toml_files import KeyProblem, Table, read_toml
from bidhall.labs.design import Condition, Lab, Problem, Trial
from bidhall.labs.scoring import SCORERS, scoring_by
from bidhall.protocols.cards import Name
from bidhall.protocols.definitions import Definition
from bidhall.protocols.errors import InputError
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.text import as_text
from bidhall.storage import user_path

CELL_SECONDS = 900
"""One run that hangs must not hold up a lab for ever."""


class ConditionPlan(Table):
    federation: str
    description: str = ""
    calls: Positive = 5


class LabFile(Table):
    """With `lab`, it only adjusts a built-in one."""

    version: Literal[1] = 1
    lab: str | None = None
    aim: str = ""
    tasks: str | None = None
    scorer: str | None = None
    brain: str | None = None
    seed: int | None = None
    repeats: Positive | None = None
    columns: list[str] | None = None
    budget: BudgetPlan = BudgetPlan()
    settings: dict[str, Any] = {}
    conditions: Annotated[dict[Name, ConditionPlan], Field(max_length=20)] = {}

    @model_validator(mode="after")
    def _one_kind(self) -> "LabFile":
        if bool(self.lab) == bool(self.conditions):
            raise KeyProblem("conditions", 'give either [conditions.NAME] tables, or lab = "a built-in lab"')
        if self.settings and not self.lab:
            raise KeyProblem("settings", "only a built-in lab has settings")
        return self


def read_lab_file(path: Path) -> LabFile:
    return read_toml(path, LabFile, {"conditions": "give each of up to 20 a table, as in [conditions.alone]"})


def own_lab(path: Path, file: LabFile, problems: Sequence[Problem]) -> Lab:
    conditions, tables = [], dict[str, Interaction]()
    for name, plan in file.conditions.items():
        try:
            with loading_afresh() as files:
                declared = Declared(path.parent / user_path(plan.federation))
            for table in declared.protocols:
                if Definition.of(tables.setdefault(table.name, table)) != Definition.of(table):
                    raise InputError(f"another condition has a different protocol called {table.name}")
            conditions.append(_condition(name, plan, declared, files))
        except InputError as error:
            raise InputError(f"{path.name}: conditions.{name}: {error}") from None
    return Lab(
        name=path.stem,
        aim=file.aim,
        problems=[with_documents_inline(problem) for problem in problems],
        conditions=conditions,
        score=scorer_named("auto", path.parent),
        repeats=3,
        budget={"seconds": CELL_SECONDS},
        protocols=list(tables.values()),
    )


def scorer_named(
    name: str, folder: Path, cure: str = "mend it, and use --rescore"
) -> Callable[[Problem, Any], bool]:
    if name in SCORERS:
        return scoring_by(SCORERS[name])
    if ".py:" not in name:
        raise InputError(f"there is no scorer {name!r}; use {', '.join(SCORERS)} or FILE.py:FUNCTION")
    with loading_afresh():
        function = load_function(name, folder)

    def checked(answer: str, expected: str) -> bool:
        try:
            verdict = function(answer, expected)
        except Exception as error:
            raise InputError(f"the scorer {name} failed: {describe(error)}; {cure}") from None
        if verdict not in (True, False):
            raise InputError(f"the scorer {name} must return True or False, not {verdict!r:.60}")
        return bool(verdict)

    return scoring_by(checked)


def _condition(name: str, plan: ConditionPlan, declared: Declared, files: list[Path]) -> Condition:
    def agents(trial: Trial) -> list[Agent]:
        with loading_afresh():  # Each cell gets new agents, which remember nothing of the last.
            return [agent for group in Declared(declared.path).agents.values() for agent in group]

    sources = [file.read_bytes().replace(b"\r\n", b"\n") for file in sorted(files) if file.is_file()]
    digest = hashlib.sha256(
        b"".join([declared.plan.model_dump_json(exclude_defaults=True).encode(), *sources])
    )
    return Condition(
        name, plan.description, agents, declared.skill, calls=plan.calls, digest=digest.hexdigest()[:16]
    )


def with_documents_inline(problem: Problem) -> Problem:
    """The user's agents have no tool that could read them."""
    documents = [marked(text, name) for name, text in problem.world["documents"].items()]
    return replace(problem, input="\n".join([as_text(problem.input), *documents])) if documents else problem
