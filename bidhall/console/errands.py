"""Runs that are started or resumed from the console. Each has a thread, so that none can stall the hub."""

import logging
import random
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from bidhall.federation.launcher import Federation
from bidhall.federation.orders import StillRunning, find_order
from bidhall.protocols.approvals import Approval
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import BidhallError, InputError
from bidhall.registry import approvals

log = logging.getLogger("bidhall")

MOST_AT_ONCE = 20
POLL_SECONDS = 0.2


async def await_decision(question: Approval) -> None:
    """An approver that decides nothing. It keeps a run alive until the operator has answered one of its questions."""
    waiting = len(approvals.listed(question.run, "pending"))
    while waiting and len(approvals.listed(question.run, "pending")) >= waiting:
        await anyio.sleep(POLL_SECONDS)


class Errands:
    def __init__(self, url: str, own_url: str, token: str) -> None:
        self._url = url
        self._own_url = own_url
        self._token = token
        self._room = threading.BoundedSemaphore(MOST_AT_ONCE)

    def ask(self, skill: str, input: object, budget: Budget) -> None:
        self._start(lambda federation: federation.run(skill, input, budget=budget, approver=await_decision))

    def resume(self, run: str | None, skills: set[str]) -> None:
        """Only a run that was left waiting, and that the agents on this hub can go on with."""
        order = find_order(run) if run else None
        if order and order.report and order.report.status == "waiting" and order.skill in skills:
            self._start(lambda federation: federation.resume(order.run, approver=await_decision))

    def _start(self, errand: Callable[[Federation], Awaitable[object]]) -> None:
        if not self._room.acquire(blocking=False):
            raise InputError(f"the console has {MOST_AT_ONCE} runs going; wait for one, or cancel it")

        async def carry_out() -> None:
            async with Federation(
                hub=self._own_url, token=self._token, seed=random.randrange(2**31)
            ) as federation:
                federation._origin = {"command": "ask", "hub": self._url, "folder": Path.cwd()}
                with suppress(StillRunning):  # Whoever asked for it is still there, and goes on by itself.
                    await errand(federation)

        def work() -> None:
            try:
                anyio.run(carry_out)
            except BidhallError as error:
                log.warning("a run from the console could not go on: %s", error)
            finally:
                self._room.release()

        threading.Thread(target=work, name="bidhall console run", daemon=True).start()
