"""Finding the lines that hold the most of some plain words."""

import heapq
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from bidhall.agents.tools.tool import ToolError

WORDS = 20
"""Words in one search."""
EXCERPT = 300
"""Characters shown of one line."""

_ACCENTS = re.compile("[\u0300-\u036f]")


class Hit(NamedTuple):
    words: int
    """How many of the words the line holds."""
    line: int
    offset: int
    """Where the excerpt's first match lies in the whole text."""
    excerpt: str


def fold(text: str) -> str:
    """Text without letter case or accents, so that `cafe` finds `Café`."""
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    )


def search_words(query: str) -> list[str]:
    stripped = (fold(word).strip("\"'`,;:?!.") for word in query.split())
    words = list(dict.fromkeys(filter(None, stripped)))
    if not 1 <= len(words) <= WORDS or len(query) > 50 * WORDS:
        raise ToolError(f"give 1 to {WORDS} plain words to look for")
    return words


def best_lines(text: str, words: list[str], limit: int) -> list[Hit]:
    """Up to `limit` lines: those with the most words first, and among equals the earliest."""
    return heapq.nlargest(limit, _hits(text, words), key=lambda hit: hit.words)


def _hits(text: str, words: list[str]) -> Iterator[Hit]:
    folded = fold(text)
    words = [word for word in words if word in folded]
    if not words:
        return
    offset = 0
    for number, (line, plain) in enumerate(zip(text.split("\n"), folded.split("\n"), strict=True), start=1):
        found = [word for word in words if word in plain]
        if found:
            # The longest word tells the most. Folding can change a line's length, hence the scaling.
            column = plain.find(max(found, key=len)) * len(line) // len(plain)
            yield Hit(len(found), number, offset + column, _excerpt(line, column))
        offset += len(line) + 1


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - EXCERPT // 3, len(line) - EXCERPT))
    end = start + EXCERPT
    return ("…" if start else "") + line[start:end].strip() + ("…" if end < len(line) else "")
