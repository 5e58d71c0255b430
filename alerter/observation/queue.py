"""Adds the queue to a view, where a rule asks about it."""

from dataclasses import replace

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.queue import Demands, Queue
from alerter.core.view import View
from alerter.schedulers.queues import QueueSource, open_queue
from alerter.state.queues import RecordedQueues
from alerter.state.state import State


def with_queue(view: View, queue: Queue | None) -> View:
    """The view with this queue. None leaves the facts about it unknown."""
    return view if queue is None else replace(view, demands=Demands(queue))


def with_present_queue(view: View, source: QueueSource, jobs: list[Job], now: float) -> View:
    """The view with the queue as the scheduler has it now, or with the reason why it has none."""
    if view.listing_error:
        return view
    try:
        return with_queue(view, source.queue(now, [job for job in jobs if job.end is None]))
    except Failure as failure:
        return replace(view, queue_error=f"the queue cannot be read: {failure}")


def with_queue_at(
    view: View, config: Config, state: State, jobs: list[Job], at: float, now: float
) -> View:
    """For a preview: the present queue, or the one that the daemon recorded at an earlier time."""
    if not config.policy.reads_queue:
        return view
    if at >= now:
        return with_present_queue(view, open_queue(config.jobs), jobs, now)
    return with_queue(view, RecordedQueues(state, at, at).at(at))
