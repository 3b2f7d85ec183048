"""A hub on a port, served by uvicorn from a thread of its own so that no agent's code can stall it."""

import asyncio
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from typing import TYPE_CHECKING, Any

import uvicorn

from bidhall.protocols import limits
from bidhall.protocols.errors import HubError, InputError
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.tables import LIBRARY
from bidhall.registry.access import Access, is_loopback
from bidhall.registry.allowance import StudentLimits
from bidhall.registry.app import create_app
from bidhall.registry.class_rules import ClassRules
from bidhall.registry.hub import Hub
from bidhall.registry.journal import Journal
from bidhall.registry.recovery import recover
from bidhall.registry.revocation import watch_roster
from bidhall.registry.switchboard import Switchboard
from bidhall.registry.tail import Tail
from bidhall.registry.tls import Certificate

if TYPE_CHECKING:
    from bidhall.registry.cluster.joining import Cluster

PING_SECONDS = 10
"""The answer to a websocket ping renews a lease. It does not wait behind the client's mail."""


class HubServer:
    """Takes over `journal`. With `restore`, it carries on from where the journal's last hub stopped."""

    def __init__(
        self,
        journal: Journal,
        access: Access,
        *,
        run: str,
        host: str = "127.0.0.1",
        port: int = 0,
        restore: bool,
        tables: Mapping[str, Interaction] = LIBRARY,
        most: StudentLimits | None = None,
        tls: Certificate | None = None,
        cluster: "Cluster | None" = None,
    ) -> None:
        rules = ClassRules(access.owner_of, most or StudentLimits()) if access.roster else None
        core: dict[str, Any] = {"run": run, "admits": access.admits, "tables": tables, "rules": rules}
        core["new_secret"] = partial(secrets.token_hex, 16)
        with ExitStack() as on_failure:
            on_failure.enter_context(journal)
            if not access.needs_token and not is_loopback(host):
                raise InputError(f"a hub on {host!r} is open to other machines, so it needs a join token")
            self._socket = on_failure.enter_context(_listen(host, port))
            self._side_door = on_failure.enter_context(_listen("127.0.0.1", 0)) if tls else None
            self._tail = on_failure.enter_context(closing(Tail(journal.path))) if restore else None
            self.port: int = self._socket.getsockname()[1]
            self.board = (
                cluster.switchboard(journal, self.port, **core)
                if cluster
                else _alone(Hub(**core), journal, self._tail)
            )
            on_failure.pop_all()
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"{f'[{reachable}]' if ':' in reachable else reachable}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{address}"
        self.own_url = f"http://127.0.0.1:{self._side_door.getsockname()[1]}" if self._side_door else self.url
        """For clients in the hub's own process, which need not trust a certificate made out to another name."""
        self.app = create_app(self.board, access)
        if cluster:
            cluster.guard(self.app, self.board)
        self.access = access
        self.on_start: list[Callable[[], Coroutine[None, None, None]]] = []
        """Each is run on the hub's event loop, beside the server."""
        if access.roster:
            self.on_start.append(partial(watch_roster, access.roster, self.board))
        self._configure = partial(
            uvicorn.Config,
            self.app,
            ws="websockets-sansio",
            ws_max_size=2 * limits.FRAME_BYTES,  # A frame a little over the limit still gets our own error.
            ws_per_message_deflate=False,
            ws_ping_interval=PING_SECONDS,
            ws_ping_timeout=2 * PING_SECONDS,
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        self._config = (
            self._configure(ssl_certfile=tls.chain, ssl_keyfile=tls.key) if tls else self._configure()
        )
        self._server = uvicorn.Server(self._config)
        self._thread = threading.Thread(target=self._run, name="bidhall hub", daemon=True)
        self._ended = threading.Event()

    def start(self) -> None:
        """The port is already listening, so clients may connect as soon as this returns."""
        self._thread.start()

    def wait(self) -> None:
        """Block until the hub stops, and raise the reason if it could not go on."""
        # A join that Ctrl-C interrupts can leave the thread marked as ended, so none is used.
        while self._thread.ident and not self._ended.wait(0.2):  # On Windows, an endless wait ignores Ctrl-C.
            pass
        self.check()

    def check(self) -> None:
        if self.board.failure:
            raise self.board.failure

    def stop(self) -> None:
        self._server.should_exit = True
        self.wait()

    def _run(self) -> None:
        with ExitStack() as held:
            held.callback(self._ended.set)
            if self._tail:
                held.callback(self._tail.close)
            held.enter_context(self.board.journal)
            with asyncio.Runner(loop_factory=self._config.get_loop_factory()) as runner:
                runner.run(self._serve())

    async def _serve(self) -> None:
        clock = asyncio.create_task(self.board.keep_time())
        clock.add_done_callback(self._clock_stopped)
        self._started = [asyncio.create_task(begin()) for begin in self.on_start]
        async with self._side_door_open():
            await self._server.serve([self._socket])
        await self.board.close()

    @asynccontextmanager
    async def _side_door_open(self) -> AsyncIterator[None]:
        if self._side_door is None:
            yield
            return
        plain = uvicorn.Server(self._configure())
        serving = asyncio.create_task(plain.serve([self._side_door]))
        yield
        plain.should_exit = True
        await serving

    def _clock_stopped(self, clock: asyncio.Task[None]) -> None:
        if not clock.cancelled() and (error := clock.exception()):
            self.board.failure = HubError(f"the hub stopped on an internal error: {error!r}")
        self._server.should_exit = True


def _alone(hub: Hub, journal: Journal, tail: Tail | None) -> Switchboard:
    """A hub that never starts again has no use for a tail, so it commits each message at once."""
    if tail:
        recover(hub, journal, time.time(), tail)
    else:
        journal.forget_sessions()
        hub.recorder.seq = journal.last_seq
    return Switchboard(hub, journal, tail)


def available_port(host: str, port: int) -> int:
    """The port itself if it is free, or for 0 any that is."""
    with _listen(host, port) as probe:
        return int(probe.getsockname()[1])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error}); try another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted sockets inherit it.
    return listener
