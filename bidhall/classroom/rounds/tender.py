"""One task's Contract Net conversation, with bidders who may be slow, careless or out to cheat."""

from collections import Counter
from contextlib import suppress
from typing import Any

import anyio

from bidhall.agents.conversation import Conversation, peer_of
from bidhall.classroom.rounds.market import checked_bid
from bidhall.protocols.errors import HubError, InputError
from bidhall.protocols.messages import HUB, Message
from bidhall.protocols.tasks import Bid, Call, Reason

MOST_MISSES = 3
"""An agent that has missed this many calls in a row is still called, but not waited for until it answers one."""
GLANCE_SECONDS = 0.1


class SessionLost(HubError):
    """The hub has forgotten the conversation, through no fault of any student's."""


class Tender:
    """`misses` is shared by all the tenders of a round."""

    def __init__(self, conversation: Conversation, call: Call, misses: Counter[str]) -> None:
        self.conversation = conversation
        self.bad_bidders: dict[str, str] = {}
        """With what was wrong with each one's bid."""
        self.busy: set[str] = set()
        self._call = call.model_dump(mode="json", exclude_defaults=True)
        self._misses = misses
        self._bids: list[Bid] = []
        self._unheard: set[str] = set()
        self._is_open = True

    @property
    def bids(self) -> list[Bid]:
        """Those that still stand."""
        return [bid for bid in self._bids if self.conversation.state(bid.bidder) == "proposed"]

    async def call_for_bids(self, agents: list[str], seconds: float) -> None:
        """The hub answers for anyone who misses the deadline or leaves."""
        await self.conversation.send("cfp", self._call, to=agents, reply_within=seconds)
        self._unheard = set(agents)
        while any(self._misses[agent] < MOST_MISSES or not self._bids for agent in self._unheard):
            with anyio.move_on_after(GLANCE_SECONDS):  # Other tenders add to the misses meanwhile.
                await self._receive()
        self._is_open = False

    async def award(self, agent: str, seconds: float) -> Message:
        """Hand the task over, and wait for the last word on it, be that the agent's or the hub's."""
        await self.conversation.send("accept-proposal", self._call, to=agent, reply_within=seconds)
        while True:
            message = await self._receive()
            if peer_of(message) == agent and message.state != "awarded":
                return message

    async def catch_up(self) -> None:
        """Read what came while the task waited, or a lost session would look like a lack of bids."""
        while self.conversation._inbox:
            await self._receive()

    async def close(self) -> None:
        if losers := [bid.bidder for bid in self.bids]:
            await self.conversation.send("reject-proposal", {"code": "not_chosen"}, to=losers)

    async def hear_stragglers(self) -> None:
        """Those who were not waited for can still show that they are back."""
        with suppress(SessionLost):
            while self._unheard:
                await self._receive()

    async def _receive(self) -> Message:
        message = await self.conversation.receive()
        if message.sender == HUB and (why := Reason.read(message.content)).code == "session_lost":
            raise SessionLost(why.reason)
        if (peer := peer_of(message)) in self._unheard:
            self._unheard.remove(peer)
            self._misses[peer] = self._misses[peer] + 1 if is_overdue(message) else 0
            if message.performative == "propose":
                self._take_bid(message.content, peer)
            elif Reason.read(message.content).code == "busy":
                self.busy.add(peer)
        return message

    def _take_bid(self, content: Any, agent: str) -> None:
        try:
            if self._is_open:
                self._bids.append(checked_bid(content, agent))
                return
            why = {
                "code": "late",
                "reason": "bidding did not wait for you, since you had missed several calls",
            }
        except InputError as error:
            self.bad_bidders[agent] = str(error)
            why = {"code": "bad_bid", "reason": str(error)}
        if self.conversation.state(agent) == "proposed":
            self.conversation._post("reject-proposal", why, to=agent)


def is_overdue(message: Message) -> bool:
    """An agent that is written with bidhall gives up by itself, just before the hub would say so."""
    if message.performative not in ("failure", "refuse"):
        return False
    return Reason.read(message.content).code in ("deadline", "time_budget")
