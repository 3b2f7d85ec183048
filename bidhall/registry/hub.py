"""The hub's core: frames and the time go in, effects come out. It is synchronous and does no I/O."""

import math
from collections.abc import Callable, Collection, Mapping

from pydantic import BaseModel

from bidhall.protocols import frames, limits
from bidhall.protocols.approvals import Approval
from bidhall.protocols.definitions import Definition
from bidhall.protocols.events import HUB_KINDS
from bidhall.protocols.frames import FrameError
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.messages import HUB
from bidhall.protocols.monitor import Monitor
from bidhall.protocols.namespaces import INSTRUCTOR
from bidhall.protocols.tables import LIBRARY
from bidhall.registry.admission import new_session
from bidhall.registry.class_rules import ClassRules, Counted
from bidhall.registry.departures import announce
from bidhall.registry.directory import Directory, Session
from bidhall.registry.effects import Effects, Recorder
from bidhall.registry.router import Router


class Hub:
    """Connections are numbers chosen by the caller. `new_secret` makes session ids; `admits` checks tokens.

    A hub with a roster has `rules`, which check tokens in its place.
    """

    def __init__(
        self,
        *,
        run: str,
        new_secret: Callable[[], str],
        admits: Callable[[str | None], bool] = lambda token: True,
        tables: Mapping[str, Interaction] = LIBRARY,
        rules: ClassRules | None = None,
    ) -> None:
        self.rules = rules
        self.directory = Directory()
        self.monitor = Monitor(tables)
        self.recorder = Recorder(run)
        self.router = Router(self.directory, self.monitor, self.recorder)
        self.connections: dict[int, Session] = {}
        self._new_secret = new_secret
        self._admits = admits
        self._own_protocols = [Definition.of(table) for name, table in tables.items() if name not in LIBRARY]

    def handle(self, connection: int, text: str, now: float) -> Effects:
        """Take one websocket frame."""
        self._pass_deadlines(now)
        taken: list[str] = []
        try:
            values = frames.split(text)
        except FrameError as error:
            values = []
            self._refuse(connection, error)
        if self.rules and (session := self.connections.get(connection)):
            self.rules.count_reading(session, len(text), len(values), now)
        for value in values:
            if connection in self.recorder.effects.closes:
                break
            session = self.connections.get(connection)
            try:
                id = self._dispatch(connection, frames.client_frame(value))
                if id and session and "ack" in session.features:
                    taken.append(id)
            except FrameError as error:
                self._refuse(connection, error)
            if session and session.connection is not None and session.mailbox.overflows:
                self._depart(session, "stopped reading its mail")
        if taken:
            self.recorder.effects.acks.append((connection, taken))
        return self.recorder.take()

    def answer(self, connection: int, ask: frames.Ask, approval: Approval, *, is_new: bool) -> Effects:
        """Tell an agent where its question stands in the operator's queue."""
        if is_new or approval.status != "pending":
            data = {"approval": approval.model_dump(mode="json")}
            self.recorder.record("approval", approval.agent, data, approval.run, approval.task)
        answer = frames.Answer(
            type="answer", id=ask.id, approval=approval.id, status=approval.status, note=approval.note
        )
        self._send(connection, answer)
        return self.recorder.take()

    def disconnect(self, connection: int, now: float) -> Effects:
        """A socket has closed. Its cards stop matching at once, and its lease begins to run out."""
        if self.rules:
            self.rules.forget(connection)
        if session := self.connections.pop(connection, None):
            session.connection = None
            self.directory.lease_ends[session] = now + session.lease
        return self.tick(now)

    def tick(self, now: float) -> Effects:
        """Let time pass. There is nothing to do before `next_due`."""
        self._pass_deadlines(now)
        for session in [session for session, end in self.directory.lease_ends.items() if end <= now]:
            self._depart(
                session, "lost its connection" if session.connection is None else "stopped reading its mail"
            )
        return self.recorder.take()

    def expel(self, students: Collection[str], now: float) -> Effects:
        """End the sessions whose tokens are no longer good. `students` are those who still have one."""
        self._pass_deadlines(now)
        for connection, session in list(self.connections.items()):
            if self.rules and self.rules.owner_of_token(self.rules.tokens.get(connection)) != session.owner:
                self._refuse(
                    connection, FrameError("unauthorized", "your token has been revoked or replaced")
                )
                self._depart(session, "had its token revoked")
        for session in list(self.directory.lease_ends):
            if session.owner != INSTRUCTOR and session.owner not in students:
                self._depart(session, "had its token revoked")
        return self.recorder.take()

    def has_said_hello(self, connection: int) -> bool:
        return connection in self.connections

    @property
    def next_due(self) -> float:
        return min(self.monitor.next_deadline, min(self.directory.lease_ends.values(), default=math.inf))

    def _pass_deadlines(self, now: float) -> None:
        self.recorder.now = now
        for dialogue, participant in self.monitor.take_overdue(now):
            self.router.intervene(dialogue, participant, "deadline", "deadline", "no reply came in time")

    def _dispatch(self, connection: int, frame: frames.ClientFrame) -> str | None:
        """Act on one frame. Returns the id to acknowledge, if there is one."""
        session = self.connections.get(connection)
        if session is None:
            if not isinstance(frame, frames.Hello):
                raise FrameError("hello_first", "the first frame must be a hello")
            if self.rules:
                self.rules.note_hello(connection, frame, self.recorder.now)
            self._greet(connection, frame)
            return None
        if self.rules and isinstance(frame, Counted):
            self.rules.check(connection, session, frame, self.monitor, self.recorder)
        match frame:
            case frames.Send(message=message):
                sender = self._speaker(session, message.sender, message.id)
                if not message.receivers:
                    raise FrameError("malformed", "a message needs at least one receiver", message.id)
                if HUB in message.receivers:
                    # An error frame, unlike a notice, cannot set off a client that answers every message.
                    reason = "the hub takes no messages, and its notices need no answer"
                    raise FrameError("unknown_receiver", reason, message.id)
                id = message.id  # The router gives an id to a message that has none.
                self._take(session, sender, frame)
                return id
            case frames.Publish():
                agent = self._speaker(session, frame.agent, frame.id)
                if frame.kind in HUB_KINDS:
                    raise FrameError("forbidden", f"only the hub writes {frame.kind!r} events", frame.id)
                self._take(session, agent, frame)
                return frame.id
            case frames.Received():
                self._confirm(session, frame.seq)
            case frames.Search():
                self._search(connection, frame)
            case frames.Ask():
                self._speaker(session, frame.question.agent, frame.id)
                self.recorder.effects.questions.append((connection, frame))
            case frames.Bye():
                self._depart(session, "left")
            case frames.Hello():
                raise FrameError("malformed", "this connection has already said hello")
        return None

    def _take(self, session: Session, agent: str, frame: frames.Send | frames.Publish) -> None:
        """The frame has passed every check, and will be acknowledged."""
        self._carry_out(agent, frame, is_repeat=session.is_repeat(agent, frames.id_of(frame)))

    def _carry_out(self, agent: str, frame: frames.Send | frames.Publish, *, is_repeat: bool) -> None:
        before = len(self.recorder.effects.events)
        if isinstance(frame, frames.Send):
            (self.router.drop_duplicate if is_repeat else self.router.route)(frame.message, agent)
        elif not is_repeat:
            data = frame.data | {"frame_id": frame.id}  # Recovery needs it to know a repeat.
            self.recorder.record(frame.kind, agent, data, frame.run, frame.task)
        if self.rules:
            for event in self.recorder.effects.events[before:]:
                self.rules.runs.witness(event)

    def _confirm(self, session: Session, seq: int) -> None:
        session.mailbox.confirm(seq)

    @staticmethod
    def _speaker(session: Session, claimed: str | None, id: str | None) -> str:
        if claimed is None and len(session.cards) == 1:
            return next(iter(session.cards))
        if claimed is None or claimed not in session.cards:
            raise FrameError("forbidden", "the sender must be one of the agents on this connection", id)
        return claimed

    def _greet(self, connection: int, hello: frames.Hello) -> None:
        session = self._admit(hello)
        resumed = session.id in self.directory.sessions
        if not resumed:
            self._register(session)
        self._seat(connection, session, hello.received, resumed=resumed)

    def _admit(self, hello: frames.Hello) -> Session:
        """The session to resume, or a new one that is not yet in the directory. Nothing is changed."""
        if self.rules:
            hello = self.rules.admit(hello, self.directory, self.recorder.now)
        elif not self._admits(hello.token):
            raise FrameError("unauthorized", "this hub needs a valid token; set BIDHALL_TOKEN")
        return self.directory.sessions.get(hello.session or "") or new_session(
            hello, self.directory, self._new_secret
        )

    def _seat(self, connection: int, session: Session, received: int, *, resumed: bool) -> None:
        self._hang_up(session)
        self.directory.lease_ends.pop(session, None)
        self.connections[connection] = session
        session.connection = connection
        self._confirm(session, received)
        welcome = frames.Welcome(
            type="welcome",
            session=session.id,
            resumed=resumed,
            features=session.features,
            prefix=session.prefix,
            time=self.recorder.now,
            protocols=self._own_protocols,
        )
        if self.rules:
            welcome.namespace = session.owner
            if session.owner != INSTRUCTOR:
                welcome.frame_bytes = self.rules.most.size
            while surplus := self.rules.surplus(session.owner, self.directory):
                self._depart(surplus, "lost its connection")
        self._send(connection, welcome)
        self.recorder.effects.frames += [(connection, letter.frame) for letter in session.mailbox]

    def _register(self, session: Session) -> None:
        for name, card in session.cards.items():
            if holder := self.directory.agents.get(name):
                self._depart(holder, "was started afresh")
            self.recorder.record("joined", name, {"card": card.model_dump(mode="json")})
        session.mailbox.confirmed = self.recorder.seq
        self.directory.add(session)
        self.recorder.effects.joined.append(session)

    def _search(self, connection: int, search: frames.Search) -> None:
        cards = [card for card in self.directory.search(search.skill, search.tag) if card.name > search.after]
        page = limits.HUB_FRAME_BYTES // limits.CARD_BYTES - 1
        self._send(
            connection, frames.Found(type="found", id=search.id, cards=cards[:page], more=len(cards) > page)
        )

    def _depart(self, session: Session, how: str) -> None:
        """Give a session up, and tell everyone who was waiting on it."""
        self._hang_up(session)
        self.directory.remove(session)
        self.recorder.effects.left.append(session)
        for name in session.cards:
            self.recorder.record("left", name, {"reason": how})
        announce(self.router, session, how)

    def _hang_up(self, session: Session) -> None:
        if session.connection is not None:
            del self.connections[session.connection]
            self.recorder.effects.closes.append(session.connection)
            session.connection = None

    def _refuse(self, connection: int, error: FrameError) -> None:
        self._send(connection, error.frame)
        if connection not in self.connections:
            self.recorder.effects.closes.append(connection)

    def _send(self, connection: int, frame: BaseModel) -> None:
        self.recorder.effects.frames.append((connection, frames.encode(frame)))
