"""One model call: reserve its most, pass it on, and settle it by what the provider reports."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import httpx2

from bidhall.classroom.gateway import bounds
from bidhall.classroom.gateway.accounts import Cost
from bidhall.classroom.gateway.apis.api import Json, Tokens
from bidhall.classroom.gateway.apis.chat import CHAT
from bidhall.classroom.gateway.bookkeeper import Bookkeeper
from bidhall.classroom.gateway.caller import Caller
from bidhall.classroom.gateway.order import MALFORMED, Order
from bidhall.classroom.gateway.provider import broken_off
from bidhall.classroom.gateway.refusals import NotServed, Refusal


class Call:
    def __init__(self, order: Order, caller: Caller) -> None:
        self._order = order
        self._caller = caller
        self._provider = order.model.provider
        self._usage: Json = {}
        self._tokens = Tokens()

    async def make(self, books: Bookkeeper) -> None:
        """The end of the answer waits for the settlement, so whoever has an answer also sees it counted."""
        order, served = self._order, True
        hold, most = await books.reserve(self._caller.student(), order.choices)
        self._caller.headers["bidhall-output-limit"] = str(most.output_tokens)
        try:
            async with provider_time(), self._post(most.output_tokens) as response:
                rest = await (
                    self._relay(response) if order.sent.get("stream") else self._read(response, most)
                )
        except NotServed:
            served = False
            raise
        finally:
            await books.settle(hold, order.model.cost(self._tokens, most) if served else None)
        if order.asked.get("stream"):
            for event in rest:
                await self._pass_on(event)
            await self._caller.end_stream(named=order.api.named_events)
        else:
            await self._caller.answer(rest[0])

    @asynccontextmanager
    async def _post(self, limit: int) -> AsyncIterator[httpx2.Response]:
        """No one name for the limit works everywhere: OpenAI rejects the old, and Ollama ignores the new.

        The name is worked out for each call. Were it remembered, one student could provoke an error that
        mentions the new name, and so lift everyone's limit.
        """
        api, sent, headers = self._order.provider_api, self._order.sent_within(limit), self._order.headers
        old, new = api.limit_names[0], api.limit_names[-1]
        name = new if self._provider.endpoint.hosted else old
        async with AsyncExitStack() as stack:
            try:
                response = await stack.enter_async_context(
                    self._provider.post(api.path, sent | {name: limit}, headers)
                )
            except NotServed as refusal:
                if api is not CHAT or name == new or new not in str(refusal):
                    raise
                response = await stack.enter_async_context(
                    self._provider.post(api.path, sent | {new: limit}, headers)
                )
            yield response

    async def _read(self, response: httpx2.Response, most: Cost) -> list[Json]:
        """A whole answer. A translated call is never streamed by its provider, so its events are made here."""
        order, answer = self._order, await self._provider.whole(response)
        self._note(answer.get("usage"))
        cost = order.model.cost(self._tokens, most)
        answer = order.answer_from(
            answer, replace(self._tokens, input=cost.input_tokens, output=cost.output_tokens)
        )
        return list(order.api.events(answer)) if order.asked.get("stream") else [answer]

    async def _relay(self, response: httpx2.Response) -> list[Json]:
        """Pass a stream on as it comes, all but its last event."""
        api = self._order.api
        async for event in self._provider.events(response):
            if event is None:
                return []
            self._note(api.usage_in(event))
            if api.is_last(event):
                return [event]
            await self._pass_on(event)
            await asyncio.sleep(0)  # Events that are already here would otherwise keep the hub from all else.
        if self._tokens.output is None:
            raise broken_off()
        return []

    def _note(self, usage: Json | None) -> None:
        if usage:
            usage = self._usage | {name: value for name, value in usage.items() if value is not None}
            self._usage, self._tokens = usage, self._order.provider_api.tokens(usage)

    async def _pass_on(self, event: Json) -> None:
        api = self._order.api
        if shown := api.as_asked(event, self._order.asked):
            await self._caller.event(shown, named=api.named_events)


@asynccontextmanager
async def provider_time() -> AsyncIterator[None]:
    """Turns a provider's silence or nonsense into a refusal."""
    try:
        async with asyncio.timeout(bounds.CALL_SECONDS):
            yield
    except TimeoutError:
        raise Refusal(504, f"A call may take {bounds.CALL_SECONDS} seconds; ask for less.") from None
    except MALFORMED:
        raise broken_off() from None
