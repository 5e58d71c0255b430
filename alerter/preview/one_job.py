"""Judges one job on its own data. `alerter explain` and the job's page both do it here."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from alerter.config.site import Config
from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.tables import Memory
from alerter.core.notices.plan import Plan
from alerter.core.review.review import Reviews
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.verdict import NONE
from alerter.core.view import View
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.observer import Observer
from alerter.observation.reviewer import Reviewer
from alerter.observation.run_fetcher import RunFetcher
from alerter.preview.diagnoses import leading_evidence
from alerter.state import history
from alerter.state.state import State


@dataclass(frozen=True)
class JudgedJob:
    """One job at one moment, in a view that has only its own measurements."""

    job: Job
    at: float
    view: View
    plan: Plan  # what the daemon would do about it
    reviews: Reviews
    failures: dict[str, str]

    @property
    def slot(self) -> int:
        """The job's slot in the view."""
        return self.view.roster.slots[self.job.key]

    @property
    def evidence(self) -> Evidence | None:
        """What the review found, if some rule finds the job low."""
        return leading_evidence(self.job, self.slot, self.plan, self.reviews)

    @cached_property
    def reasons(self) -> Reasons:
        """Puts its verdicts in words."""
        return Reasons(self.view, self.at)

    @property
    def applying(self) -> dict[str, Judgement]:
        """The judgements of the rules that apply to it."""
        every = self.plan.judgements.items()
        return {name: it for name, it in every if it.verdict(self.slot) is not NONE}


def observe_job(
    config: Config, job: Job, others: Iterable[Job], at: float, shown: float = 0, poll: bool = True
) -> Observer:
    """Fetches one job's data. The others on its nodes are needed to tell whose that data is."""
    observer = Observer(config, only=job, shown=shown, poll=poll)
    hosts = {node.name for node in job.nodes}
    observer.add(each for each in others if any(node.name in hosts for node in each.nodes))
    observer.add([job])
    observer.measure(at)
    return observer


def judge_job(
    observer: Observer,
    job: Job,
    known: KnownJobs,
    state: State,
    memory: Memory,
    at: float,
    listing_error: str,
    add_queue: Callable[[View], View],
) -> JudgedJob:
    """Judges and reviews the job that `observe_job` has fetched, as the daemon would."""
    view = add_queue(replace(observer.view(state, at, listing_error), partial=True))
    reviewer = Reviewer(RunFetcher(observer.config, observer.stores, known, view, at))
    plan = reviewer.decide(memory, every_low_job=True, only=job)
    return JudgedJob(job, at, view, plan, reviewer.reviews, view.failures | reviewer.failures)


def recorded_events(state: State, job: Job | EndedJob) -> list[Event]:
    """All that was recorded of one run, oldest first: also the digests that named it."""
    if isinstance(job, EndedJob):
        own, row = history.events_of(state, job), job
    elif job.end is None:
        return state.events(job.key)
    else:
        own, row = state.events(job.key), history.run_of(state, job.key) or EndedJob.unmeasured(job)
    # A digest comes after the job's end, and is kept under the start that the history had then.
    # That can differ from the listing's start, and lie near the start of a requeued run.
    digests = [
        event
        for event in history.events_of(state, msgspec.structs.replace(row, end=math.inf))
        if event.what is EventKind.DIGEST
        if (history.run_of(state, event.job) or row).start == row.start
    ]
    others = [event for event in own if event.what is not EventKind.DIGEST]
    return sorted(others + digests, key=lambda event: event.at)
