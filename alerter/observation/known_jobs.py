"""Finds the other jobs that a review has to know of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.core.units import DAY
from alerter.state import history
from alerter.state.state import State

_LIKE_JOBS_SINCE = 30 * DAY


@dataclass(frozen=True)
class KnownJobs:
    """Some jobs, which are read anew for each question, and the state's runs and history."""

    jobs: Iterable[Job]
    state: State | None = None

    def on_nodes(self, hosts: set[str], since: float, until: float) -> list[Job]:
        """The jobs that held any of these nodes at some time in that span."""
        runs = self.state.runs_on(list(hosts), since, until) if self.state else {}
        found = {key: versions[-1][1] for key, versions in runs.items()}
        for job in self.jobs:
            for node in job.nodes:
                if node.name in hosts and job.start <= until and (job.end or math.inf) > since:
                    found[job.key] = job
        return list(found.values())

    def like(self, job: Job, now: float) -> tuple[list[Job], list[EndedJob]]:
        """Its owner's jobs of the same name or array: those that are listed, and the history's."""

        def alike(other: Job) -> bool:
            same_array = bool(job.array) and other.array == job.array
            return other.user == job.user and (same_array or other.name == job.name)

        listed = [other for other in self.jobs if other.start <= now and alike(other)]
        if self.state is None:
            return listed, []
        return listed, history.like(self.state, job.user, job.name, now - _LIKE_JOBS_SINCE, now)
