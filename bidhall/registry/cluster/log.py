"""Writing records to the stream, and reading them in its order, across restarts of NATS."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, DeliverPolicy, StreamState

from bidhall.protocols.errors import HubError
from bidhall.registry.cluster.server import STREAM, TROUBLE, Server

RECORD, PART, LONG_RECORD = (f"{STREAM}.{kind}" for kind in ("record", "part", "long-record"))
PART_BYTES = 512 * 1024
"""NATS takes messages of 1 MiB. A longer record is stored in parts, and then the list of their numbers."""
QUEUE = 64


class Log:
    def __init__(self, server: Server) -> None:
        self._server = server

    async def state(self) -> StreamState:
        return (await self._server.persist(partial(self._server.js.stream_info, STREAM))).state

    async def append(self, record: bytes) -> None:
        """Returns once it is stored, possibly twice."""
        if len(record) <= PART_BYTES:
            await self._publish(RECORD, record)
        else:
            starts = range(0, len(record), PART_BYTES)
            parts = [await self._publish(PART, record[start : start + PART_BYTES]) for start in starts]
            await self._publish(LONG_RECORD, json.dumps(parts).encode())

    async def _publish(self, subject: str, data: bytes) -> int:
        return (await self._server.persist(partial(self._server.js.publish, subject, data))).seq

    async def read(self, start: int) -> AsyncIterator[tuple[int, bytes | None]]:
        """Each number from `start`, or from the oldest that is kept, with its record if that is whole."""
        state = await self.state()
        expected, oldest, has_begun = max(start, 1), state.first_seq, False
        while expected <= state.last_seq + 1 and (state.first_seq <= expected or not has_begun):
            async with self._subscription(expected) as messages:
                while message := await messages.get():
                    number = message.metadata.sequence.stream
                    if number > expected and not has_begun:  # In a full stream, the oldest keeps changing.
                        expected = oldest = number
                    if number != expected:
                        break
                    has_begun = True
                    yield number, await self._record(message, oldest)
                    expected += 1
                    await asyncio.sleep(0)  # A backlog must not starve clients, or this hub's heartbeat.
            state = await self.state()
        raise HubError("the hub stopped because NATS no longer holds the records it needs; start it again")

    @asynccontextmanager
    async def _subscription(self, start: int) -> AsyncIterator[asyncio.Queue[Msg | None]]:
        """None means that NATS has been away. Its client would notice too, but only after ten seconds."""
        messages: asyncio.Queue[Msg | None] = asyncio.Queue(QUEUE)
        self._server.on_return = partial(messages.put, None)
        config = ConsumerConfig(deliver_policy=DeliverPolicy.BY_START_SEQUENCE, opt_start_seq=start)
        subscribe = partial(self._server.js.subscribe, f"{STREAM}.*", stream=STREAM, config=config)
        subscription = await self._server.persist(partial(subscribe, cb=messages.put, ordered_consumer=True))
        yield messages
        with suppress(*TROUBLE):
            await subscription.unsubscribe()

    async def _record(self, message: Msg, oldest: int) -> bytes | None:
        if message.subject != LONG_RECORD:
            return message.data if message.subject == RECORD else None
        if (numbers := json.loads(message.data))[0] < oldest:
            return None
        fetch = partial(self._server.js.get_msg, STREAM)
        parts = [await self._server.persist(partial(fetch, number)) for number in numbers]
        return b"".join(part.data or b"" for part in parts)
