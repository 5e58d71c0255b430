"""`alerter import`: adds the ended jobs in accounting files to the history."""

import argparse
import io
import logging
import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from alerter.cli import options
from alerter.cli.output import progress_bar, say
from alerter.config.site import Config
from alerter.core.errors import Refusal
from alerter.core.text import counted
from alerter.core.units import span
from alerter.history import files
from alerter.schedulers.accounting import LONGEST_LINE, TOO_LONG, AccountingLoader, open_unpacked
from alerter.schedulers.threads import ThreadsPerCore
from alerter.state import history, sums
from alerter.state.state import State

log = logging.getLogger(__name__)
_MOST_COMPLAINTS = 100


def arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    about = f"{' or '.join(files.FORMATS)}, gzipped or not"
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help=about)
    about = "the columns of a sacct file without a header, as given to sacct --format"
    parser.add_argument("--columns", metavar="LIST", default="", help=about)


def run(args: argparse.Namespace) -> int:
    """Imports each file, and says how many jobs it held."""
    config = options.config_of(args)
    for path in args.files:
        if not os.access(path, os.R_OK) or path.is_dir():
            raise Refusal(f"{path}: there is no such file, or it may not be read")
    for path in args.files:
        _import(path, args.columns, config)
    return 0


def _import(path: Path, columns: str, config: Config) -> None:
    def complain(line: int, cause: str) -> None:
        if loader.bad <= _MOST_COMPLAINTS:
            log.warning("%s:%d: skipped, as %s", path, line, cause)

    with State(config.state, config.cluster) as state:
        threads = ThreadsPerCore(config.jobs, state)
    with open_unpacked(path) as (file, content), progress_bar() as bar:
        text = io.TextIOWrapper(content, "utf-8-sig", "replace")  # once dropped, it closes the file
        lines = _lines(path, text)
        head = list(islice(lines, files.HEAD))
        try:
            parser, before_header = files.parser_for(head, columns, config, threads)
        except ValueError as error:
            raise Refusal(f"{path}: {error}") from None
        for number, line in enumerate(head[:before_header], 1):
            if line.strip():
                log.warning("%s:%d: skipped, as it comes before the header", path, number)
        size = os.fstat(file.fileno()).st_size
        task = bar.add_task(path.name, total=size or None)  # a pipe has none
        with State(config.state, config.cluster, write=True) as state:
            before, loader = (
                history.count(state),
                AccountingLoader(state, parser, complain, before_header),
            )
            loader.load(
                chain(head[before_header:], lines),
                lambda: bar.update(task, completed=size and file.tell()),
            )
            new = min(history.count(state) - before, loader.jobs)
            sums.roll_up(state)
    if loader.bad and not (loader.jobs or parser.unfinished):
        raise Refusal(f"{path}: none of its lines could be read")
    _report(path, loader, new, config)


def _lines(path: Path, text: io.TextIOBase) -> Iterator[str]:
    """Yields the file's lines. At one that is too long it raises Refusal, and reads no further."""
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), 1):
        if len(line) > LONGEST_LINE:
            raise Refusal(f"{path}:{number}: {TOO_LONG}. Remove this line, and import again.")
        yield line


def _report(path: Path, loader: AccountingLoader, new: int, config: Config) -> None:
    parser, retention = loader.parser, config.history.retention
    words = [f"{path}: {counted(loader.jobs, 'ended job')}, {new:,} of them new."]
    if parser.unfinished:
        words.append(f"Left out: {parser.unfinished:,} that had not ended, or never ran.")
    if loader.bad:
        words.append(f"Skipped: {counted(loader.bad, 'bad line')}.")
    say(" ".join(words))
    if warning := parser.warning():
        log.warning("%s", warning)
    if loader.oldest < time.time() - retention:
        log.warning(
            'the daemon deletes jobs that ended over %s ago: to keep them, raise "retention" '
            'under "history"',
            span(retention),
        )
