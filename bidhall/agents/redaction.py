"""Keeping keys out of transcripts, frames and journals, even if a tool reads one or an error quotes one."""

import os
import re
from collections.abc import Sequence

_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
    "BIDHALL_TOKEN",
    "BIDHALL_A2A_TOKEN",
)
_STORED_NAMES = {os.environ.encodekey(variable): variable for variable in _VARIABLES}
_SHORTEST_KEY = 12  # Local servers are given placeholders such as "unused", which are ordinary words.
_HEAD = 20  # A text that was cut short may end in most of a key, so a key is known by its first characters.
_hidden: set[str] = set()


def hide(key: str) -> None:
    """Redact a key from now on, in this process, although no variable holds it."""
    _hidden.add(key)


def redact(text: str) -> str:
    for key in (*_hidden, *(os.environ.get(variable, "").strip() for variable in _variables_in_use())):
        if len(key) >= _SHORTEST_KEY and key[:_HEAD] in text:
            text = re.sub(rf"{re.escape(key)}|{re.escape(key[:_HEAD])}[\w-]*", "[redacted]", text)
    return text


def _variables_in_use() -> Sequence[str]:
    """This runs for every frame, and os.environ is slow to say no, so ask the dictionary behind it."""
    stored = getattr(os.environ, "_data", None)
    if stored is None:
        return _VARIABLES
    return [variable for name, variable in _STORED_NAMES.items() if name in stored]
