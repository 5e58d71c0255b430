"""Which jobs ran when: from our own record, the listing and accounting, trusted in that order."""

import logging
from dataclasses import dataclass, field

from msgspec.structs import replace

from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.source import JobSource
from alerter.state import notes
from alerter.state.state import State, Versions

log = logging.getLogger(__name__)


@dataclass
class Past:
    """The jobs of a period, each with every version of its record."""

    runs: dict[str, Versions] = field(default_factory=dict)
    error: str = ""  # why the listing failed

    def at(self, time: float) -> list[Job]:
        """Each job as it was known then, or as first seen."""
        return [
            next((job for seen, job in reversed(versions) if seen <= time), versions[0][1])
            for versions in self.runs.values()
        ]


def recall(
    source: JobSource, state: State, since: float, until: float, now: float, accounting: bool = True
) -> Past:
    """The jobs that ran at some time in that span."""
    past, listed = _listed(source, state, state.runs(since, until), now)
    if accounting:
        _add(past, _accounted(source, since, until))
    _end_the_missing(past, listed, state)
    past.runs = {
        key: versions
        for key, versions in past.runs.items()
        if versions[-1][1].start <= until and (versions[-1][1].end or until + 1) > since
    }
    return past


def find(source: JobSource, state: State, name: str, at: float, now: float) -> tuple[Past, str]:
    """The key of the run so named that was the latest at that time, among its contemporaries."""

    def named() -> list[Job]:
        jobs = (job for job in past.at(at) if name in (job.id, job.label) and job.start <= at)
        return sorted(jobs, key=lambda job: job.start)

    past, listed = _listed(source, state, state.runs_named(name), now)
    if not named():
        _add(past, _accounted(source, 1, at, name))
    if not (jobs := named()):
        return past, ""
    past.runs = state.runs(jobs[-1].start, jobs[-1].end or at) | past.runs
    _end_the_missing(past, listed, state)
    return past, jobs[-1].key


def _listed(
    source: JobSource, state: State, runs: dict[str, Versions], now: float
) -> tuple[Past, set[str]]:
    past = Past(runs)
    source.restore(state.path)
    try:
        listing = source.listing(now)
    except Failure as failure:
        past.error, listing = str(failure), []
    for job in listing:
        job = job.after(runs[job.key][-1][1], now) if job.key in runs else job
        if job.key in runs and job.end is None and runs[job.key][-1][1] != job:
            runs[job.key] = [(seen, replace(old, end=None)) for seen, old in runs[job.key]]
            runs[job.key].append((min(state.note(notes.LISTED_AT) or now, now), job))
    _add(past, listing)
    return past, {job.key for job in listing}


def _accounted(source: JobSource, since: float, until: float, only: str = "") -> list[Job]:
    try:
        return source.past(since, until, only)
    except Failure as failure:
        log.warning("without accounting, only recorded and listed jobs are known: %s", failure)
        return []


def _add(past: Past, jobs: list[Job]) -> None:
    for job in jobs:
        versions = past.runs.setdefault(job.key, [(job.start, job)])
        if job.end is not None and versions[-1][1].end is None:
            past.runs[job.key] = [
                (seen, replace(old, end=job.end, out_of_memory=job.out_of_memory))
                for seen, old in versions
            ]


def _end_the_missing(past: Past, listed: set[str], state: State) -> None:
    """A job that is no longer listed, and whose end nobody saw, ran until it was last seen."""
    if not past.error:
        last = (state.note(notes.LISTED_AT) or 0) + 1
        jobs = [versions[-1][1] for key, versions in past.runs.items() if key not in listed]
        _add(past, [replace(job, end=max(last, job.start)) for job in jobs])
