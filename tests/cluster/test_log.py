"""Reading a stream that is full, so that each new record pushes out the oldest."""

from contextlib import aclosing

import pytest

from bidhall import HubError
from bidhall.registry.cluster.log import PART_BYTES, Log
from bidhall.registry.cluster.server import STREAM, Server


@pytest.fixture
async def log(nats):
    async with Server(nats.url) as server:
        await server.js.update_stream(name=STREAM, subjects=[f"{STREAM}.*"], max_msgs=3)
        yield Log(server)


async def append(log, *records):
    for record in records:
        await log.append(record)


async def test_a_hub_begins_at_the_oldest_record_though_that_keeps_changing(log):
    async def state_that_is_soon_stale():
        state = await Log.state(log)
        await log.append(b"newer")
        return state

    await append(log, b"one", b"two", b"three")
    log.state = state_that_is_soon_stale
    async with aclosing(log.read(0)) as records:
        assert await anext(records) == (2, b"two")


async def test_a_hub_passes_over_a_long_record_whose_first_part_has_gone(log):
    await append(log, b"x" * (PART_BYTES + 1), b"whole")
    async with aclosing(log.read(0)) as records:
        assert [await anext(records) for _ in range(3)] == [(2, None), (3, None), (4, b"whole")]


async def test_a_hub_that_has_begun_stops_rather_than_miss_a_record(log):
    await append(log, b"one")
    async with aclosing(log.read(0)) as records:
        assert await anext(records) == (1, b"one")
        await log._server.on_return()
        await append(log, b"two", b"three", b"four", b"five")
        with pytest.raises(HubError, match="no longer holds"):
            await anext(records)
