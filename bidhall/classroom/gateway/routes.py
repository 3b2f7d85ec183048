"""What stands at /v1, where both SDKs call, and at /gateway/usage."""

from collections import Counter
from typing import Any

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from bidhall.classroom.gateway import bounds
from bidhall.classroom.gateway.apis.chat import CHAT
from bidhall.classroom.gateway.apis.messages import MESSAGES
from bidhall.classroom.gateway.apis.responses import RESPONSES
from bidhall.classroom.gateway.bookkeeper import Bookkeeper
from bidhall.classroom.gateway.call import Call, provider_time
from bidhall.classroom.gateway.caller import Caller
from bidhall.classroom.gateway.ledger import Ledger
from bidhall.classroom.gateway.models import Models
from bidhall.classroom.gateway.reader import Reader
from bidhall.classroom.gateway.refusals import Refusal
from bidhall.registry.callers import bearer
from bidhall.registry.server import HubServer

_APIS = {"messages": MESSAGES, "chat/completions": CHAT, "responses": RESPONSES}
_COUNT = "messages/count_tokens"
_NO_ROUTE = (
    "This gateway offers messages, chat completions, responses and a list of models, and nothing else. "
    "The base URL is the hub's for the anthropic SDK, and the hub's with /v1 added for the openai SDK."
)


class Gateway:
    """Adds its routes to a hub that has a roster."""

    def __init__(self, server: HubServer, models: Models, ledger: Ledger) -> None:
        assert server.access.roster
        self._roster = server.access.roster
        self._access = server.access
        self._models = models
        self._reader = Reader(models)
        self._books = Bookkeeper(ledger, f"port-{server.port}")
        self._open: Counter[str] = Counter()
        # The last two are where the openai SDK calls if /v1 was left out of its base URL.
        for path in ("/v1/{rest:path}", "/chat/completions", "/responses"):
            server.app.router.add_route(path, self)  # type: ignore[arg-type]
        server.app.get("/gateway/usage")(self.usage)

    async def usage(self, request: Request) -> dict[str, Any]:
        token = bearer(request)
        if self._access.is_operator(token):
            students = [entry.student for entry in self._roster.entries()]
        elif student := self._access.student_of(token):
            students = [student]
        else:
            raise HTTPException(401, "this needs a student's token or the operator's")
        try:
            accounts = await self._books.accounts(students)
        except Refusal as refusal:
            raise HTTPException(refusal.status, str(refusal)) from None
        return {"students": {student: account.as_json() for student, account in accounts.items()}}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        route = request.path_params.get("rest", "")
        anthropic = route.startswith("messages") or (
            route not in _APIS and "anthropic-version" in request.headers
        )
        caller = Caller(request, send, self._access, "anthropic" if anthropic else "openai")
        try:
            student = caller.student()
            if self._open[student] >= bounds.CALLS_AT_ONCE:
                reason = f"You may make {bounds.CALLS_AT_ONCE} calls at once; wait for one to end."
                raise Refusal(429, reason, retry_after=1)
            self._open[student] += 1
            try:
                await self._serve(request.method, route, caller)
            finally:
                self._open[student] -= 1
        except Refusal as refusal:
            await caller.refuse(refusal)
        except ClientDisconnect:
            pass

    async def _serve(self, method: str, route: str, caller: Caller) -> None:
        if method == "POST" and route in _APIS:
            order = await self._reader.read(caller, _APIS[route])
            await Call(order, caller).make(self._books)
        elif method == "POST" and route == _COUNT:
            await self._count(caller)
        elif method == "GET" and route == "models":
            await caller.answer(self._models.listing(caller.sdk))
        elif method == "GET" and route.startswith("models/"):
            await caller.answer(self._models.described(route.removeprefix("models/"), caller.sdk))
        else:
            raise Refusal(404, _NO_ROUTE)

    async def _count(self, caller: Caller) -> None:
        """Counting runs no model, so it is free."""
        order = await self._reader.read(caller, MESSAGES)
        if order.provider_api is not MESSAGES:
            raise Refusal(
                400, f"{order.model.name} is behind OpenAI's API, where this gateway cannot count tokens."
            )
        provider = order.model.provider
        async with provider_time(), provider.post(f"/v1/{_COUNT}", order.sent, order.headers) as response:
            counted = {"input_tokens": int((await provider.whole(response))["input_tokens"])}
        await caller.answer(counted)
