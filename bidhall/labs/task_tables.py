"""The rows of a CSV file of tasks, one at a time and with every column."""

import csv
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from bidhall.agents.tools.documents import read_text
from bidhall.agents.tools.tables import number_readings
from bidhall.labs.task_fields import ANSWERS, QUESTIONS, field_name
from bidhall.protocols.errors import InputError

TITLE_ROWS = 50
"""How many rows may stand above the header."""
SAMPLED_ROWS = 10_000
"""How many rows are searched for a number that shows the file's decimal mark."""
_TOTALS = ("total", "totals", "subtotal", "grand_total")


def task_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each task's place and cells. Titles, empty rows, repeated headers and a row of totals are left out."""
    text = read_text(path)
    delimiter, start, header = _header(path, text)
    question, answer = (next(name for name in names if name in header) for names in (QUESTIONS, ANSWERS))

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for line, cells in _split(path, text, delimiter, strict=True):
            if line <= start or not any(cells) or list(map(field_name, cells)) == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} headings; "
                    f"put double quotes round any cell that holds {delimiter!r}"
                )
            record = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
            if record and field_name(record.get(question) or next(filter(None, cells))) not in _TOTALS:
                yield line, record

    @cache
    def marks_shown() -> set[str]:
        found = (_readings(record.get(answer, "")) for _, record in islice(records(), SAMPLED_ROWS))
        return {mark for readings in found if len(readings) == 1 for mark in readings}

    for line, record in records():
        # A spreadsheet that writes decimal commas separates its cells with semicolons.
        if delimiter == ";" and re.search(r"\d[,.\s']\d", given := record.get(answer, "")):
            try:
                record[answer] = _accepted(given, marks_shown())
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from None
        yield f"line {line}", record


def _readings(text: str) -> dict[str, Any]:
    return number_readings(text.strip("$€£¥% "))


def _accepted(given: str, marks_shown: set[str]) -> list[str]:
    """The answers that a cell stands for. `2,4` may be a number or a list, so it stands for both."""
    readings = _readings(given)
    meanings = sorted(set(readings.values()))
    if len(meanings) > 1:
        # Since a list looks like a decimal comma, no other row can show that 3.142 means 3142.
        if marks_shown == {"point"} or (marks_shown == {"comma"} and "," in given):
            return [f"{readings[min(marks_shown)]:f}"]
        either = " or ".join(map(str, meanings))
        raise InputError(f"{given} could be {either}; write it with no separator, or add a 0")
    return list(dict.fromkeys([*(f"{meaning:f}" for meaning in meanings), given]))


def _header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter that reveals the header, the header's line, and its headings."""
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    rows = [
        (delimiter, line, list(map(field_name, cells)))
        for delimiter in (declared[1] if declared else ",;\t|")
        for line, cells in islice(_split(path, text, delimiter, strict=False), TITLE_ROWS + 1)
    ]

    def missing(header: list[str]) -> list[str]:
        return [names[0] for names in (QUESTIONS, ANSWERS) if set(names).isdisjoint(header)]

    nothing: tuple[str, int, list[str]] = (",", 1, [])
    delimiter, line, header = min(rows, key=lambda row: len(missing(row[2])), default=nothing)
    if lacking := missing(header):
        raise InputError(
            f"{path}, line {line}: no column {lacking[0]!r}; the header must name question, answer"
        )
    if len(named := list(filter(None, header))) > len(set(named)):
        twice = next(name for name in named if named.count(name) > 1)
        raise InputError(f"{path}, line {line}: two columns are called {twice!r}; rename one")
    return delimiter, line, header


def _split(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on. Only `strict` reports a row that cannot be split."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{path}, line {line}: {error}; check that its double quotes pair up") from None
