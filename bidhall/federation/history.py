"""Past runs, read from the journals."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from bidhall.federation.home import journals, no_such_run, run_meant
from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.protocols.text import as_text
from bidhall.registry.journal import Journal
from bidhall.registry.lookup import Lookup

log = logging.getLogger("bidhall")


@dataclass
class PastRun:
    """A run that was resumed in another process has a stretch in each of several journals."""

    journals: list[Path]
    started: Event
    latest: Event

    @property
    def id(self) -> str:
        return self.started.run

    @property
    def ended(self) -> Event | None:
        return self.latest if self.latest.kind == "run_ended" else None

    @property
    def status(self) -> str:
        if self.latest.kind == "message":
            return "traffic"
        return str(self.ended.data.get("status")) if self.ended else "unfinished"

    def listing(self) -> dict[str, Any]:
        ending = self.ended.data if self.ended else {}
        return {
            "run": self.id,
            "started": datetime.fromtimestamp(self.started.time).astimezone().isoformat(timespec="seconds"),
            "status": self.status,
            "skill": self.started.data.get("skill"),
            "input": self.started.data.get("input"),
            "stop_reason": ending.get("stop_reason"),
            "usage": ending.get("usage"),
        }

    def events(self, after: int = 0) -> Iterator[Event]:
        """In order, with sequence numbers that go on rising from one journal to the next."""
        last = 0
        for path in self.journals:
            with Journal(path) as journal:
                offset = last
                for event in journal.events(self.id, after=after if len(self.journals) == 1 else 0):
                    last = offset + event.seq
                    if last > after:
                        yield event.model_copy(update={"seq": last}) if offset else event


def past_runs() -> list[PastRun]:
    """Every run in this home, the most recently started or resumed last."""
    return runs_from(_search(lambda journal: [*journal.milestones(), *_loose_traffic(journal)]))


def events_of(id: str) -> Iterator[Event]:
    """All that this home's journals hold of a run, which may be nothing."""
    return (event for run in _runs_called(id) for event in run.events())


def find_run(id: str | None) -> PastRun:
    """The run with this id, or with the only id that begins or ends so. By default, the latest."""
    if id is not None and (exact := _runs_called(as_text(id))):
        return exact[0]
    latest = _search(lambda journal: [*journal.latest_start(), *_loose_traffic(journal)])
    if not latest:
        raise InputError(f"there are no runs in {journals().parent}; try `bidhall demo`, or set BIDHALL_HOME")
    meant: str | None = latest[-1][0].run
    if id is not None:
        alike = latest + _search(lambda journal: journal.starts_like(as_text(id)))
        meant = run_meant(id, {event.run for event, _ in alike})
    if meant is not None and (found := _runs_called(meant)):
        return found[0]
    raise no_such_run(id)


def _runs_called(id: str) -> list[PastRun]:
    """One run, or none. Messages may name a run that nobody has announced."""
    return runs_from(_search(lambda journal: journal.milestones_of(id))) or runs_from(
        _search(lambda journal: journal.first_message(id))
    )


def _loose_traffic(journal: Lookup) -> Iterator[Event]:
    """Messages that name no run are gathered under one that is named after the journal."""
    return journal.first_message(f"hub-{journal.path.stem}")


def runs_from(milestones: Iterable[tuple[Event, Path]]) -> list[PastRun]:
    runs: dict[str, PastRun] = {}
    for event, path in milestones:
        if event.kind != "run_ended":
            runs[event.run] = runs.pop(event.run, PastRun([], event, event))
        if run := runs.get(event.run):
            run.latest = event
            run.journals += [] if path in run.journals else [path]
    return list(runs.values())


def _search(query: Callable[[Lookup], Iterable[Event]]) -> list[tuple[Event, Path]]:
    """What a query finds in all the journals, in order of time. One that cannot be read is passed over."""
    found = []
    for path in journals().glob("*.db"):
        try:
            with Lookup(path) as journal:
                found += [(event, path) for event in query(journal)]
        except InputError as error:
            _warn_once(str(error))
    return sorted(found, key=lambda each: each[0].time)


@lru_cache(maxsize=1000)
def _warn_once(problem: str) -> None:
    log.warning("%s", problem)
