"""Each pattern takes steps and gives a step, so they nest. A step turns text into text: a Loop, or a function."""

import random
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any

import anyio

from bidhall.agents.loop import Loop
from bidhall.agents.marking import marked
from bidhall.agents.patterns.plans import steps_of
from bidhall.agents.tools.results import result_text
from bidhall.agents.user_code import call_user_code, unwrapped
from bidhall.agents.work import current_work
from bidhall.protocols.errors import InputError, TaskFailed
from bidhall.protocols.text import cut

Step = Loop | Callable[[str], Any]
Workflow = Callable[[str], Awaitable[str]]


def chain(*steps: Step) -> Workflow:
    """Each step is given what the one before it said."""

    async def run(text: str) -> str:
        for step in steps:
            text = await _take(step, text)
        return text

    return run


def route(chooser: Step, routes: Mapping[str, Step]) -> Workflow:
    """`chooser` names one of the routes, and that route is given the same text."""

    async def run(text: str) -> str:
        choice = await _take(chooser, text)
        named = [name for name in routes if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", choice, re.I)]
        if len(named) != 1:
            raise _unreadable(f"{cut(choice, 100)!r} does not name exactly one of: {', '.join(routes)}")
        return await _take(routes[named[0]], text)

    return run


def vote(step: Step, samples: int = 3, *, key: Callable[[str], Hashable] = str.strip) -> Workflow:
    """Take a step several times at once, and keep the commonest answer. `key` says which answers are the same."""
    _at_least_one("samples", samples)

    async def run(text: str) -> str:
        answers: list[str] = []
        failures: list[TaskFailed] = []

        async def sample() -> None:
            try:
                answers.append(await _take(step, text))
            except TaskFailed as failed:
                if failed.status == "waiting":
                    raise
                failures.append(failed)

        with unwrapped():
            async with anyio.create_task_group() as group:
                for _ in range(samples):
                    group.start_soon(sample)
        if not answers:
            raise failures[0]
        votes, work = Counter(map(key, answers)), current_work()
        leading = sorted(answer for answer in answers if votes[key(answer)] == max(votes.values()))
        if len(set(map(key, leading))) > 1:
            work.publish("tie", {"among": [cut(answer, 200) for answer in leading]})
        return random.Random(f"{work.seed}/{work.key}").choice(leading)

    return run


def evaluate_and_optimize(writer: Step, critic: Step, *, rounds: int = 3) -> Workflow:
    """The writer revises its draft until the critic's reply begins with OK, or `rounds` drafts have been written."""
    _at_least_one("rounds", rounds)

    async def run(text: str) -> str:
        draft = await _take(writer, text)
        for _ in range(rounds - 1):
            shown = f"{text}\n{marked(draft, 'draft')}"
            if re.match(r"\W*ok\b", critique := await _take(critic, shown), re.I):
                break
            draft = await _take(writer, f"{shown}\n{marked(critique, 'critic')}\nWrite it again, better.")
        return draft

    return run


def plan_then_execute(planner: Step, executor: Step, *, max_steps: int = 10) -> Workflow:
    """The planner writes a list of steps. The executor does each in turn, and its last result is the answer."""
    _at_least_one("max_steps", max_steps)

    async def run(text: str) -> str:
        plan = steps_of(await _take(planner, text))
        if not 0 < len(plan) <= max_steps:
            raise _unreadable(f"a plan has from 1 to {max_steps} steps, and this one has {len(plan)}")
        results: list[str] = []
        for step in plan:
            earlier = [marked(result, f"step {number}") for number, result in enumerate(results, 1)]
            results.append(await _take(executor, "\n".join([text, *earlier, f"Do only this now: {step}"])))
        return results[-1]

    return run


async def _take(step: Step, text: str) -> str:
    if isinstance(step, Loop):
        return (await step.run(text)).require_summary()
    return result_text(await call_user_code(step, text))


def _unreadable(reason: str) -> TaskFailed:
    current_work().publish("parse_failed", {"reason": reason})
    return TaskFailed(reason, code="unreadable")


def _at_least_one(name: str, count: int) -> None:
    if not (isinstance(count, int) and count >= 1):
        raise InputError(f"{name} must be a whole number from 1 up; it is {count!r}")
