"""What a hub with a roster asks of a hello and of a frame, beyond what every hub does."""

from collections import defaultdict
from collections.abc import Callable

from bidhall.protocols import frames, limits
from bidhall.protocols.approvals import Question
from bidhall.protocols.cards import AgentCard
from bidhall.protocols.frames import FrameError
from bidhall.protocols.interaction import INITIATOR, START
from bidhall.protocols.messages import HUB, Message
from bidhall.protocols.monitor import Dialogue, Monitor
from bidhall.protocols.namespaces import INSTRUCTOR, owner_of
from bidhall.registry.allowance import REFUSAL, Allowance, StudentLimits, cost_of, reading_cost
from bidhall.registry.directory import Directory, Session
from bidhall.registry.effects import Recorder
from bidhall.registry.naming import own_name, qualify
from bidhall.registry.roster import why_refused
from bidhall.registry.run_owners import RunOwners

Counted = frames.Send | frames.Publish | frames.Search | frames.Ask


class ClassRules:
    """`owner_of_token` gives a student's handle, INSTRUCTOR, or None. The instructor has no limits."""

    def __init__(self, owner_of_token: Callable[[str | None], str | None], most: StudentLimits) -> None:
        self.owner_of_token = owner_of_token
        self.most = most
        self.runs = RunOwners()
        self.allowances: dict[str, Allowance] = defaultdict(lambda: Allowance(most))
        self.tokens: dict[int, str | None] = {}
        """What each connection said hello with, so that it can be ended when that token is."""
        self._awaited: dict[int, str] = {}
        """For a connection with the feature `resend`: the refused frame that must come before any other."""

    def note_hello(self, connection: int, hello: frames.Hello, now: float) -> None:
        self.tokens[connection] = hello.token
        if (owner := self.owner_of_token(hello.token)) not in (None, INSTRUCTOR):
            hellos = self.allowances[owner].hellos
            if hellos.level(now) >= 0:
                hellos.owe(1, now)

    def forget(self, connection: int) -> None:
        self.tokens.pop(connection, None)
        self._awaited.pop(connection, None)

    def admit(self, hello: frames.Hello, directory: Directory, now: float) -> frames.Hello:
        """The hello with its names in full, and with no session but the owner's. Nothing is changed."""
        owner = self.owner_of_token(hello.token)
        if owner is None:
            raise FrameError("unauthorized", why_refused(hello.token))
        if owner != INSTRUCTOR and self.allowances[owner].hellos.level(now) < 0:
            reason = f"{owner} may connect {limits.STUDENT_HELLOS} times a second; wait, and try again"
            raise FrameError("rate_limited", reason, retry_after=1)
        if (session := directory.sessions.get(hello.session or "")) and session.owner == owner:
            return hello
        cards = [card.model_copy(update={"name": own_name(card.name, owner)}) for card in hello.cards]
        if owner != INSTRUCTOR:
            self._check_cards(cards, owner, directory)
        return hello.model_copy(update={"cards": cards, "session": None})

    def _check_cards(self, cards: list[AgentCard], owner: str, directory: Directory) -> None:
        present = {name for name in directory.names_of(owner) if directory.is_connected(name)}
        if len(present | {card.name for card in cards}) > self.most.agents:
            reason = (
                f"{owner} may have {self.most.agents} agents on this hub and has {len(present)}; stop some"
            )
            raise FrameError("too_many_agents", reason)
        if any(len(card.model_dump_json().encode()) > limits.STUDENT_CARD_BYTES for card in cards):
            raise FrameError("too_large", f"a student's card may hold {limits.STUDENT_CARD_BYTES} bytes")

    def surplus(self, owner: str | None, directory: Directory) -> Session | None:
        """An absent session that must make way for its owner's newer agents."""
        if owner in (None, INSTRUCTOR) or len(directory.names_of(owner)) <= self.most.agents:
            return None
        return next((session for session in directory.lease_ends if session.owner == owner), None)

    def pause(self, session: Session, now: float) -> float:
        """How long this session's socket is to be left unread."""
        return self.allowances[session.owner or ""].pause(now)

    def count_reading(self, session: Session, size: int, parts: int, now: float) -> None:
        """A websocket frame counts as waste, until `_charge` finds that its parts are paid for."""
        if session.owner != INSTRUCTOR:
            self.allowances[session.owner or ""].waste.owe(reading_cost(size, parts), now)

    def check(
        self, connection: int, session: Session, frame: Counted, monitor: Monitor, recorder: Recorder
    ) -> None:
        """Put the frame's names in full, or raise why it is refused."""
        owner = session.owner or ""
        if owner == INSTRUCTOR:
            qualify(frame, owner)
            return
        self._charge(connection, session, frame, recorder.now)
        qualify(frame, owner)
        match frame:
            case frames.Send(message=message):
                dialogue = monitor.find(message.conversation_id)
                if not (dialogue and owner_of(dialogue.initiator) == owner):
                    self._check_run(frame, dialogue.run if dialogue else message.run, owner, recorder.run)
                self._check_threads(message, dialogue, owner, monitor)
            case frames.Publish(run=run) | frames.Ask(question=Question(run=run)):
                self._check_run(frame, run, owner, recorder.run)

    def _charge(self, connection: int, session: Session, frame: Counted, now: float) -> None:
        """Take a student's frame out of their allowance, or refuse it."""
        owner, id = session.owner or "", frames.id_of(frame)
        if self._awaited.get(connection, id) != id:
            raise FrameError("rate_limited", "an earlier frame was refused, and must be sent again first", id)
        self._awaited.pop(connection, None)
        size = len(frames.encode(frame).encode())
        bucket, cost = self.allowances[owner].messages, cost_of(frame, size, owner)
        if size > self.most.size:
            raise FrameError("too_large", f"a student's message may hold {self.most.size} bytes", id)
        if cost > bucket.depth:
            reason = f"this counts as {cost} messages, and a student may send {bucket.depth} at once"
            raise FrameError("too_large", reason, id)
        if not bucket.take(cost, now):
            if id and "resend" in session.features:
                self._awaited[connection] = id
            else:
                self.allowances[owner].waste.owe(REFUSAL, now)
            wait = bucket.seconds_until(max(cost, bucket.rate / 4), now)
            reason = f"{owner}'s agents may send {self.most.rate} messages a second between them"
            raise FrameError("rate_limited", reason, id, retry_after=round(wait + 0.001, 3))
        self.allowances[owner].pace.owe(cost, now)
        self.allowances[owner].waste.owe(-reading_cost(size, 1), now)

    def _check_run(self, frame: Counted, run: str | None, student: str, common_run: str) -> None:
        """`common_run` is the hub's own, to which all may add and which no student starts or ends."""
        as_owner = isinstance(frame, frames.Publish) and frame.kind in ("run_started", "run_ended")
        if run is None or run == common_run:
            allowed = not as_owner
        else:
            allowed = not run.startswith(f"{HUB}-") and self.runs.may_write(student, run, as_owner=as_owner)
        if not allowed:
            reason = f"the run {run or common_run!r} is not {student}'s"
            raise FrameError("forbidden", reason, frames.id_of(frame))

    def _check_threads(
        self, message: Message, dialogue: Dialogue | None, student: str, monitor: Monitor
    ) -> None:
        table = dialogue.table if dialogue else monitor.tables.get(message.protocol or "")
        if not (table and table.next(START, INITIATOR, message.performative)):
            return
        if dialogue and owner_of(dialogue.initiator) != student:
            return
        new = sum(not dialogue or name not in dialogue.states for name in message.receivers)
        held = sum(n for name, n in monitor._threads_opened.items() if owner_of(name) == student)
        if new and held + new > limits.STUDENT_THREADS:
            reason = f"{student} may have {limits.STUDENT_THREADS} participants in open conversations"
            raise FrameError("too_many_conversations", f"{reason}; end some first", message.id)
