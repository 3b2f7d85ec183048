"""The command that validates and converts FIPA, KQML and JSON messages."""

import sys
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, datetime

from bidhall.agents.tools.documents import decode, read_bytes
from bidhall.cli.terminal import say_exactly
from bidhall.protocols import limits
from bidhall.protocols.codecs import read_messages, write_message
from bidhall.protocols.errors import InputError
from bidhall.storage import user_path


def acl(arguments: Namespace) -> bool:
    is_piped = arguments.file == "-"
    name = "standard input" if is_piped else arguments.file
    # Not as text: a line end inside a message's content belongs to that content.
    data = sys.stdin.buffer.read(limits.TEXT + 1) if is_piped else read_bytes(user_path(name))
    try:
        messages = read_messages(_source(data, name), now=datetime.now(UTC))
        texts = [write_message(message, arguments.to) for message in messages]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not texts:
        raise InputError(f"{name} holds no message; one looks like (inform :content hello)")
    say_exactly("\n".join(texts))
    return True


def _source(data: bytes, name: str) -> str | bytes:
    """UTF-16 or UTF-32 as text. Anything else stays bytes, which a byte-length string counts and may hold raw."""
    with suppress(InputError):
        if len(data) <= limits.TEXT and (found := decode(data, name)).encoding.startswith(
            ("utf-16", "utf-32")
        ):
            return found.text
    return data
