"""The frames that a client owes the hub. Each is kept until it is answered, and sent again after a drop."""

from collections import deque

import anyio

from bidhall.agents.bell import Bell
from bidhall.protocols import frames, limits

CAPACITY = 2 * limits.IN_FLIGHT
CAPACITY_BYTES = 32 * limits.FRAME_BYTES
SLOWED_IN_FLIGHT = 32
"""After the hub has said `rate_limited`, and until nothing is owed."""


class Outbox:
    def __init__(self) -> None:
        self.changed = Bell()
        self.has_work = Bell()
        """Rung for the writer alone, which most answers do not concern."""
        self._owed: dict[str, str] = {}
        self._size = 0
        self._unsent: deque[str] = deque()
        self._session_bound: set[str] = set()
        self.is_slowed = False
        self._held_back: set[str] = set()
        self._resend_at = 0.0

    def __contains__(self, id: str | None) -> bool:
        return id in self._owed

    def __len__(self) -> int:
        return len(self._owed)

    def get(self, id: str | None) -> str | None:
        return self._owed.get(id or "")

    @property
    def newest(self) -> str | None:
        return next(reversed(self._owed), None)

    @property
    def fullness(self) -> float:
        return max(len(self._owed) / CAPACITY, self._size / CAPACITY_BYTES)

    @property
    def can_send(self) -> bool:
        most = SLOWED_IN_FLIGHT if self.is_slowed else limits.IN_FLIGHT
        return bool(self._unsent) and not self._held_back and len(self._owed) - len(self._unsent) < most

    def put(self, id: str, frame: str, *, session_bound: bool = False) -> None:
        """A frame is session-bound if it means nothing once the hub has given this session up."""
        self._owed[id] = frame
        self._size += len(frame)
        self._unsent.append(frame)
        if session_bound:
            self._session_bound.add(id)
        self.has_work.ring()

    def take(self, first: str | None) -> str:
        """One websocket frame, beginning with `first` if that is given."""
        if first:
            self._unsent.appendleft(first)
        return frames.take_batch(self._unsent, SLOWED_IN_FLIGHT if self.is_slowed else limits.BATCH)

    def answered(self, *ids: str) -> None:
        for id in ids:
            self._size -= len(self._owed.pop(id, ""))
        self._session_bound.difference_update(ids)
        self.is_slowed &= bool(self._owed)
        self.changed.ring()
        if self._unsent:
            self.has_work.ring()

    def hold_back(self, id: str, seconds: float) -> None:
        """The hub refuses this frame for now, and all that follow it until it comes again."""
        self.is_slowed = True
        self._held_back.add(id)
        self._resend_at = max(self._resend_at, anyio.current_time() + seconds)
        self.changed.ring()

    async def keep_resending(self) -> None:
        """Once all that was in flight has been answered, go back to the first frame that was refused."""
        while True:
            while not self._held_back or len(self._owed) > len(self._unsent) + len(self._held_back):
                await self.changed.wait()
            await anyio.sleep_until(self._resend_at)
            self.rewind()
            self.has_work.ring()

    def rewind(self) -> None:
        self._held_back.clear()
        self._unsent = deque(self._owed.values())

    def forget_session(self) -> None:
        self.answered(*self._session_bound)
        self.rewind()
