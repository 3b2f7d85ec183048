"""Reading a class list, as a spreadsheet or a learning platform saves it."""

import re
import unicodedata
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bidhall.agents.tools.documents import read_text
from bidhall.agents.tools.tables import TITLE_ROWS, _split
from bidhall.protocols.errors import InputError

STUDENTS = 5000
CELL_LENGTH = 200

# For each column, the headings that it may have, the best first.
_HEADINGS = {
    "name": "fullname studentname name names student students studentsname displayname sortablename "
    "participant participants nombrecompleto vollstandigername nomcomplet naam nome",
    "first": "firstname givenname givennames forename first vorname prenom nombre voornaam",
    "last": "lastname surname familyname last nachname nom nomdefamille apellidos apellido achternaam "
    "cognome sobrenome",
    "email": "email emailaddress emails studentemail mail emailadresse adressedecourriel courriel "
    "direcciondecorreo correo correoelectronico emailadres",
    "id": "studentid idnumber studentnumber studentno sisuserid matrikelnummer idnummer id userid "
    "sisloginid loginid username login",
}
_NOT_STUDENTS = re.compile(
    r"points( possible)?|max(imum)? points|date|due date|(class )?average|(grand |sub)?totals?( ?:? ?\d+.*)?"
    r"|student, test|test student|sep=.?|# .*|```.*",
    re.IGNORECASE,
)
_EMAIL = re.compile(r"(?<![^\s@<>,;])[^\s@<>,;]+@[^\s@<>,;]+")


class Student(NamedTuple):
    name: str
    email: str = ""
    id: str = ""


def read_class_list(path: Path) -> list[Student]:
    """Each student once, in the file's order. Equal names with no e-mail or id are different students."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save or export the sheet as CSV, and name that file")
    text = _one_recipient_a_line(read_text(path))
    found = _under_headings(path, text)
    if found is None:
        found = _bare(path, text)
    if not found:
        raise InputError(f"{path} lists no students; give each a row, under a heading such as Name or Email")
    if len(found) > STUDENTS:
        raise InputError(
            f"{path} lists {len(found)} students, and a roster holds {STUDENTS}; split the class"
        )
    for line, student in found.items():
        if max(map(len, student)) > CELL_LENGTH:
            raise InputError(f"{path}, line {line}: a name, e-mail or id may have {CELL_LENGTH} characters")
    ids = [student.id for student in found.values() if student.id]
    if all(id.isdecimal() and int(id) <= len(found) + 10 for id in ids):
        # These only number the rows, so the next edit would give them to other people.
        found = {line: student._replace(id="") for line, student in found.items()}
    return _each_once(path, found)


def plain(text: str) -> str:
    """In lower case and without accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def _one_recipient_a_line(text: str) -> str:
    """A mail's recipients are copied as one line: Ada <ada@example.edu>; Ben <ben@example.edu>."""
    lines = re.sub(r"(?<=>)[,;] *(?=[^<>\n]*<[^<>\s]+@)", "\n", text)
    return re.sub(r'(?m)^"([^"\n]*)" (<[^<>\s]+>);?$', r'"\1 \2"', lines)  # A quoted name joins its cell.


def _under_headings(path: Path, text: str) -> dict[int, Student] | None:
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    candidates = [
        (delimiter, line, cells)
        for delimiter in (declared[1] if declared else ",;\t|")
        for line, cells in islice(_split(path, text, delimiter), TITLE_ROWS + 1)
        if _columns(cells).keys() - {"id"} or len(cells) == len(_columns(cells)) == 1
    ]
    if not candidates:
        return None
    delimiter, header_line, header = max(candidates, key=lambda row: (len(_columns(row[2])), len(row[2])))
    columns, found = _columns(header), {}
    for line, cells in _split(path, text, delimiter, strict=True):
        if line <= header_line or len(_columns(cells)) == len(columns):
            continue
        if len(header) == 1:
            cells = [", ".join(filter(None, cells))]  # As in: Lovelace, Ada
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings; "
                f"put double quotes round any cell that holds {delimiter!r}"
            )
        row = {column: _tidy(cells[at]) for column, at in columns.items() if at < len(cells)}
        if not _is_note(cells, row) and (student := _student(row)):
            found[line] = student
    return found


def _columns(cells: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", plain(cell)) for cell in cells]
    return {
        column: headings.index(best)
        for column, known in _HEADINGS.items()
        if (best := next((heading for heading in known.split() if heading in headings), None))
    }


def _is_note(cells: list[str], row: dict[str, str]) -> bool:
    """Gradebooks put rows such as "Points Possible" among the students."""
    label = _tidy(next(filter(None, cells), ""))
    is_a_person = "@" in row.get("email", "") or bool(row.get("first") and row.get("last"))
    return bool(_NOT_STUDENTS.fullmatch(label)) and not is_a_person


def _bare(path: Path, text: str) -> dict[int, Student]:
    """With no headings, a row holds a name, an e-mail address, or both."""
    found, lines = {}, text.split("\n")
    delimiter = max(",;\t", key=text.count)
    for line, cells in _split(path, text, delimiter, strict=True):
        if _is_note(cells, {}):
            continue
        emails = [cell for cell in cells if _EMAIL.fullmatch(cell)]
        words = [_tidy(cell) for cell in cells if cell and cell not in emails]
        is_family_first = len(words) == 2 and re.search(r"\D, \D", lines[line - 1])
        if len(set(_EMAIL.findall(" ".join(cells).lower()))) > 1 or (len(words) > 1 and not is_family_first):
            raise InputError(
                f"{path}, line {line}: cannot tell which cell is the name; add a first row of headings, "
                "such as Name (or First name and Last name), Email and ID"
            )
        if student := _student({"name": ", ".join(words), "email": "".join(emails)}):
            found[line] = student
    return found


def _student(row: dict[str, str]) -> Student | None:
    name, first, last = (row.get(column, "") for column in ("name", "first", "last"))
    if first and last:
        name = f"{first} {last}"
    elif first not in name or last not in name:  # Beside "Vorname" or "Surname", "Name" is the other half.
        name = " ".join(filter(None, (first, name, last)))
    email, id = row.get("email", ""), row.get("id", "")
    if inside := _EMAIL.search(name):  # As in: Ada Lovelace <ada@example.edu>
        name, email = name.replace(inside[0], "").strip(' <>,;"'), email or inside[0]
    family, comma, given = name.partition(", ")
    if comma and "," not in given:
        name = f"{given} {family}"
    email = email.lower() if "@" in email else ""
    name = name or email.partition("@")[0] or id
    return Student(name, email, _plain_id(id)) if re.search(r"[^\W_]", name) else None


def _plain_id(id: str) -> str:
    """A spreadsheet takes an id for a number: it drops zeros, adds separators, or rounds it beyond use."""
    id = re.sub(r"[.,]0$", "", plain(id))
    if re.fullmatch(r"[\d.,]+e\+\d+|#.*|n/?a|nan|null|none", id):
        return ""
    return re.sub(r"[\W_]", "", id).lstrip("0") if not re.search("[a-z]", id) else id


def _tidy(cell: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", cell).split())
    return "".join(c for c in spaced if c.isprintable() or c in "\u200c\u200d")  # Some scripts need joiners.


def _each_once(path: Path, found: dict[int, Student]) -> list[Student]:
    """An export by group repeats a student who is in two groups."""
    first_lines: dict[tuple[str, str], int] = {}
    students = []
    for line, student in found.items():
        marks = (("e-mail", student.email), ("id", student.id))
        earlier = {first_lines.setdefault(mark, line): mark for mark in marks if mark[1]}
        earlier.pop(line, None)
        for other, (what, value) in earlier.items():
            if plain(found[other].name) != plain(student.name):
                raise InputError(
                    f"{path}, lines {other} and {line}: two students have the {what} {value!r}; correct one"
                )
        if not earlier:
            students.append(student)
    return students
