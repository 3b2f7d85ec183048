"""The five designs. Each is given the same documents, the same tools and the same limits."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import anyio

from bidhall.agents.agent import Agent
from bidhall.agents.bidding import ModelBid
from bidhall.agents.delegation_tool import delegation_tool
from bidhall.agents.guards import ContextLimit, NoProgress, RepeatedCall
from bidhall.agents.loop import Loop
from bidhall.agents.marking import marked
from bidhall.agents.patterns import vote
from bidhall.agents.task import Task
from bidhall.agents.tools import calculator
from bidhall.agents.tools.tool import Tool, ToolError, tool
from bidhall.labs.design import BID_SECONDS, SKILL, Trial
from bidhall.labs.scoring import HOW_TO_ANSWER, gist
from bidhall.labs.single_vs_multi.settings import Settings
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.text import as_text

RESEARCH = "research"
DOCUMENTS = "\nDocuments: "
PART = "\nThis is one part of the work. Read only the documents below, and report what bears on the question."

ALONE = f"Answer the question. Read the documents that you need with the read tool. {HOW_TO_ANSWER}"
WORKER = "Do the task. Read the documents that it names with the read tool, and report briefly."
COMBINER = f"Answer the question from your colleagues' reports. {HOW_TO_ANSWER}"
LEAD = (
    "You lead {workers} subagents, and only they can read documents. Split the work and delegate the parts, naming "
    f"the documents in each task. Then answer the question. {HOW_TO_ANSWER}"
)


def single(settings: Settings, trial: Trial) -> list[Agent]:
    async def solve(task: Task[Any]) -> str:
        return (await _loop(settings, task, ALONE, _tools(trial)).run(_whole(trial))).require_summary()

    return [_agent("solver", SKILL, solve)]


def voting(settings: Settings, trial: Trial) -> list[Agent]:
    async def solve(task: Task[Any]) -> str:
        return await vote(_loop(settings, task, ALONE, _tools(trial)), settings.samples, key=gist)(
            _whole(trial)
        )

    return [_agent("solver", SKILL, solve)]


def workflow(settings: Settings, trial: Trial) -> list[Agent]:
    workers = _workers(settings, trial)

    async def solve(task: Task[Any]) -> str:
        reports: dict[str, str] = {}

        async def ask(worker: str, names: Sequence[str]) -> None:
            part = goal(as_text(trial.input) + PART, names) if names else as_text(trial.input)
            try:
                reports[worker] = await task.delegate(
                    RESEARCH, part, to=worker, summary_limit=settings.summary_limit
                )
            except TaskFailed as failed:
                reports[worker] = f"No report ({failed.code})."

        async with anyio.create_task_group() as group:
            for worker, names in zip(
                workers, split(list(trial.world["documents"]), len(workers)) or [[]], strict=False
            ):
                group.start_soon(ask, worker.name, names)
        shown = [as_text(trial.input), *(marked(reports[worker], worker) for worker in sorted(reports))]
        return (await _loop(settings, task, COMBINER, [calculator]).run("\n".join(shown))).require_summary()

    return [_agent("combiner", SKILL, solve), *workers]


def direct(settings: Settings, trial: Trial) -> list[Agent]:
    workers = _workers(settings, trial)
    turns = itertools.cycle(worker.name for worker in workers)
    return [_lead(settings, trial, lambda: {"to": next(turns)}), *workers]


def contract_net(settings: Settings, trial: Trial) -> list[Agent]:
    workers = _workers(settings, trial, bid=ModelBid(asks_rules=True))
    return [_lead(settings, trial, lambda: {"bid_seconds": BID_SECONDS}), *workers]


def _lead(settings: Settings, trial: Trial, assignment: Callable[[], dict[str, Any]]) -> Agent:
    """The two leads differ only in how each task finds its subagent."""

    async def solve(task: Task[Any]) -> str:
        def delegate(part: Any) -> Awaitable[Any]:
            return task.delegate(RESEARCH, part, summary_limit=settings.summary_limit, **assignment())

        handing_out = delegation_tool(
            RESEARCH, partial(task.agent.find, RESEARCH), delegate, settings.summary_limit
        )
        loop = _loop(settings, task, LEAD.format(workers=settings.workers), [handing_out, calculator])
        return (await loop.run(_whole(trial))).require_summary()

    return _agent("lead", SKILL, solve)


def _workers(settings: Settings, trial: Trial, bid: ModelBid | None = None) -> list[Agent]:
    async def research(task: Task[str]) -> str:
        """Reads the documents that a task names, and reports on them."""
        return (await _loop(settings, task, WORKER, _tools(trial)).run(task.input)).require_summary()

    return [_agent(f"worker-{number}", RESEARCH, research, bid) for number in range(1, settings.workers + 1)]


def _agent(name: str, skill: str, perform: Callable[[Task[Any]], Any], bid: ModelBid | None = None) -> Agent:
    agent = Agent(name, "Answers questions from documents.")
    agent.skill(skill, bid=bid)(perform)
    return agent


def _loop(settings: Settings, task: Task[Any], instructions: str, tools: Sequence[Tool]) -> Loop:
    """The budget ends a long run, so there is no cap on steps or on one tool that would favour a design."""
    guards = [RepeatedCall(), NoProgress(), ContextLimit(settings.context)]
    return Loop(
        task.brain,
        tools,
        instructions=instructions,
        max_steps=10_000,
        guards=guards,
        reply_tokens=settings.reply_tokens,
    )


def _tools(trial: Trial) -> list[Tool]:
    documents: dict[str, str] = {name.casefold(): text for name, text in trial.world["documents"].items()}

    @tool(idempotent=True)
    async def read(name: str) -> str:
        """Read one document, by its name."""
        wanted = name.strip().casefold()
        if (text := documents.get(wanted, documents.get(wanted[1:-1]) if ";" in wanted else None)) is None:
            nearest = get_close_matches(name, list(trial.world["documents"]), n=5, cutoff=0)
            raise ToolError(f"there is no document {name!r}; give one name, such as: {_list_of(nearest)}")
        return text

    return [read, calculator] if documents else [calculator]


def _whole(trial: Trial) -> str:
    return goal(as_text(trial.input), list(trial.world["documents"]))


def goal(question: str, names: Sequence[str]) -> str:
    return f"{question}{DOCUMENTS}{_list_of(names)}" if names else question


def _list_of(names: Sequence[str]) -> str:
    """A name that holds the separator is quoted."""
    return "; ".join(f'"{name}"' if ";" in name else name for name in names)


def split(names: Sequence[str], parts: int) -> list[list[str]]:
    return [list(part) for start in range(parts) if (part := names[start::parts])]
