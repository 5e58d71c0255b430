"""A cycle's result, copied for the pages' threads.

The next cycle changes the roster and the cache in place. A copy is taken after every cycle, so it
has to be cheap: it holds arrays and references, and leaves the wording to the pages.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.memory.tables import Changes, Memory
from alerter.core.metric import METRICS, Per
from alerter.core.notices.plan import Plan
from alerter.core.queue import Queue
from alerter.core.review.use import GAUGES, by_job, latest
from alerter.core.roster import Floats, Ints
from alerter.core.rules.compare import fact_values
from alerter.core.rules.counts import overall
from alerter.observation.cycle_result import CycleResult
from alerter.web.joblist.idle_hours import idle_hours


@dataclass(frozen=True, eq=False)
class PublishedCycle:
    """All that the pages know of the last cycle."""

    config: Config
    at: float
    plan: Plan  # of its judgements, only the verdicts may be read
    memory: Memory
    failures: dict[str, str]
    queue: Queue | None  # None where it was not read
    node_wide: bool  # some CPU or memory data says nothing of jobs that share a node
    ended: list[Job]  # of the last listing
    # The running jobs. What follows is in their order.
    jobs: list[Job]
    slots: Ints
    rows: dict[Per, list[list[int]]]
    verdicts: Ints  # under the live rules: a shadow rule accuses nobody
    verdicts_with_shadow: Ints
    idle_hours: dict[str, Floats]  # of gpus and cores, so far
    facts: dict[str, Floats]  # elapsed, cores, mem and gpus
    use: dict[str, Floats]  # by gauge
    use_by_row: dict[str, Floats]

    @cached_property
    def positions(self) -> dict[str, int]:
        """By raw id and by label."""
        labels = {job.label: position for position, job in enumerate(self.jobs)}
        return labels | {job.id: position for position, job in enumerate(self.jobs)}

    @property
    def store_failed(self) -> bool:
        """Whether some metric store did not answer."""
        return bool(self.failures.keys() - {"jobs", "queue"})

    @cached_property
    def keys(self) -> list[str]:
        """The jobs' keys. They are interned, as the list keeps those of many cycles."""
        return [sys.intern(job.key) for job in self.jobs]

    @cached_property
    def positions_by_key(self) -> dict[str, int]:
        """Each job's place among the running jobs."""
        return {key: position for position, key in enumerate(self.keys)}

    @cached_property
    def collected(self) -> set[str]:
        """The metrics that some source has."""
        return {name for source in self.config.metrics for name in source.series}


def _cores(job: Job) -> float:
    return job.cores


def publish(cycle: CycleResult) -> PublishedCycle:
    """Copies all that the pages read."""
    view, plan, now = cycle.view, cycle.plan, cycle.at
    roster = view.roster
    # As `alerter jobs` has it: also those from a scheduler whose clock is ahead of ours.
    slots = (np.isfinite(roster.start) & (now < roster.end)).nonzero()[0]
    listed = slots.tolist()
    by_row = {name: latest(view, name) for name in GAUGES}
    facts = {name: fact_values(name, roster, now) for name in ("elapsed", "mem", "gpus")}
    live = {name: it for name, it in plan.judgements.items() if not it.rule.shadow}
    verdicts = overall(live, roster)
    idle = idle_hours(view, facts["elapsed"], now)
    return PublishedCycle(
        config=cycle.config,
        at=now,
        plan=replace(plan, changes=Changes(), send=[], cancel=[]),  # all that has been carried out
        memory=cycle.memory.copy(),
        failures=view.failures,
        queue=view.queue,
        node_wide=any(usage.node_wide for usage in view.usage),
        ended=cycle.ended,
        jobs=[roster[slot] for slot in listed],
        slots=slots,
        rows={per: [roster.rows_of(slot, per) for slot in listed] for per in roster.rows},
        verdicts=verdicts[slots],
        verdicts_with_shadow=overall(plan.judgements, roster)[slots],
        idle_hours={name: hours[slots] for name, hours in idle.items()},
        facts={name: it[slots] for name, it in (facts | {"cores": roster.column(_cores)}).items()},
        use={name: by_job(roster, METRICS[name], it)[slots] for name, it in by_row.items()},
        use_by_row=by_row,
    )
