"""How a run of the loop ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bidhall.agents.brains.brain import TRIMMED, ToolResult, Turn
from bidhall.protocols.budget import Usage
from bidhall.protocols.errors import Status, TaskFailed
from bidhall.protocols.text import as_text, cut

FOUND_SO_FAR = "\nFound so far: "
FINDINGS_CHARACTERS = 2000


@dataclass(frozen=True)
class Outcome:
    """`summary` is the final answer or, if the loop stopped short of one, what it had found by then."""

    status: Status
    stop_reason: str
    summary: str
    usage: Usage
    detail: str = ""
    """Why it stopped, in words."""
    transcript: tuple[Turn, ...] = field(default=(), repr=False)
    """Every turn, including any history that the run went on from."""
    value: Any = field(default=None, repr=False)
    """The final answer as the type given in `output=`, or else as text. None if there is no answer."""
    _start: int = field(default=0, repr=False)
    _is_typed: bool = field(default=False, repr=False)

    @property
    def results(self) -> list[ToolResult]:
        """The results of this run's tool calls."""
        return [turn for turn in self.transcript[self._start :] if isinstance(turn, ToolResult)]

    def require_summary(self) -> str:
        """The final answer. Without one, raises a TaskFailed that carries the stop reason to the manager."""
        if self.status != "done":
            raise TaskFailed(
                self.detail, code=self.stop_reason, status=self.status, partial=self.summary or None
            )
        return self.summary


def outcome_of(ending: str | TaskFailed, transcript: Sequence[Turn], usage: Usage, start: int = 0) -> Outcome:
    """`start` is where the run's goal is in the transcript."""
    if isinstance(ending, str):
        answer = as_text(ending)
        return Outcome("done", "final_answer", answer, usage, "", tuple(transcript), answer, start)
    summary = "\n".join(filter(None, [as_text(ending.partial or ""), findings(transcript[start:])]))
    return Outcome(ending.status, ending.code, summary, usage, ending.reason, tuple(transcript), None, start)


def findings(transcript: Sequence[Turn]) -> str:
    """The last few results, briefly. An error counts only if it says what a stopped subagent had found."""
    found: dict[str, None] = {}
    for result in (turn for turn in transcript if isinstance(turn, ToolResult) and turn.text != TRIMMED):
        if text := result.text.partition(FOUND_SO_FAR)[2] if result.error else result.text:
            found[f"{result.call.name}: {text}"] = None
    last = list(found)[-10:]
    return "\n".join(cut(line, FINDINGS_CHARACTERS // len(last) - 1) for line in last)
