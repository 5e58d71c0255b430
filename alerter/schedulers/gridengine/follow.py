"""Reads on in Grid Engine's accounting file from a stored position, through its rotations.

A position is stored only after the jobs before it are, and a job that is read again changes
nothing. So when in doubt this reads too much.
"""

import gzip
import hashlib
import io
import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.history.files import opened
from alerter.schedulers.accounting import LONGEST_LINE, Intake
from alerter.schedulers.gridengine.accounting import GridEngineReader
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
_MOST_COMPLAINTS = 5
_FOREIGN = (".bz2", ".xz", ".zst")


class _Position(Struct):
    """It is known by the line before it, since neither names nor inodes outlast a rotation."""

    offset: int = 0
    lines: int = 0
    last_length: int = 0
    last_hash: str = ""
    written: int = 0  # in ns: older rotated files have been read


_NOTE = Note[_Position | None]("accounting file", _Position, None)


def follow(path: Path, config: Config, state: State) -> None:
    stored = state.note(_NOTE)
    old = stored or _Position()
    try:
        written = path.stat().st_mtime_ns
        others = {it: it.stat().st_mtime_ns for it in _siblings(path)}
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None
    with opened(path) as (_, current):
        moved = not _seek(current, old)
        for other in sorted(others, key=others.__getitem__) if stored else ():
            if others[other] > old.written or (moved and others[other] == old.written):
                with opened(other) as (_, content):
                    start = msgspec.structs.replace(old) if _seek(content, old) else _Position()
                    _read(other, content, start, config, state, keep=False)
        position = _Position() if moved else old
        position.written = max([written, *others.values()])
        _read(path, current, position, config, state, keep=True)


def _siblings(path: Path) -> Iterator[Path]:
    """`accounting.0.gz`, `accounting-20270301` and so on."""
    for other in path.parent.iterdir():
        rest = other.name.removeprefix(path.name)
        rotated = rest != other.name and rest[1:2].isdecimal()
        if rotated and other.suffix not in _FOREIGN and other.is_file():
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
        # A line without its end is still being written.
        while (line := content.readline(LONGEST_LINE))[-1:] == b"\n" or len(line) == LONGEST_LINE:
            position.offset, last = position.offset + len(line), line
            yield line.decode(errors="replace")

    def complain(line: int, cause: str) -> None:
        if intake.bad <= _MOST_COMPLAINTS:
            log.warning("%s:%d: skipped, as %s", path, line, cause)

    def stored() -> None:
        if last:
            position.last_length, position.last_hash = len(last), _hash(last)
        position.lines = intake.lines
        if keep:
            state.set_note(_NOTE, position)
            state.commit()

    intake = Intake(state, GridEngineReader(config), complain, position.lines)
    intake.take(lines(), stored)


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]
