"""Which hubs are alive. NATS decides: each renews a key, and the key of one that stops expires."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from bidhall.registry.cluster.server import PRESENCE_SECONDS, TROUBLE, Server, value_of

BEAT_SECONDS = 1


class Presence:
    def __init__(self, server: Server, name: str, settings: bytes) -> None:
        self._server, self._name, self._settings = server, name, settings
        self._renewed = self._steady_since = time.monotonic()

    @property
    def is_cut_off(self) -> bool:
        """Whether the others, if they still have NATS, will have taken this hub for dead."""
        return time.monotonic() - self._renewed > PRESENCE_SECONDS

    async def renew(self) -> None:
        await self._server.hubs.put(self._name, self._settings)
        now = time.monotonic()
        if now - self._renewed > 2 * BEAT_SECONDS:
            self._steady_since = now
        self._renewed = now

    async def keep(self, hubs: Callable[[], list[str]], gone: Callable[[str], None]) -> None:
        while True:
            with suppress(*TROUBLE):
                if self._server.client.is_connected:
                    await self.renew()
                    # If it was NATS that was away, every key has expired, and the others need time to return.
                    if self._renewed - self._steady_since > PRESENCE_SECONDS:
                        for hub in hubs():
                            if await value_of(self._server.hubs, hub) is None and self._is_fresh:
                                gone(hub)
            await asyncio.sleep(BEAT_SECONDS)

    @property
    def _is_fresh(self) -> bool:
        return time.monotonic() - self._renewed < BEAT_SECONDS

    async def withdraw(self) -> None:
        await self._server.forget(self._server.hubs, self._name)
