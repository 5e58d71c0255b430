"""Finds the scheduler that answers on this host."""

from dataclasses import dataclass

from alerter.config.jobs import JOB_SOURCES, JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.registry import open_source, scheduler_behind
from alerter.setup.settings import Settings, valid


@dataclass(frozen=True)
class FoundScheduler:
    """The settings under `jobs` that work, and what the scheduler said."""

    settings: Settings
    running: list[Job]
    cluster: str = ""


def find(settings: Settings, now: float) -> FoundScheduler:
    """Returns the first job source that takes these settings and answers. Raises Failure."""
    names = [name for name in JOB_SOURCES if name != "demo"]
    names.sort(key=lambda name: not scheduler_behind(name).is_in_environment())
    failures: dict[str, str] = {}
    for entry, section in valid(JobsSection, ({"source": name} | settings for name in names)):
        if section.source not in failures:
            try:
                jobs = open_source(section).listing(now)
            except Failure as failure:
                failures[section.source] = str(failure)
            else:
                running = [job for job in jobs if job.runs_at(now)]
                cluster = scheduler_behind(section.source).cluster_name(section)
                return FoundScheduler(entry, running, cluster)
    raise Failure("; ".join(failures.values()))
