"""The steps of a plan, read from the list, the headings or the JSON that a model writes."""

import json
import re
from dataclasses import dataclass
from itertools import pairwise, takewhile
from textwrap import dedent

from bidhall.protocols.text import as_text

_NUMBER = r"(?P<number>\d{1,3})"
_STOP = r"(?:[.)](?!\d)|[\u3001\uff0e\uff09])"
_COLON = r"\s*(?:[:\uff1a)]|\.(?!\d)|[-\u2013\u2014](?!\s*\d)|$)"
_MARKERS = {
    "label": rf"(?P<word>[^\s\d*#+-]+) ?{_NUMBER}(?:\*\*)?{_COLON}",
    "ordinal": rf"(?:第[\d一二三四五六七八九十]+步|\d+ ?단계)(?:{_COLON}|[\s\u3001\uff0c])",
    "number": rf"[(\uff08]?{_NUMBER}(?:{_STOP}|:(?!\d))",
    "letter": r"\(?(?:[a-zA-Z]|[ivx]+|[IVX]+)[.)]\s",
    "bullet": r"(?:[-*+\u2013]\s|[•◦▪・])\s*(?:\[[ xX]\]\s)?",
}
"""What a step can begin with: `Step 1:`, `第一步`, `1.`, `a)` or `-`. A later kind is a detail of an earlier."""
_FENCE = re.compile(r"^ *```.*\n((?:.*\n)*?) *```[ \t]*$", re.M)
_RULE = re.compile(r"([-*_=] *){3,}")
_AFTERWORD = re.compile(r"[#* ]*(?:\w+ )?(?:notes?|tips?|assumptions?|caveats?)[*: ]*", re.I)


@dataclass(frozen=True)
class _Line:
    """One line of a plan. `kind` names its marker, if any, `label` is the word in `Step 1:`, and `words` follow."""

    text: str
    words: str
    kind: str = ""
    label: str = ""
    number: int | None = None
    is_heading: bool = False
    is_code: bool = False

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

    @property
    def level(self) -> tuple[bool, int, str]:
        """The same for the items of one list, and lower for a list that is further out."""
        return not self.is_heading, list(_MARKERS).index(self.kind), self.label


def steps_of(plan: str) -> list[str]:
    """The outermost items of a plan, each with the details beneath it. With no list, each line is a step."""
    fenced = _FENCE.search(plan)
    if (steps := _from_json(fenced[1] if fenced else plan)) is not None:
        return steps
    lines = _lines(plan)
    if fenced and not any(line.kind for line in lines):  # The plan itself is in the fence.
        lines = _lines(fenced[1])
    if not (starts := _starts(lines)):
        return [line.words for line in lines if line.words]
    return [
        step for start, end in pairwise([*starts, None]) if (step := _step(lines[start:end], end is None))
    ]


def _from_json(text: str) -> list[str] | None:
    """The items of a JSON list, or of the one list in an object."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        value = value.get("steps", lists[0] if len(lists) == 1 else None)
    return [as_text(item) for item in value] if isinstance(value, list) else None


def _lines(plan: str) -> list[_Line]:
    lines: list[_Line] = []
    in_code = False
    for text in plan.expandtabs(4).splitlines():
        if (is_fence := text.lstrip().startswith("```")) or in_code:
            in_code ^= is_fence
            lines.append(_Line(text, text.strip(), is_code=True))
        elif not _RULE.fullmatch(text.strip()):
            lines.append(_line(text, {line.label for line in lines if line.kind == "label"}))
    return lines


def _line(text: str, labels: set[str]) -> _Line:
    """One line, read. A word and a number are a label only if they count from 1, unlike `Add 250: ...`."""
    is_heading = text.lstrip().startswith("#")
    bare = text.strip().lstrip("# ")
    is_bold = bare.startswith("**")
    for kind, marker in _MARKERS.items():
        if found := re.match(marker, bare.removeprefix("**")):
            label = found["word"].casefold() if kind == "label" else ""
            number = int(digits) if (digits := found.groupdict().get("number")) else None
            if label and label not in labels and number not in (0, 1):
                continue
            words = found.string[found.end() :]
            words = words.replace("**", "", 1) if is_bold and "**" not in found[0] else words
            return _Line(text, words.strip(), kind, label, number, is_heading)
    return _Line(text, text.strip(), is_heading=is_heading)


def _starts(lines: list[_Line]) -> list[int]:
    """The positions of the lines that begin steps."""
    if not (marked := [line for line in lines if line.kind]):
        return []
    margin = min(line.indent for line in marked)
    levels: dict[tuple[bool, int, str], list[int]] = {}
    for position, line in enumerate(lines):
        if (
            line.kind and line.indent <= margin + 1
        ):  # Numbers that are aligned on the right differ by a space.
            levels.setdefault(line.level, []).append(position)
    outermost, *inner = (levels[level] for level in sorted(levels, key=lambda level: level[:2]))
    numbered = [level for level in inner if lines[level[0]].kind not in ("bullet", "letter")]
    if len(outermost) == 1 and numbered:  # It is a title or a remark, such as `Plan 1:` or `Note 1:`.
        outermost = numbered[0]
    if lines[outermost[0]].kind == "bullet" and (plain := _plain_steps(lines, margin)):
        return plain
    bold = [position for position in outermost if lines[position].text.lstrip().startswith("**")]
    # Numbers in bold are the steps if they count on their own, with other numbers for the details.
    if len(bold) > 1 and all(lines[at].number == count for count, at in enumerate(bold, 1)):
        outermost = bold
    return outermost[:1] + list(takewhile(lambda at: not _begins_notes(lines, at), outermost[1:]))


def _begins_notes(lines: list[_Line], position: int) -> bool:
    """Whether an item is the first of another list, under a title such as `Notes:`."""
    title = next(line for line in reversed(lines[:position]) if line.text.strip())
    return lines[position].number in (None, 1) and not title.kind and bool(_AFTERWORD.fullmatch(title.text))


def _plain_steps(lines: list[_Line], margin: int) -> list[int]:
    """Steps that have no marker, where only their details have bullets. One line that ends in a colon is a title."""
    plain = [
        at for at, line in enumerate(lines) if line.words and line.indent < margin and not line.is_heading
    ]
    parents = [at for at in plain if at + 1 < len(lines) and lines[at + 1].kind]
    if not parents or (len(parents) == 1 and _ends_in_a_colon(lines[parents[0]])):
        return []
    return [at for at in plain if at in parents or not _ends_in_a_colon(lines[at])]


def _ends_in_a_colon(line: _Line) -> bool:
    return line.words.rstrip("*").endswith((":", "\uff1a"))


def _step(lines: list[_Line], is_last: bool) -> str:
    """A step's words and its details. They end at the title of another list, or at the plan's closing remark."""
    first, details = lines[0], list[str]()
    is_title = (
        first.is_heading or first.kind in ("label", "ordinal") or first.text.rstrip(": ").endswith("**")
    )
    for before, line in pairwise(lines):
        is_numbered_part = line.words.startswith(f"{first.number}.")
        if line.words and not (line.kind or line.is_code or line.indent > first.indent or is_numbered_part):
            if not is_title and (is_last or line.is_heading or _ends_in_a_colon(line)):
                break
            is_complete = any(details) or first.words.endswith((".", "!", "。"))
            if is_last and is_complete and not before.text.strip():
                break
        details.append(line.text.rstrip())
    beneath = dedent("\n".join(details)).strip("\n")
    return f"{first.words}\n{beneath}".strip()
