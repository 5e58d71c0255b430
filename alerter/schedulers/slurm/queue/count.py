"""Decides which pending jobs count, and how many tasks of each array."""

from collections import Counter
from collections.abc import Callable, Sequence

from alerter.core.job import Job
from alerter.core.queue import Queue, QueueBuilder
from alerter.core.units import MINUTE
from alerter.schedulers.slurm.queue.nodes import NOWHERE, Cluster
from alerter.schedulers.slurm.queue.pending import Pending, Request, Wait

# The scheduler goes through the whole queue once a minute by default, and names any limit then.
_LOOKED_AT_WITHIN = 5 * MINUTE
_CLOCKS_DIFFER_BY = MINUTE


def queue_of(
    pending: Sequence[Pending],
    cluster_of: Callable[[], Cluster],
    running: Sequence[Job],
    now: float,
) -> Queue:
    """Returns the jobs that count. It asks for the cluster only if some job may."""
    if all(each.request.wait is Wait.OTHER for each in pending):
        return Queue()
    cluster, nodes_of = cluster_of(), dict[Request, frozenset[str]]()
    for request in {each.request for each in pending}:
        may_count = request.wait is not Wait.OTHER and (
            cluster.is_known or request.wait is not Wait.NODES
        )
        nodes_of[request] = cluster.nodes_for(request) if may_count else NOWHERE

    def could_start(job: Pending) -> bool:
        return bool(nodes_of[job.request]) and job.eligible <= now + _CLOCKS_DIFFER_BY

    def is_waiting(job: Pending) -> bool:
        looked_at = job.request.wait is not Wait.NOT_LOOKED_AT
        return could_start(job) and (looked_at or 0 < job.eligible <= now - _LOOKED_AT_WITHIN)

    # A heterogeneous job starts whole or not at all, and some releases give only one part a reason.
    components = [each for each in pending if each.het_job]
    whole = {each.het_job for each in components if is_waiting(each)}
    whole -= {each.het_job for each in components if not could_start(each)}
    started = Counter(job.array for job in running)
    room = {it.array: it.throttle - started[str(it.array)] for it in pending if it.throttle}
    builder = QueueBuilder()
    for job in pending:
        if not (job.het_job in whole if job.het_job else is_waiting(job)):
            continue
        tasks, request = job.tasks, job.request
        if job.array in room:
            tasks = max(min(tasks, room[job.array]), 0)
            room[job.array] -= tasks
        model, gpus = request.gpus[0] if request.gpus else ("", 0)
        since = min(job.eligible or now, now)
        builder.add(request.user, nodes_of[request], gpus, model, tasks, since, job.id)
    return builder.queue(cluster.free_gpus)
