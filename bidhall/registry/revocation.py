"""Ending the sessions of a token that `bidhall roster` has revoked or replaced."""

import asyncio
import logging
import time

from bidhall.protocols.errors import InputError
from bidhall.registry.roster import Entry, Roster
from bidhall.registry.switchboard import Switchboard

log = logging.getLogger("bidhall")

POLL_SECONDS = 0.25


async def watch_roster(roster: Roster, board: Switchboard) -> None:
    known: list[Entry] | None = None
    while True:
        try:
            if (entries := roster.entries()) != known:
                students = {entry.student for entry in entries if entry.is_active}
                board.apply(board.hub.expel(students, time.time()))
                known = entries
        except InputError as error:
            log.warning("%s", error)
            await asyncio.sleep(10)
        await asyncio.sleep(POLL_SECONDS)
