"""The parts of the core that behave differently on one hub among several."""

from typing import Any

from bidhall.protocols.events import Event
from bidhall.protocols.messages import HUB
from bidhall.protocols.monitor import Monitor
from bidhall.registry.cluster.records import Entry
from bidhall.registry.directory import Directory, Session
from bidhall.registry.effects import Recorder
from bidhall.registry.mailbox import Mailbox
from bidhall.registry.router import Router


class SharedDirectory(Directory):
    """Every hub's sessions, with their mail. Only those connected here have a `connection`."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: dict[str, Entry] = {}

    def enter(self, entry: Entry) -> None:
        cards = {card.name: card for card in entry.cards}
        self.entries[entry.id] = entry
        self.add(Session(entry.id, entry.prefix, cards, entry.features, entry.lease, Mailbox(entry.joined)))

    def remove(self, session: Session) -> None:
        super().remove(session)
        del self.entries[session.id]

    def is_connected(self, name: str) -> bool:
        return name in self.agents and not self.entries[self.agents[name].id].away

    def was_here_at(self, name: str, position: int) -> bool:
        """Whether the present holder of a name already had it."""
        return name in self.agents and self.entries[self.agents[name].id].joined <= position


class Drafter(Recorder):
    """An event is only a draft until it is read back from the log, which gives it its number."""

    def __init__(self, run: str) -> None:
        super().__init__(run)
        self.drafts: list[Event] = []

    def record(
        self, kind: str, agent: str, data: dict[str, Any], run: str | None = None, task: str | None = None
    ) -> int:
        seq = super().record(kind, agent, data, run, task)
        self.drafts.append(self.effects.events.pop())
        return seq


class Judge(Router):
    """Rules on messages, and leaves delivering them to whichever hubs read the ruling and hold a receiver."""

    def __init__(self, directory: Directory, monitor: Monitor, recorder: Recorder, hub: str) -> None:
        super().__init__(directory, monitor, recorder)
        self._hub = hub

    def _new_id(self) -> str:
        return f"{HUB}-{self._hub}-{self.recorder.seq + 1}"

    def deliver(self, seq: int, fields: dict[str, Any]) -> None:
        pass
