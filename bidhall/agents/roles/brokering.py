"""FIPA Brokering: the broker finds who can do a task, asks them all, and relays each reply."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bidhall.agents.agent import Agent
from bidhall.agents.engagement import Engagement
from bidhall.agents.roles.mediation import Proxying, Reply, by_agent, mediate
from bidhall.agents.terms import Terms
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.tables import BROKERING


async def ask_broker(
    agent: Agent,
    skill: str,
    input: Any = None,
    *,
    to: str,
    eligibility: Mapping[str, Any] | None = None,
    budget: Budget | None = None,
    timeout: float | None = None,
) -> dict[str, Any]:
    """Have the broker `to` ask every agent with the skill. Returns each one's result, or its TaskFailed."""
    terms = Terms(to=to, timeout=timeout, eligibility=eligibility or {})
    return by_agent(
        agent, await _Brokered(agent._joined, agent._work().within(budget), skill, input, terms).result()
    )


class _Brokered(Proxying):
    table = BROKERING

    async def _hand_out(self, failure: TaskFailed | None = None, without: str | None = None) -> list[Reply]:
        relayed: list[Reply] = []
        self._terms = replace(self._terms, on_report=relayed.append)
        await super()._hand_out()
        return relayed


def act_as_broker(agent: Agent) -> None:
    mediate(agent, BROKERING, _relay)


def _relay(job: Engagement, reply: Reply) -> None:
    job.interim("inform-ref", reply)
