"""One piece of work, as a skill's function and its bid function see it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from bidhall.agents.brains.brain import Brain
from bidhall.agents.delegation_tool import delegation_tool
from bidhall.agents.policies import Policy, cheapest
from bidhall.agents.terms import check_options
from bidhall.agents.tools.tool import Tool
from bidhall.agents.work import current_work
from bidhall.protocols.budget import Budget
from bidhall.protocols.text import as_text

if TYPE_CHECKING:
    from bidhall.agents.agent import Agent

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """`input` has been checked against T. `chain` names who delegated the task, ending with its manager.

    `bid_fields` are what a bid must give. `round` and `terms` change only in an iterated tender.
    """

    id: str
    skill: str
    input: T
    agent: "Agent"
    chain: tuple[str, ...]
    budget: Budget
    deadline: datetime | None
    bid_fields: tuple[str, ...] = ()
    round: int = 1
    terms: Any = None
    _report: Callable[[Any], Awaitable[None]] | None = field(default=None, repr=False, kw_only=True)

    @property
    def brain(self) -> Brain:
        return self.agent.brain

    async def report(self, value: Any) -> None:
        """Send the manager an interim report. The task goes on."""
        if self._report:
            await self._report(value)

    async def ask(self, question: Any) -> Any:
        """Put a question to the manager, by fipa-query, and wait for the answer. Raises TaskFailed for none."""
        from bidhall.agents.roles.queries import (
            query,  # The roles are built on Agent, which is built on Task.
        )

        asking = current_work().part(f"ask/{as_text(question)}")
        if (saved := asking.recall()) is None:
            content = {"task": self.id, "question": question}
            saved = {"answer": await query(self.agent, content, to=self.chain[-1], timeout=None)}
            asking.record(**saved)
        return saved["answer"]

    async def delegate(self, skill: str, input: Any = None, **options: Any) -> Any:
        """Subcontract part of this task, within its budget. The options are those of `Agent.delegate`."""
        return await self.agent.delegate(skill, input, **options)

    def delegation_tool(
        self, skill: str, *, policy: Policy = cheapest, summary_limit: int = 2000, **options: Any
    ) -> Tool:
        """A tool that holds one Contract Net round for each call, and returns the winner's summary."""
        check_options({"policy": policy, **options})
        delegate = partial(self.agent.delegate, skill, policy=policy, summary_limit=summary_limit, **options)
        return delegation_tool(skill, partial(self.agent.find, skill), delegate, summary_limit)
