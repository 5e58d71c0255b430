"""Reads what is new in Grid Engine's accounting file, also after the file was rotated.

A position is stored only after the jobs before it are, and a job that is read again changes
nothing. So when in doubt this reads too much.
"""

import gzip
import hashlib
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.schedulers.accounting import LONGEST_LINE, AccountingLoader, open_unpacked
from alerter.schedulers.gridengine.accounting import GridEngineParser
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
_MOST_COMPLAINTS = 5
_UNREADABLE_SUFFIXES = (".bz2", ".xz", ".zst")


class _Position(Struct):
    """How far a file was read. The last line identifies it, as a rotation changes names."""

    offset: int = 0
    lines: int = 0
    last_length: int = 0
    last_hash: str = ""
    written: int = 0  # in ns: older rotated files have been read


_NOTE = Note[_Position | None]("accounting file", _Position, None)


class FileAccounting:
    """Grid Engine's accounting file, as an `Accounting`."""

    costly = False

    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._config = path, config

    def fetch(self, state: State, now: float) -> None:
        follow(self._path, self._config, state)

    def is_expected(self, state: State) -> bool:
        return self._config.history.accounting_file is not None


def accounting_file(config: Config) -> Path | None:
    """Returns the file that the site names, or else the one under $SGE_ROOT, if there is one."""
    root = os.environ.get("SGE_ROOT")
    if config.history.accounting_file or config.jobs.source != "gridengine" or not root:
        return config.history.accounting_file
    common = Path(root, os.environ.get("SGE_CELL", "default"), "common")
    json_lines = common / "accounting.jsonl"
    return json_lines if os.path.lexists(json_lines) else common / "accounting"


def follow(path: Path, config: Config, state: State) -> None:
    """Adds the jobs after the stored position to the history, and stores the new position."""
    stored = state.note(_NOTE)
    old = stored or _Position()
    try:
        written = path.stat().st_mtime_ns
        others = {it: it.stat().st_mtime_ns for it in _rotated_files(path)}
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None
    with open_unpacked(path) as (_, current):
        moved = not _seek(current, old)
        for other in sorted(others, key=others.__getitem__) if stored else ():
            if others[other] > old.written or (moved and others[other] == old.written):
                with open_unpacked(other) as (_, content):
                    start = msgspec.structs.replace(old) if _seek(content, old) else _Position()
                    _read(other, content, start, config, state, keep=False)
        position = _Position() if moved else old
        position.written = max([written, *others.values()])
        _read(path, current, position, config, state, keep=True)


def _rotated_files(path: Path) -> Iterator[Path]:
    """Yields `accounting.0.gz`, `accounting-20270301` and so on."""
    for other in path.parent.iterdir():
        rest = other.name.removeprefix(path.name)
        rotated = rest != other.name and rest[1:2].isdecimal()
        if rotated and other.suffix not in _UNREADABLE_SUFFIXES and other.is_file():
            yield other


def _seek(content: io.BufferedReader | gzip.GzipFile, position: _Position) -> bool:
    """Goes to the position if this file has it, else to its start."""
    content.seek(position.offset - position.last_length)
    found = _hash(content.read(position.last_length)) == position.last_hash
    content.seek(position.offset if found else 0)
    return found


def _read(
    path: Path,
    content: io.BufferedReader | gzip.GzipFile,
    position: _Position,
    config: Config,
    state: State,
    keep: bool,
) -> None:
    last = b""

    def lines() -> Iterator[str]:
        nonlocal last
        while line := content.readline(LONGEST_LINE + 1):
            piece, length = line, len(line)
            # Of a line that is too long, the parser gets only enough to refuse it.
            while len(piece) > LONGEST_LINE and piece[-1:] != b"\n":
                if not (more := content.readline(LONGEST_LINE + 1)):
                    break
                piece, length = more, length + len(more)
            if length <= LONGEST_LINE and line[-1:] != b"\n":
                return  # it is still being written
            position.offset, last = position.offset + length, piece
            yield line.decode("utf-8" if length <= LONGEST_LINE else "ascii", "replace")

    def complain(line: int, cause: str) -> None:
        if loader.bad <= _MOST_COMPLAINTS:
            log.warning("%s:%d: skipped, as %s", path, line, cause)

    def stored() -> None:
        if last:
            position.last_length, position.last_hash = len(last), _hash(last)
        position.lines = loader.lines
        if keep:
            state.set_note(_NOTE, position)
            state.commit()

    loader = AccountingLoader(state, GridEngineParser(config), complain, position.lines)
    loader.load(lines(), stored)


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]
