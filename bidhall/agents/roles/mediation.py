"""What brokers and recruiters have in common: a `proxy` is a task, to be passed on to all who have its skill."""

from collections.abc import Callable
from typing import Any

import anyio

from bidhall.agents import contractor
from bidhall.agents.agent import Agent
from bidhall.agents.conversation import Conversation
from bidhall.agents.delegation import Delegation
from bidhall.agents.engagement import Engagement
from bidhall.agents.roles.responding import take_role
from bidhall.agents.skills import Offering
from bidhall.agents.task import Task
from bidhall.agents.terms import Terms
from bidhall.agents.user_code import unwrapped
from bidhall.protocols.eligibility import unmet
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.messages import Message
from bidhall.protocols.tables import REQUEST
from bidhall.protocols.tasks import Reason, cycle

Reply = dict[str, Any]
"""What became of one target's task: its `agent`, and either a `result` or a `code` and a `reason`."""


class Proxying(Delegation):
    """The client's side. Its result is a list of replies, which a checkpoint can hold."""

    table: Interaction

    async def _hand_out(self, failure: TaskFailed | None = None, without: str | None = None) -> Any:
        go_between = self._terms.to or ""
        if go_between in self._call.chain:
            raise cycle(self._call.chain, go_between)
        self._claim.stake()
        return await self._converse(self.table.name, lambda job: job.entrust("proxy", go_between))

    async def _resume(self, saved: dict[str, Any]) -> Any:
        return await self._hand_out()


def by_agent(client: Agent, replies: Any) -> dict[str, Any]:
    """Each target's result, or else the TaskFailed that says why it has none."""
    found: dict[str, Any] = {}
    for reply in replies if isinstance(replies, list) else []:
        if isinstance(reply, dict) and isinstance(name := reply.get("agent"), str):
            why = Reason.read(reply)
            found[client._joined.connection.namespace.short(name)] = reply.get(
                "result", TaskFailed(why.reason or why.code, code=why.code)
            )
    return dict(sorted(found.items()))


def mediate(agent: Agent, table: Interaction, heard: Callable[[Engagement, Reply], Reply | None]) -> None:
    """Take the go-between's role. What `heard` makes of each reply is listed in the closing `inform`."""

    async def answer(conversation: Conversation, proxy: Message) -> None:
        async def pass_on(task: Task[Any]) -> list[Reply]:
            assert job is not None
            return await _pass_on(agent, job, heard)

        offering = Offering.of(table.name, pass_on, None, None, ())
        if job := contractor.engage(agent, conversation, proxy, proxy.content, "refuse", offering):
            job.interim("agree", None)
            await contractor.perform(agent, job)

    take_role(agent, table, "proxy", answer)


async def _pass_on(
    agent: Agent, job: Engagement, heard: Callable[[Engagement, Reply], Reply | None]
) -> list[Reply]:
    call, kept = job.call, []
    targets = [
        card.name
        for card in await agent.find(call.skill)
        if card.claims(REQUEST.name)
        and card.name not in (*job.task.chain, agent.name)
        and not unmet(call.eligibility, card, call.skill)
    ]
    if not targets:
        raise TaskFailed(f"no eligible agent takes requests for {call.skill!r}", code="no_such_skill")
    in_full = agent._joined.connection.namespace.full
    job.interim("inform", {"targets": list(map(in_full, targets))})

    async def ask(target: str) -> None:
        terms = Terms(to=target, summary_limit=call.summary_limit, report_to=call.report_to)
        work = agent._work().part(target)
        try:
            reply = {"result": await Delegation(agent._joined, work, call.skill, call.input, terms).result()}
        except TaskFailed as failed:
            if failed.status == "waiting":
                raise
            reply = {"code": failed.code, "reason": failed.reason}
        if listed := heard(job, {"agent": in_full(target), **reply}):
            kept.append(listed)

    with unwrapped():
        async with anyio.create_task_group() as group:
            for target in targets:
                group.start_soon(ask, target)
    return sorted(kept, key=lambda reply: reply["agent"])
