"""The ledger as a hub uses it: from a thread of its own, because the file may be locked or its disk slow."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from bidhall.classroom.gateway.accounts import Account, Cost
from bidhall.classroom.gateway.failures import warn_once
from bidhall.classroom.gateway.ledger import Ledger
from bidhall.classroom.gateway.refusals import Refusal
from bidhall.protocols.errors import InputError

T = TypeVar("T")


class Bookkeeper:
    """`hub` is a name that no other running hub has, and that this one will have again after a restart."""

    def __init__(self, ledger: Ledger, hub: str) -> None:
        ledger.recover(hub)
        self._ledger = ledger
        self._hub = hub
        self._thread = ThreadPoolExecutor(1, "bidhall ledger")

    async def reserve(self, student: str, choices: list[Cost]) -> tuple[int, Cost]:
        return await self._do(lambda: self._ledger.reserve(student, self._hub, choices))

    async def settle(self, hold: int, cost: Cost | None) -> None:
        with suppress(
            Refusal
        ):  # The hold then stays, to be charged in full, and the student gets the answer.
            await self._do(lambda: self._ledger.settle(hold, cost))

    async def accounts(self, students: list[str]) -> dict[str, Account]:
        return await self._do(lambda: self._ledger.accounts(students))

    async def _do(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except InputError as error:
            warn_once(str(error))
            raise Refusal(503, "The hub cannot keep its record of usage just now.", retry_after=5) from None
