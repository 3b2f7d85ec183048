"""What stands at /a2a: it applies the hub's access rules, and loads the SDK only when there is a use for it."""

import asyncio
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fastapi import HTTPException, Request
from starlette.types import Receive, Scope, Send

from bidhall.frontends.a2a import bounds
from bidhall.frontends.a2a.database import has_unfinished_business, open_tasks_file
from bidhall.frontends.a2a.link import DurableLink
from bidhall.protocols.errors import InputError
from bidhall.registry.access import Access
from bidhall.registry.callers import bearer
from bidhall.registry.cluster.journal import JournalCopy
from bidhall.registry.server import HubServer
from bidhall.storage import home

if TYPE_CHECKING:
    from bidhall.frontends.a2a.routes import Routes

log = logging.getLogger("bidhall")

PREFIX = "/a2a"


def serve_a2a(server: HubServer) -> None:
    """Offer each of the hub's agents at /a2a/NAME. Tasks are carried on if the hub has not yet started."""
    gate = Gate(server)
    server.app.mount(PREFIX, gate)
    server.on_start.append(gate.carry_on)


def owner_of(token: str | None, access: Access) -> str:
    """Whose tasks a caller sees. It is stored, so it must not give the token away."""
    return hashlib.sha256(token.encode()).hexdigest() if token and access.needs_token else ""


def _tasks_file(server: HubServer) -> Path:
    """Tasks belong with the journal that has their conversations, but joined hubs may share one journal."""
    journal = server.board.journal
    return (
        home() / "a2a" / (f"port-{server.port}.db" if isinstance(journal, JournalCopy) else journal.path.name)
    )


class Gate:
    def __init__(self, server: HubServer) -> None:
        self._server = server
        self._path = _tasks_file(server)
        self._routes: Routes | None = None
        self._loading = asyncio.Lock()
        self._requests = 0

    async def carry_on(self) -> None:
        try:
            if has_unfinished_business(self._path):
                await self._load()
        except InputError as error:
            log.warning("A2A tasks cannot be carried on: %s", error)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        request, access = Request(scope), self._server.access
        if not access.admits(token := bearer(request)):
            reason = "this hub needs a valid token, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        if access.roster and not access.is_operator(token):
            # The gateway asks in the instructor's name, so an agent would quote a rival its sealed price.
            raise HTTPException(403, "on a class's hub A2A is for the instructor; use `bidhall ask` instead")
        if self._requests >= bounds.OPEN_REQUESTS:
            raise HTTPException(503, f"this hub answers {bounds.OPEN_REQUESTS} A2A requests at once")
        try:
            routes = self._routes or await self._load()
        except InputError as error:
            raise HTTPException(501, str(error)) from None
        # The raw path, because a name may hold a slash.
        name, _, rest = scope["raw_path"].decode().removeprefix(f"{PREFIX}/").partition("/")
        url = f"{str(request.base_url).rstrip('/')}{PREFIX}/{name}"
        state = {"agent": unquote(name), "owner": owner_of(token, access), "url": url}
        self._requests += 1
        try:
            await routes(
                {**scope, "path": f"/{unquote(rest)}", "root_path": "", "state": state}, receive, send
            )
        finally:
            self._requests -= 1

    async def _load(self) -> "Routes":
        async with self._loading:
            if self._routes is None:
                make_routes = await asyncio.to_thread(_import_routes)
                board, access = self._server.board, self._server.access
                token = access.operator_token if access.roster else access.join_token
                link = DurableLink(board, open_tasks_file(self._path), token)
                routes = make_routes(link, board.hub.directory, token is not None)
                await link.joined.wait()
                self._routes = routes
            return self._routes


def _import_routes() -> Callable[..., "Routes"]:
    """The SDK is slow to import, so this runs in a thread while the hub goes on."""
    from bidhall.frontends.a2a.routes import Routes

    return Routes
