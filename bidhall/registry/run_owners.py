"""Whose each run is. A run belongs to whoever first names it, and its guests are those sent a message in it."""

from collections import OrderedDict
from dataclasses import dataclass, field

from bidhall.protocols import limits
from bidhall.protocols.events import Event
from bidhall.protocols.namespaces import INSTRUCTOR, owner_of


@dataclass
class Company:
    owner: str
    guests: set[str | None] = field(default_factory=set)


class RunOwners:
    def __init__(self) -> None:
        self._runs: dict[str, Company] = {}
        self._recent: dict[str, OrderedDict[str, None]] = {}
        """Kept for each owner, so that nobody can make the hub forget another's run."""

    def witness(self, event: Event) -> None:
        """Learn from an event, whether it is new, replayed, or from another hub."""
        if event.kind in ("joined", "left"):
            return
        company = self._runs.get(event.run)
        if company is None:
            company = self._runs[event.run] = Company(owner_of(event.agent) or INSTRUCTOR)
        elif event.kind == "run_started" and owner_of(event.agent) == INSTRUCTOR != company.owner:
            del self._recent[company.owner][event.run]  # A student has guessed its id.
            company = self._runs[event.run] = Company(INSTRUCTOR)
        recent = self._recent.setdefault(company.owner, OrderedDict())
        recent[event.run] = None
        recent.move_to_end(event.run)
        if len(recent) > limits.REMEMBERED_RUNS * (100 if company.owner == INSTRUCTOR else 1):
            del self._runs[recent.popitem(last=False)[0]]
        if event.kind == "message" and event.data["verdict"] == "accepted":
            company.guests.update(map(owner_of, event.data["receivers"]))

    def may_write(self, student: str, run: str, *, as_owner: bool) -> bool:
        company = self._runs.get(run)
        return company is None or student == company.owner or (student in company.guests and not as_owner)
