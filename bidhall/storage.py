"""Where state lives, and how its SQLite files are opened."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bidhall.privacy import close_to_others, make_private
from bidhall.protocols.errors import InputError

BUSY_SECONDS = 10


def home() -> Path:
    """BIDHALL_HOME, or else ./.bidhall."""
    return user_path(os.environ.get("BIDHALL_HOME") or ".bidhall").absolute()


def make_folder(folder: Path) -> None:
    """Create a folder for state. Whatever writes in the home calls this first, so the home is always private."""
    if folder.absolute().is_relative_to(root := home()):
        make_private(root)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def user_path(text: str) -> Path:
    """With `~` spelt out, which not every shell does."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def open_database(path: Path, what: str, schema: str, version: int) -> sqlite3.Connection:
    """Open a file that several processes may share, creating it if need be.

    Two processes may create it at once, so every statement of `schema` needs IF NOT EXISTS.
    """
    with ExitStack() as on_failure:
        try:
            make_folder(path.parent)
            db = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
            on_failure.callback(db.close)
            [found] = db.execute("PRAGMA user_version").fetchone()
            if found == 0:
                close_to_others(path)  # SQLite gives its other files the same permissions.
                _use_write_ahead_log(db)
                db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT;")
            # In WAL mode a commit then survives the death of the process, though not a power cut.
            db.execute("PRAGMA synchronous = NORMAL")
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"cannot open the {what} {path} ({error}); move it or set BIDHALL_HOME"
            ) from None
        if found > version:
            raise InputError(f"the {what} {path} was written by a newer bidhall; upgrade to read it")
        on_failure.pop_all()
    return db


@contextmanager
def transaction(path: Path, what: str, schema: str, version: int) -> Iterator[sqlite3.Connection]:
    """Open a file for one piece of business, commit it and close it."""
    db = open_database(path, what, schema, version)
    try:
        with db:
            yield db
    except sqlite3.Error as error:
        raise InputError(f"cannot use the {what} {path} ({error})") from None
    finally:
        db.close()


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Changing the mode is the one thing for which SQLite does not wait on another process by itself."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
