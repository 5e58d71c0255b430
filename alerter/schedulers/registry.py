"""Names every scheduler. The rest of alerter finds their sources and commands here."""

from collections.abc import Callable
from functools import partial

from alerter.config.jobs import JobsSection
from alerter.config.site import Config
from alerter.core.job import Job
from alerter.schedulers.commands import Commands
from alerter.schedulers.demo import DemoSource
from alerter.schedulers.file import FileSource
from alerter.schedulers.gridengine.scheduler import GridEngine
from alerter.schedulers.scheduler import Scheduler
from alerter.schedulers.slurm.scheduler import Slurm
from alerter.schedulers.source import JobSource

# The first that recognises a file reads it.
SCHEDULERS: tuple[Scheduler, ...] = (Slurm(), GridEngine())
# By the name that `source` has under `jobs`.
SOURCES: dict[str, Callable[[JobsSection], JobSource]] = {
    **{name: source for each in SCHEDULERS for name, source in each.sources.items()},
    "file": partial(FileSource, schedulers=SCHEDULERS),
    "demo": DemoSource,
}
_UNKNOWN = Scheduler()


def commands_for(job: Job) -> Commands:
    """Returns the commands that this job's scheduler understands."""
    return next((each for each in SCHEDULERS if each.name == job.scheduler), _UNKNOWN).commands


def scheduler_behind(source: str) -> Scheduler:
    """Returns the scheduler that this source asks. For `file` and `demo`, it offers nothing."""
    return next((each for each in SCHEDULERS if source in each.sources), _UNKNOWN)


def open_source(section: JobsSection) -> JobSource:
    """Makes the source that the section names. It connects only when it is first asked."""
    return SOURCES[section.source](section)


def restored_source(config: Config) -> JobSource:
    """Like `open_source`, with what the daemon has saved, so that only changes need be read."""
    source = open_source(config.jobs)
    source.restore(config.state)
    return source
