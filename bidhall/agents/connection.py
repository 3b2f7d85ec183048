"""A client's standing connection to a hub. It reconnects by itself, and resumes where it left off."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskStatus
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from bidhall.agents.bell import Bell
from bidhall.agents.link import Dial, Link
from bidhall.agents.namespace import Namespace
from bidhall.agents.outbox import Outbox
from bidhall.agents.redaction import redact
from bidhall.agents.user_code import unwrapped
from bidhall.protocols import frames, limits
from bidhall.protocols.approvals import Approval, Question
from bidhall.protocols.cards import AgentCard
from bidhall.protocols.errors import HubError, InputError
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.messages import HUB, Message
from bidhall.protocols.tables import LIBRARY
from bidhall.protocols.text import printable

log = logging.getLogger("bidhall")

CONFIRM_SECONDS = 0.2
CONFIRM_CHARACTERS = 200_000
"""Deliveries are confirmed together: after this long, or once this much has arrived."""
PATIENCE_SECONDS = 30
"""With no hub for this long, or for the lease if that is longer, open conversations fail."""

A = TypeVar("A")
Tap = Callable[[Message | frames.Publish], None]
"""Is shown what crosses the wire. What is sent has yet to have keys taken out."""


class Connection:
    """`deliver` and `lost` are called by the socket's reader, so they must not wait or run users' code."""

    def __init__(
        self,
        dial: Dial,
        hello: frames.Hello,
        *,
        deliver: Callable[[Message], None],
        lost: Callable[[], None],
        tap: Tap | None = None,
    ) -> None:
        self._dial = dial
        self._hello = hello
        self._deliver = deliver
        self._lost = lost
        self._tap = tap
        self._outbox = Outbox()
        self._numbers = itertools.count(1)
        self._answers: dict[str, frames.HubFrame | None] = {}
        self._session: str | None = None
        self._received = self._confirmed = self._unconfirmed = 0
        self._confirm_now = self._leaving = False
        self._arrival, self._closed = Bell(), anyio.Event()
        self._clock_offset = 0.0
        self._away_since: float | None = None
        self.prefix = ""
        self.tables: dict[str, Interaction] = LIBRARY
        """The protocols that the hub enforces."""
        self.namespace = Namespace()
        self._frame_bytes = limits.FRAME_BYTES

    def now(self) -> float:
        """The hub's time. Deadlines go by it, so this machine's clock may be wrong."""
        return anyio.current_time() + self._clock_offset

    @property
    def is_up(self) -> bool:
        return self._away_since is None

    def new_id(self) -> str:
        return f"{self.prefix}-{next(self._numbers)}"

    async def room(self) -> None:
        """Wait until the outbox has space."""
        while self._outbox.fullness >= 1:
            await self._outbox.changed.wait()

    def send(self, message: Message) -> None:
        outgoing = self.namespace.outward(message) if self.namespace.owner else message
        text = checked(frames.Send(type="send", message=outgoing), self._frame_bytes)
        self._outbox.put(message.id or "", text, session_bound=message.protocol is not None)
        if self._tap:
            self._tap(message)

    def publish(self, agent: str, kind: str, run: str | None, task: str | None, data: dict[str, Any]) -> None:
        """Add a step to the journal. Work never waits for this, so it is dropped if it cannot be sent."""
        id = self.new_id()
        frame = frames.Publish(type="publish", id=id, agent=agent, kind=kind, run=run, task=task, data=data)
        try:
            if self._outbox.fullness >= 4:
                raise InputError("the hub is too far behind")
            outgoing = frame
            if self.namespace.owner:
                outgoing = frame.model_copy(update={"data": self.namespace.step(kind, data)})
            text = checked(outgoing, self._frame_bytes)
        except InputError as error:
            log.warning("%s could not record a %s event: %s", agent, kind, error)
            return
        self._outbox.put(id, text)
        if self._tap:
            self._tap(frame)

    async def search(self, skill: str | None, tag: str | None) -> list[AgentCard]:
        cards: list[AgentCard] = []
        while True:
            after = cards[-1].name if cards else ""
            search = frames.Search(type="search", id=self.new_id(), skill=skill, tag=tag, after=after)
            found = await self._query(search, frames.Found)
            cards += found.cards
            if not found.more:
                return [self.namespace.card(card) for card in cards] if self.namespace.owner else cards

    async def ask(self, question: Question) -> Approval:
        answer = await self._query(frames.Ask(type="ask", id=self.new_id(), question=question), frames.Answer)
        return Approval(**dict(question), id=answer.approval, status=answer.status, note=answer.note)

    async def _query(self, frame: frames.Search | frames.Ask, expected: type[A]) -> A:
        self._outbox.put(frame.id, checked(frame, self._frame_bytes))
        self._answers[frame.id] = None
        try:
            with anyio.move_on_after(self._patience):
                while self._answers[frame.id] is None:
                    await self._outbox.changed.wait()
        finally:
            answer = self._answers.pop(frame.id)
        if not isinstance(answer, expected):
            raise HubError(
                answer.reason if isinstance(answer, frames.Error) else "the hub has stopped answering"
            )
        return answer

    async def flush(self) -> None:
        """Wait until all that has been sent so far is in the journal, unless the hub is out of reach."""
        last = self._outbox.newest
        while last in self._outbox and self._away_since is None:
            await self._outbox.changed.wait()

    async def leave(self) -> None:
        """Send what is owed and say goodbye. The caller sets the time limit."""
        await self.flush()
        self._leaving = True
        self._outbox.has_work.ring()
        if self._away_since is None:
            await self._closed.wait()

    @property
    def _patience(self) -> float:
        return max(self._hello.lease, PATIENCE_SECONDS)

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        """Stay connected until told to leave. Only the first failure to connect is an error."""
        try:
            await self._stay_connected(task_status)
        finally:
            if self._outbox.is_slowed:
                name, unsent = self._hello.cards[0].name, len(self._outbox)
                log.warning("%s left while the hub was holding it back, with %d frames unsent", name, unsent)
            self._away_since = anyio.current_time()
            self._outbox.changed.ring()
            self._closed.set()

    async def _stay_connected(self, task_status: TaskStatus[None]) -> None:
        pause = 0.0
        while not self._leaving:
            try:
                async with self._dial() as link:
                    first = not self.prefix
                    await self._greet(link)
                    pause = 0.0
                    if first:
                        task_status.started()
                    await self._converse(link)
            except OSError as error:
                if "ping timeout" in str(error):
                    log.warning(
                        "pings went unanswered: the hub hangs, or an async skill blocks and should be a plain `def`"
                    )
                if not self.prefix and "CERTIFICATE_VERIFY_FAILED" in str(error):
                    cure = "use the name that it is made out to and, if it is self-signed, set SSL_CERT_FILE"
                    raise HubError(f"the hub's certificate is not trusted ({error}); {cure}") from None
                if not self.prefix:
                    raise HubError(
                        f"cannot reach the hub ({error}); check its address, or start it with `bidhall hub`"
                    ) from None
            if not self._leaving:
                self._note_absence()
                await anyio.sleep(pause)
                pause = min(2 * pause + 0.05, 1)

    def _note_absence(self) -> None:
        if self._away_since is None:
            log.warning("%s lost the hub, and keeps trying to reach it", self._hello.cards[0].name)
            self._away_since = anyio.current_time()
            self._outbox.changed.ring()
        elif anyio.current_time() - self._away_since > self._patience:
            self._forget_session()

    def _forget_session(self) -> None:
        self._session, self._received = None, 0
        self._outbox.forget_session()
        self._lost()

    async def _greet(self, link: Link) -> None:
        hello = self._hello.model_copy(update={"session": self._session, "received": self._received})
        await link.send(frames.encode(hello))
        with anyio.fail_after(limits.HELLO_SECONDS):
            answer, *rest = _parse(await link.recv())
        if isinstance(answer, frames.Error) and answer.code in ("name_taken", "rate_limited") and self.prefix:
            raise ConnectionError(answer.reason)  # The hub may still be holding our own broken socket.
        if not isinstance(answer, frames.Welcome):
            raise HubError(
                f"the hub said no: {answer.reason if isinstance(answer, frames.Error) else answer}"
            )
        if self._session and not answer.resumed:
            self._forget_session()
        if self._away_since is not None:
            log.info("%s is back on the hub", self._hello.cards[0].name)
        self._session, self.prefix = answer.session, self.prefix or answer.prefix
        self.tables = LIBRARY | {own.name: own.table() for own in answer.protocols}
        self.namespace = Namespace(answer.namespace, {card.name for card in self._hello.cards})
        self._frame_bytes = answer.frame_bytes
        self._clock_offset = answer.time - anyio.current_time()
        self._away_since, self._confirmed = None, self._received
        self._outbox.rewind()
        self._take(rest)

    async def _converse(self, link: Link) -> None:
        with unwrapped():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._write, link)
                tasks.start_soon(self._confirm)
                if self.namespace.owner:
                    tasks.start_soon(self._outbox.keep_resending)
                while True:
                    self._take(_parse(text := await link.recv()))
                    self._unconfirmed += len(text)
                    if self._unconfirmed > CONFIRM_CHARACTERS:
                        self._confirm_soon()

    def _take(self, batch: Sequence[frames.HubFrame]) -> None:
        for frame in batch:
            match frame:
                case frames.Deliver() if frame.seq > self._received:
                    self._received = frame.seq
                    self._arrival.ring()
                    self._arrive(frame.message)
                case frames.Ack():
                    self._outbox.answered(*frame.ids)
                case frames.Error(code="unauthorized"):
                    raise HubError(f"the hub said no: {frame.reason}")
                case frames.Error(code="rate_limited", id=str(id)):
                    if not self._outbox.is_slowed:
                        log.warning("the hub is holding %s back: %s", self._hello.cards[0].name, frame.reason)
                    self._outbox.hold_back(id, frame.retry_after or 0)
                case frames.Found() | frames.Answer() | frames.Error():
                    if frame.id in self._answers:
                        self._answers[frame.id or ""] = frame
                    elif isinstance(frame, frames.Error):
                        self._refused(frame)
                    self._outbox.answered(frame.id or "")

    def _arrive(self, message: Message) -> None:
        if self.namespace.owner:
            message = self.namespace.inward(message)
        if self._tap:
            self._tap(message)
        self._deliver(message)

    def _refused(self, error: frames.Error) -> None:
        """A message that was refused comes back to its conversation, as one that could not be delivered does."""
        log.warning("the hub refused a frame: %s", printable(error.reason))
        text = self._outbox.get(error.id)
        if text and isinstance(frame := frames.CLIENT_FRAME.validate_json(text), frames.Send):
            for notice in _notices(frame.message, error):
                self._deliver(notice)

    async def _confirm(self) -> None:
        while True:
            while self._received == self._confirmed:
                await self._arrival.wait()
            await anyio.sleep(CONFIRM_SECONDS)
            self._confirm_soon()

    def _confirm_soon(self) -> None:
        self._confirm_now, self._unconfirmed = True, 0
        self._outbox.has_work.ring()

    async def _write(self, link: Link) -> None:
        while True:
            while not (self._outbox.can_send or self._confirm_now or self._leaving):
                await self._outbox.has_work.wait()
            confirmation = None
            if (self._confirm_now or self._leaving) and self._confirmed != self._received:
                self._confirmed = self._received
                confirmation = frames.encode(frames.Received(type="received", seq=self._received))
            self._confirm_now = False
            if self._outbox.can_send:
                await link.send(self._outbox.take(confirmation))
            elif confirmation:
                await link.send(confirmation)
            elif self._leaving:
                await link.send(frames.encode(frames.Bye(type="bye")))
                return


def _parse(text: str | bytes) -> list[frames.HubFrame]:
    try:
        return frames.hub_frames(text)
    except ValueError:
        raise HubError(f"that address does not speak {frames.SUBPROTOCOL}") from None


def _notices(message: Message, error: frames.Error) -> Iterator[Message]:
    for receiver in message.receivers:
        yield Message(
            performative="failure",
            sender=HUB,
            receivers=(message.sender or "",),
            content={"code": error.code, "reason": error.reason, "agent": receiver},
            protocol=message.protocol,
            conversation_id=message.conversation_id,
            in_reply_to=message.reply_with or message.id,
            state=message.protocol and "abandoned",
        )


def checked(frame: BaseModel, most_bytes: int = limits.FRAME_BYTES) -> str:
    """Encode a frame, raising here what the hub would otherwise refuse later."""
    try:
        text = redact(frames.encode(frame))
    except (PydanticSerializationError, TypeError) as error:
        raise InputError(f"the content must be something that JSON can carry: {error}") from None
    frames.check_limits(text)
    if len(text) * 4 > most_bytes and len(text.encode()) > most_bytes:
        raise frames.FrameError("too_large", f"on this hub a student's message may hold {most_bytes} bytes")
    return text
