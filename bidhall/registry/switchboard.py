"""Carries out the core's effects on real sockets and a real journal."""

import asyncio
import itertools
import sqlite3
import time
from collections.abc import Callable
from typing import Any

from bidhall.protocols import frames, limits
from bidhall.protocols.errors import HubError
from bidhall.registry.effects import Effects
from bidhall.registry.hub import Hub
from bidhall.registry.journal import Journal
from bidhall.registry.outbox import Outbox
from bidhall.registry.questions import answer_questions
from bidhall.registry.recovery import replay_from
from bidhall.registry.tail import Tail

TICK_SECONDS = 0.05
TICKS_PER_MARK = 40
COMMIT_SECONDS = 0.02
"""How long events and acknowledgements are gathered, so that many share one commit and one frame."""


class Switchboard:
    """With no `tail`, events are committed before they are delivered."""

    def __init__(self, hub: Hub, journal: Journal, tail: Tail | None = None) -> None:
        self.hub = hub
        self.journal = journal
        self.failure: HubError | None = None
        """Set if the journal could not be written. From then on nothing is sent or acknowledged."""
        self._tail = tail
        self._outboxes: dict[int, Outbox] = {}
        self._numbers = itertools.count()
        self._pending: Effects | None = None
        self._uncommitted = Effects()
        self._acks: dict[int, list[str]] = {}
        self._commit_timer: asyncio.TimerHandle | None = None
        self._unmarked = False

    def connect(self) -> tuple[int, Outbox]:
        connection = next(self._numbers)
        outbox = self._outboxes[connection] = Outbox()
        return connection, outbox

    def receive(self, connection: int, text: str) -> None:
        self.apply(answer_questions(self.hub, self.hub.handle(connection, text, time.time())))

    async def pause(self, connection: int) -> None:
        """Awaited between a client's frames. Those that have piled up would otherwise starve other clients."""
        await asyncio.sleep(0)

    async def close(self) -> None:
        self.mark_progress()

    def disconnect(self, connection: int) -> None:
        del self._outboxes[connection]
        self.apply(self.hub.disconnect(connection, time.time()))

    async def keep_time(self) -> None:
        """Pass deadlines and leases, until the journal fails."""
        for tick in itertools.count():
            await asyncio.sleep(TICK_SECONDS)
            if self.failure:
                return
            if (now := time.time()) >= self.hub.next_due:
                self.apply(self.hub.tick(now))
            if tick % TICKS_PER_MARK == 0 and self._unmarked:
                self.mark_progress()

    def mark_progress(self) -> None:
        """Store which mail has been confirmed, and how far back a restart must replay."""
        self.flush()
        self._commit()
        self._unmarked = False
        self._store(self.journal.mark_progress, self.hub.directory.sessions.values(), replay_from(self.hub))

    def apply(self, effects: Effects) -> None:
        """Everything that arrives in one turn of the event loop shares one write."""
        self._unmarked = True
        if self._pending is None:
            self._pending = effects
            asyncio.get_running_loop().call_soon(self.flush)
        else:
            self._pending.extend(effects)

    def flush(self) -> None:
        effects, self._pending = self._pending, None
        if effects is None:
            return
        self._uncommitted.events += effects.events
        self._uncommitted.joined += effects.joined
        self._uncommitted.left += effects.left
        self._keep(effects)
        self.send(effects)

    def _keep(self, effects: Effects) -> None:
        """Make sure that these would outlive the hub."""
        if self._tail is None or effects.joined or effects.left:
            self._commit()
        elif effects.events:
            self._store(self._tail.append, effects.events)

    def send(self, effects: Effects) -> None:
        """The frames go at once, and the acknowledgements with the next commit."""
        if self.failure:
            return
        for connection, frame in effects.frames:
            self._put(connection, frame)
        is_urgent = bool(effects.closes)
        for connection, ids in effects.acks:
            (owed := self._acks.setdefault(connection, [])).extend(ids)
            is_urgent |= len(owed) >= limits.IN_FLIGHT // 4  # The client would soon have to wait.
        if is_urgent:
            self._commit()
        elif (self._acks or self._uncommitted.events) and not self._commit_timer:
            self._commit_timer = asyncio.get_running_loop().call_later(COMMIT_SECONDS, self._commit)
        for connection in effects.closes:
            if outbox := self._outboxes.get(connection):
                outbox.close()

    def _commit(self) -> None:
        if self._commit_timer:
            self._commit_timer.cancel()
        uncommitted, acks = self._uncommitted, self._acks
        self._uncommitted, self._acks, self._commit_timer = Effects(), {}, None
        if uncommitted.events:
            self._store(self.journal.commit, uncommitted)
            if self._tail:
                self._store(self._tail.clear)
        for connection, ids in acks.items():
            self._put(connection, frames.encode_ack(ids))

    def _put(self, connection: int, frame: str) -> None:
        if not self.failure and (outbox := self._outboxes.get(connection)):
            outbox.put(frame)

    def _store(self, write: Callable[..., None], *arguments: Any) -> None:
        try:
            if not self.failure:
                write(*arguments)
        except (sqlite3.Error, OSError) as error:
            self.failure = HubError(f"the hub stopped because it cannot write {self.journal.path}: {error}")
