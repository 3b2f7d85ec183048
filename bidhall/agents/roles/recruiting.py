"""FIPA Recruiting: the recruiter finds who can do a task, and they send their results straight to the client."""

from collections.abc import Mapping
from typing import Any

from bidhall.agents.agent import Agent
from bidhall.agents.engagement import Engagement
from bidhall.agents.roles.mediation import Proxying, Reply, by_agent, mediate
from bidhall.agents.terms import Terms
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.tables import RECRUITING
from bidhall.protocols.tasks import Recipient, read_result


async def ask_recruiter(
    agent: Agent,
    skill: str,
    input: Any = None,
    *,
    to: str,
    eligibility: Mapping[str, Any] | None = None,
    budget: Budget | None = None,
    timeout: float | None = None,
) -> dict[str, Any]:
    """Have the recruiter `to` ask every agent with the skill. Returns each one's result, or its TaskFailed."""
    terms = Terms(to=to, timeout=timeout, eligibility=eligibility or {})
    return by_agent(
        agent, await _Recruited(agent._joined, agent._work().within(budget), skill, input, terms).result()
    )


class _Recruited(Proxying):
    table = RECRUITING

    async def _hand_out(self, failure: TaskFailed | None = None, without: str | None = None) -> list[Reply]:
        letterbox = self._desk.begin(None, self._work.run)
        address = Recipient(agent=self._desk.name, conversation_id=letterbox.id)
        self._call = self._call.model_copy(update={"report_to": address})
        in_full = self._desk.connection.namespace.full
        try:
            listed = await super()._hand_out()
            # The hub keeps one order, so every result is here before the recruiter's last word.
            direct = {
                in_full(message.sender or ""): {"result": read_result(message.content)}
                for message in letterbox._inbox
            }
        finally:
            letterbox._inbox.clear()
            self._desk.end(letterbox)
        replies = [reply for reply in listed if isinstance(reply, dict)] if isinstance(listed, list) else []
        return [reply | direct.get(str(reply.get("agent")), {}) for reply in replies]


def act_as_recruiter(agent: Agent) -> None:
    mediate(agent, RECRUITING, _list)


def _list(job: Engagement, reply: Reply) -> Reply:
    """A target that has answered the client directly leaves null as its result here."""
    return reply
