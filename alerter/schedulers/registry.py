"""Names every job source and every scheduler's commands."""

from collections.abc import Callable

from alerter.config.jobs import JobsSection
from alerter.core.job import Job
from alerter.schedulers.commands import Commands
from alerter.schedulers.demo import DemoSource
from alerter.schedulers.file import FileSource
from alerter.schedulers.gridengine.commands import GridEngineCommands
from alerter.schedulers.gridengine.source import GridEngineSource
from alerter.schedulers.slurm.commands import SlurmCommands
from alerter.schedulers.slurm.pyslurm import PyslurmSource
from alerter.schedulers.slurm.slurmrestd import SlurmrestdSource
from alerter.schedulers.slurm.slurmweb import SlurmWebSource
from alerter.schedulers.slurm.squeue import SqueueSource
from alerter.schedulers.source import JobSource

# By the name that `source` has under `jobs`.
SOURCES: dict[str, Callable[[JobsSection], JobSource]] = {
    "slurm": SqueueSource,
    "pyslurm": PyslurmSource,
    "slurmrestd": SlurmrestdSource,
    "slurm-web": SlurmWebSource,
    "gridengine": GridEngineSource,
    "file": FileSource,
    "demo": DemoSource,
}
# By `Job.scheduler`.
COMMANDS = {"slurm": SlurmCommands(), "gridengine": GridEngineCommands()}


def commands_for(job: Job) -> Commands:
    """The commands that this job's scheduler understands."""
    return COMMANDS.get(job.scheduler) or Commands()


def open_source(section: JobsSection) -> JobSource:
    """Makes the source that the section names. It connects only when it is first asked."""
    return SOURCES[section.source](section)
