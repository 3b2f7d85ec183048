"""From a server's error to a BrainError that names the cause, and says whether to try again."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from bidhall.agents.brains.brain import BrainError, ReplyLost
from bidhall.agents.brains.models.endpoint import Endpoint
from bidhall.protocols.text import as_text

_CONTEXT_FULL = re.compile(
    r"prompt is too long|context_length_exceeded|maximum context length"
    r"|exceed\w* .{0,30}(context|number of tokens)",
    re.IGNORECASE,
)
_DELAY_IN_BODY = re.compile(r'"retryDelay": ?"(\d{1,9}(?:\.\d+)?)s"')  # Gemini sends no header.


class BadRequest(BrainError):
    """The server objects to something in the request. `reason` is all that it said."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class ContextFull(BadRequest):
    """The prompt, with room for the reply, is too long for the model."""


def error_for(endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str]) -> BrainError:
    """The error for an answer whose status is not a success."""
    whole = as_text(body)
    message = f"{_server(endpoint)} answered {status}: {endpoint.quote(message_in(body))}"
    if status in (401, 403) or (status == 400 and re.search("api.key", whole, re.IGNORECASE)):
        return BrainError(f"{message}; check {endpoint.key_place}")
    if status == 404:
        return BrainError(f"{message}; check the model's name and {endpoint.url_variable}")
    if status < 400 or status == 405:  # A redirect is not followed, because the key would go with it.
        return BrainError(f"{message}; check {endpoint.url_variable}")
    if status in (400, 413, 422):
        if "tool_use_failed" in whole:  # Groq's word for a call that the model wrote badly.
            return ReplyLost(message, transient=True, retry_after=0)
        return (ContextFull if _CONTEXT_FULL.search(whole) else BadRequest)(message, whole)
    # An account with no credit also gets 429, and waiting will not help it.
    is_permanent = "insufficient_quota" in whole or headers.get("x-should-retry") == "false"
    if (status in (408, 409, 429) or status >= 500) and not is_permanent:
        delay = _DELAY_IN_BODY.search(whole)
        return BrainError(
            message, transient=True, retry_after=float(delay[1]) if delay else retry_after(headers)
        )
    return BrainError(message)


def no_answer(endpoint: Endpoint, error: Exception) -> BrainError:
    """The error for a request that got no answer. `error` is the HTTP client's."""
    import httpx2

    if isinstance(error, httpx2.ReadTimeout | httpx2.WriteTimeout):
        advice = "for a slow model, add a setting such as ?timeout=1800 to its spec"
        return ReplyLost(f"{_server(endpoint)} did not answer in time; {advice}", transient=True)
    never_sent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    message = cannot_reach(endpoint, str(error) or "connection lost")
    return (BrainError if never_sent else ReplyLost)(message, transient=True)


def cannot_reach(endpoint: Endpoint, cause: str) -> str:
    """The message for a connection that failed, with what to check."""
    advice = "start Ollama, or check" if endpoint.is_ollama else "check the network, the server and"
    return f"cannot reach {_server(endpoint)} ({endpoint.quote(cause)}); {advice} {endpoint.url_variable}"


def no_client(endpoint: Endpoint, error: Exception) -> BrainError:
    """The error for an HTTP client that cannot be made, as for a proxy variable that it cannot use."""
    return BrainError(f"cannot connect to {_server(endpoint)}: {endpoint.quote(str(error))}")


def no_reply(endpoint: Endpoint, body: str, *, may_be_charged: bool) -> BrainError:
    """The error for a success whose body is something other than a model's reply."""
    message = f"{_server(endpoint)} sent no model's reply: {endpoint.quote(body)}"
    return (ReplyLost if may_be_charged else BrainError)(message, transient=True)


def _server(endpoint: Endpoint) -> str:
    return endpoint.address + (" (through your proxy; see NO_PROXY)" if endpoint.through_proxy else "")


def json_or_text(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body


def message_in(body: Any) -> str:
    if isinstance(body, list) and body:  # As Gemini sends it.
        body = body[0]
    for field in ("error", "message"):
        if isinstance(body, dict) and body.get(field):
            body = body[field]
    return as_text(body or "no reason given")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asks for, in seconds. It may give milliseconds, seconds or a date."""
    for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(header, "")):
            return float(headers[header]) / per_second
    date = parsedate_tz(headers.get("retry-after", ""))
    try:
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
