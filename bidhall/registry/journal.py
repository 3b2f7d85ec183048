"""The journal: every event, and the live sessions, in one SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json, to_json

from bidhall.protocols.cards import AgentCard
from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.registry.directory import Session
from bidhall.registry.effects import Effects
from bidhall.registry.mailbox import Mailbox
from bidhall.storage import open_database

SCHEMA_VERSION = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, version INTEGER, time REAL, run TEXT, kind TEXT, agent TEXT, task TEXT, data TEXT
);
CREATE INDEX IF NOT EXISTS events_by_run ON events (run);
CREATE INDEX IF NOT EXISTS run_milestones ON events (seq) WHERE kind IN ('run_started', 'run_ended');
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, prefix TEXT, cards TEXT, features TEXT, lease REAL, confirmed INTEGER
);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, seq INTEGER)
"""


class Journal:
    """One hub writes a journal, and any number of processes may read it meanwhile."""

    _INSERT = "INSERT"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = open_database(path, "journal", _SCHEMA, SCHEMA_VERSION)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def commit(self, effects: Effects) -> None:
        """Store the effects of any number of inputs in one transaction."""
        with self._db:
            self._db.executemany(
                f"{self._INSERT} INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    (e.seq, e.version, e.time, e.run, e.kind, e.agent, e.task, _json(e.data))
                    for e in effects.events
                ],
            )
            for s in effects.joined:
                row = (s.id, s.prefix, _json(list(s.cards.values())), _json(s.features), s.lease)
                self._db.execute(
                    "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)", (*row, s.mailbox.confirmed)
                )
            for s in effects.left:
                self._db.execute("DELETE FROM sessions WHERE id = ?", (s.id,))

    def mark_progress(self, sessions: Iterable[Session], replay_from: int) -> None:
        """Note what a restart can skip. Doing so late costs only a longer replay."""
        with self._db:
            self._db.executemany(
                "UPDATE sessions SET confirmed = ?1 WHERE id = ?2 AND confirmed < ?1",
                [(session.mailbox.confirmed, session.id) for session in sessions],
            )
            self._db.execute("INSERT OR REPLACE INTO marks VALUES ('replay_from', ?)", (replay_from,))

    def forget_sessions(self) -> None:
        """Start afresh: no later restart will bring back these sessions or their conversations."""
        with self.reading(), self._db:
            self._db.execute("DELETE FROM sessions")
            self._db.execute("INSERT OR REPLACE INTO marks VALUES ('fresh_start', ?)", (self.last_seq + 1,))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever cannot be read, or makes no sense, as damage."""
        try:
            yield
        except InputError:
            raise
        except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"the journal {self.path} is damaged ({cause}); move it away") from None

    @property
    def replay_from(self) -> int:
        return self._db.execute("SELECT max(seq) FROM marks").fetchone()[0] or 0

    @property
    def last_seq(self) -> int:
        with self.reading():
            return self._db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0

    def sessions(self) -> Iterator[Session]:
        for id, prefix, cards, features, lease, confirmed in self._db.execute("SELECT * FROM sessions"):
            by_name = {card["name"]: AgentCard.model_validate(card) for card in from_json(cards)}
            yield Session(id, prefix, by_name, from_json(features), lease, Mailbox(confirmed))

    def events(self, run: str | None = None, *, after: int = 0) -> Iterator[Event]:
        """The events of one run, or of all, in the hub's order."""
        if run is None:
            return self._select("seq > ?", after)
        return self._select("run = ? AND seq > ?", run, after)

    def milestones(self) -> Iterator[Event]:
        """The events that start and end runs."""
        return self._select("kind IN ('run_started', 'run_ended')")

    def _select(self, condition: str, *values: Any) -> Iterator[Event]:
        with self.reading():
            rows = self._db.execute(f"SELECT * FROM events WHERE {condition} ORDER BY seq", values)
            for seq, version, time, run, kind, agent, task, data in rows:
                yield Event(
                    seq=seq,
                    version=version,
                    time=time,
                    run=run,
                    kind=kind,
                    agent=agent,
                    task=task,
                    data=from_json(data),
                )


def _json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()
