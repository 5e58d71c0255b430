"""What one cycle would do, with nothing stored and nothing sent."""

import math
from dataclasses import dataclass

from alerter.config.site import Config
from alerter.core.digests.due import DigestResult, plan_digests, work_out
from alerter.core.memory.mail import Mail
from alerter.core.notices.plan import Plan, Situation
from alerter.core.review.review import Reviews
from alerter.core.view import View
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.observer import Observer
from alerter.observation.past import recall
from alerter.observation.queue import with_queue_at
from alerter.observation.reviewer import Reviewer
from alerter.observation.run_fetcher import RunFetcher
from alerter.schedulers.registry import open_source
from alerter.state import history
from alerter.state.state import State


@dataclass(frozen=True)
class Preview:
    """One cycle that is not carried out."""

    at: float
    view: View
    plan: Plan
    mails: list[Mail]  # the plan's, and those of the digests that are due
    digests_if_due: list[DigestResult]  # each digest, as if it were due at that time
    reviews: Reviews  # of every job that is low
    failures: dict[str, str]


def preview(config: Config, at: float, now: float, shown: float = 0) -> Preview:
    """Decides as the daemon would at that time. At least `shown` seconds of use are fetched."""
    observer, policy = Observer(config, shown=shown), config.policy
    with State(config.state, config.cluster) as state:
        since = observer.matters_since(now) if at == now else at - observer.reach
        past = recall(open_source(config.jobs), state, since, at, now, at < now)
        observer.add(past.at(at))
        observer.measure(at, restore=at == now)
        view, memory = observer.view(state, at, past.error), state.memory()
        view = with_queue_at(view, config, state, past.at(at), at, now)
        known = KnownJobs(past.at(at), state)
        reviewer = Reviewer(RunFetcher(config, observer.stores, known, view, at))
        plan, ended = reviewer.decide(memory, every_low_job=True), history.for_digests(state)
        digests = plan_digests(Situation(policy, view, memory, at), ended, math.inf, plan.tripped)
        if_due = [work_out(each, policy, memory, ended, at) for each in policy.digests.values()]
    mails, failures = plan.send + digests.changes.mails(), view.failures | reviewer.failures
    return Preview(at, view, plan, mails, if_due, reviewer.reviews, failures)
