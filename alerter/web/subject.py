"""The one job that a page is about, and a look at its data alone. It never asks the scheduler."""

import math
from dataclasses import dataclass, field

from werkzeug.exceptions import NotFound

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.metrics.polled import Polled
from alerter.observer import Observer
from alerter.store.state import State
from alerter.web.access import Viewer
from alerter.web.snapshot import Snapshot

MOST_SAMPLES = 1_000_000  # of one metric, for one page


@dataclass
class Subject:
    snapshot: Snapshot
    state: State
    job: Job
    position: int | None  # among the running jobs
    _searched_from: float = math.inf
    _found: list[Job] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.snapshot.at if self.position is not None else self.job.end or self.snapshot.at

    @property
    def affordable(self) -> float:
        """The longest span of this job's data that a page may fetch."""
        interval = min((it.interval for it in self.snapshot.config.metrics), default=60)
        return MOST_SAMPLES // max(len(self.job.nodes), self.job.gpus, 1) * interval

    def neighbours(self, since: float) -> list[Job]:
        """Those since then, which are needed to tell whose the data is. Finding them reads every
        run of the time, so a page does it once."""
        if since < self._searched_from:
            runs = self.state.runs_on([node.name for node in self.job.nodes], since, self.end)
            self._found = [each[-1][1] for key, each in runs.items() if key != self.job.key]
            self._searched_from = since
        return [job for job in self._found if (job.end or math.inf) > since]

    def observe(self, config: Config, others: list[Job], at: float, shown: float = 0) -> Observer:
        observer = Observer(config, only=self.job, shown=shown)
        for cache in observer.caches:
            if isinstance(cache.store, Polled):
                cache.store.asks = False  # its only answer is that of the whole cluster
        observer.add([*others, self.job])
        observer.measure(at)
        return observer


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
