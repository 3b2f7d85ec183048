"""A standing hub: one that outlives any run, and carries on from its journal after a restart."""

import json
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from bidhall.federation.home import journals
from bidhall.protocols.definitions import with_own
from bidhall.protocols.errors import InputError
from bidhall.protocols.interaction import Interaction
from bidhall.registry.access import Access, is_loopback
from bidhall.registry.allowance import StudentLimits
from bidhall.registry.roster import Roster
from bidhall.registry.server import HubServer, available_port
from bidhall.registry.tally import TalliedJournal
from bidhall.registry.tls import Certificate
from bidhall.storage import home

TOKENS_VERSION = 1


def tokens_file() -> Path:
    return home() / "hub.json"


def open_hub(
    host: str,
    port: int,
    protocols: Iterable[Interaction] = (),
    *,
    roster: Roster | None = None,
    most: StudentLimits | None = None,
    tls: Certificate | None = None,
) -> HubServer:
    """Each port has its own journal, so holding the port means that no other hub is writing to it."""
    tables = with_own(protocols)
    port = available_port(host, port)
    name = f"port-{port}"
    journal = TalliedJournal(journals() / f"{name}.db")
    operator_token, join_token = _tokens()
    access = Access(operator_token, None if roster or is_loopback(host) else join_token, roster)
    return HubServer(
        journal,
        access,
        run=f"hub-{name}",
        host=host,
        port=port,
        restore=True,
        tables=tables,
        most=most,
        tls=tls,
    )


def _tokens() -> tuple[str, str]:
    """Made once for this home, so that tokens handed out still work after a restart."""
    path = tokens_file()
    try:
        if not path.exists():
            made = {"operator_token": secrets.token_urlsafe(24), "join_token": secrets.token_urlsafe(24)}
            draft = path.with_suffix(f".{os.getpid()}")
            draft.touch(mode=0o600)
            draft.write_text(json.dumps({"version": TOKENS_VERSION} | made, indent=2), encoding="utf-8")
            draft.replace(path)
        saved = json.loads(path.read_bytes())
        if saved["version"] <= TOKENS_VERSION:
            return str(saved["operator_token"]), str(saved["join_token"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"cannot read the tokens in {path} ({error}); delete it to have new ones made"
        ) from None
    raise InputError(f"{path} was written by a newer bidhall; upgrade to read it")
