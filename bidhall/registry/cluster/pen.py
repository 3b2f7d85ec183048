"""What a hub has yet to write to the log, and what it will do once it has read that back."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from bidhall.registry.cluster.records import Item

RECORD_CHARACTERS = 200_000
"""A record takes no further item once it is this long."""


@dataclass
class _Draft:
    number: int
    items: list[str] = field(default_factory=list)
    size: int = 0
    afterwards: list[Callable[[], None]] = field(default_factory=list)


class Pen:
    def __init__(self, hub: str) -> None:
        self.hub = hub
        self.backlog = 0
        """Characters that have not yet been read back."""
        self._count = 0
        self._unsent: deque[_Draft] = deque()
        self._sent: deque[_Draft] = deque()

    def __bool__(self) -> bool:
        return bool(self._unsent)

    def write(self, item: Item) -> None:
        text, draft = item.model_dump_json(exclude_defaults=True), self._draft()
        draft.items.append(text)
        draft.size += len(text)
        self.backlog += len(text)

    def then(self, action: Callable[[], None]) -> None:
        """By then all written so far is durable, and this hub has read all that others had written before."""
        self._draft().afterwards.append(action)

    def take(self) -> bytes:
        """The next record, as JSON."""
        self._sent.append(draft := self._unsent.popleft())
        return f'{{"hub":"{self.hub}","number":{draft.number},"items":[{",".join(draft.items)}]}}'.encode()

    def read_back(self, number: int) -> None:
        while self._sent and self._sent[0].number <= number:
            draft = self._sent.popleft()
            self.backlog -= draft.size
            for action in draft.afterwards if draft.number == number else ():
                action()

    def _draft(self) -> _Draft:
        if not self._unsent or self._unsent[-1].size > RECORD_CHARACTERS:
            self._count += 1
            self._unsent.append(_Draft(self._count))
        return self._unsent[-1]
