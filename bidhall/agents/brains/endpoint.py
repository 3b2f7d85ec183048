"""A model server as both model brains meet it: its address, its key, one request, and what can go wrong."""

import os
import re
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from importlib import import_module
from typing import Any, TypeVar
from urllib.parse import urlsplit

import anyio
import anyio.to_thread
from pydantic import BaseModel, ValidationError

from bidhall.agents.brains.brain import BadRequest, BrainError, ReplyLost
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import as_text, cut, explain, printable

Answer = TypeVar("Answer", bound=BaseModel)

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 300.0

_CONTEXT_FULL = re.compile(r"prompt is too long|context_length_exceeded|exceed\w* .{0,30}context", re.I)
_importing = threading.Lock()  # Two threads that import one package can each see it half made.


class ContextFull(BrainError):
    """The server turned the prompt away as too long for its model."""


class Endpoint:
    """The server that the variables of `sdk`, such as OPENAI_BASE_URL and OPENAI_API_KEY, point to."""

    def __init__(self, sdk: str, *, default_url: str, timeout: float) -> None:
        self._sdk = sdk
        self._timeout = timeout
        self._url_variable = f"{sdk.upper()}_BASE_URL"
        self._key_variable = f"{sdk.upper()}_API_KEY"
        self.url = os.environ.get(self._url_variable, "").strip() or default_url
        self.key = os.environ.get(self._key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self.key):
            raise InputError(f"{self._key_variable} holds a space or an odd character; copy the key again")
        try:
            parts = urlsplit(self.url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError(f"{self._url_variable} is not a URL; write it as http://HOST:PORT") from None
        self.hosted = parts.hostname.endswith((".openai.com", ".openai.azure.com"))
        """Whether it is OpenAI's own service, which differs from the servers that imitate it."""
        self._address = parts.netloc.rpartition("@")[2]  # A password may stand before the @.

    async def ask(self, create: Callable[[Any], Awaitable[Any]], shape: type[Answer]) -> Answer:
        """Make one attempt. `create` is given the SDK's client and returns its raw response.

        The SDKs do not check what comes back, and compatible servers stray from their types, so the body is
        validated against `shape` here. A client's connections belong to one event loop and a brain has no
        moment at which it is closed, so each request has a client of its own.
        """
        sdk, client = await anyio.to_thread.run_sync(self._open, abandon_on_cancel=True)
        # The SDK's errors may quote the key, so none of them is kept as a cause.
        try:
            response = (await create(client)).http_response
        except sdk.APIStatusError as error:
            raise self._refusal(error.status_code, error.body, error.response.headers) from None
        except sdk.APITimeoutError as error:
            raise _no_answer(f"{self._address} did not answer in time", error) from None
        except sdk.APIConnectionError as error:
            cause = self._quote(str(error.__cause__ or "") or "connection lost")
            cure = f"check the network, the server and {self._url_variable}"
            raise _no_answer(f"cannot reach {self._address} ({cause}); {cure}", error) from None
        finally:
            with anyio.move_on_after(CONNECT_SECONDS, shield=True):
                await client.close()
        try:
            return shape.model_validate_json(response.text)
        except ValidationError as error:
            problem = f"{self._quote(explain(error))} in {self._quote(response.text)}"
            raise BrainError(f"{self._address} sent no model's reply: {problem}", transient=True) from None

    def _open(self) -> tuple[Any, Any]:
        """Importing an SDK takes seconds, so this runs in a thread."""
        with _importing:
            sdk = import_module(self._sdk)
            client = (sdk.AsyncAnthropic if self._sdk == "anthropic" else sdk.AsyncOpenAI)(
                api_key=self.key or "unused",
                base_url=self.url,
                max_retries=0,  # The loop retries, within the budget.
                timeout=sdk.Timeout(self._timeout, connect=CONNECT_SECONDS),
                http_client=sdk.DefaultAsyncHttpxClient(verify=_trusted_certificates()),
            )
            # The SDKs import most of themselves only when a resource is first touched.
            _ = client.messages if self._sdk == "anthropic" else client.chat.completions
        return sdk, client

    def _refusal(self, status: int, body: Any, headers: Mapping[str, str]) -> BrainError:
        whole = as_text(body)
        message = f"{self._address} answered {status}: {self._quote(message_in(body))}"
        if status in (401, 403):
            return BrainError(f"{message}; check {self._key_variable}")
        if status == 404:
            return BrainError(f"{message}; check the model's name and {self._url_variable}")
        if status == 400 and _CONTEXT_FULL.search(whole):
            return ContextFull(message)
        if status in (400, 413, 422) and not re.search("credit|billing|quota|api.key", whole, re.I):
            return BadRequest(message)
        # An account with no credit also gets 429, and waiting will not help it.
        hopeless = "insufficient_quota" in whole or headers.get("x-should-retry") == "false"
        if (status in (408, 409, 429) or status >= 500) and not hopeless:
            return BrainError(message, transient=True, retry_after=retry_after(headers))
        return BrainError(message)

    def _quote(self, text: str) -> str:
        """The server's words on one short line. The key goes before the cut, which could leave half of it."""
        if self.key:
            # A stand-in such as "x" is also a part of ordinary words.
            pattern = re.escape(self.key) if len(self.key) >= 8 else rf"(?<!\w){re.escape(self.key)}(?!\w)"
            text = re.sub(pattern, "[key]", text)
        return printable(cut(" ".join(text.split()), 300))


def _no_answer(message: str, error: Exception) -> BrainError:
    import httpx2

    never_sent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    return (BrainError if never_sent else ReplyLost)(message, transient=True)


@cache
def _trusted_certificates() -> ssl.SSLContext:
    """Loading these is nearly all that a new client costs, so every client shares them."""
    import httpx2

    return httpx2.create_ssl_context()


def message_in(body: Any) -> str:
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
