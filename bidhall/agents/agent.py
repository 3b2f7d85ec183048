"""An agent: a card, some skills, and a place on a hub."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Never, TypeVar

import anyio
from pydantic import ValidationError

from bidhall.agents import contractor
from bidhall.agents.brains.brain import Brain
from bidhall.agents.brains.specs import load_brain
from bidhall.agents.conversation import Conversation
from bidhall.agents.delegation import Delegation
from bidhall.agents.desk import Desk, Handler
from bidhall.agents.policies import Policy, cheapest
from bidhall.agents.skills import Offering, Perform, Quote
from bidhall.agents.terms import Revise, Terms, check_options
from bidhall.agents.work import Work, current_work
from bidhall.protocols import limits
from bidhall.protocols.budget import Budget
from bidhall.protocols.cards import AgentCard
from bidhall.protocols.errors import HubError, InputError
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.messages import PERFORMATIVES, Performative
from bidhall.protocols.tables import CONTRACT_NET, ITERATED_CONTRACT_NET, REQUEST
from bidhall.protocols.text import explain

P = TypeVar("P", bound=Perform)
H = TypeVar("H", bound=Handler)

CONTRACTOR_LEASE = 5.0
REQUESTER_LEASE = 120.0
"""Default leases. Others wait on a contractor, so it is given up sooner than an agent that only asks."""


class Agent:
    """An agent works on up to `capacity` tasks at once and refuses more.

    If its connection drops it has `lease` seconds to return before the hub gives up its conversations.
    With `publish_steps=False` only its messages reach the hub's journal. `attributes` go on its card, where a
    task's eligibility and bid specification find them.
    """

    def __init__(
        self,
        name: str,
        description: str = "",
        *,
        brain: Brain | str = "rules",
        capacity: int = 100,
        lease: float | None = None,
        publish_steps: bool = True,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            self._card = AgentCard(name=name, description=description, attributes=dict(attributes or {}))
        except ValidationError as error:
            raise InputError(f"bad agent {name!r}: {explain(error)}") from None
        if lease is not None and not 0 < lease <= limits.LEASE_SECONDS:
            raise InputError(f"a lease must be above 0 and at most {limits.LEASE_SECONDS} seconds")
        if capacity < 1:
            raise InputError(f"an agent's capacity must be at least 1; it is {capacity}")
        self.name = name
        self.brain = load_brain(brain)
        self._capacity = capacity
        self._chosen_lease = lease
        self._publish_steps = publish_steps
        self._skills: dict[str, Offering] = {}
        self._handlers: dict[tuple[Performative, str | None], Handler] = {}
        self._load = 0
        self._at_work: dict[tuple[str | None, str], anyio.Event] = {}
        self._desk: Desk | None = None

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    @property
    def card(self) -> AgentCard:
        skills = tuple(offering.card for offering in self._skills.values())
        protocols = tuple(sorted({protocol for _, protocol in self._handlers if protocol}))
        return self._card.model_copy(update={"skills": skills, "protocols": protocols})

    def skill(
        self, id: str, *, bid: Quote | None = None, description: str | None = None, tags: Iterable[str] = ()
    ) -> Callable[[P], P]:
        """Offer the decorated function as a skill. What it returns is the result; what it raises, a failure.

        `bid` judges each call and returns a Bid, or None to refuse. Without it the agent bids a price of 1.
        A plain `bid` function must be quick; make it async if it has to wait for something.
        """
        if not isinstance(id, str):
            raise InputError('a skill needs an id, as in @agent.skill("count-words")')

        def register(function: P) -> P:
            if self._desk is not None:
                raise InputError(f"{self.name} has published its card; add skills before it joins a hub")
            if id in self._skills:
                raise InputError(f"{self.name} already has a skill {id!r}")
            offering = Offering.of(id, function, bid, description, tags)
            if not offering.card.description:
                card = offering.card.model_copy(update={"description": self._card.description})
                offering = replace(offering, card=card)
            self._skills[id] = offering
            for table in (CONTRACT_NET, ITERATED_CONTRACT_NET):
                self._handlers.setdefault(("cfp", table.name), partial(contractor.answer_cfp, self))
            self._handlers.setdefault(("request", REQUEST.name), partial(contractor.answer_request, self))
            return function

        return register

    def on(self, *performatives: Performative, protocol: Interaction | str | None = None) -> Callable[[H], H]:
        """Call the decorated `async def handler(conversation, message)` for each message with these acts.

        While a handler runs, later messages of its conversation go to `conversation.receive()`.
        """
        if not performatives or any(act not in PERFORMATIVES for act in performatives):
            raise InputError(f"@agent.on takes one or more of: {', '.join(PERFORMATIVES)}")

        def register(handler: H) -> H:
            is_async = inspect.iscoroutinefunction(handler)
            if not is_async:
                raise InputError("a message handler must be an async function")
            self._handlers.update({(act, _name(protocol)): handler for act in performatives})
            return handler

        return register

    async def find(self, skill: str | None = None, *, tag: str | None = None) -> list[AgentCard]:
        """The cards of the agents now on the hub that have this skill and tag."""
        return await self._joined.connection.search(skill, tag)

    async def delegate(
        self,
        skill: str,
        input: Any = None,
        *,
        policy: Policy = cheapest,
        to: str | None = None,
        budget: Budget | None = None,
        bid_seconds: float | None = None,
        timeout: float | None = None,
        summary_limit: int | None = None,
        eligibility: Mapping[str, Any] | None = None,
        bid_fields: Iterable[str] = (),
        on_report: Callable[[Any], object] | None = None,
        revise: Revise | None = None,
        **unknown: Never,
    ) -> Any:
        """Put a task out to tender, or request it of the agent `to`. Returns the result or raises TaskFailed.

        A winner that fails, leaves, or takes more than `timeout` seconds loses the task to the next bid.
        With `revise` the tender is iterated: given each round's bids, it returns new terms, or None to award.
        """
        check_options({"budget": budget, **unknown})
        terms = Terms(
            policy=policy,
            to=to,
            bid_seconds=bid_seconds,
            timeout=timeout,
            summary_limit=summary_limit,
            eligibility=eligibility or {},
            bid_fields=(bid_fields,) if isinstance(bid_fields, str) else tuple(bid_fields),
            on_report=on_report,
            revise=revise,
        )
        return await Delegation(self._joined, self._work().within(budget), skill, input, terms).result()

    @asynccontextmanager
    async def conversation(self, protocol: Interaction | str | None = None) -> AsyncIterator[Conversation]:
        """Open a conversation, held to `protocol` if one is named. Leaving cancels what is unfinished."""
        desk = self._joined
        conversation = desk.begin(_name(protocol), current_work().run)
        try:
            yield conversation
        finally:
            desk.end(conversation)

    def _work(self) -> Work:
        """The work under way or, outside any, a piece of this agent's own."""
        work = current_work(self._joined.own_work)
        return work if work.task else replace(work, publish=self._joined.publisher(work.run, None))

    @property
    def _joined(self) -> Desk:
        if self._desk is None:
            raise HubError(f"{self.name} is not on a hub; use it inside `async with Federation(...)`")
        return self._desk

    @property
    def _lease(self) -> float:
        return self._chosen_lease or (CONTRACTOR_LEASE if self._skills else REQUESTER_LEASE)


def _name(protocol: Interaction | str | None) -> str | None:
    return protocol.name if isinstance(protocol, Interaction) else protocol
