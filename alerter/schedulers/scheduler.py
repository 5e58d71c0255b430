"""Everything that alerter needs to know about one kind of scheduler."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from alerter.config.jobs import JobsSection
from alerter.config.site import Config
from alerter.core.job import Job
from alerter.schedulers.accounting import Accounting, AccountingParser
from alerter.schedulers.commands import Commands
from alerter.schedulers.source import JobSource
from alerter.schedulers.threads import ThreadsPerCore


class SavedListing(Protocol):
    """Reads a scheduler's listing from a file, for `source: file`."""

    def recognises(self, first: bytes) -> bool:
        """Whether a file that begins with these bytes is this scheduler's."""

    def read(self, first: bytes, rest: Iterable[bytes], saved_at: float) -> list[Job]:
        """Returns the jobs in the file. Raises Failure unless it holds a whole listing."""


@dataclass(frozen=True)
class HiddenJobs:
    """A sign that the scheduler does not show us every user's jobs."""

    text: str
    fix: str
    certain: bool


class Scheduler:
    """A subclass sets `name` and `sources`, and overrides what else its scheduler offers.

    This class itself offers nothing, as is right for a scheduler that we do not know.
    """

    name = ""  # what its jobs have as `Job.scheduler`
    sources: Mapping[str, Callable[[JobsSection], JobSource]] = {}  # by `source` under `jobs`
    commands = Commands()
    accounting_format = ""  # how messages name the files that `parser_for` accepts

    def saved_listing(self, section: JobsSection) -> SavedListing | None:
        """Returns a reader of this scheduler's saved listings."""
        return None

    def accounting(self, config: Config, threads: ThreadsPerCore) -> Accounting | None:
        """Returns its accounting, if the daemon should read that at this site."""
        return None

    def parser_for(
        self, head: Sequence[str], columns: str, config: Config, threads: ThreadsPerCore
    ) -> tuple[AccountingParser, int] | None:
        """Returns a parser if a file with these first lines is this scheduler's accounting.

        The number says how many lines come before the file's header. `columns` is the option
        of `alerter import`. Raises ValueError if the file is this scheduler's but of no use.
        """
        return None

    def import_advice(self, head: Sequence[str]) -> str:
        """Says what to do about a file that no scheduler accepts, if it resembles this one's."""
        return ""

    def is_in_environment(self) -> bool:
        """Whether the environment points to this scheduler, so that `init` tries it first."""
        return False

    def cluster_name(self, section: JobsSection) -> str:
        """Returns the scheduler's own name for the cluster, or "" if it cannot be read."""
        return ""

    def why_no_notify(self, section: JobsSection) -> str:
        """Tells `doctor` why a line cannot be written to other users' jobs, or "" if it can."""
        return f'source "{section.source}" has no way to write to a job\'s output'

    def hidden_jobs(
        self, section: JobsSection, users: Collection[str], seen: str
    ) -> HiddenJobs | None:
        """Tells `doctor` whether jobs may be hidden, given the users whose jobs are listed.

        `seen` describes the listing for the message, as in "3 jobs of 1 user".
        """
        return None
