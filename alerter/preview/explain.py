"""One job: what it used, what each rule makes of it, and what happens next."""

import math
from dataclasses import dataclass

from alerter.config.site import Config
from alerter.core import units
from alerter.core.ended_job import EndedJob
from alerter.core.errors import Failure, Refusal
from alerter.core.job import Job
from alerter.core.memory.tables import Event
from alerter.core.notices.decide import decide
from alerter.core.text import plain
from alerter.observation.observer import Observer
from alerter.observation.past import find
from alerter.preview.dry_run import Preview
from alerter.schedulers.registry import open_source
from alerter.state import history
from alerter.state.state import State

SHOWN = 2 * units.HOUR


@dataclass(frozen=True)
class Explanation:
    job: Job
    ended: bool  # if so, it is judged as at its last moment
    preview: Preview
    events: list[Event]
    ended_job: EndedJob | None  # its row of the history

    @property
    def slot(self) -> int:
        return self.preview.view.roster.slots[self.job.key]


@dataclass(frozen=True)
class Remembered:
    """A job of which only the history knows."""

    ended_job: EndedJob
    events: list[Event]


def explain(config: Config, name: str, at: float, now: float) -> Explanation | Remembered:
    with State(config.state, config.cluster) as state:
        past, key = find(open_source(config.jobs), state, name, at, now)
        if not key and (ended_job := history.named(state, name, at)):
            return Remembered(ended_job, history.events_of(state, ended_job))
        if not key and past.error:
            raise Failure(past.error)
        if not key:
            tasks = [job.label for job in past.at(at) if job.array == name]
            hint = f" It is an array: name a task, like {tasks[0]}." if tasks else ""
            raise Refusal(f'no job "{plain(name)}" has been seen to run.{hint}')
        end = past.runs[key][-1][1].end
        ended = end is not None and end <= at
        moment = min(at, (end or math.inf) - 1) if ended else at
        jobs = past.at(moment)
        job = next(each for each in jobs if each.key == key)
        observer = observe(config, job, jobs, moment, SHOWN)
        view = observer.view(state, moment, "" if ended else past.error)
        memory = state.memory()
        events = [event for event in state.events(key) if event.at <= at]
        ended_job = history.run_of(state, key) if ended else None
    plan = decide(config.policy, view, memory, moment)
    return Explanation(job, ended, Preview(moment, view, memory, plan), events, ended_job)


def observe(config: Config, job: Job, others: list[Job], at: float, shown: float) -> Observer:
    """Fetches one job's data alone. Its neighbours are needed to tell whose that data is."""
    observer, hosts = Observer(config, only=job, shown=shown), {node.name for node in job.nodes}
    observer.add(each for each in others if any(node.name in hosts for node in each.nodes))
    observer.add([job])
    observer.measure(at)
    return observer
