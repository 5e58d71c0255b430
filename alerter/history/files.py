"""Opens an accounting file, and tells whose it is."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.schedulers.accounting import Reader
from alerter.schedulers.gridengine import accounting as gridengine
from alerter.schedulers.slurm import sacct
from alerter.schedulers.threads import Threads

HEAD = 50  # lines that are looked at to tell


@contextmanager
def opened(path: Path) -> Iterator[tuple[io.BufferedReader, io.BufferedReader | gzip.GzipFile]]:
    """The file itself, and what it holds once unpacked."""
    try:
        with path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        raise Failure(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None


def reader_for(
    head: Sequence[str], columns: str, config: Config, threads: Threads
) -> tuple[Reader, int]:
    """And how many lines precede a header. Raises ValueError, with the fix."""
    zone = config.timezone
    for number, line in enumerate(head):
        if sacct.is_header(line):
            return sacct.SacctReader(sacct.names_of(line), zone, threads), number
    records = [line.strip() for line in head if line.strip() and not line.startswith("#")]
    if columns:
        names = sacct.names_of(columns)
        if all(line.endswith("|") and line.count("|") >= len(names) for line in records):
            names.append("")  # from sacct -p
        return sacct.SacctReader(names, zone, threads), 0
    if not records or any(map(_is_grid_engines, records)):
        return gridengine.GridEngineReader(config), 0
    if any("\0" in line for line in head):
        raise ValueError("this is not UTF-8 text, or it is packed by another program than gzip")
    if any("|" in line for line in records):
        raise ValueError("it has no header: name its columns, as in --columns JobID,User,Start,...")
    raise ValueError('this is neither a Grid Engine accounting file nor the output of "sacct -P"')


def _is_grid_engines(line: str) -> bool:
    if "\0" in line:
        return False
    if line.startswith("{"):
        return '"job_number"' in line
    return line.partition("|")[0].count(":") >= 10 and line.count(":") >= gridengine.FIELDS - 1
