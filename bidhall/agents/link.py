"""A link carries text frames between a client and a hub. The real one is a websocket."""

import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException

from bidhall.agents.user_code import unwrapped
from bidhall.protocols import limits
from bidhall.protocols.errors import InputError
from bidhall.protocols.frames import SUBPROTOCOL

IMPATIENCE = {"open_timeout": 3, "ping_interval": 4, "ping_timeout": 4}
"""With other hubs to go to, a silent one is left before the lease runs out."""


class Link(Protocol):
    async def send(self, text: str, /) -> None: ...

    async def recv(self) -> str | bytes: ...


Dial = Callable[[], AbstractAsyncContextManager[Link]]
"""Opens a link. If the link cannot be opened, or breaks, the error is an OSError."""


def websocket_url(hub: str) -> str:
    """The websocket of a hub given as `host:port`, as an http(s) URL or as a ws(s) URL."""
    try:
        parts = urlsplit(hub.strip() if "://" in hub else f"http://{hub.strip()}")
        scheme = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}[parts.scheme]
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except (KeyError, ValueError):
        raise InputError(f"{hub!r} is not a hub's address; write it as http://HOST:PORT") from None
    return f"{scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/ws')}/ws"


def listed(hubs: str) -> list[str]:
    """Hubs that are joined by NATS may be given together, with commas between them."""
    return [hub.strip() for hub in hubs.split(",") if hub.strip()] or [hubs]


def websocket(hubs: str) -> Dial:
    """Each call tries the hubs in turn, beginning after the one that was used last."""
    turns = deque((hub, websocket_url(hub)) for hub in listed(hubs))

    @asynccontextmanager
    async def dial() -> AsyncIterator[Link]:
        for tries_left in reversed(range(len(turns))):
            (hub, url), socket = turns[0], None
            turns.rotate(-1)
            try:
                with unwrapped():
                    async with _client()(
                        url,
                        subprotocols=[SUBPROTOCOL],
                        compression=None,
                        max_size=limits.HUB_FRAME_BYTES,
                        close_timeout=1,
                        proxy=None,
                        **(IMPATIENCE if len(turns) > 1 else {}),
                    ) as socket:
                        yield socket
                return
            except (WebSocketException, OSError) as error:
                if socket or not tries_left:
                    raise ConnectionError(f"{hub}: {getattr(error, 'strerror', None) or error}") from error

    return dial


def _client() -> Any:
    if (trio := sys.modules.get("trio")) and trio.lowlevel.in_trio_task():
        from websockets.trio import client as on_trio

        return on_trio.connect
    from websockets.asyncio import client as on_asyncio

    return on_asyncio.connect
