"""The side of a hub that faces its own clients. What they do is written to the log, and takes effect from there."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bidhall.protocols import frames
from bidhall.protocols.frames import FrameError
from bidhall.protocols.messages import HUB
from bidhall.registry.cluster.docket import Docket
from bidhall.registry.cluster.homes import HomeMonitor
from bidhall.registry.cluster.pen import Pen
from bidhall.registry.cluster.records import Away, Confirmed, Entry, Heard, Joined, Left, Moved
from bidhall.registry.cluster.replica import Drafter, Judge, SharedDirectory
from bidhall.registry.directory import Session
from bidhall.registry.effects import Effects
from bidhall.registry.hub import Hub

ENTRY_BYTES = 1_000_000
"""The cards of one hello are one value in the store, which by default takes no more."""


@dataclass
class _Greeting:
    hello: frames.Hello
    following: list[frames.ClientFrame] = field(default_factory=list)
    """What came in one batch with the hello."""


class ClusterHub(Hub):
    directory: SharedDirectory
    monitor: HomeMonitor
    recorder: Drafter

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(**options)
        self.name = name
        self.pen, self.docket = Pen(name), Docket(name)
        self.directory, self.recorder = SharedDirectory(), Drafter(self.recorder.run)
        self.monitor = HomeMonitor(self.monitor.tables, self.docket)
        self.router = Judge(self.directory, self.monitor, self.recorder, name)
        self.position = 0
        """How far this hub has read."""
        self.greetings: dict[int, _Greeting] = {}
        self.leaving: set[Session] = set()
        self._conversations = itertools.count(1)

    def handle(self, connection: int, text: str, now: float) -> Effects:
        effects = super().handle(connection, text, now)
        while effects.acks:
            self.pen.then(partial(self._acknowledge, *effects.acks.pop()))
        return effects

    def has_said_hello(self, connection: int) -> bool:
        return connection in self.greetings or super().has_said_hello(connection)

    def _acknowledge(self, connection: int, ids: list[str]) -> None:
        self.recorder.effects.acks.append((connection, ids))

    def disconnect(self, connection: int, now: float) -> Effects:
        self.greetings.pop(connection, None)
        if self.rules:
            self.rules.forget(connection)
        if session := self.connections.pop(connection, None):
            session.connection = None
            self._miss(session)
        return self.recorder.take()

    def _miss(self, session: Session) -> None:
        """The lease begins only when this is read back, so none runs out because NATS is down."""
        if session.lease:
            self.pen.write(Away(type="away", session=session.id))
        else:
            self._depart(session, "lost its connection")

    def _dispatch(self, connection: int, frame: frames.ClientFrame) -> str | None:
        if greeting := self.greetings.get(connection):
            greeting.following.append(frame)
        elif self.connections.get(connection) not in self.leaving:
            return super()._dispatch(connection, frame)
        return None

    def _take(self, session: Session, agent: str, frame: frames.Send | frames.Publish) -> None:
        home = None
        if isinstance(frame, frames.Send):
            if frame.message.conversation_id is None:
                vars(frame.message)["conversation_id"] = f"{HUB}-{self.name}-c{next(self._conversations)}"
            home = self.monitor.home_of(frame.message.conversation_id or "")
        self.pen.write(
            Heard(type="heard", session=session.id, agent=agent, frame=frame, home=home, seen=self.position)
        )

    def _confirm(self, session: Session, seq: int) -> None:
        before = session.mailbox.confirmed
        super()._confirm(session, seq)
        if session.mailbox.confirmed > before:
            self.pen.write(Confirmed(type="confirmed", session=session.id, seq=session.mailbox.confirmed))

    def _depart(self, session: Session, how: str) -> None:
        self.directory.lease_ends.pop(session, None)
        if session not in self.leaving:
            self.leaving.add(session)
            self.pen.write(Left(type="left", session=session.id, how=how))

    def _greet(self, connection: int, hello: frames.Hello) -> None:
        """First catch up with the log: the client may have been on another hub a moment ago."""
        self.greetings[connection] = _Greeting(hello)
        self._next_step(connection, self._claim)

    def _next_step(self, connection: int, step: Callable[[int], None]) -> None:
        def take_step() -> None:
            try:
                step(connection)
            except FrameError as error:
                del self.greetings[connection]
                self._refuse(connection, error)

        self.pen.then(take_step)

    def _claim(self, connection: int) -> None:
        if connection not in self.greetings:
            return
        session = self._admit(self.greetings[connection].hello)
        resumed = session.id in self.directory.sessions
        self.pen.write(Moved(type="moved", session=session.id) if resumed else self._joined(session))
        self._next_step(connection, partial(self._welcome, id=session.id, resumed=resumed))

    def _joined(self, session: Session) -> Joined:
        entry = Entry(
            id=session.id,
            prefix=session.prefix,
            cards=list(session.cards.values()),
            features=session.features,
            lease=session.lease,
            registrar=self.name,
            holder=self.name,
        )
        if len(entry.model_dump_json(exclude_defaults=True).encode()) > ENTRY_BYTES:
            raise FrameError("too_large", f"the cards of one hello may hold {ENTRY_BYTES} bytes")
        holders = {holder.id for name in session.cards if (holder := self.directory.agents.get(name))}
        return Joined(type="joined", entry=entry, replaces=list(holders))

    def _welcome(self, connection: int, id: str, resumed: bool) -> None:
        session = self.directory.sessions.get(id)
        if session is None:  # Another hub was just before us in the log, so the hello is judged again.
            self._claim(connection)
        elif greeting := self.greetings.pop(connection, None):
            self._seat(connection, session, greeting.hello.received, resumed=resumed)
            if greeting.following:
                batch = ",".join(map(frames.encode, greeting.following))
                self.recorder.effects = self.handle(connection, f"[{batch}]", self.recorder.now)
        else:
            self._miss(session)
