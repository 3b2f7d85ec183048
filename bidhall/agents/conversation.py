"""One agent's side of one conversation, message by message."""

from collections import deque
from datetime import UTC, datetime
from typing import Any, cast

import anyio
from pydantic import ValidationError

from bidhall.agents.bell import Bell
from bidhall.agents.connection import Connection
from bidhall.protocols.errors import InputError
from bidhall.protocols.interaction import CANCELLING, INITIATOR, PARTICIPANT, START, Interaction, Role
from bidhall.protocols.json_forms import is_array, json_form
from bidhall.protocols.messages import HUB, Message, Performative
from bidhall.protocols.tasks import Reason
from bidhall.protocols.text import explain


class Conversation:
    """Get one from `agent.conversation()`, or as the first argument of an `@agent.on` handler."""

    def __init__(
        self,
        connection: Connection,
        agent: str,
        *,
        id: str,
        protocol: str | None,
        table: Interaction | None,
        run: str | None,
        role: Role,
    ) -> None:
        self.id = id
        self.protocol = protocol
        self._connection = connection
        self._agent = agent
        self._table = table
        self._run = run
        self._role = role
        self._states: dict[str, str] = {}
        self._last_sent: dict[str, str | None] = {}
        self._spelt_out: dict[str, str] = {}
        """Agents of our own namespace that were addressed in full. Their answers come under that name."""
        self._inbox: deque[Message] = deque()
        self._arrival = Bell()

    async def send(
        self,
        performative: Performative,
        content: Any = None,
        *,
        to: str | list[str] | tuple[str, ...],
        reply_within: float | None = None,
        **parameters: Any,
    ) -> Message:
        """Send to one agent or several. Other FIPA parameters, such as `ontology`, go by keyword.

        If the hub cannot deliver it, or its protocol forbids it, `receive` gives the hub's answer.
        """
        await self._connection.room()
        return self._post(performative, content, to=to, reply_within=reply_within, **parameters)

    async def reply(
        self, message: Message, performative: Performative, content: Any = None, **parameters: Any
    ) -> Message:
        """Answer a message, quoting its label and keeping its language and ontology."""
        await self._connection.room()
        return self._post_reply(message, performative, content, **parameters)

    async def receive(self, timeout: float | None = None) -> Message:
        """The next message of this conversation. Raises TimeoutError after `timeout` seconds."""
        if timeout is not None:
            with anyio.fail_after(timeout):
                return await self.receive()
        await self._news()
        return self._inbox.popleft()

    def state(self, peer: str) -> str:
        """The protocol's state with one peer, counting messages that have arrived but are not yet read."""
        return self._states.get(peer, START)

    def allowed(self, peer: str) -> list[str]:
        """The performatives that the protocol now lets this agent send to that peer."""
        if self._table is None:
            raise InputError("a conversation with no known protocol has no rules to consult")
        return list(self._table.allowed(self.state(peer), self._role))

    async def _news(self) -> None:
        """Wait until there is a message to read, and leave it unread."""
        while not self._inbox:
            await self._arrival.wait()

    def _post(
        self,
        performative: Performative,
        content: Any,
        *,
        to: str | list[str] | tuple[str, ...],
        reply_within: float | None = None,
        **parameters: Any,
    ) -> Message:
        """Send without waiting, so that a last word goes out even from a task that is being cancelled."""
        if unknown := parameters.keys() - _PARAMETERS:
            raise InputError(f"a message has no parameter {min(unknown)!r} that can be set")
        if not to:
            raise InputError("a message needs at least one receiver")
        if reply_within is not None:
            check_seconds("reply_within", reply_within)
            parameters["reply_by"] = datetime.fromtimestamp(self._connection.now() + reply_within, UTC)
        if is_array(content):
            content = json_form(
                content
            )  # Pydantic compares a field with its default, which an array refuses.
        try:
            message = Message(
                performative=performative,
                sender=self._agent,
                receivers=(to,) if isinstance(to, str) else tuple(to),
                content=content,
                protocol=self.protocol,
                conversation_id=self.id,
                id=self._connection.new_id(),
                run=self._run,
                **parameters,
            )
        except ValidationError as error:
            raise InputError(f"bad message: {explain(error)}") from None
        self._connection.send(message)
        namespace = self._connection.namespace
        for peer in message.receivers:
            if namespace.owner and (short := namespace.short(peer)) != peer:
                self._spelt_out[short] = peer
            self._last_sent[peer] = message.reply_with or message.id
            self._advance(peer, self._role, performative)
        return message

    def _post_reply(
        self, message: Message, performative: Performative, content: Any = None, **parameters: Any
    ) -> Message:
        # Within a protocol the hub lets replies go only to the other party.
        to = message.reply_to if message.reply_to and not self.protocol else self._peer_in(message)
        quoted: dict[str, Any] = {"in_reply_to": message.reply_with or message.id}
        kept: dict[str, Any] = {"language": message.language, "ontology": message.ontology}
        return self._post(performative, content, to=to, **(quoted | kept | parameters))

    def _advance(self, peer: str, role: Role, act: Performative) -> None:
        if self._table and (state := self._table.next(self.state(peer), role, act)):
            self._states[peer] = state

    def _peer_in(self, message: Message) -> str:
        """A participant has one peer, whoever a notice is about."""
        peer = peer_of(message)
        return next(iter(self._states), peer) if self._role == PARTICIPANT else peer

    def _arrive(self, message: Message) -> None:
        if self._spelt_out and (full := self._spelt_out.get(peer_of(message))):
            about = (
                {"content": message.content | {"agent": full}} if message.sender == HUB else {"sender": full}
            )
            message = message.model_copy(update=about)
        peer = self._peer_in(message)
        # The hub's stamp knows nothing of what we have sent since, unless it is an end, which is final.
        first_word = message.sender != HUB and peer not in self._states
        if message.state and (first_word or (self._table and message.state in self._table.ends)):
            self._states[peer] = message.state
        elif message.sender != HUB:
            self._advance(peer, PARTICIPANT if self._role == INITIATOR else INITIATOR, message.performative)
        elif state := self._correction(message, peer):
            self._states[peer] = state
        self._inbox.append(message)
        self._arrival.ring()

    def _correction(self, notice: Message, peer: str) -> str | None:
        """The state that a notice shows a thread to be in, unless what we have sent since has moved it on."""
        if notice.in_reply_to is None:  # A deadline has passed, and the table goes on from there.
            return None if self.state(peer) == CANCELLING or self._is_over(peer) else notice.state
        if notice.in_reply_to == self._last_sent.get(peer) and peer in self._states:  # It was turned back.
            return cast(str | None, notice.content.get("state"))
        return None

    def _owes_a_reply(self, peer: str) -> bool:
        """Whether only this side can move the thread on. A deadline that merely ends it does not count."""
        table, state = self._table, self.state(peer)
        if table is None:
            return False
        movers = {
            by
            for at, by, act, to in table.rows
            if at == state and (act != "deadline" or to not in table.ends)
        }
        return movers == {self._role}

    def _is_over(self, peer: str) -> bool:
        return self._table is not None and self.state(peer) in self._table.ends

    def _unfinished(self) -> list[str]:
        table = self._table
        return [peer for peer, state in self._states.items() if table and state not in table.ends]

    def _peers(self, act: Performative) -> list[str]:
        """The peers to whom this act may now be sent."""
        table = self._table
        return [peer for peer, state in self._states.items() if table and table.next(state, self._role, act)]


_PARAMETERS = {"reply_to", "language", "encoding", "ontology", "reply_with", "in_reply_to", "reply_by"}


def check_seconds(name: str, seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < 1e9:
        raise InputError(f"{name} must be a finite number of seconds, zero or more, or None; it is {seconds}")


def peer_of(message: Message) -> str:
    """Whom a received message is from or, if it is a notice from the hub, about."""
    return (Reason.read(message.content).agent if message.sender == HUB else message.sender) or HUB
