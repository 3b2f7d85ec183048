"""A hub on a port, served by uvicorn from a thread of its own so that no agent's code can stall it."""

import asyncio
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial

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
    ) -> None:
        rules = ClassRules(access.owner_of, most or StudentLimits()) if access.roster else None
        hub = Hub(
            run=run,
            new_secret=lambda: secrets.token_hex(16),
            admits=access.admits,
            tables=tables,
            rules=rules,
        )
        with ExitStack() as on_failure:
            on_failure.enter_context(journal)
            if not access.needs_token and not is_loopback(host):
                raise InputError(f"a hub on {host!r} is open to other machines, so it needs a join token")
            self._socket = on_failure.enter_context(_listen(host, port))
            self._side_door = on_failure.enter_context(_listen("127.0.0.1", 0)) if tls else None
            # A hub that never starts again has nobody to read a tail, so it commits each message at once.
            self._tail = on_failure.enter_context(closing(Tail(journal.path))) if restore else None
            if self._tail:
                recover(hub, journal, time.time(), self._tail)
            else:
                journal.forget_sessions()
                hub.recorder.seq = journal.last_seq
            on_failure.pop_all()
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"{f'[{reachable}]' if ':' in reachable else reachable}:{self._socket.getsockname()[1]}"
        self.url = f"{'https' if tls else 'http'}://{address}"
        self.own_url = f"http://127.0.0.1:{self._side_door.getsockname()[1]}" if self._side_door else self.url
        """For clients in the hub's own process, which need not trust a certificate made out to another name."""
        self.board = Switchboard(hub, journal, self._tail)
        self.app = create_app(self.board, access)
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

    def start(self) -> None:
        """The port is already listening, so clients may connect as soon as this returns."""
        self._thread.start()

    def wait(self) -> None:
        """Block until the hub stops, and raise the reason if it could not go on."""
        while self._thread.is_alive():
            self._thread.join(0.2)  # On Windows, a join with no timeout ignores Ctrl-C.
        self.check()

    def check(self) -> None:
        if self.board.failure:
            raise self.board.failure

    def stop(self) -> None:
        self._server.should_exit = True
        self.wait()

    def _run(self) -> None:
        with self.board.journal, asyncio.Runner(loop_factory=self._config.get_loop_factory()) as runner:
            runner.run(self._serve())
        if self._tail:
            self._tail.close()

    async def _serve(self) -> None:
        clock = asyncio.create_task(self.board.keep_time())
        clock.add_done_callback(self._clock_stopped)
        self._started = [asyncio.create_task(begin()) for begin in self.on_start]
        async with self._side_door_open():
            await self._server.serve([self._socket])
        self.board.mark_progress()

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
