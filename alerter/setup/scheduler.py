"""Finds the scheduler, and reads how Slurm is set up."""

import os
import re
from dataclasses import dataclass

from alerter.config.jobs import JOB_SOURCES, LOCAL_SLURM, JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.process import output
from alerter.schedulers.registry import open_source
from alerter.setup.settings import Settings, valid


@dataclass(frozen=True)
class Scheduler:
    settings: Settings
    running: list[Job]
    cluster: str = ""


def find(settings: Settings, now: float) -> Scheduler:
    """The first job source that takes these settings and answers."""
    names = [name for name in JOB_SOURCES if name != "demo"]
    if "SGE_ROOT" in os.environ:
        names.sort(key=lambda name: name != "gridengine")
    failures: dict[str, str] = {}
    for entry, section in valid(JobsSection, ({"source": name} | settings for name in names)):
        if section.source not in failures:
            try:
                jobs = open_source(section).listing(now)
            except Failure as failure:
                failures[section.source] = str(failure)
            else:
                running = [job for job in jobs if job.runs_at(now)]
                return Scheduler(entry, running, slurm_config(section).get("ClusterName", ""))
    raise Failure("; ".join(failures.values()))


def slurm_config(section: JobsSection) -> dict[str, str]:
    """Empty where it cannot be read: only the commands tell it."""
    if section.source not in LOCAL_SLURM:
        return {}
    try:
        text = b"".join(output(["scontrol", "show", "config"], section.timeout))
    except Failure:
        return {}
    return dict(re.findall(r"^(\w+) *= (.*)$", text.decode(errors="replace"), re.MULTILINE))
