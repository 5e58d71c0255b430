"""One job: what it used, what each rule makes of it, and what happens next."""

import math
from dataclasses import dataclass
from functools import partial

from alerter.config.site import Config
from alerter.core import units
from alerter.core.ended_job import EndedJob
from alerter.core.errors import Failure, Refusal
from alerter.core.memory.events import Event
from alerter.core.memory.tables import Memory
from alerter.core.text import plain
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.past import find
from alerter.observation.queue import with_queue_at
from alerter.preview.one_job import JudgedJob, judge_job, observe_job, recorded_events
from alerter.schedulers.registry import open_source
from alerter.state import history
from alerter.state.state import State

SHOWN = 2 * units.HOUR


@dataclass(frozen=True)
class Explanation:
    """A job that can be judged."""

    judged: JudgedJob
    ended: bool  # if so, it is judged as at its last moment
    memory: Memory
    events: list[Event]
    ended_job: EndedJob | None  # its row of the history


@dataclass(frozen=True)
class Remembered:
    """A job of which only the history knows."""

    ended_job: EndedJob
    events: list[Event]


def explain(config: Config, name: str, at: float, now: float) -> Explanation | Remembered:
    """Finds the job of that name that was the latest at `at`, and judges it."""
    with State(config.state, config.cluster) as state:
        past, key = find(open_source(config.jobs), state, name, at, now)
        if not key and (ended_job := history.named(state, name, at)):
            events = [event for event in recorded_events(state, ended_job) if event.at <= at]
            return Remembered(ended_job, events)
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
        observer, memory = observe_job(config, job, jobs, moment, SHOWN), state.memory()
        error = "" if ended else past.error
        add_queue = partial(
            with_queue_at, config=config, state=state, jobs=jobs, at=moment, now=now
        )
        known = KnownJobs(jobs, state)
        judged = judge_job(observer, job, known, state, memory, moment, error, add_queue)
        events = [
            event for event in recorded_events(state, past.runs[key][-1][1]) if event.at <= at
        ]
        ended_job = history.run_of(state, key) if ended else None
    return Explanation(judged, ended, memory, events, ended_job)
