"""Cancels for the sake of waiting jobs: no more than are needed, and none that does not help."""

from dataclasses import replace

from msgspec import structs

from alerter.core.condition import OPERATORS, Comparison, Fact
from alerter.core.job import Job
from alerter.core.memory.tables import Changes, Memory
from alerter.core.queue import QUEUE_FACTS, Demands, Waiting
from alerter.core.rules.judge import ConditionResult
from alerter.core.units import MINUTE
from alerter.core.verdict import LOW
from alerter.core.view import View

PATIENCE = 10 * MINUTE  # for a waiting job to start, once a job has been cancelled for it


def after_our_cancels(view: View, memory: Memory, changes: Changes, now: float) -> View:
    """The view, with the demand that is left once our recent cancels are counted."""
    if view.demands is None:
        return view
    queue, freeing = view.demands.queue, []
    still = {each.kind: each for each in queue.waiting}
    not_helped = {kind: it for kind, it in memory.not_helped.items() if kind in still}
    changes.not_helped.update(dict.fromkeys(memory.not_helped.keys() - still.keys()))
    for key, cancel in memory.cancels.items():
        if not cancel.for_waiting:
            continue
        started = any(
            it.kind not in still or still[it.kind].jobs < it.jobs for it in cancel.for_waiting
        )
        if not started and now - cancel.at < PATIENCE:
            freeing.append(cancel.notice.job)
            continue
        if not started:
            not_helped |= {each.kind: each for each in cancel.for_waiting}
            changes.not_helped.update((each.kind, each) for each in cancel.for_waiting)
        changes.cancels[key] = structs.replace(cancel, for_waiting=[])
    return replace(view, demands=Demands(queue, freeing, not_helped))


def still_needed(
    conditions: list[ConditionResult], job: Job, slot: int, demands: Demands, cancelled: list[Job]
) -> list[Waiting] | None:
    """The waiting jobs that this cancel is for, or None if those of this cycle are enough."""
    left = replace(demands, freeing=[*demands.freeing, *cancelled]) if cancelled else demands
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
