"""Serving one client's websocket."""

import asyncio
import time
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from bidhall.protocols import frames, limits
from bidhall.registry.allowance import REFUSAL_SECONDS
from bidhall.registry.outbox import Outbox
from bidhall.registry.switchboard import Switchboard


class Sockets:
    """Serves /ws ahead of the routes, whose layers would otherwise be passed by every frame."""

    def __init__(self, app: ASGIApp, board: Switchboard) -> None:
        self.app = app
        self.board = board

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and scope["path"] == "/ws":
            await serve_socket(WebSocket(scope, receive, send), self.board)
        else:
            await self.app(scope, receive, send)


async def serve_socket(socket: WebSocket, board: Switchboard) -> None:
    offered = socket.scope["subprotocols"]
    await socket.accept(frames.SUBPROTOCOL if frames.SUBPROTOCOL in offered else None)
    if offered and frames.SUBPROTOCOL not in offered:
        await socket.send_text(_error("unsupported_version", f"this hub speaks {frames.SUBPROTOCOL}"))
        await socket.close()
        return
    connection, outbox = board.connect()

    def hurry() -> None:
        if not board.hub.has_said_hello(connection):
            outbox.put(_error("hello_first", f"no hello came within {limits.HELLO_SECONDS} seconds"))
            outbox.close()

    timer = asyncio.get_running_loop().call_later(limits.HELLO_SECONDS, hurry)
    work = [_read(socket, board, connection, outbox), _write(socket, board, connection, outbox)]
    tasks = [asyncio.create_task(part) for part in (*work, outbox.overflowed.wait())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        timer.cancel()
        for task in tasks:
            task.cancel()
        board.disconnect(connection)


async def _read(socket: WebSocket, board: Switchboard, connection: int, outbox: Outbox) -> None:
    while (event := await socket.receive())["type"] == "websocket.receive":
        if (rules := board.hub.rules) and (session := board.hub.connections.get(connection)):
            while seconds := rules.pause(session, time.time()):
                await asyncio.sleep(seconds)
            if event.get("text") is None:
                rules.count_reading(session, len(event["bytes"]), 1, time.time())
        if event.get("text") is None:
            outbox.put(_error("malformed", "frames are JSON text, not binary"))
            if connection not in board.hub.connections:
                outbox.close()
        elif not outbox.closing:
            board.receive(connection, event["text"])
        await board.pause(connection)


async def _write(socket: WebSocket, board: Switchboard, connection: int, outbox: Outbox) -> None:
    def batching() -> bool:
        session = board.hub.connections.get(connection)
        return session is not None and "batch" in session.features

    is_first = True
    with suppress(WebSocketDisconnect, RuntimeError):  # Either means that the client has gone.
        while (text := await outbox.take(batching)) is not None:
            if board.hub.rules and is_first and outbox.closing and connection not in board.hub.connections:
                await asyncio.sleep(REFUSAL_SECONDS)
            is_first = False
            await socket.send_text(text)
        await socket.close()


def _error(code: str, reason: str) -> str:
    return frames.encode(frames.Error(type="error", code=code, reason=reason))
