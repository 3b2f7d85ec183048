"""An agent's desk while it is on a hub: each message goes to its conversation, or opens one with a handler."""

import itertools
import logging
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anyio.abc import TaskGroup

from bidhall.agents.checkpoints import Checkpoints
from bidhall.agents.connection import Connection
from bidhall.agents.conversation import Conversation, peer_of
from bidhall.agents.user_code import describe
from bidhall.agents.work import Publish, Work
from bidhall.protocols.errors import InputError
from bidhall.protocols.interaction import INITIATOR, PARTICIPANT, Role
from bidhall.protocols.messages import HUB, Message, Performative
from bidhall.protocols.tasks import Reason
from bidhall.protocols.text import cut, printable

log = logging.getLogger("bidhall")

Handler = Callable[[Conversation, Message], Awaitable[None]]
Handlers = Mapping[tuple[Performative, str | None], Handler]

OPEN_CONVERSATIONS = 10_000
UNREAD_MESSAGES = 10_000


@dataclass(frozen=True)
class Setting:
    """What the agents of one federation have in common."""

    seed: int = 0
    checkpoints: Checkpoints = field(default_factory=Checkpoints)


class Desk:
    def __init__(
        self,
        name: str,
        handlers: Handlers,
        connection: Connection,
        tasks: TaskGroup,
        publish_steps: bool,
        setting: Setting,
    ) -> None:
        self.name = name
        self.connection = connection
        self.closed = False
        self._handlers = handlers
        self._tasks = tasks
        self.checkpoints = setting.checkpoints
        self._publish_steps = publish_steps
        self._seed = setting.seed
        self._open: dict[str, Conversation] = {}
        self._numbers = itertools.count(1)

    @cached_property
    def _prefix(self) -> str:
        """Begins the id of every conversation that this agent initiates."""
        return f"{self.connection.new_id()}."

    def publisher(self, run: str | None, task: str | None) -> Publish:
        def publish(kind: str, data: dict[str, Any]) -> None:
            if self._publish_steps:
                self.connection.publish(self.name, kind, run, task, data)

        return publish

    def own_work(self) -> Work:
        """Work that nobody asked for. Each has a key of its own, so that its ties are drawn afresh."""
        return Work(self.name, seed=self._seed, key=f"{self.name}/{next(self._numbers)}")

    def begin(self, protocol: str | None, run: str | None) -> Conversation:
        """Open a conversation as its initiator. It can receive replies before anything is sent."""
        id = f"{self._prefix}{next(self._numbers)}"
        if self.connection.namespace.owner:  # Or a classmate could guess the next id, and take it first.
            id += f".{secrets.token_hex(4)}"
        conversation = self._new(id, protocol, run, INITIATOR)
        self._open[conversation.id] = conversation
        return conversation

    def end(self, conversation: Conversation) -> None:
        """Stop listening. An initiator first cancels whatever it leaves unfinished."""
        if conversation._role == INITIATOR and (unfinished := conversation._peers("cancel")):
            conversation._post("cancel", None, to=unfinished)
        del self._open[conversation.id]
        unread, conversation._inbox = conversation._inbox, deque()
        while unread:
            self.dispatch(unread.popleft())
            if not conversation._table and (reopened := self._open.get(conversation.id)):
                reopened._inbox = unread  # All at once, or a backlog of n messages would cost n² to clear.
                break

    def send_aside(self, to: str, id: str, run: str | None, content: Any) -> None:
        """Add one `inform` to a conversation that has no protocol, and that someone else has opened."""
        self._new(id, None, run, PARTICIPANT)._post("inform", content, to=to)

    def dispatch(self, message: Message) -> None:
        conversation = self._open.get(message.conversation_id or "")
        if conversation is None:
            self._start_handler(message)
        elif len(conversation._inbox) < UNREAD_MESSAGES or message.sender == HUB:
            conversation._arrive(message)
        else:
            full = Reason(code="mailbox_full", reason="too many messages are unread")
            _turn_down(conversation, message, full)

    def lose_session(self) -> None:
        """The hub has forgotten us, so tell each conversation what the hub has told the other side."""
        for conversation in self._open.values():
            for peer in conversation._unfinished():
                content = {
                    "code": "session_lost",
                    "reason": "the hub was out of reach too long",
                    "agent": peer,
                }
                conversation._arrive(
                    Message(performative="failure", sender=HUB, content=content, state="abandoned")
                )

    def _new(self, id: str, protocol: str | None, run: str | None, role: Role) -> Conversation:
        table = self.connection.tables.get(protocol or "")
        return Conversation(
            self.connection, self.name, id=id, protocol=protocol, table=table, run=run, role=role
        )

    def _start_handler(self, message: Message) -> None:
        act, id = message.performative, message.conversation_id or ""
        if message.protocol and id.startswith(self._prefix):
            return  # We began this conversation and have ended it; the message crossed our last word.
        conversation = self._new(id, message.protocol, message.run, PARTICIPANT)
        conversation._arrive(message)
        conversation._inbox.clear()
        handler = self._handlers.get((act, message.protocol)) or self._handlers.get((act, None))
        if handler is None:
            self._answer_unhandled(conversation, message)
        elif self.closed or self._tasks.cancel_scope.cancel_called:
            _turn_down(conversation, message, Reason(code="agent_gone", reason=f"{self.name} is leaving"))
        elif len(self._open) >= OPEN_CONVERSATIONS:
            _turn_down(conversation, message, Reason(code="busy", reason="too many conversations are open"))
        else:
            self._open[id] = conversation
            self._tasks.start_soon(self._handle, handler, conversation, message)

    async def _handle(self, handler: Handler, conversation: Conversation, message: Message) -> None:
        publish = self.publisher(message.run, None)
        work = Work(
            self.name,
            message.run,
            seed=self._seed,
            key=message.id or "",
            publish=publish,
            operator=self.connection.ask,
        )
        state = conversation.state(peer := conversation._peer_in(message))
        try:
            with work.under_way():
                await handler(conversation, message)
            if conversation.state(peer) == state and conversation._owes_a_reply(peer):
                allowed = ", ".join(conversation.allowed(peer))
                raise InputError(f"its handler returned with no legal reply; it may send: {allowed}")
        except Exception as error:
            log.warning("%s failed on a %s: %s", self.name, message.performative, printable(describe(error)))
            _turn_down(conversation, message, Reason(code="handler_failed", reason=describe(error)))
        finally:
            self.end(conversation)

    def _answer_unhandled(self, conversation: Conversation, message: Message) -> None:
        if _is_complaint(message):
            why = Reason.read(message.content)
            if not message.protocol or why.code in ("violation", "unknown_protocol"):
                reason = printable(cut(why.reason, 500))
                log.warning(
                    "%s got a %s from %s: %s", self.name, message.performative, message.sender, reason
                )
        elif message.protocol and message.performative == "cancel":
            conversation._post_reply(message, "inform")  # No handler is at work, so there is nothing to stop.
        elif not (conversation._table and message.state in conversation._table.ends):
            accepted = [f"{act} ({protocol})" if protocol else act for act, protocol in self._handlers]
            listed = ", ".join(accepted) or "nothing"
            asked = (
                f"{message.performative} ({message.protocol})" if message.protocol else message.performative
            )
            reason = f"{self.name} does not handle {asked}; it accepts: {listed}"
            content = {"code": "unhandled_act", "reason": reason, "accepted": accepted}
            conversation._post_reply(message, "not-understood", content)


def _is_complaint(message: Message) -> bool:
    """Complaints are never answered automatically, or two agents could trade them for ever."""
    return message.sender == HUB or message.performative in ("failure", "not-understood", "refuse")


def _turn_down(conversation: Conversation, message: Message, reason: Reason) -> None:
    if _is_complaint(message):
        return
    # Within a protocol only a participant can report failure.
    act: Performative = (
        "not-understood" if conversation._table and conversation._role == INITIATOR else "failure"
    )
    if not conversation._table or peer_of(message) in conversation._peers(act):
        conversation._post_reply(message, act, reason.model_dump(exclude_defaults=True))
