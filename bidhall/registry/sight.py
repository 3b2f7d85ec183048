"""What a student may see of the journal: the directory, the board, and their own conversations and steps."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bidhall.protocols.events import Event
from bidhall.protocols.namespaces import INSTRUCTOR, owner_of
from bidhall.registry.lookup import Lookup
from bidhall.registry.recent import COMMON_KINDS, Recent

EVENTS_PAGE = 1000
_OF_A_ROUND = ("skill", "input", "status", "stop_reason")

# It lets through all that `as_seen_by` does, and spares Python nearly all the rest.
_PERHAPS = f"""seq > ?2 AND seq <= ?3 AND (
    agent GLOB ?1 || '/*' OR kind IN {COMMON_KINDS}
    OR kind = 'message' AND instr(data, '"' || ?1 || '/')
)"""


def as_seen_by(student: str, event: Event) -> Event | None:
    """A message that went to several is shown, as it was delivered, with the student's own receivers only."""
    author = owner_of(event.agent)
    if author == student or event.kind in ("joined", "left") or (event.kind, author) == ("board", INSTRUCTOR):
        return event
    if event.kind != "message" or event.data["verdict"] != "accepted":
        return None
    prefix = f"{student}/"
    own = [name for name in event.data["receivers"] if name.startswith(prefix)]
    return event.model_copy(update={"data": event.data | {"receivers": own}}) if own else None


class Sight:
    """Each call opens the journal for itself, so it may be made from any thread."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._recent = Recent()
        self._blank: dict[str, tuple[tuple[str | None, int], int]] = {}
        """For each student: a question that found nothing, and how far it looked. Pollers repeat theirs."""

    def events(self, student: str, run: str | None, after: int) -> list[Event]:
        """The next page. It is empty only at the end."""
        question, looked = self._blank.get(student, (None, 0))
        with Lookup(self._journal) as journal:
            last = journal.last_seq
            start = max(looked, after) if question == (run, after) else after
            found: Iterator[Event]
            if (held := self._recent.concerning(student, start, journal)) is not None:
                found = (event for event in held if run in (None, event.run))
            elif run is None:
                found = journal._select(_PERHAPS, student, start, last)
            else:
                found = journal._select(f"{_PERHAPS} AND run = ?4", student, start, last, run)
            page = list(islice(_seen(student, found), EVENTS_PAGE))
        if not page:
            self._blank[student] = (run, after), last
        return page

    def milestones(self, student: str) -> list[Event]:
        """The starts and ends of the student's own runs, and the bare facts of the instructor's rounds."""
        with Lookup(self._journal) as journal:
            own, instructors = list(journal.milestones_by(student)), list(journal.milestones_by(INSTRUCTOR))
        rounds = {event.run for event in instructors if event.data.get("is_round")}
        shown = [
            event.model_copy(update={"data": {name: event.data.get(name) for name in _OF_A_ROUND}})
            for event in instructors
            if event.run in rounds
        ]
        return sorted(own + shown, key=lambda event: event.seq)


def _seen(student: str, events: Iterator[Event]) -> Iterator[Event]:
    return (shown for event in events if (shown := as_seen_by(student, event)))
