"""Cancels for the sake of waiting jobs: no more than are needed, and none that does not help."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from alerter.core.condition import OPERATORS, Comparison, Fact
from alerter.core.job import Job
from alerter.core.memory.mail import Cancel, CancelOutcome
from alerter.core.memory.tables import Changes, Memory
from alerter.core.queue import QUEUE_FACTS, Demands, Queue, Waiting
from alerter.core.rules.judge import ConditionResult
from alerter.core.units import DAY, MINUTE
from alerter.core.verdict import LOW
from alerter.core.view import View

PATIENCE = 10 * MINUTE  # for a waiting job to start, once a job has been cancelled for it
# A job can leave the queue for a while, as when it is held. Until it is this old, it is the same
# job when it comes back, and a cancel that did not help it is not repeated.
_REMEMBERED = 14 * DAY


def after_our_cancels(view: View, memory: Memory, changes: Changes, now: float) -> View:
    """The view, with the demand that is left once our recent cancels are counted."""
    if view.demands is None:
        return view
    queue, freeing = view.demands.queue, []
    kinds, not_helped = {each.kind for each in queue.waiting}, dict(memory.not_helped)
    for kind, each in memory.not_helped.items():
        if kind not in kinds and now - each.since > _REMEMBERED:
            del not_helped[kind]
            changes.not_helped[kind] = None
    starts = _Starts(queue)
    for key, cancel in sorted(memory.cancels.items(), key=lambda item: item[1].at):
        left = [] if starts.claim(cancel) else starts.still_waiting(cancel)
        if left and now - cancel.at >= PATIENCE:
            not_helped |= {each.kind: each for each in left}
            changes.not_helped.update((each.kind, each) for each in left)
            left = []
        if left or cancel.outcome is CancelOutcome.PENDING:
            freeing.append(cancel.notice.job)
        if left != cancel.for_waiting:
            changes.cancels[key] = structs.replace(cancel, for_waiting=left)
    return replace(view, demands=Demands(queue, freeing, not_helped))


class _Starts:
    """Shares out, among our cancels, the waiting jobs that have left the queue since each.

    If two jobs were cancelled and one waiting job has started, the other cancel still frees GPUs.
    """

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._claimed: Counter[str] = Counter()  # GPUs, or jobs that ask for none; by kind

    def claim(self, cancel: Cancel) -> bool:
        """Whether a job has started that no earlier cancel accounts for."""
        held = room = cancel.notice.job.gpus or 1
        for before in cancel.for_waiting:
            now = self._now(before, cancel)
            oldest_left = now is None or now.kind != before.kind
            jobs = max(before.jobs - (now.jobs if now else 0), int(oldest_left))
            taken = min(max(jobs * (before.gpus or 1) - self._claimed[before.kind], 0), room)
            self._claimed[before.kind] += taken
            room -= taken
        return room < held

    def still_waiting(self, cancel: Cancel) -> list[Waiting]:
        """Those that a cancel was for, without the jobs that have come since."""
        pairs = ((before, self._now(before, cancel)) for before in cancel.for_waiting)
        return [structs.replace(now, jobs=min(now.jobs, it.jobs)) for it, now in pairs if now]

    def _now(self, before: Waiting, cancel: Cancel) -> Waiting | None:
        """The same jobs in the queue now. Once their oldest has left, they have another `kind`."""
        alike = self._alike.get((before.user, before.gpus, before.gpu_model), [])
        if same := next((each for each in alike if each.kind == before.kind), None):
            return same
        known = {each.kind for each in cancel.for_waiting}
        younger = (it for it in alike if it.kind not in known and before.since <= it.since)
        return next((it for it in younger if it.since <= cancel.at), None)

    @cached_property
    def _alike(self) -> dict[tuple[str, int, str], list[Waiting]]:
        found = defaultdict(list)
        for each in self._queue.waiting:
            found[each.user, each.gpus, each.gpu_model].append(each)
        return found


def still_needed(
    conditions: list[ConditionResult], job: Job, slot: int, demands: Demands, going: list[Job]
) -> list[Waiting] | None:
    """The waiting jobs that an action is for, or None if the jobs that are `going` are enough."""
    left = replace(demands, freeing=[*demands.freeing, *going]) if going else demands
    demand = left.on(job)
    jobs = max(demand.waiting_jobs - left.cancels_for(job), 0)
    facts = {"waiting_jobs": jobs, "waiting_gpus": demand.waiting_gpus}

    def holds(result: ConditionResult, part: Comparison) -> bool:
        if isinstance(part, Fact) and part.name in QUEUE_FACTS:
            return bool(OPERATORS[part.op](facts[part.name], part.value))
        return bool(result.parts[part][slot] == LOW.code)

    lines = [(result, line) for result in conditions for line in result.condition.lines]
    if not all(any(holds(result, part) for part in line) for result, line in lines):
        return None
    asked = {part.name for _, line in lines for part in line if isinstance(part, Fact)}
    return demand.waiting if "waiting_jobs" in asked else demand.for_gpus
