"""Opens the state file. One that is there but unfit is refused: an empty start would mail
everybody again."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from alerter.core.errors import Failure
from alerter.state import schema

_VITAL = ("memory", "notes", "snoozes")  # the tables that say who is not to be mailed


class Damaged(Failure):
    def __init__(self, path: Path, error: Exception) -> None:
        super().__init__(
            f"the state {path} is damaged ({error}). Restore it from a backup, or move it away: "
            "unless a running daemon still remembers, owners of idle jobs are then mailed again"
        )


class Taken(Failure):
    """The state is another process's now, and what this one remembers is out of date."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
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
    """A reader of a state that does not exist yet gets an empty one, and leaves no file."""
    with explained(path):
        if not path.exists():
            if not write:
                return _empty(":memory:")
            _create(path)
        # SQLite would open it, and fail at the first write. Its journal goes into the folder.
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
    database.execute(f"PRAGMA query_only = {not write}")


def verify(database: sqlite3.Connection, table: str = "") -> None:
    """One table, or the whole file, which the history can make gigabytes."""
    verdict = database.execute(f"PRAGMA quick_check({table or 1})").fetchone()[0]
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split())[:200])


def _empty(name: str | Path) -> sqlite3.Connection:
    database = sqlite3.connect(name, check_same_thread=False)
    schema.migrate(database, 0)
    return database


def _create(path: Path) -> None:
    """Under another name first, so that a state file is never seen without its tables."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(_empty(draft)):
            draft.chmod(0o640)
        if not path.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def identity(path: Path) -> tuple[int, int] | None:
    """Which file goes by that name now."""
    with explained(path):
        try:
            stat = path.stat()
        except FileNotFoundError:
            return None
    return stat.st_dev, stat.st_ino


@contextmanager
def locked(path: Path) -> Iterator[Callable[[], None]]:
    """Held by whoever may send mail. The kernel lets go of it when the process ends.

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
