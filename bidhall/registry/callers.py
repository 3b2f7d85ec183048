"""Who is calling one of the hub's HTTP routes."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable

from fastapi import HTTPException, Request

from bidhall.protocols import limits
from bidhall.registry.access import Access
from bidhall.registry.allowance import REFUSAL_SECONDS, Bucket
from bidhall.registry.roster import why_refused


def bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else None


def operator_only(access: Access) -> Callable[[Request], Awaitable[None]]:
    async def check(request: Request) -> None:
        if access.student_of(token := bearer(request)):
            raise HTTPException(403, "only the instructor may do this")
        if not access.is_operator(token):
            raise HTTPException(401, "this needs the operator's token, which is in the hub's hub.json")

    return check


class Callers:
    """Its methods are dependencies of routes. Each gives the calling student's handle, or else None."""

    def __init__(self, access: Access) -> None:
        self._access = access
        rate = limits.STUDENT_REQUESTS
        self._buckets: dict[str, Bucket] = defaultdict(lambda: Bucket(rate, 5 * rate))
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._open: Counter[str] = Counter()

    async def member(self, request: Request) -> str | None:
        """Anyone who may join."""
        if not self._access.admits(token := bearer(request)):
            plainly = "this hub needs a valid token; set BIDHALL_TOKEN"
            raise HTTPException(401, why_refused(token) if self._access.roster else plainly)
        student = self._access.student_of(token)
        if student is None and self._access.roster and not self._access.is_operator(token):
            raise HTTPException(401, "this token has just been revoked")
        if student and (
            self._open[student] >= limits.STUDENT_REQUESTS or not self._buckets[student].take(1, time.time())
        ):
            await asyncio.sleep(REFUSAL_SECONDS)
            reason = f"a student may make {limits.STUDENT_REQUESTS} requests a second, and as many at once"
            raise HTTPException(429, reason, {"Retry-After": "1"})
        return student

    async def viewer(self, request: Request) -> AsyncIterator[str | None]:
        """The operator, or a student. One student's requests take turns, so they hold one thread at most."""
        if self._access.roster is None:
            await operator_only(self._access)(request)
        if student := await self.member(request):
            self._open[student] += 1
            try:
                async with self._turns[student]:
                    yield student
            finally:
                self._open[student] -= 1
        else:
            yield None
