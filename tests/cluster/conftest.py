"""A real NATS server, and hubs on it. Each hub has a home of its own, as if on a machine of its own."""

import json
import os
import socket

import anyio
import nats as nats_client
import pytest

from bidhall.registry.cluster.server import values_in
from tests.processes import eventually, get, outside_program


class Nats:
    def __init__(self, spawn, store):
        # Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
        self._program, self._spawn = [outside_program("nats-server", "/usr/sbin/nats-server")], spawn
        self.store = store
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self, *flags, jetstream=True):
        storage = ["-js", "-sd", self.store] if jetstream else []
        address = ["-a", "127.0.0.1", "-p", self.port]
        self.process = self._spawn(*address, *storage, *flags, program=self._program)
        eventually(lambda: "Server is ready" in self.process.log.read_text())
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stored(self, bucket):
        async def read():
            async with await nats_client.connect(self.url) as client:
                store = await client.jetstream().key_value(bucket)
                return [json.loads(value) for value in (await values_in(store)).values()]

        return anyio.run(read)


@pytest.fixture
def idle_nats(spawn, tmp_path):
    return Nats(spawn, tmp_path / "jetstream")


@pytest.fixture
def nats(idle_nats):
    return idle_nats.start()


@pytest.fixture
def start_hubs(spawn, nats, tmp_path):
    """Each process gets `url`, `port` and `home`. The first hub's home is the test's own."""
    homes = iter([os.environ["BIDHALL_HOME"], *(str(tmp_path / f"home-{n}") for n in range(1, 20))])

    def start(count, *flags, port=0, home=None, via=None):
        hubs = []
        for _ in range(count):
            its_home = home or next(homes)
            hub = spawn(
                "hub", "--port", port, "--nats", via or nats.url, *flags, env={"BIDHALL_HOME": its_home}
            )
            hub.home = its_home
            hubs.append(hub)
        for hub in hubs:
            hub.url = hub.stdout.readline().strip()
            assert hub.url.startswith("http://"), hub.log.read_text()
            hub.port = int(hub.url.rsplit(":", 1)[1])
            get(f"{hub.url}/health")
        return hubs

    return start
