"""Sizing a prompt without a tokenizer: an estimate to report, and a bound to reserve."""

import math

from bidhall.agents.brains.brain import Prompt, Reply, ToolResult, Turn
from bidhall.protocols.text import as_text

BYTES_PER_TOKEN = 4
"""For estimates only. The bound assumes the worst, which is one token for each byte."""
TURN_OVERHEAD = 100
TOOLS_OVERHEAD = 800
"""Tokens that may be added to mark each turn, and to explain tool use."""


def input_tokens(prompt: Prompt) -> tuple[int, int]:
    """An estimate of the prompt's tokens, and an upper bound.

    The last reply has the count up to that point, so only the later turns are measured.
    """
    known = size = overhead = 0
    for turn in reversed(prompt.transcript):
        overhead += TURN_OVERHEAD
        if isinstance(turn, Reply) and turn.input_tokens:  # A prompt that the server refused counts 0.
            known = turn.input_tokens + (turn.output_tokens or 0)
            break
        size += size_of(turn)
    else:
        size += len(as_text(prompt.instructions).encode())
        size += sum(len(spec.model_dump_json().encode()) for spec in prompt.tools)
        overhead += TOOLS_OVERHEAD if prompt.tools else TURN_OVERHEAD
    return known + estimate(size), known + size + overhead


def estimate(size: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN)


def size_of(turn: Turn) -> int:
    """The size of a turn, in bytes."""
    text = turn.text
    if isinstance(turn, Reply):
        text += "".join(call.name + as_text(call.arguments) for call in turn.calls)
    elif isinstance(turn, ToolResult):
        text += turn.call.name
    return len(text.encode(errors="replace"))
