"""Carries a hub's records to NATS and back, beside carrying its frames to its sockets."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial

import anyio
from pydantic import ValidationError

from bidhall.protocols.errors import HubError
from bidhall.protocols.text import explain
from bidhall.registry.cluster.follower import Follower
from bidhall.registry.cluster.log import Log
from bidhall.registry.cluster.presence import Presence
from bidhall.registry.cluster.records import STRIDE, Entry, Gone, Mark, Record
from bidhall.registry.cluster.server import TROUBLE, Server, batches, value_of, values_in
from bidhall.registry.effects import Effects
from bidhall.registry.journal import Journal
from bidhall.registry.switchboard import Switchboard

log = logging.getLogger("bidhall")

MARK_SECONDS = 2
BACKLOG = 1_000_000
"""With this many characters on their way through NATS, no more is read from clients."""


class ClusterSwitchboard(Switchboard):
    hub: Follower

    def __init__(
        self,
        hub: Follower,
        journal: Journal,
        urls: str,
        settings: bytes,
        chores: Sequence[Callable[[Server], Coroutine[None, None, None]]] = (),
    ) -> None:
        super().__init__(hub, journal)
        self.caught_up = asyncio.Event()
        self._server = Server(urls)
        self.presence = Presence(self._server, hub.name, settings)
        self._log = Log(self._server)
        self._chores = chores
        self._written, self._read_back = asyncio.Event(), asyncio.Event()
        self._mark = Mark()
        self._last_read = 0

    async def keep_time(self) -> None:
        """The task group is anyio's, which cancels until it is obeyed: the NATS client may swallow one try."""
        try:
            async with self._server, anyio.create_task_group() as tasks:
                await self._server.persist(self.presence.renew)
                tasks.start_soon(self._read, await self._server.persist(self._begin))
                tasks.start_soon(self._write)
                tasks.start_soon(self._tidy)
                tasks.start_soon(self.presence.keep, lambda: self.hub.docket.hubs, self._declare_gone)
                for chore in self._chores:
                    tasks.start_soon(chore, self._server)
                await super().keep_time()
                tasks.cancel_scope.cancel()
        except* HubError as stopped:
            self.failure = HubError(str(stopped.exceptions[0]))
        finally:
            self.caught_up.set()

    async def _begin(self) -> int:
        """The number of the first record to read. The mark is read first, so the directory is no older."""
        self._mark = Mark.model_validate_json(await value_of(self._server.shared, "mark") or "{}")
        stored = await values_in(self._server.directory)
        self.hub.begin(self._mark, map(Entry.model_validate_json, stored.values()))
        if self.hub.rules:
            for event in self.journal.milestones():
                self.hub.rules.runs.witness(event)
        self.hub.pen.then(self.caught_up.set)
        # What happened while this journal had no hub is read too, so that its traces are whole.
        return min(self._mark.start, self.journal.last_seq or self._mark.start) // STRIDE

    async def _read(self, start: int) -> None:
        async for number, text in self._log.read(start):
            try:
                record = text and Record.model_validate_json(text)
            except ValidationError as error:
                log.warning(
                    "record %d in NATS cannot be read, and is passed over: %s", number, explain(error)
                )
                record = None
            if record:
                self.apply(self.hub.follow(number, record, time.time()))
            self._last_read = number
            self._read_back.set()

    async def _write(self) -> None:
        """One record at a time, which keeps them in order. Whatever gathers meanwhile shares the next."""
        while True:
            while not self.hub.pen:
                self._written.clear()
                await self._written.wait()
            record = self.hub.pen.take()
            entries, self.hub.unstored = self.hub.unstored, {}
            for batch in batches(list(entries.values())):
                await self._server.persist(partial(self._store_entries, batch))
            await self._log.append(record)

    async def _store_entries(self, entries: list[Entry]) -> None:
        """First read to the end of the log: this hub may have an heir, and the store voids no late write."""
        end = (await self._log.state()).last_seq
        while self._last_read < end:
            self._read_back.clear()
            await self._read_back.wait()
        values = {entry.id: entry.model_dump_json(exclude_defaults=True).encode() for entry in entries}
        await asyncio.gather(*map(self._server.directory.put, values, values.values()))

    async def _tidy(self) -> None:
        server, was_cut_off = self._server, False
        await self.caught_up.wait()
        while True:
            await asyncio.sleep(MARK_SECONDS)
            if self.presence.is_cut_off != was_cut_off:
                was_cut_off = not was_cut_off
                log.warning(
                    "NATS %s", "is out of reach; clients are turned away" if was_cut_off else "is back"
                )
            if was_cut_off:
                self.apply(Effects(closes=list(self._outboxes)))  # Another hub may be able to serve them.
            elif (mark := self.hub.mark) != self._mark:
                with suppress(*TROUBLE):
                    while self.hub.departed and self.hub.departed[0][0] < mark.settled:
                        await server.forget(server.directory, self.hub.departed[0][1])
                        self.hub.departed.popleft()
                    await server.shared.put("mark", mark.model_dump_json().encode())
                    self._mark = mark
                    self._store(self.journal.mark_progress, (), mark.start)

    def _declare_gone(self, hub: str) -> None:
        if hub != self.hub.name:
            log.warning("hub %s is gone", hub)
            self.hub.pen.write(Gone(type="gone", hub=hub))
            self._written.set()

    async def pause(self, connection: int) -> None:
        while connection in self.hub.greetings or self.hub.pen.backlog > BACKLOG:
            self._read_back.clear()
            await self._read_back.wait()
        await super().pause(connection)

    def apply(self, effects: Effects) -> None:
        self.hub.report()
        if self.hub.pen:
            self._written.set()
        super().apply(effects)

    def _keep(self, effects: Effects) -> None:
        """NATS has them already, so the next commit is soon enough."""

    def mark_progress(self) -> None:
        self.flush()
        self._commit()

    async def close(self) -> None:
        """Leave at once, so that the others need not wait for this hub's key to expire."""
        await super().close()
        with suppress(*TROUBLE):
            if self._server.client.is_connected:
                await self.presence.withdraw()
