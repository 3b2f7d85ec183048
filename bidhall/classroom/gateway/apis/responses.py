"""OpenAI's Responses API, without the state that it can keep at the provider.

Stored input has no size that the gateway can see. It would also lie in the instructor's one account, where
any student could name another's.
"""

from typing import Any

from bidhall.classroom.gateway.apis.api import Api, Json, Tokens, count, not_offered, only_fields, parts_of
from bidhall.classroom.gateway.refusals import Refusal

_FIELDS = (
    "model input instructions max_output_tokens stream tools tool_choice parallel_tool_calls text reasoning "
    "include temperature top_p top_logprobs truncation store user"
)
_ITEMS = ("message", "function_call", "function_call_output", "reasoning")
_PARTS = ("text", "input_text", "output_text", "reasoning_text", "refusal")


class Responses(Api):
    sdk, path, limit_names = "openai", "/responses", ("max_output_tokens",)

    def check(self, request: Json) -> None:
        if request.get("store") or request.keys() & {"previous_response_id", "conversation"}:
            raise Refusal(400, "This gateway stores no responses; send the whole conversation as the input.")
        only_fields(request, _FIELDS)
        only_fields(request.get("reasoning", {}), "effort summary")
        _check_content(request.get("instructions"))
        for tool in request.get("tools", []):
            if tool["type"] != "function":
                raise not_offered(f"tools of the type {tool['type']!r}")
        for item in [] if isinstance(request["input"], str) else request["input"]:
            kind = item.get("type") or ("message" if "role" in item else "item_reference")
            if kind not in _ITEMS:
                raise not_offered(f"input of the type {kind!r}")
            _check_content(item.get("content"))
            _check_content(item.get("output"))

    def metered(self, request: Json) -> Json:
        return request | {"store": False}

    def usage_in(self, event: Json) -> Any:
        return event["response"].get("usage") if self.is_last(event) else None

    def tokens(self, usage: Json) -> Tokens:
        cached = usage.get("input_tokens_details") or {}
        return Tokens(
            count(usage.get("input_tokens")),
            count(usage.get("output_tokens")),
            count(cached.get("cached_tokens")) or 0,
            count(cached.get("cache_write_tokens")) or 0,
        )

    def is_last(self, event: Json) -> bool:
        return event.get("type") in ("response.completed", "response.incomplete")


def _check_content(content: Any) -> None:
    for part in parts_of(content):
        if part["type"] not in _PARTS:
            raise not_offered(f"content of the type {part['type']!r}")
        if part.get("prompt_cache_breakpoint"):
            raise not_offered("the field 'prompt_cache_breakpoint'")


RESPONSES = Responses()
