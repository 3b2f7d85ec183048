"""How much of the hub one student may use, over all of their connections."""

from dataclasses import dataclass

from bidhall.protocols import frames, limits
from bidhall.protocols.namespaces import INSTRUCTOR, owner_of

# What each thing counts for, in messages. The figures follow what it costs the hub.
COUNTED_BYTES = 4096
QUERY = 5
CALL = 4
"""A message that another student has to answer. A runaway must tire before those whom it pesters."""
REFUSAL = 2
"""A frame past the rate, from a client that will not wait its turn. It slows the reading of the next."""
PACE = 15
"""A burst is read at this many times the rate."""

REFUSAL_SECONDS = 0.25
"""A refused hello or HTTP request waits this long for its answer, so that a loop of them is slow."""

_ANSWERS = ("accept-proposal", "reject-proposal", "cancel")


@dataclass(frozen=True)
class StudentLimits:
    agents: int = limits.STUDENT_AGENTS
    rate: int = limits.STUDENT_RATE
    size: int = limits.STUDENT_BYTES


class Bucket:
    """Fills at `rate` a second, up to `depth`."""

    def __init__(self, rate: float, depth: float) -> None:
        self.rate = rate
        self.depth = depth
        self._level = depth
        self._time = 0.0

    def level(self, now: float) -> float:
        return min(self._level + max(now - self._time, 0) * self.rate, self.depth)

    def take(self, amount: float, now: float) -> bool:
        """Take it only if it is there."""
        if enough := self.level(now) >= amount:
            self.owe(amount, now)
        return enough

    def owe(self, amount: float, now: float) -> None:
        """Take it whether it is there or not."""
        self._level, self._time = self.level(now) - amount, now

    def seconds_until(self, amount: float, now: float) -> float:
        return max(amount - self.level(now), 0) / self.rate


class Allowance:
    def __init__(self, most: StudentLimits) -> None:
        self.messages = Bucket(most.rate, most.rate * limits.STUDENT_BURST_SECONDS)
        self.waste = Bucket(most.rate, most.rate)
        """Pays for reading what is not carried out. While it is in debt, the student's sockets are not read."""
        self.pace = Bucket(PACE * most.rate, most.rate)
        """Spreads out a burst that is within the allowance, so that others are served in between."""
        self.hellos = Bucket(limits.STUDENT_HELLOS, 4 * most.agents + 20)

    def pause(self, now: float) -> float:
        """A debtor waits until it has something in hand. Waking for every frame would cost more than reading it."""
        debts = (bucket for bucket in (self.waste, self.pace) if bucket.level(now) < 0)
        return max((bucket.seconds_until(bucket.depth / 2, now) for bucket in debts), default=0)


def reading_cost(size: int, parts: int) -> float:
    """Of a websocket frame whose parts are refused, or only confirm."""
    return 0.3 + 0.2 * parts + size / (4 * COUNTED_BYTES)


def cost_of(frame: frames.Send | frames.Publish | frames.Search | frames.Ask, size: int, owner: str) -> int:
    bulk = size // COUNTED_BYTES
    if not isinstance(frame, frames.Send):
        return bulk + (1 if isinstance(frame, frames.Publish) else QUERY)
    message = frame.message
    is_call = message.in_reply_to is None and message.performative not in _ANSWERS
    calls = (
        sum(owner_of(name) not in (None, owner, INSTRUCTOR) for name in message.receivers) if is_call else 0
    )
    return len(message.receivers) * (1 + bulk) + calls * (CALL - 1)
