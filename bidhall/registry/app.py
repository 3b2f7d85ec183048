"""The hub's routes."""

import asyncio
from itertools import islice
from typing import Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from bidhall.protocols.approvals import Approval
from bidhall.protocols.definitions import Definition
from bidhall.protocols.errors import InputError
from bidhall.protocols.frames import SUBPROTOCOL
from bidhall.protocols.schemas import schemas
from bidhall.registry import approvals
from bidhall.registry.access import Access
from bidhall.registry.callers import Callers, operator_only
from bidhall.registry.sight import EVENTS_PAGE, Sight
from bidhall.registry.sockets import Sockets
from bidhall.registry.switchboard import Switchboard


def create_app(board: Switchboard, access: Access) -> FastAPI:
    """Every route is async, so that the core is only ever touched from the event loop's thread."""
    app = FastAPI(title="bidhall", openapi_url=None, telemetry={"auto_configure": False, "tracing": False})
    app.add_middleware(Sockets, board=board)
    app.add_middleware(HeaderCheck, access=access)

    @app.exception_handler(InputError)
    async def explain(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 409)

    callers = app.state.callers = Callers(access)
    sight = app.state.sight = Sight(board.journal.path)
    member, operator, viewer = callers.member, operator_only(access), Depends(callers.viewer)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "protocol": SUBPROTOCOL}

    @app.get("/schemas")
    async def schema_names() -> dict[str, str]:
        return {name: f"/schemas/{name}.json" for name in schemas()}

    @app.get("/schemas/{name}")
    async def schema(name: str) -> dict[str, Any]:
        if found := schemas().get(name.removesuffix(".json")):
            return found
        raise HTTPException(404, f"the schemas are: {', '.join(schemas())}")

    @app.get("/protocols", dependencies=[Depends(member)])
    async def protocols() -> list[dict[str, Any]]:
        tables = board.hub.monitor.tables.values()
        return [Definition.of(table).model_dump() | {"diagram": table.diagram()} for table in tables]

    @app.get("/agents", dependencies=[Depends(member)])
    async def agents(skill: str | None = None, tag: str | None = None) -> list[dict[str, Any]]:
        return [card.model_dump(mode="json") for card in board.hub.directory.search(skill, tag)]

    @app.get("/events")
    async def events(
        run: str | None = None, after: int = 0, student: str | None = viewer
    ) -> list[dict[str, Any]]:
        after = min(max(after, 0), 2**62)
        if student:
            page = await asyncio.to_thread(sight.events, student, run, after)
        else:
            page = list(islice(board.journal.events(run, after=after), EVENTS_PAGE))
        return [event.model_dump(mode="json") for event in page]

    @app.get("/roster", dependencies=[Depends(operator)])
    async def roster() -> list[dict[str, Any]]:
        if access.roster is None:
            raise HTTPException(404, "this hub has no roster; start it with `bidhall hub --roster FILE`")
        return [entry.listing() for entry in access.roster.entries()]

    @app.get("/approvals")
    async def waiting(student: str | None = viewer) -> list[Approval]:
        return approvals.waiting(student)

    @app.post("/approvals/{id}/{verdict}", dependencies=[Depends(operator)])
    async def decide(id: str, verdict: Literal["approve", "deny"], note: str = "") -> Approval:
        return approvals.decide(id, verdict == "approve", note)

    return app


class HeaderCheck:
    """Turns away any request or websocket with a Host or Origin that `access` objects to."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        objection = self.access.objection(headers.get("host", ""), headers.get("origin"))
        if objection is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await JSONResponse({"detail": objection}, 403)(scope, receive, send)
