"""Each conversation has one home: the hub that heard its first message, which is its initiator's."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from bidhall.protocols import limits
from bidhall.protocols.interaction import Interaction
from bidhall.protocols.monitor import Dialogue, Monitor
from bidhall.registry.cluster.docket import Docket
from bidhall.registry.cluster.records import Heard


class Claim(NamedTuple):
    hub: str
    position: int


class HomeMonitor(Monitor):
    """Follows every conversation, so as to be able to inherit it, but times only those at home here."""

    def __init__(self, tables: Mapping[str, Interaction], docket: Docket) -> None:
        super().__init__(tables)
        self.claims: OrderedDict[str, Claim] = OrderedDict()
        self._docket = docket

    def home_of(self, conversation: str) -> str | None:
        claim = self.claims.get(conversation)
        return self._docket.acting_for(claim.hub) if claim else None

    def settle(self, conversation: str, heard: Heard, writer: str, position: int) -> str:
        """The home for a message. If two hubs open one conversation at once, the first in the log has it."""
        claim = self.claims.pop(conversation, None)
        if claim is None or (heard.home is None and claim.position <= heard.seen):
            # Its writer has forgotten any earlier use of this id, so all the hubs must.
            if heard.home is None and (finished := self._finished.pop(conversation, None)):
                self._finished_threads -= len(finished.states)
            claim = Claim(heard.home or writer, position)
        self.claims[conversation] = claim
        while len(self.claims) > limits.FINISHED_THREADS + len(self.open):
            oldest, kept = self.claims.popitem(last=False)
            if oldest in self.open:
                self.claims[oldest] = kept
        return claim.hub

    def take_overdue(self, now: float) -> list[tuple[Dialogue, str]]:
        if now < self.next_deadline:
            return []
        theirs = {
            thread: self._deadlines.pop(thread)
            for thread in list(self._deadlines)
            if self.home_of(thread[0]) != self._docket.me
        }
        overdue = super().take_overdue(now)
        self._deadlines |= theirs
        return overdue

    def review_deadlines(self) -> None:
        self.next_deadline = -math.inf
