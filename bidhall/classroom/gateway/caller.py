"""The student's end of a request: what they sent, and a whole or streamed answer for them."""

import asyncio
import time

from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from bidhall.classroom.gateway import bounds
from bidhall.classroom.gateway.apis.api import Json
from bidhall.classroom.gateway.refusals import Refusal
from bidhall.registry.access import Access
from bidhall.registry.callers import bearer

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",  # Or nginx would hold the stream back.
}
_RECHECK_SECONDS = 0.2


class Caller:
    """Sending to a caller who has hung up does nothing, so their call runs on and is measured like any other."""

    def __init__(self, request: Request, send: Send, access: Access, sdk: str) -> None:
        self.sdk = sdk
        self.headers: dict[str, str] = {}
        """Added to the answer, whole or streamed."""
        self._request = request
        self._send = send
        self._access = access
        self._streaming = False
        self._checked = 0.0

    def student(self) -> str:
        """Looked up afresh each time, because a token can be revoked."""
        self._checked = time.monotonic()
        for token in (self._request.headers.get("x-api-key"), bearer(self._request)):
            if token and (student := self._access.student_of(token)):
                return student
        reason = "The key must be a student's token for this hub, and this one is unknown or revoked."
        raise Refusal(401, reason, code="invalid_api_key")

    async def body(self) -> bytes:
        too_large = Refusal(413, f"A request may be {bounds.REQUEST_BYTES:,} bytes; shorten it.")
        if int(self._request.headers.get("content-length", 0)) > bounds.REQUEST_BYTES:
            raise too_large
        data = bytearray()
        try:
            async with asyncio.timeout(bounds.REQUEST_SECONDS):
                async for chunk in self._request.stream():
                    data += chunk
                    if len(data) > bounds.REQUEST_BYTES:
                        raise too_large
        except TimeoutError:
            raise Refusal(408, f"A request must arrive within {bounds.REQUEST_SECONDS} seconds.") from None
        return bytes(data)

    async def answer(self, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> None:
        response = Response(to_json(body), status, self.headers | (headers or {}), "application/json")
        await response(self._request.scope, self._request.receive, self._send)

    async def event(self, event: Json, *, named: bool) -> None:
        if time.monotonic() > self._checked + _RECHECK_SECONDS:
            self.student()
        name = f"event: {event['type']}\n" if named else ""
        await self._stream(name.encode() + b"data: " + to_json(event) + b"\n\n")

    async def end_stream(self, *, named: bool) -> None:
        await self._stream(b"" if named else b"data: [DONE]\n\n", last=True)

    async def refuse(self, refusal: Refusal) -> None:
        """Once a stream has begun, its status has been sent. Both SDKs raise an error for this event."""
        if self._streaming:
            await self._stream(b"event: error\ndata: " + to_json(refusal.body(self.sdk)) + b"\n\n", last=True)
        else:
            await self.answer(refusal.body(self.sdk), refusal.status, refusal.headers)

    async def _stream(self, data: bytes, *, last: bool = False) -> None:
        if not self._streaming:
            self._streaming = True
            headers = Headers(_STREAM_HEADERS | self.headers).raw
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})
