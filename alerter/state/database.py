"""Opens and locks the state file.

A damaged file is refused and never replaced, because an empty state would mail everybody again.
"""

import fcntl
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from alerter.core.errors import Failure
from alerter.state import schema

_VITAL = ("memory", "notes", "snoozes")  # the tables that say who is not to be mailed


class Damaged(Failure):
    """The file cannot be read as a state."""

    def __init__(self, path: Path, error: Exception) -> None:
        super().__init__(
            f"the state {path} is damaged ({error}). Restore it from a backup, or move it away: "
            "unless a running daemon still remembers, owners of idle jobs are then mailed again"
        )


class Taken(Failure):
    """The state is another process's now, and what this one remembers is out of date."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns the errors of SQLite and of the file system into failures that name the state."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if str(error).startswith("no such table"):  # it was emptied while we had it open
            raise Damaged(path, error) from None
        raise Failure(f"cannot use the state {path}: {error}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(path, error) from None
    except OSError as error:
        raise Failure(f"cannot use the state {path}: {error.strerror}") from None


def connect(path: Path, *, write: bool) -> sqlite3.Connection:
    """Opens the state. If there is none, a writer creates it, and a reader gets an empty one."""
    with explained(path):
        if not path.exists():
            if not write:
                return _empty(":memory:")
            _create(path)
        # SQLite would fail only at the first write. It needs the folder too, for its journal.
        if write and not all(os.access(it, os.W_OK) for it in (path, path.resolve().parent)):
            raise Failure(f"cannot use the state {path}: it or its folder is read-only")
        # Read-write even to read: that is how SQLite undoes what a killed writer left half done.
        database = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=30, check_same_thread=False
        )
        try:
            _prepare(database, path, write)
        except BaseException:
            database.close()
            raise
        return database


def _prepare(database: sqlite3.Connection, path: Path, write: bool) -> None:
    (mark,), (version,) = (
        database.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
    )
    if mark != schema.APPLICATION_ID:
        raise sqlite3.DatabaseError("it is empty, or another program's")
    if version > len(schema.MIGRATIONS):
        raise Failure(f"the state {path} has format {version}, from a later alerter: upgrade")
    if write:
        for table in _VITAL:
            verify(database, table)
        schema.migrate(database, version)
    else:
        schema.stand_in(database, version)
    database.execute(f"PRAGMA query_only = {not write}")


def verify(database: sqlite3.Connection, table: str = "") -> None:
    """Checks one table for damage, or else the whole file, which can hold gigabytes."""
    verdict = database.execute(f"PRAGMA quick_check({table or 1})").fetchone()[0]
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split())[:200])


def _empty(name: str | Path) -> sqlite3.Connection:
    database = sqlite3.connect(name, check_same_thread=False)
    schema.migrate(database, 0)
    return database


def _create(path: Path) -> None:
    """Builds the file under another name, so that nobody sees a state without its tables."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(_empty(draft)):
            draft.chmod(0o640)
        if not path.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_room(path: Path, size: int) -> None:
    """Raises Failure unless so many bytes can be written beside the state.

    The bytes are really taken for a moment, because a quota does not show in the free space.
    """
    with explained(path), tempfile.TemporaryFile(dir=path.resolve().parent) as file:
        os.posix_fallocate(file.fileno(), 0, size)


def identity(path: Path) -> tuple[int, int] | None:
    """The device and inode of the file at that path, or None if there is no file."""
    with explained(path):
        try:
            stat = path.stat()
        except FileNotFoundError:
            return None
    return stat.st_dev, stat.st_ino


@contextmanager
def locked(path: Path) -> Iterator[Callable[[], None]]:
    """Takes the lock that a process needs to send mail. The kernel frees it when that ends.

    Yields a function that takes it again if its file was deleted, as by `rm alerter.db*`.
    """
    lock, held = Path(f"{path.resolve()}.lock"), None

    def take() -> None:
        nonlocal held
        with explained(path):
            if held and held == identity(lock):
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            file = files.enter_context(lock.open("a"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Taken(f"another alerter is running: it holds the lock on {path}") from None
            held = identity(lock)

    with ExitStack() as files:
        take()
        yield take
