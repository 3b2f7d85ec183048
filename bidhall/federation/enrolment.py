"""Changing a roster: enrolling a class list, and revoking and renewing tokens."""

import itertools
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from bidhall.federation.class_list import Student, address_in, tidy, unnumbered
from bidhall.federation.handout import write_handout
from bidhall.federation.headings import plain
from bidhall.protocols.errors import InputError
from bidhall.protocols.messages import HUB
from bidhall.protocols.namespaces import INSTRUCTOR
from bidhall.registry.roster import TOKEN_PREFIX, Entry, Roster, hashed

HANDLE_LENGTH = 24

# What spreadsheets save plain CSV in, on Windows in each region and on a Mac.
_CODE_PAGES = (
    *(f"cp{number}" for number in (874, 932, 949, 950, *range(1250, 1259))),
    "gb18030",
    "mac-roman",
)

# Letters that are not a plain letter with an accent.
_SPELT = str.maketrans(
    {
        "æ": "ae",
        "œ": "oe",
        "ø": "o",
        "ł": "l",
        "đ": "d",
        "ð": "d",
        "þ": "th",
        "\u0131": "i",
        "'": "",
        "\u2019": "",
    }
)


@dataclass
class Change:
    entries: list[Entry] = field(default_factory=list)
    """Those that differ from before."""
    tokens: dict[Entry, str] = field(default_factory=dict)
    handout: Path | None = None

    def update(self, entry: Entry, **fields: Any) -> Entry:
        if entry.model_copy(update=fields) != entry:
            # Later than the entry's last change, even if that was made by a machine whose clock is ahead.
            entry = entry.model_copy(update=fields | {"changed": max(time.time(), entry.changed + 0.001)})
            self.entries.append(entry)
        return entry

    def issue(self, entry: Entry) -> None:
        token = TOKEN_PREFIX + secrets.token_hex(20)
        self.tokens[self.update(entry, token_hash=hashed(token), revoked=False)] = token


def enrol(roster: Roster, students: Sequence[Student]) -> Change:
    """New students get a handle and a token. Those no longer listed keep theirs, but cannot use them."""
    with _changing(roster) as change:
        entries = roster.entries()
        known = _recognise(students, entries)
        taken = {HUB, INSTRUCTOR, *(entry.student for entry in entries)}
        for place, student in enumerate(students):
            if entry := known.get(place):
                details = {name: value for name, value in student._asdict().items() if value}
                change.update(entry, listed=True, **details)
            else:
                taken.add(handle := _handle(student, taken))
                change.issue(Entry(student=handle, token_hash="", changed=0, **student._asdict()))
        for entry in set(entries) - set(known.values()):
            change.update(entry, listed=False)
    return change


def revoke(roster: Roster, who: Sequence[str]) -> Change:
    with _changing(roster) as change:
        for entry in named(roster, who):
            change.update(entry, revoked=True)
    return change


def renew(roster: Roster, who: Sequence[str]) -> Change:
    with _changing(roster) as change:
        for entry in named(roster, who):
            if not entry.listed:
                raise InputError(f"{entry.student} is no longer on the class list; put the row back first")
            change.issue(entry)
    return change


@contextmanager
def _changing(roster: Roster) -> Iterator[Change]:
    """Tokens are written out before they are stored, so there is never one that nobody can be given."""
    change = Change()
    try:
        with roster.changing():
            yield change
            if change.tokens:
                change.handout = write_handout(roster.path.parent, change.tokens)
            roster.merge(change.entries)
    except InputError:
        if change.handout:
            change.handout.unlink(missing_ok=True)
        raise


def _recognise(students: Sequence[Student], entries: Sequence[Entry]) -> dict[int, Entry]:
    """The entry for each place in the list that has one: by e-mail, or else by id, or else by name."""
    known: dict[int, Entry] = {}
    for mark in ("email", "id", "name"):
        free: dict[str, list[Entry]] = defaultdict(list)
        for entry in sorted(set(entries) - set(known.values()), key=_seniority):
            free[_spelling(entry, mark)].append(entry)
        for place, student in enumerate(students):
            if place in known or not (spelling := _spelling(student, mark)):
                continue
            alike = [entry for entry in free[spelling] if mark != "name" or not _differ(entry, student)]
            if alike:
                known[place] = alike[0]
                free[spelling].remove(alike[0])
    _recognise_misread(students, known, set(entries) - set(known.values()))
    _check_namesakes(students, known, set(entries) - set(known.values()))
    return known


def _recognise_misread(students: Sequence[Student], known: dict[int, Entry], left: Collection[Entry]) -> None:
    """Add to `known` those whose name was enrolled from the same bytes, read in another encoding."""
    free: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(left, key=_seniority):
        if not entry.name.isascii():
            free[_words(entry.name)].append(entry)
    for place, student in enumerate(students):
        if place in known or not free or student.name.isascii():
            continue
        alike = (entry for name in _misreadings(student.name) for entry in free.get(_words(name), ()))
        if same := next((entry for entry in alike if not _differ(entry, student)), None):
            known[place] = same
            free[_words(same.name)].remove(same)


def _misreadings(name: str) -> Iterator[str]:
    for saved_in in _CODE_PAGES:
        with suppress(UnicodeEncodeError):
            data = name.encode(saved_in)
            yield from (tidy(data.decode(read_as, errors="replace")) for read_as in _CODE_PAGES)


def _words(name: str) -> str:
    """A name's words, in an order that does not depend on which was written first."""
    return " ".join(sorted(unnumbered(name).split()))


def _seniority(entry: Entry) -> tuple[bool, int, str]:
    return not entry.is_active, len(entry.student), entry.student


def _spelling(person: Student | Entry, mark: str) -> str:
    value: str = getattr(person, mark)
    return _words(plain(value)) if mark == "name" else address_in(value) if mark == "email" else value


def _differ(entry: Entry, student: Student) -> bool:
    pairs = ((address_in(entry.email), student.email), (entry.id, student.id))
    return any(old and new and old != new for old, new in pairs)


def _check_namesakes(students: Sequence[Student], known: dict[int, Entry], gone: Collection[Entry]) -> None:
    """If one of two namesakes has gone and nothing tells them apart, a guess could lock out the other."""
    for entry in (entry for entry in gone if entry.is_active):
        for place, stays in known.items():
            student = students[place]
            is_sure = (stays.email and stays.email == student.email) or (stays.id and stays.id == student.id)
            if not (is_sure or _differ(entry, student)) and _spelling(entry, "name") == _spelling(
                student, "name"
            ):
                raise InputError(
                    f"{stays.student} and {entry.student} are both called {student.name}, and the class list "
                    "has lost one of them; say which with `bidhall roster --revoke STUDENT`"
                )


def _handle(student: Student, taken: Collection[str]) -> str:
    """ASCII, so that anyone can type it. A name in another script gives way to the e-mail address."""
    spelt = (plain(text).translate(_SPELT) for text in (student.name, student.email.partition("@")[0]))
    slugs = ("-".join(re.findall(r"[a-z0-9]+", text))[:HANDLE_LENGTH].rstrip("-") for text in spelt)
    stem = next((slug for slug in slugs if slug[:1].isalpha()), "")
    numbered = (f"{stem or 'student'}-{number}" for number in itertools.count(2 if stem else 1))
    return next(handle for handle in itertools.chain([stem], numbered) if handle and handle not in taken)


def named(roster: Roster, who: Sequence[str]) -> list[Entry]:
    """By handle or by e-mail address."""
    entries = roster.entries()
    known = {name: entry for entry in entries for name in (entry.email, entry.student) if name}
    for name in who:
        if name.lower() not in known:
            handles = [entry.student for entry in entries]
            close = [handle for handle in handles if plain(name) in handle.split("-")][:5]
            close = close or get_close_matches(name.lower(), handles, 1)
            hint = f"did you mean {' or '.join(close)}?" if close else "`bidhall roster` lists them"
            raise InputError(f"no student is called {name!r}; {hint}")
    return list(dict.fromkeys(known[name.lower()] for name in who))
