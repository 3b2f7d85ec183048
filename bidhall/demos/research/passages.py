"""Cutting a document into passages that are short enough to quote and can be cited by line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel

SHORTEST, ENOUGH, LONGEST = 120, 450, 700
"""A passage ends with the first paragraph past SHORTEST characters, or the first sentence past ENOUGH."""

_HEADING = re.compile(r"#{1,6} ")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_PIECE = re.compile(r"\S.{0,248}(?= |$)|\S{1,249}")  # Breaks at a space where there is one.


class Citation(BaseModel, frozen=True):
    """A range of lines in a file."""

    file: str
    first_line: int
    last_line: int

    def __str__(self) -> str:
        end = "" if self.last_line == self.first_line else f"-{self.last_line}"
        return f"[{self.file}:{self.first_line}{end}]"

    def overlaps(self, other: "Citation") -> bool:
        return (
            self.file == other.file
            and self.first_line <= other.last_line
            and other.first_line <= self.last_line
        )


@dataclass(frozen=True)
class Passage:
    """A short part of a document."""

    citation: Citation
    heading: str
    """The heading above it, which often names the subject that the passage itself calls "it"."""
    text: str


def split(file: str, document: str) -> Iterator[Passage]:
    heading, text, first, last = "", "", 0, 0
    for number, piece, is_heading in _pieces(document):
        new_paragraph = number > last + 1
        if text and (
            (is_heading and text != heading)
            or (new_paragraph and len(text) >= SHORTEST and not text.endswith(":"))
            or (len(text) >= ENOUGH and text.endswith((".", "!", "?")))
            or len(text) + len(piece) >= LONGEST
        ):
            yield Passage(Citation(file=file, first_line=first, last_line=last), heading, text)
            text = ""
        if is_heading:
            heading = piece
        if not text:
            first = number
        text, last = f"{text} {piece}".lstrip(), number
    if text:
        yield Passage(Citation(file=file, first_line=first, last_line=last), heading, text)


def _pieces(document: str) -> Iterator[tuple[int, str, bool]]:
    """Each heading, sentence or part of a long sentence: its line, its text and whether it is a heading."""
    for number, raw in enumerate(document.split("\n"), start=1):
        line = " ".join(raw.split())
        if _HEADING.match(line) and len(line) < SHORTEST:
            yield number, line.strip("# ").rstrip(":") + ":", True
            continue
        for sentence in sentences_in(line):
            for piece in _PIECE.findall(sentence):
                yield number, piece, False


def sentences_in(text: str) -> list[str]:
    return [sentence for line in text.splitlines() for sentence in _SENTENCE_END.split(line) if sentence]


def citations_in(text: str, files: Iterable[str]) -> list[Citation]:
    """The places in these files that a text cites, in the order in which it first cites them."""
    found = {}
    for file in files:
        if f"{file}:" in text:
            for cited in re.finditer(
                rf"(?:^|[\[(]|[,;] ){re.escape(file)}:(\d{{1,9}})(?:-(\d{{1,9}}))?", text
            ):
                first, last = int(cited[1]), int(cited[2] or cited[1])
                found[cited.start()] = Citation(file=file, first_line=first, last_line=last)
    return list(dict.fromkeys(found[position] for position in sorted(found)))
