"""What hubs tell each other through the log, and what they keep in the key-value store."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from bidhall.protocols import frames
from bidhall.protocols.cards import AgentCard
from bidhall.protocols.events import Event

VERSION = 1

STRIDE = 100_000
"""A position in the log is a record's number in the stream times this, plus a count within the record."""


class Entry(BaseModel):
    """A session in the directory."""

    id: str
    prefix: str
    cards: list[AgentCard]
    features: list[str]
    lease: float
    registrar: str
    """The hub that it first joined, or its heir. That hub alone stores the entry, so two never write it at once."""
    holder: str
    """The hub that has its connection, or watches its lease."""
    joined: int = 0
    away: bool = False


class Will(NamedTuple):
    position: int
    hub: str
    heir: str


class Mark(BaseModel):
    """Where a hub that starts must begin to read."""

    start: int = 0
    settled: int = 0
    """Every duty from before this position has been done, so the stored directory is at least that new."""
    wills: list[Will] = []
    """Who has inherited from whom. What is read from `start` on may name a hub that was gone before."""


class Joined(BaseModel):
    """A claim to some names. Of two claims to one name, the first in the log wins."""

    type: Literal["joined"]
    entry: Entry
    replaces: list[str]
    """The sessions that held any of the names, and had no connection."""


class Moved(BaseModel):
    """A session has been resumed on the hub that writes this."""

    type: Literal["moved"]
    session: str


class Away(BaseModel):
    type: Literal["away"]
    session: str


class Left(BaseModel):
    type: Literal["left"]
    session: str
    how: str


class Confirmed(BaseModel):
    type: Literal["confirmed"]
    session: str
    seq: int


class Heard(BaseModel):
    """A frame from an agent, on its way to the hub that will judge it."""

    type: Literal["heard"]
    session: str
    agent: str
    frame: Annotated[frames.Send | frames.Publish, Field(discriminator="type")]
    home: str | None = None
    """The home of its conversation, if the writer knew of one when it had read as far as `seen`."""
    seen: int


class Done(BaseModel):
    """The writer has done its duties up to a position, and these events came of them."""

    type: Literal["done"]
    through: int
    events: list[Event]


class Gone(BaseModel):
    """A hub's key has expired in the store. The first to say so inherits from it."""

    type: Literal["gone"]
    hub: str


Item = Joined | Moved | Away | Left | Confirmed | Heard | Done | Gone


class Record(BaseModel):
    """One message in the stream. Each hub numbers its own, so that one written twice is read once."""

    hub: str
    number: int
    items: list[Annotated[Item, Field(discriminator="type")]]
