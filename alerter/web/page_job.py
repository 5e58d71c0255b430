"""The one job that a page is about, and a look at its data alone. It never asks the scheduler."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace
from werkzeug.exceptions import NotFound

from alerter.config.site import Config
from alerter.core import job_ids
from alerter.core.ended_job import EndedJob
from alerter.core.job import Gpu, Job, Node
from alerter.core.verdict import LOW
from alerter.observation.observer import Observer
from alerter.preview.one_job import observe_job
from alerter.state import history
from alerter.state.state import State
from alerter.web.access import Viewer
from alerter.web.published import PublishedCycle

MOST_SAMPLES = 1_000_000  # of one metric, for one page
_SEARCHED = 10  # pieces of the history. An id that never ran makes a page read all of them
_MOST_ENDED_TASKS = 50  # that are looked up for an id like 70_[1-9999]


@dataclass
class PageJob:
    """A job that the viewer may see, and the means to fetch its data."""

    cycle: PublishedCycle
    state: State
    job: Job
    position: int | None  # among the running jobs
    ended_job: EndedJob | None = None  # where only the history knows the job
    _searched_from: float = math.inf
    _found: list[Job] = field(default_factory=list)

    @property
    def end(self) -> float:
        """The job's end, or the last cycle's time while it runs."""
        return self.cycle.at if self.position is not None else self.job.end or self.cycle.at

    @property
    def affordable(self) -> float:
        """The longest span of this job's data that a page may fetch."""
        interval = min((it.interval for it in self.cycle.config.metrics), default=60)
        return MOST_SAMPLES // max(len(self.job.nodes), self.job.gpus, 1) * interval

    @property
    def sources(self) -> Config:
        """The configuration with which the job's plots are fetched.

        The history has neither a job's GPU numbers nor its neighbours. So a job that only the
        history knows gets only the series that are tagged with its id.
        """
        config = self.cycle.config.without_rules()
        if not self.ended_job:
            return config
        metrics = []
        for source in config.metrics if self.ended_job.hosts else ():
            series = {name: [it for it in own if it.job_tag] for name, own in source.series.items()}
            if series := {name: own for name, own in series.items() if own}:
                metrics.append(source.model_copy(update={"series": series}))
        return config.model_copy(update={"metrics": metrics})

    def on_nodes(self, nodes: Sequence[Node]) -> "PageJob":
        """The same job with only these of its nodes, so that only their data is fetched."""
        if len(nodes) == len(self.job.nodes):
            return self
        job = replace(self.job, nodes=tuple(nodes))
        return PageJob(self.cycle, self.state, job, self.position, self.ended_job)

    def neighbours(self, since: float) -> list[Job]:
        """The other jobs on its nodes since then, which are needed to tell whose the data is.

        Finding them reads every run of that time, so the result is kept.
        """
        if since < self._searched_from and not self.ended_job:
            hosts = {node.name for node in self.job.nodes}
            listed = (it for it in self.cycle.ended if any(n.name in hosts for n in it.nodes))
            runs = self.state.runs_on(list(hosts), since, self.end)
            found = {it.key: it for it in listed} | {key: it[-1][1] for key, it in runs.items()}
            self._found = [job for key, job in found.items() if key != self.job.key]
            self._searched_from = since
        return [job for job in self._found if (job.end or math.inf) > since]

    def observe(self, config: Config, others: list[Job], at: float, shown: float = 0) -> Observer:
        """Fetches this job's data. A poll would ask about the whole cluster, so none is made."""
        return observe_job(config, self.job, others, at, shown, poll=False)


def find(cycle: PublishedCycle, state: State, viewer: Viewer, name: str) -> PageJob:
    """The latest run with this raw id or label. Another user's job is refused as an unknown one."""
    if found := _seen(cycle, state, viewer, name) or _in_history(cycle, state, viewer, name):
        return found
    raise _unknown(viewer, name)


def find_tasks(cycle: PublishedCycle, state: State, viewer: Viewer, name: str) -> list[PageJob]:
    """The jobs that an id in a mail stands for: one job, or tasks of an array like `70_[2-4]`.

    Running tasks hide those that have ended, and the low ones come first.
    """
    if found := _seen(cycle, state, viewer, name):
        return [found]
    items, ranges = job_ids.split(name)[:_MOST_ENDED_TASKS], []
    with suppress(ValueError):  # An id that cannot be read names no task.
        ranges = list(filter(None, map(job_ids.tasks_of, items)))

    def is_named(job: Job) -> bool:
        named = job.array == name or any(tasks.fits(job) for tasks in ranges)
        return named and viewer.may_see(job)

    running = [position for position, job in enumerate(cycle.jobs) if is_named(job)]
    running.sort(key=lambda at: (cycle.verdicts[at] != LOW.code, cycle.jobs[at].order))
    if running:
        return [PageJob(cycle, state, cycle.jobs[position], position) for position in running]
    labels = [job.label for job in cycle.ended if is_named(job)][:_MOST_ENDED_TASKS]
    every = (f"{tasks.prefix}{n}" for tasks in ranges for each in tasks.ranges for n in each)
    labels = list(dict.fromkeys([*labels, *islice(every, _MOST_ENDED_TASKS)]))
    if ended := [it for label in labels if (it := _seen(cycle, state, viewer, label))]:
        return ended
    # A search of the history is slow, so only the first task is looked for.
    if found := _in_history(cycle, state, viewer, labels[0] if labels else name):
        return [found]
    raise _unknown(viewer, name)


def _seen(cycle: PublishedCycle, state: State, viewer: Viewer, name: str) -> PageJob | None:
    """The latest run of that name of which the whole record is still kept."""
    position = cycle.positions.get(name)
    if position is not None and viewer.may_see(cycle.jobs[position]):
        return PageJob(cycle, state, cycle.jobs[position], position)
    seen = [versions[-1][1] for versions in state.runs_named(name).values()]
    seen += [job for job in cycle.ended if name in (job.id, job.label)]
    if jobs := [job for job in seen if viewer.may_see(job) and job.end is not None]:
        return PageJob(cycle, state, max(jobs, key=lambda job: job.start), None)
    return None


def _in_history(cycle: PublishedCycle, state: State, viewer: Viewer, name: str) -> PageJob | None:
    ended_job = history.named(state, name, cycle.at, _SEARCHED)
    if ended_job and viewer.may_see(job := _evenly(ended_job)):
        return PageJob(cycle, state, job, None, ended_job)
    return None


def _unknown(viewer: Viewer, name: str) -> NotFound:
    yours = "" if viewer.admin else " of yours"
    return NotFound(f'No job "{name[:40]}"{yours} has been seen to run.')


def _evenly(ended_job: EndedJob) -> Job:
    """The history has a job's totals, of which each node is given an even part."""
    job = ended_job.job()
    count, gpu = len(job.nodes), Gpu(None, ended_job.gpu_model)
    nodes = (
        Node(
            node.name,
            len(range(place, ended_job.cpus, count)),
            ended_job.cores / count,
            ended_job.mem / count,
            (gpu,) * len(range(place, ended_job.gpus, count)),
            guessed=count > 1,
        )
        for place, node in enumerate(job.nodes)
    )
    paused = round(ended_job.end - ended_job.start - ended_job.seconds)
    return replace(job, nodes=tuple(nodes), time_limit=ended_job.time_limit or None, paused=paused)
