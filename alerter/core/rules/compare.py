"""One comparison, held against every job at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from alerter.core.condition import OPERATORS, WHOLE_JOB, Fact, Measure
from alerter.core.job import Job
from alerter.core.queue import QUEUE_FACTS
from alerter.core.roster import Floats, Ints, Mask, Roster
from alerter.core.verdict import LOW, OK, UNKNOWN, YOUNG
from alerter.core.view import SILENCE, Reading, Usage, View

SUSPENDED, RESUMED, PAUSED = attrgetter("suspended"), attrgetter("resumed"), attrgetter("paused")
_FIXED_FACTS: dict[str, Callable[[Job], float]] = {
    "time_limit": attrgetter("limit"),
    "cpus": attrgetter("cpus"),
    "gpus": lambda job: math.nan if holds_shares(job) else job.gpus,
    "nodes": lambda job: len(job.nodes),
    "mem": lambda job: job.mem or math.nan,
}
_RATIOS = {"cpu": "cpus", "gpu": "gpus", "node": "nodes"}


def holds_shares(job: Job) -> bool:
    """Whether the job holds a share of a GPU, and not a whole one."""
    return any(gpu.kind == "share" for node in job.nodes for gpu in node.gpus)


def split_is_guessed(job: Job) -> bool:
    """Whether the job's CPUs on some node are only an even part of its total."""
    return any(node.guessed and node.cpus != node.host_cpus for node in job.nodes)


def fact_values(name: str, roster: Roster, now: float) -> Floats:
    """By slot: the value of that fact, or NaN where it is not known."""
    if name == "elapsed":
        until = np.where(roster.column(SUSPENDED), roster.column(RESUMED), now)
        ran: Floats = until - roster.start - roster.column(PAUSED)
        return ran.clip(min=0)
    if name == "time_left":
        left: Floats = fact_values("time_limit", roster, now) - fact_values("elapsed", roster, now)
        return left
    top, _, bottom = name.partition("_per_")
    values = roster.column(_FIXED_FACTS[top])
    return ratio(values, fact_values(_RATIOS[bottom], roster, now)) if bottom else values


def facts_in(view: View, name: str, now: float) -> Floats:
    """As `fact_values`, and also for the facts about the queue."""
    roster = view.roster
    if name not in QUEUE_FACTS:
        return fact_values(name, roster, now)
    values = np.full(len(roster), np.nan)
    if demands := view.demands:
        slots = list(roster.slots.values())
        values[slots] = [getattr(demands.on(roster[slot]), name) for slot in slots]
    return values


def ratio(top: Floats, bottom: Floats) -> Floats:
    """The quotients, with NaN where the divisor is not above 0."""
    quotient: Floats = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


def compare_fact(fact: Fact, view: View, now: float) -> Ints:
    """By slot: the verdict of one comparison of a fact."""
    values = facts_in(view, fact.name, now)
    verdicts = np.where(OPERATORS[fact.op](values, fact.value), LOW.code, OK.code).astype(np.int8)
    verdicts[np.isnan(values)] = UNKNOWN.code
    return verdicts


@dataclass(frozen=True)
class SourceResult:
    """A measure on one source. A group is what gets one figure: a job, a node or a GPU."""

    usage: Usage
    verdicts: Ints  # by slot
    reading: Reading
    group: Ints  # by row
    value: Floats  # by group, as are the next three
    coverage: Floats
    known: Mask
    holds: Mask


def compare_measure(
    measure: Measure, usage: Usage, roster: Roster, coverage: float, least: float, now: float
) -> SourceResult:
    """Holds one comparison against one source.

    `least` is the run time that `over job` waits for.
    """
    metric, on = measure.metric, measure.on
    rows = roster.rows[metric.per]
    reading = usage.read(metric.collected, measure.stat, measure.window)
    owner: Ints
    apart = on is not None and on.per == metric.per  # each row is a group
    if on is None:
        group, owner = rows.slot, np.arange(len(roster))
    elif apart:
        group, owner = np.arange(len(rows)), rows.slot
    else:
        group, owner = np.where(rows.slot > 0, rows.node_row, -1) + 1, roster.rows["node"].slot
        owner = np.concatenate(([0], owner))  # group 0 takes the free rows

    def total(values: Floats | Mask) -> Floats:
        totals = values if apart else np.bincount(group, values, len(owner))
        return totals.astype(float, copy=False)

    members, value = np.bincount(group, minlength=len(owner)), total(reading.value)
    if metric.base:
        value = 100 * ratio(value, total(rows.cores if metric.base == "cpu.cores" else rows.mem))
    elif not metric.adds_up:
        value = ratio(value, members)
    covered = ratio(total(reading.samples), total(reading.expected))
    known = (covered >= coverage - 1e-9) & (total(~reading.alive) == 0) & ~np.isnan(value)
    known &= not usage.error
    if rows.since.any():
        known &= total(gained_in_window(measure, usage, rows.since)) == 0
    # Samples are kept as float32, so a threshold of 0.1 must be rounded as they were.
    holds = known & OPERATORS[measure.op](value.astype(np.float32), np.float32(measure.value))
    if on and metric.base and (guessed := roster.column(split_is_guessed)[owner] > 0).any():
        # The job's part of this node is not known, so the comparison must hold even for one core.
        surely = OPERATORS[measure.op](value * total(rows.cores), measure.value)
        known &= ~(guessed & holds & ~surely)
        holds &= known
    if on and on.per == "gpu" and reading.pooled.any():
        # Only the node's average is known. A low average proves that some GPU is idle. A high
        # one proves nothing about any single GPU.
        known &= ~reading.pooled | (holds & (on.share == 0 or measure.value <= 1))
        holds &= known

    low, ok = holds, known | (members == 0)
    if on:
        yes, present, sure = (
            np.bincount(owner, mask, len(roster)) for mask in (holds, members > 0, known)
        )
        needed = np.maximum(np.ceil(present * on.share / 100 - 1e-9), 1)
        low, ok = yes >= needed, yes + present - sure < needed
    verdicts = np.where(ok, np.int8(OK.code), np.int8(UNKNOWN.code))
    verdicts[low] = LOW.code
    verdicts[judged_from(measure, usage, roster, least) > now] = YOUNG.code
    return SourceResult(usage, verdicts, reading, group, value, covered, known, holds)


def gained_in_window(measure: Measure, usage: Usage, since: Floats) -> Mask:
    """By row: its job has not held it for the whole window, so the window says nothing of it."""
    gained: Mask = since > max(usage.until - (measure.window or SILENCE * usage.interval), 0)
    return gained


def judged_from(measure: Measure, usage: Usage, roster: Roster, least: float) -> Floats:
    """When each job's window first lies wholly after its start or its last resume."""
    resumed = roster.column(RESUMED)
    if measure.window == WHOLE_JOB:
        return np.where(resumed > 0, math.inf, roster.start + least + usage.lag)
    # The interval in which a job resumed can hold samples of its sleep.
    since = np.where(resumed > 0, resumed + usage.interval, roster.start)
    return since + (measure.window or SILENCE * usage.interval) + usage.lag
