"""Tells which scheduler wrote an accounting file."""

from collections.abc import Sequence

from alerter.config.site import Config
from alerter.schedulers.accounting import AccountingParser
from alerter.schedulers.registry import SCHEDULERS
from alerter.schedulers.threads import ThreadsPerCore

HEAD = 50  # so many of a file's first lines are enough to tell
FORMATS = sorted(each.accounting_format for each in SCHEDULERS if each.accounting_format)


def parser_for(
    head: Sequence[str], columns: str, config: Config, threads: ThreadsPerCore
) -> tuple[AccountingParser, int]:
    """Returns the parser for a file with these first lines, and how many precede its header.

    Raises ValueError, with the fix, if no scheduler can read the file.
    """
    for scheduler in SCHEDULERS:
        if found := scheduler.parser_for(head, columns, config, threads):
            return found
    if any("\0" in line for line in head):
        raise ValueError("this is not UTF-8 text, or it is packed by another program than gzip")
    advice = filter(None, (scheduler.import_advice(head) for scheduler in SCHEDULERS))
    raise ValueError(next(advice, f"this is neither {' nor '.join(FORMATS)}"))
