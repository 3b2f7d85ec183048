"""What a brain is shown and what it gives back. Rules and models meet the loop through these same types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

from bidhall.protocols.errors import BidhallError


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class ToolSpec(_Frozen):
    """A tool as a brain sees it. `parameters` is the JSON Schema of its arguments."""

    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(_Frozen):
    """A brain's wish to run a tool. The loop gives it an id if it has none, or one already used.

    A call with a `fault` (its arguments were cut off, or are not JSON) is never run: the fault goes
    back to the brain as its result.
    """

    name: str
    arguments: dict[str, Any] = {}
    id: str = ""
    fault: str | None = None


class UserTurn(_Frozen):
    """Words addressed to the brain: the goal, or a later nudge. `sender` is set if they are another agent's."""

    kind: Literal["user"] = "user"
    text: str
    sender: str | None = None


Ending = Literal["complete", "paused", "cut", "refused", "context_full", "discarded"]


class Reply(_Frozen):
    """A brain's turn: tool calls, or else a final answer in `text`.

    `ending` is `complete` unless the model paused and wants to go on, was cut off at the token limit,
    refused, found its context full, or wrote something that its server says to discard. `native` is the
    turn as the provider sent it, for brains that must send it back unchanged. Token counts are None
    unless a model server reported them; `input_tokens` includes the cached ones.
    """

    kind: Literal["reply"] = "reply"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    ending: Ending = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    native: Any = None


Failure = Literal["permanent", "transient", "timeout", "denied", "unknown", "not_run"]


class ToolResult(_Frozen):
    """What came of one tool call. Every call gets exactly one, in the order of the calls.

    For an error, `failure` says what kind: that is how a brain knows whether to try again.
    """

    kind: Literal["result"] = "result"
    call: ToolCall
    text: str
    error: bool = False
    failure: Failure | None = None


Turn = UserTurn | Reply | ToolResult

TRIMMED = "[an old result, trimmed to save room]"


@dataclass(frozen=True)
class Prompt:
    """Everything that a brain may know. The transcript holds the goal, after any earlier conversation."""

    instructions: str
    transcript: Sequence[Turn]
    tools: Sequence[ToolSpec] = ()
    max_tokens: int = 4096
    output: dict[str, Any] | None = None
    """The JSON Schema of the final answer, for a server that can enforce one. The instructions describe it too."""
    start: int = 0
    """Where the goal is in the transcript."""

    @property
    def goal(self) -> str:
        return self.transcript[self.start].text

    @property
    def results(self) -> list[ToolResult]:
        """The tool results since the goal was given, oldest first."""
        return [turn for turn in self.transcript[self.start :] if isinstance(turn, ToolResult)]


class Brain(Protocol):
    """Anything that can take the next turn. Its name appears in traces and reports."""

    @property
    def name(self) -> str: ...

    async def think(self, prompt: Prompt) -> Reply: ...


async def thinking_room(brain: Brain) -> int:
    """The tokens to add to a reply's limit. A brain that needs some has a method `thinking_tokens`."""
    ask = getattr(brain, "thinking_tokens", None)
    return int(await ask()) if ask else 0


class BrainError(BidhallError):
    """A brain gave no reply. A transient error is worth another try, after `retry_after` seconds if given."""

    def __init__(self, message: str, *, transient: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after


class ReplyLost(BrainError):
    """The request was sent and no answer came, so the server may have done the work and charged for it."""
