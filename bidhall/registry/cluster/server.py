"""The NATS server, as hubs use it: one stream, and three buckets of its key-value store."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self, TypeVar
from urllib.parse import urlsplit

import nats
from nats.aio.client import Client
from nats.js import errors
from nats.js.kv import KeyValue

from bidhall.protocols.errors import HubError, InputError

STREAM = "bidhall"
LOG_BYTES = 1024**3
PRESENCE_SECONDS = 5
"""A hub's key expires this long after it was last renewed."""
RETRY_SECONDS = 0.2
ANSWER_SECONDS = 2
KEYS_AT_ONCE = 100

_SET_CREDENTIALS = "set BIDHALL_NATS_USER and BIDHALL_NATS_PASSWORD, or BIDHALL_NATS_TOKEN"

TROUBLE = (nats.errors.Error, OSError)
T = TypeVar("T")


class Server:
    directory: KeyValue
    """A key for each session."""
    hubs: KeyValue
    """A key for each hub that is alive."""
    shared: KeyValue
    """The cluster's name, its tokens, the roster, and the mark."""

    def __init__(self, urls: str) -> None:
        self.client = Client()
        self.js = self.client.jetstream(timeout=ANSWER_SECONDS)
        self.on_return: Callable[[], Awaitable[None]] | None = None
        if "@" in urls:
            raise InputError(
                "the address of NATS may hold no user or password, since other accounts can read a command line; "
                + _SET_CREDENTIALS
            )
        self._urls = [_checked(url.strip()) for url in urls.split(",")]
        self._last_error: Exception | None = None
        self._was_unauthorized = False

    async def __aenter__(self) -> Self:
        """Once connected, it connects again by itself for as long as it takes."""
        connecting = self.client.connect(
            self._urls,
            user=os.environ.get("BIDHALL_NATS_USER") or None,
            password=os.environ.get("BIDHALL_NATS_PASSWORD") or None,
            token=os.environ.get("BIDHALL_NATS_TOKEN") or None,
            name="bidhall hub",
            max_reconnect_attempts=-1,
            reconnect_time_wait=RETRY_SECONDS,  # type: ignore[arg-type]
            ping_interval=PRESENCE_SECONDS,
            error_cb=self._note,
            reconnected_cb=self._wake,
        )
        try:
            await asyncio.wait_for(connecting, ANSWER_SECONDS)
        except TROUBLE as error:
            await self.__aexit__()
            if self._was_unauthorized:
                raise HubError(f"NATS wants a different user or password; {_SET_CREDENTIALS}") from None
            cause = str(self._last_error or error) or "no answer"
            raise HubError(
                f"cannot reach NATS ({cause}); check its address, or start it with `nats-server -js`"
            ) from None
        try:
            await self._furnish()
        except TROUBLE as error:
            await self.__aexit__()
            if isinstance(error, errors.ServiceUnavailableError) and error.description is None:
                raise HubError("NATS is running without JetStream; start it with `nats-server -js`") from None
            raise HubError(f"cannot use JetStream ({error}); see the log of nats-server") from None
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(*TROUBLE):
            await asyncio.wait_for(self.client.close(), 1)

    async def _furnish(self) -> None:
        """What exists is left as it is, so that an operator may give it replicas or more room."""
        try:
            await self.js.stream_info(STREAM)
        except errors.NotFoundError:
            await self.js.add_stream(name=STREAM, subjects=[f"{STREAM}.*"], max_bytes=LOG_BYTES)
        self.directory = await self._bucket("directory")
        self.hubs = await self._bucket("hubs", ttl=PRESENCE_SECONDS)
        self.shared = await self._bucket("shared")

    async def _bucket(self, name: str, ttl: float | None = None) -> KeyValue:
        try:
            return await self.js.key_value(f"{STREAM}-{name}")
        except errors.BucketNotFoundError:
            return await self.js.create_key_value(bucket=f"{STREAM}-{name}", ttl=ttl)

    async def persist(self, request: Callable[[], Awaitable[T]]) -> T:
        """Repeat a request for as long as NATS is away. A refusal that lasts, as of a full disk, is final."""
        refusals = 0
        while True:
            try:
                if self.client.is_connected:
                    return await request()
                refusals = 0
            except (errors.Error, nats.errors.MaxPayloadError) as error:
                if (refusals := refusals + 1) * RETRY_SECONDS > PRESENCE_SECONDS:
                    raise HubError(f"the hub stopped because NATS refuses it ({error})") from None
            except TROUBLE as error:
                self._last_error = error
            if self.client.is_closed:
                raise HubError(f"the hub stopped because NATS closed its connection: {self._last_error}")
            await asyncio.sleep(RETRY_SECONDS)

    async def forget(self, bucket: KeyValue, key: str) -> None:
        """Deleting would leave a marker for every key that there has ever been."""
        await self.js.purge_stream(bucket._stream, subject=bucket._pre + key)

    async def _note(self, error: Exception) -> None:
        self._last_error = error
        self._was_unauthorized |= "Authorization Violation" in str(error)  # Some tries end in a bare reset.

    async def _wake(self) -> None:
        if self.on_return:
            await self.on_return()


def _checked(url: str) -> str:
    """The address is not quoted, since it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url := url if "://" in url else f"nats://{url}")
        is_bare = not (parts.path.strip("/") or parts.query or parts.fragment)
        if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0 and is_bare:
            return url
    raise InputError("write the address of NATS as nats://HOST:PORT or tls://HOST:PORT")


async def value_of(bucket: KeyValue, key: str) -> bytes | None:
    with suppress(errors.KeyNotFoundError):
        return (await bucket.get(key)).value
    return None


async def values_in(bucket: KeyValue) -> dict[str, bytes]:
    """A watcher would be quicker, but may say that it has finished before its first value has arrived."""
    state = (await bucket._js.stream_info(bucket._stream, subjects_filter=">")).state
    keys = [subject.removeprefix(bucket._pre) for subject in state.subjects or ()]
    values: list[bytes | None] = []
    for batch in batches(keys):
        values += await asyncio.gather(*(value_of(bucket, key) for key in batch))
    return {key: value for key, value in zip(keys, values, strict=True) if value}


def batches(items: list[T]) -> list[list[T]]:
    """Each is few enough for NATS to answer them all in time."""
    return [items[start : start + KEYS_AT_ONCE] for start in range(0, len(items), KEYS_AT_ONCE)]
