"""The command `roster`, and the flags with which a hub takes a class.

The parser imports this module, so the rest of bidhall is imported only once the command runs.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from typing import TYPE_CHECKING

from bidhall.protocols import limits
from bidhall.protocols.errors import InputError
from bidhall.storage import user_path

if TYPE_CHECKING:
    from pathlib import Path

    from bidhall.federation.class_list import ClassList
    from bidhall.federation.enrolment import Change
    from bidhall.registry.allowance import StudentLimits
    from bidhall.registry.roster import Roster
    from bidhall.registry.tls import Certificate


def add_hub_arguments(hub: ArgumentParser) -> None:
    hub.add_argument(
        "--roster", type=user_path, metavar="FILE", help="a class list: each student gets a token"
    )
    for flag, what, default in (
        ("agents", "agents that a student may have", limits.STUDENT_AGENTS),
        ("rate", "messages that a student may send in a second", limits.STUDENT_RATE),
        ("kb", "kilobytes in one message of a student's", limits.STUDENT_BYTES // 1024),
    ):
        hub.add_argument(f"--student-{flag}", type=_count, metavar="N", help=f"{what} (default: {default})")
    hub.add_argument(
        "--tls-cert", type=user_path, metavar="FILE", help="serve HTTPS with this PEM certificate"
    )
    hub.add_argument("--tls-key", type=user_path, metavar="FILE", help="its private key, if in another file")


def add_arguments(parser: ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--enrol", type=user_path, metavar="FILE", help="take up an edited class list")
    action.add_argument("--revoke", nargs="+", metavar="STUDENT", help="end these students' tokens")
    action.add_argument("--renew", nargs="+", metavar="STUDENT", help="replace their tokens with new ones")
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def student_limits(arguments: Namespace) -> "StudentLimits":
    from bidhall.registry.allowance import StudentLimits

    kb = arguments.student_kb
    flags = {"agents": arguments.student_agents, "rate": arguments.student_rate, "size": kb and kb * 1024}
    given = {name: value for name, value in flags.items() if value}
    if given and not arguments.roster:
        raise InputError("the limits for students need a class; add --roster FILE")
    if given.get("size", 0) > limits.FRAME_BYTES:
        raise InputError(f"--student-kb may be at most {limits.FRAME_BYTES // 1024}, the size of a frame")
    return StudentLimits(**given)


def certificate(arguments: Namespace) -> "Certificate | None":
    from bidhall.registry.tls import Certificate

    if arguments.tls_key and not arguments.tls_cert:
        raise InputError("--tls-key needs its certificate; add --tls-cert FILE")
    return (
        Certificate(arguments.tls_cert, arguments.tls_key or arguments.tls_cert)
        if arguments.tls_cert
        else None
    )


def enrol_class(roster: "Roster", class_list: "Path") -> None:
    """Bring the roster into line with a class list, and say what has changed."""
    from bidhall.cli.terminal import note
    from bidhall.federation.class_list import read_class_list
    from bidhall.federation.enrolment import enrol

    listed = read_class_list(class_list)
    change = enrol(roster, listed.students)
    _mention_reading(class_list, listed)
    if gone := sorted(entry.student for entry in change.entries if not entry.listed):
        note(f"No longer listed, so their tokens do not work until their rows are back: {', '.join(gone)}")
    _mention_handout(change)


def roster(arguments: Namespace) -> bool:
    from bidhall.cli.terminal import note, say, say_json, table
    from bidhall.federation.enrolment import renew, revoke
    from bidhall.registry.roster import Roster, roster_file

    if not (arguments.enrol or roster_file().exists()):
        raise InputError(
            f"there is no roster in {roster_file().parent}; "
            "start one with `bidhall hub --roster FILE`, or set BIDHALL_HOME to the hub's"
        )
    with closing(Roster()) as students:
        if arguments.enrol:
            enrol_class(students, arguments.enrol)
        elif arguments.revoke:
            ended = [entry.student for entry in revoke(students, arguments.revoke).entries]
            note(f"Revoked: {', '.join(ended)}" if ended else "Already revoked.")
        elif arguments.renew:
            _mention_handout(renew(students, arguments.renew))
        entries = students.entries()
    if arguments.json:
        say_json([entry.listing() for entry in entries])
    elif not (arguments.enrol or arguments.revoke or arguments.renew):
        rows = [
            [e.student, e.name, e.email, "active" if e.is_active else "revoked" if e.listed else "not listed"]
            for e in entries
        ]
        say(table(["student", "name", "email", "token"], rows))
    return True


def _mention_reading(path: "Path", listed: "ClassList") -> None:
    """Show how the file was read: its encoding, beside the names that a wrong encoding would spoil."""
    from bidhall.cli.terminal import note
    from bidhall.protocols.text import cut

    names = [student.name for student in listed.students]
    form = f"the sheet {listed.sheet!r}" if listed.sheet else listed.encoding.removesuffix("-sig")
    note(f"{path}, read as {form}, lists {len(names)} student(s), from {names[0]} to {names[-1]}.")
    at_risk = [name for name in names if not name.isascii()]
    if at_risk and listed.encoding and not listed.encoding.startswith("utf"):
        note(
            f"In {form} its names include {', '.join(at_risk[:10])}. "
            "If any is misspelt, save the list as .xlsx or CSV UTF-8 and enrol it again."
        )
    if listed.passed_over:
        note(f"Not taken for students: {cut('; '.join(listed.passed_over), 300)}")


def _mention_handout(change: "Change") -> None:
    from bidhall.cli.terminal import note

    if change.handout:
        note(f"{len(change.tokens)} new token(s) to hand out, written only here: {change.handout}")
