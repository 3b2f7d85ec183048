"""Which hub owes what.

Reading the log gives every hub the same duties in the same order, each owed by one hub. That hub does it at
once. The others only keep it until they read that it is done, and so an heir knows what a dead hub left undone.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

Duty = Callable[[], None]


class _Debt(NamedTuple):
    duty: Duty
    arose: int
    """The position in the log that a hub must read from, to learn of this duty."""
    assigned: int
    """Later, if it was inherited."""


class Docket:
    def __init__(self, me: str) -> None:
        self.me = me
        self.has_worked = False
        """Set when this hub does a duty, and cleared by whoever tells the others."""
        self._owed: dict[str, deque[_Debt]] = {}
        self._heirs: dict[str, str] = {}

    @property
    def hubs(self) -> list[str]:
        """Those that have been heard of, and are not gone."""
        return list(self._owed)

    @property
    def oldest(self) -> int | None:
        return min((debt.arose for debts in self._owed.values() for debt in debts), default=None)

    def meet(self, hub: str) -> None:
        if not self.is_gone(hub):
            self._owed.setdefault(hub, deque())

    def is_gone(self, hub: str) -> bool:
        return hub in self._heirs

    def acting_for(self, hub: str) -> str:
        """The hub itself, or its heir."""
        return self._heirs.get(hub, hub)

    def estate_of(self, hub: str) -> set[str]:
        """The hub, and all that it acts for."""
        return {hub} | {gone for gone, heir in self._heirs.items() if heir == hub}

    def assign(self, hub: str, position: int, duty: Duty) -> None:
        self._charge(self.acting_for(hub), _Debt(duty, position, position))

    def strike(self, hub: str, through: int) -> None:
        debts = self._owed[hub]
        while debts and debts[0].assigned <= through:
            debts.popleft()

    def bequeath(self, hub: str, heir: str, position: int) -> None:
        self._heirs |= dict.fromkeys(self.estate_of(hub), heir)
        for debt in self._owed.pop(hub, ()):
            self._charge(heir, debt._replace(assigned=position))

    def _charge(self, hub: str, debt: _Debt) -> None:
        self._owed.setdefault(hub, deque()).append(debt)
        if hub == self.me:
            self.has_worked = True
            debt.duty()
