"""The one job that a page is about, and a look at its data alone. It never asks the scheduler."""

from dataclasses import dataclass

import numpy as np
from werkzeug.exceptions import NotFound

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.metrics.cache import Cache
from alerter.metrics.needs import per_of
from alerter.metrics.store import Points, Query, open_store
from alerter.observer import Observer
from alerter.store.state import State
from alerter.web.access import Viewer
from alerter.web.snapshot import Kept, Snapshot

MOST_SAMPLES = 1_000_000  # of one metric, for one page


@dataclass(frozen=True)
class Subject:
    snapshot: Snapshot
    state: State
    job: Job
    position: int | None  # among the running jobs

    @property
    def end(self) -> float:
        return self.snapshot.at if self.position is not None else self.job.end or self.snapshot.at

    @property
    def affordable(self) -> float:
        """The longest span of this job's data that a page may fetch."""
        interval = min((it.interval for it in self.snapshot.config.metrics), default=60)
        return MOST_SAMPLES // max(len(self.job.nodes), self.job.gpus, 1) * interval

    def neighbours(self, since: float, until: float) -> list[Job]:
        """They are needed to tell whose the data is."""
        runs = self.state.runs_on([node.name for node in self.job.nodes], since, until)
        return [versions[-1][1] for key, versions in runs.items() if key != self.job.key]

    def observe(self, config: Config, others: list[Job], at: float, shown: float = 0) -> Observer:
        kept = self.snapshot.kept
        stores = [_Unasked() if i in kept else open_store(s) for i, s in enumerate(config.metrics)]
        observer = Observer(config, stores, self.job, shown)
        observer.add([*others, self.job])
        observer.measure(at)
        if self.position is not None:
            for position, source in kept.items():
                self._lend(source, observer.caches[position], self.position)
        return observer

    def _lend(self, kept: Kept, cache: Cache, position: int) -> None:
        """Gives the job's rows what the daemon's cache holds for them."""
        roster = cache.roster
        for metric in cache.shelves:
            per = per_of(metric)
            if theirs := self.snapshot.rows[per][position]:
                rows = np.full(len(roster.rows[per]), theirs[0])
                rows[roster.rows_of(roster.slots[self.job.key], per)] = theirs
                cache.shelves[metric] = kept.shelves[metric].narrowed(rows)
        cache.end, cache.error = kept.end, kept.error


def find(snapshot: Snapshot, state: State, viewer: Viewer, name: str) -> Subject:
    """Another's job is answered like one that never ran."""
    position = snapshot.positions.get(name)
    if position is not None and viewer.may_see(snapshot.jobs[position]):
        return Subject(snapshot, state, snapshot.jobs[position], position)
    seen = (versions[-1][1] for versions in state.runs_named(name).values())
    if jobs := [job for job in seen if viewer.may_see(job) and job.end is not None]:
        return Subject(snapshot, state, max(jobs, key=lambda job: job.start), None)
    yours = "" if viewer.admin else " of yours"
    raise NotFound(f'No job "{name[:40]}"{yours} has been seen to run.')


class _Unasked:
    """Stands in for a source that knows only the present."""

    def fetch(self, query: Query, start: float, end: float) -> Points:
        return Points([], np.zeros(0, np.intp), np.zeros(0), np.zeros((0, len(query.fields))))
