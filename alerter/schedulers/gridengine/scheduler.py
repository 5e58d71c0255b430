"""Grid Engine as a `Scheduler`."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from itertools import chain

from alerter.config.jobs import JobsSection
from alerter.config.site import Config
from alerter.core.job import Job
from alerter.schedulers.accounting import Accounting, AccountingParser, data_lines
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.gridengine.accounting import GridEngineParser, is_record
from alerter.schedulers.gridengine.commands import GridEngineCommands
from alerter.schedulers.gridengine.follow import FileAccounting, accounting_file
from alerter.schedulers.gridengine.source import GridEngineSource
from alerter.schedulers.scheduler import SavedListing, Scheduler
from alerter.schedulers.threads import ThreadsPerCore


class GridEngine(Scheduler):
    """Grid Engine, through its programs and its accounting file."""

    name = "gridengine"
    sources = {"gridengine": GridEngineSource}
    commands = GridEngineCommands()
    accounting_format = "a Grid Engine accounting file"

    def saved_listing(self, section: JobsSection) -> SavedListing:
        return _SavedXml(section)

    def accounting(self, config: Config, threads: ThreadsPerCore) -> Accounting | None:
        path = accounting_file(config)
        return FileAccounting(path, config) if path else None

    def parser_for(
        self, head: Sequence[str], columns: str, config: Config, threads: ThreadsPerCore
    ) -> tuple[AccountingParser, int] | None:
        lines = data_lines(head)
        # Until its first job ends, the file holds only comments.
        return (GridEngineParser(config), 0) if not lines or any(map(is_record, lines)) else None

    def is_in_environment(self) -> bool:
        return "SGE_ROOT" in os.environ


class _SavedXml:
    """A saved reply of `qstat -xml`, whose times are taken to be in this host's zone."""

    def __init__(self, section: JobsSection) -> None:
        self._reader = qstat.QstatReader(section, None)

    def recognises(self, first: bytes) -> bool:
        return first.removeprefix(BOM_UTF8).lstrip().startswith(b"<")

    def read(self, first: bytes, rest: Iterable[bytes], saved_at: float) -> list[Job]:
        return self._reader.read(qstat.parse(chain([first], rest)), {}, saved_at)
