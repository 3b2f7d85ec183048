"""Reading requests in a thread, and giving no student much of its time.

A thread alone is not enough: while it computes, the hub's event loop must take turns with it for the GIL.
"""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from bidhall.classroom.gateway import bounds
from bidhall.classroom.gateway.apis.api import Api
from bidhall.classroom.gateway.caller import Caller
from bidhall.classroom.gateway.models import Models
from bidhall.classroom.gateway.order import Order, read_order


class Reader:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._thread = ThreadPoolExecutor(1, "bidhall requests")
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._not_before: defaultdict[str, float] = defaultdict(float)

    async def read(self, caller: Caller, api: Api) -> Order:
        data, student = await caller.body(), caller.student()
        async with self._turns[student]:
            await asyncio.sleep(max(0, self._not_before[student] - time.monotonic()))
            return await asyncio.wrap_future(self._thread.submit(self._timed, student, data, api))

    def _timed(self, student: str, data: bytes, api: Api) -> Order:
        began = time.thread_time()
        try:
            return read_order(data, api, self._models, student)
        finally:
            self._not_before[student] = time.monotonic() + (time.thread_time() - began) / bounds.READING_SHARE
