"""Joining the other hubs: what they must have in common, settled before this one takes a client."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from nats.js.errors import KeyWrongLastSequenceError
from starlette.types import ASGIApp, Receive, Scope, Send

from bidhall.protocols.definitions import Definition
from bidhall.protocols.errors import HubError, InputError
from bidhall.protocols.interaction import Interaction
from bidhall.registry.cluster.follower import Follower
from bidhall.registry.cluster.records import VERSION
from bidhall.registry.cluster.server import TROUBLE, Server, value_of, values_in
from bidhall.registry.cluster.shared_roster import SharedRoster
from bidhall.registry.cluster.switchboard import ClusterSwitchboard
from bidhall.registry.journal import Journal
from bidhall.registry.roster import Roster
from bidhall.registry.switchboard import Switchboard


@dataclass(frozen=True)
class Cluster:
    """`name` and `tokens` are those of the first hub that ever used this NATS server."""

    urls: str
    name: str
    tokens: tuple[str, str]
    settings: bytes
    roster: SharedRoster | None

    def switchboard(self, journal: Journal, port: int, **core: Any) -> ClusterSwitchboard:
        """A hub has a new name at each start, so that nothing it wrote before can be taken for its own."""
        hub = Follower(f"{port}-{secrets.token_hex(3)}", **core)
        chores = [self.roster.keep] if self.roster else []
        return ClusterSwitchboard(hub, journal, self.urls, self.settings, chores)

    @staticmethod
    def guard(app: FastAPI, board: Switchboard) -> None:
        assert isinstance(board, ClusterSwitchboard)
        app.add_middleware(_Door, board=board)


def join(
    urls: str, tokens: tuple[str, str], tables: Mapping[str, Interaction], roster: Roster | None
) -> Cluster:
    protocols = json.dumps([Definition.of(tables[name]).model_dump() for name in sorted(tables)])
    settings = {"--protocol": hashlib.sha256(protocols.encode()).hexdigest(), "--roster": roster is not None}
    try:
        return asyncio.run(_join(urls, tokens, settings, SharedRoster(roster) if roster else None))
    except TROUBLE as error:
        raise HubError(f"NATS stopped answering ({error}); try again") from None


async def _join(
    urls: str, tokens: tuple[str, str], settings: dict[str, object], roster: SharedRoster | None
) -> Cluster:
    async with Server(urls) as server:
        offered = {"version": VERSION, "name": secrets.token_hex(4), "tokens": tokens}
        with suppress(KeyWrongLastSequenceError):
            await server.shared.create("cluster", json.dumps(offered).encode())
        charter = json.loads(await value_of(server.shared, "cluster") or "{}")
        if charter["version"] > VERSION:
            raise InputError("the hubs on this NATS server run a newer bidhall; upgrade to join them")
        for hub, theirs in (await values_in(server.hubs)).items():
            if flags := [flag for flag, value in settings.items() if json.loads(theirs).get(flag) != value]:
                raise InputError(f"hub {hub} was started with a different {flags[0]}; give all hubs the same")
        if roster:
            await roster.exchange(server)
    operator_token, join_token = charter["tokens"]
    return Cluster(urls, charter["name"], (operator_token, join_token), json.dumps(settings).encode(), roster)


class _Door:
    """Holds requests until the hub has caught up, and turns them away while it is cut off from NATS."""

    def __init__(self, app: ASGIApp, board: ClusterSwitchboard) -> None:
        self.app = app
        self.board = board

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.board.caught_up.wait()
        if not (self.board.failure or self.board.presence.is_cut_off):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await JSONResponse({"detail": "this hub is cut off from NATS"}, 503)(scope, receive, send)
