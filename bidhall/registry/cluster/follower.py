"""The side of a hub that reads the log. Like the rest of the core, it is synchronous and does no I/O."""

from collections import deque
from collections.abc import Iterable
from functools import partial

from bidhall.protocols import frames
from bidhall.protocols.errors import HubError
from bidhall.protocols.events import Event
from bidhall.protocols.messages import HUB, Message
from bidhall.protocols.monitor import Ruling
from bidhall.registry.cluster import records
from bidhall.registry.cluster.docket import Duty
from bidhall.registry.cluster.hub import ClusterHub
from bidhall.registry.cluster.records import STRIDE, Entry, Mark, Record, Will
from bidhall.registry.departures import announce
from bidhall.registry.directory import Session
from bidhall.registry.effects import Effects
from bidhall.registry.recovery import RECENT_EVENTS, retrace
from bidhall.registry.router import Router

EVENTS_IN_ITEM = STRIDE // 10
WILLS_KEPT = 1000
_RULING_FIELDS = ("verdict", "state_before", "code", "reason")


class Follower(ClusterHub):
    def begin(self, mark: Mark, entries: Iterable[Entry]) -> None:
        """Take up the stored directory. The log is then to be followed from the mark's start."""
        self.unstored: dict[str, Entry] = {}
        """To be put in the store before the next record is written."""
        self.departed: deque[tuple[int, str]] = deque()
        """To be taken out of the store, once nothing more is owed on their account."""
        self._settled = mark.settled
        self._wills = deque(mark.wills, maxlen=WILLS_KEPT)
        self._unread_wills = deque(mark.wills)
        self._numbers: dict[str, int] = {}
        self._recent: deque[int] = deque(maxlen=RECENT_EVENTS)
        self._postman = Router(self.directory, self.monitor, self.recorder)
        for entry in entries:
            if entry.joined < mark.settled:
                self.directory.enter(entry)
                self.docket.meet(entry.holder)

    @property
    def mark(self) -> Mark:
        settled = max(self.docket.oldest or self.position + 1, self._settled)
        claims = [claim.position for id in self.monitor.open if (claim := self.monitor.claims.get(id))]
        mailboxes = (session.mailbox for session in self.directory.sessions.values())
        mail = [first.seq for mailbox in mailboxes if (first := next(iter(mailbox), None))]
        recent = self._recent[0] if self._recent else settled
        return Mark(start=min([settled, recent, *claims, *mail]), settled=settled, wills=list(self._wills))

    def follow(self, number: int, record: Record, now: float) -> Effects:
        """Take the record with this number in the stream."""
        self.recorder.now, self.position = now, number * STRIDE
        while self._unread_wills and self._unread_wills[0].position < self.position:
            if not self.docket.is_gone((will := self._unread_wills.popleft()).hub):
                self._inherit(will)
        if record.number > self._numbers.get(record.hub, 0) and not self.docket.is_gone(record.hub):
            self._numbers[record.hub] = record.number
            self.docket.meet(record.hub)
            for item in record.items:
                self.position += 1
                self._follow(item, record.hub)
            if record.hub == self.name:
                self.pen.read_back(record.number)
            self.report()
        return self.recorder.take()

    def report(self) -> None:
        """Write what has come of this hub's duties and deadlines."""
        events, self.recorder.drafts = self.recorder.drafts, []
        while events or self.docket.has_worked:
            part, events = events[:EVENTS_IN_ITEM], events[EVENTS_IN_ITEM:]
            self.pen.write(records.Done(type="done", through=self.position, events=part))
            self.docket.has_worked = False

    def _follow(self, item: records.Item, writer: str) -> None:
        match item:
            case records.Heard():
                self._hear(item, writer)
            case records.Done():
                self.docket.strike(writer, item.through)
                for event in item.events:
                    self.position += 1
                    self._witness(event, writer, item.through)
            case records.Confirmed() if session := self.directory.sessions.get(item.session):
                session.mailbox.confirm(item.seq)
            case records.Gone() if not self.docket.is_gone(item.hub):
                self._inherit(Will(self.position, item.hub, writer))
            case _ if self.position < self._settled:
                pass  # The stored directory already shows this change.
            case records.Joined():
                self._enter(item)
            case records.Moved() if item.session in self.directory.sessions:
                self._hand_over(item.session, writer, away=False)
            case records.Away() if entry := self.directory.entries.get(item.session):
                if entry.holder == writer:
                    self._hand_over(item.session, writer, away=True)
            case records.Left() if session := self.directory.sessions.get(item.session):
                self._remove(session, item.how)

    def _assign(self, hub: str, duty: Duty) -> None:
        if self.position >= self._settled:
            self.docket.assign(hub, self.position, duty)

    def _hear(self, heard: records.Heard, writer: str) -> None:
        self._recent.append(self.position)
        session, frame, home = self.directory.sessions.get(heard.session), heard.frame, writer
        is_repeat = session is not None and session.is_repeat(heard.agent, frames.id_of(frame))
        if isinstance(frame, frames.Send):
            home = self.monitor.settle(frame.message.conversation_id or "", heard, writer, self.position)
        self._assign(home, partial(self._carry_out, heard.agent, frame, is_repeat=is_repeat))

    def _witness(self, event: Event, writer: str, judged_at: int) -> None:
        """Journal an event under its place in the log, and deliver it if it is a message."""
        vars(event)["seq"] = self.position
        self.recorder.effects.events.append(event)
        if self.rules:
            self.rules.runs.witness(event)
        if event.kind == "message" and event.data["verdict"] == "accepted":
            if writer != self.name:
                retrace(self.monitor, event)
            fields = {key: value for key, value in event.data.items() if key not in _RULING_FIELDS}
            present = {name for name in fields["receivers"] if self.directory.was_here_at(name, judged_at)}
            if gone := [name for name in fields["receivers"] if name not in present]:
                self._assign(writer, partial(self._bounce, Message.model_validate(fields), gone))
                fields["receivers"] = [name for name in fields["receivers"] if name in present]
            self._postman.deliver(event.seq, fields)
        if event.kind in ("message", "joined"):
            event.data["hub"] = writer

    def _bounce(self, message: Message, receivers: list[str]) -> None:
        """They left while the ruling was on its way. If their threads were open, that has been announced."""
        table = self.monitor.tables.get(message.protocol or "")
        if message.sender != HUB and (table is None or message.state in table.ends):
            for name in receivers:
                ruling = Ruling("undeliverable", code="agent_gone", reason=f"{name} left before this arrived")
                self.router.answer(message, "failure", name, ruling)

    def _enter(self, joined: records.Joined) -> None:
        entry, agents = joined.entry, self.directory.agents
        holders = dict.fromkeys(agents[card.name] for card in entry.cards if card.name in agents)
        if all(holder.id in joined.replaces for holder in holders):
            for holder in holders:
                self._remove(holder, "was started afresh")
            entry.joined = self.position
            self.directory.enter(entry)
            self._store(entry)
            for card in entry.cards:
                self._note(entry, "joined", card.name, card=card.model_dump(mode="json"))

    def _hand_over(self, id: str, holder: str, *, away: bool) -> None:
        session, entry = self.directory.sessions[id], self.directory.entries[id]
        entry.holder, entry.away = holder, away
        self._hang_up(session)
        self.directory.lease_ends.pop(session, None)
        if away and holder == self.name:
            self.directory.lease_ends[session] = self.recorder.now + session.lease
        self._store(entry)

    def _remove(self, session: Session, how: str) -> None:
        entry = self.directory.entries[session.id]
        self._hang_up(session)
        self.directory.remove(session)
        self.leaving.discard(session)
        self.departed.append((self.position, session.id))
        for name in session.cards:
            self._note(entry, "left", name, reason=how)
        holder = self.docket.acting_for(entry.holder)
        for hub in self.docket.hubs:
            self._assign(hub, partial(self._announce, session, how, self.docket.estate_of(hub), holder))

    def _announce(self, session: Session, how: str, homes: set[str], holder: str) -> None:
        """Each hub tells of a departure in its own conversations, and the holder in any that are forgotten."""
        claims = self.monitor.claims
        announce(self.router, session, how, lambda id: (claims[id].hub if id in claims else holder) in homes)

    def _inherit(self, will: Will) -> None:
        _, hub, heir = will
        if hub == self.name:
            raise HubError("the other hubs lost touch with this one and took over its work; start it again")
        if will not in self._wills:
            self._wills.append(will)
        self.docket.bequeath(hub, heir, self.position)
        self.monitor.review_deadlines()
        for entry in self.directory.entries.values():
            if entry.registrar == hub:
                entry.registrar = heir
                self._store(entry)
            if entry.holder == hub:
                self._hand_over(entry.id, heir, away=True)

    def _store(self, entry: Entry) -> None:
        self._assign(entry.registrar, lambda: self.unstored.update({entry.id: entry}))

    def _note(self, entry: Entry, kind: str, agent: str, **data: object) -> None:
        def record() -> None:
            self.recorder.record(kind, agent, data)

        self._assign(entry.registrar, record)
