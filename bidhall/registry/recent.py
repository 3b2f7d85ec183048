"""A journal's latest events, filed by whom they concern, so that a whole class can follow them for one reading."""

import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import merge
from operator import attrgetter

from bidhall.protocols.events import Event
from bidhall.protocols.namespaces import owner_of
from bidhall.registry.lookup import Lookup

MOST_CHARACTERS = 8_000_000
"""Beyond it all are dropped, and filing begins afresh."""
COMMON_KINDS = ("joined", "left", "board")

_SEQ = attrgetter("seq")


class Recent:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._begin_after(0)

    def concerning(self, student: str, after: int, journal: Lookup) -> Iterator[Event] | None:
        """None if some of the events after this number are not held."""
        with self._lock:
            self._catch_up(journal)
            if after < self._held_after:
                return None
            files = (self._common, self._by_owner[student])
            return merge(*(file[bisect_right(file, after, key=_SEQ) :] for file in files), key=_SEQ)

    def _begin_after(self, seq: int) -> None:
        self._held_after = self._read = seq
        self._size = 0
        self._common: list[Event] = []
        self._by_owner: dict[str | None, list[Event]] = defaultdict(list)

    def _catch_up(self, journal: Lookup) -> None:
        last = journal.last_seq
        size = self._size + journal.size_between(self._read, last)
        if size > MOST_CHARACTERS:
            return self._begin_after(last)
        for event in list(journal.between(self._read, last)):
            if event.kind in COMMON_KINDS:
                self._common.append(event)
            else:
                receivers = event.data["receivers"] if event.kind == "message" else ()
                for owner in {owner_of(name) for name in (event.agent, *receivers)}:
                    self._by_owner[owner].append(event)
        self._read, self._size = last, size
