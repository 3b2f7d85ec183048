"""Loading a whole bucket, as a hub does with the directory at its start."""

import pytest

from bidhall.registry.cluster.server import KEYS_AT_ONCE, Server, values_in


@pytest.fixture
async def server(nats):
    async with Server(nats.url) as server:
        yield server


async def test_every_key_is_loaded_but_those_that_were_forgotten(server):
    assert await values_in(server.directory) == {}
    stored = {str(n): b"%d" % n for n in range(2 * KEYS_AT_ONCE + 2)}
    for key, value in stored.items():
        await server.directory.put(key, value)
    await server.forget(server.directory, stored.popitem()[0])
    assert await values_in(server.directory) == stored


async def test_a_bucket_is_not_taken_for_empty_when_an_answer_overtakes_its_values(server):
    """NATS sends the two from different threads. Here what it pushes is slower than any answer."""
    process = server.client._process_msg

    async def process_answers(sid, subject, reply, *rest):
        if not reply.startswith(b"$JS.ACK"):
            await process(sid, subject, reply, *rest)

    await server.directory.put("ann", b"here")
    server.client._process_msg = process_answers
    assert await values_in(server.directory) == {"ann": b"here"}
