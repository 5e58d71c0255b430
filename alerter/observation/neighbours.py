"""Finds the jobs that were on the same nodes as another. They tell whose a sample is."""

import math
from collections.abc import Callable, Iterable

from alerter.core.job import Job
from alerter.state.state import State

# The jobs that held any of some nodes at some time between two times.
Neighbours = Callable[[set[str], float, float], Iterable[Job]]


def among(jobs: Iterable[Job], state: State | None = None) -> Neighbours:
    """Looks among these jobs, which are read anew each time, and among the state's ended runs."""

    def find(hosts: set[str], since: float, until: float) -> Iterable[Job]:
        runs = state.runs_on(list(hosts), since, until) if state else {}
        found = {key: versions[-1][1] for key, versions in runs.items()}
        for job in jobs:
            for node in job.nodes:
                if node.name in hosts and job.start <= until and (job.end or math.inf) > since:
                    found[job.key] = job
        return found.values()

    return find
