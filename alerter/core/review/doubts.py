"""Evidence that contradicts itself is no evidence.

Each check here names the readings that other signals contradict. The review then judges the job
as if those had not been measured, so the job's other parts can still be found idle.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from alerter.core import hostlist
from alerter.core.job import Job, Node
from alerter.core.review.arrays import median_of, peak_of
from alerter.core.review.cards import BUSY, NodeCards
from alerter.core.review.whole_run import PartSeries, SourceRun, WholeRun
from alerter.core.roster import Floats, Mask
from alerter.core.units import HOUR
from alerter.core.view import SILENCE

WORKED = 1  # percent: a GPU with a sample of this much worked in that interval
WORKING_POWER = 200  # watts: an idle card draws less, unless it draws far more at work
LONGEST_WINDOW = 6 * HOUR  # of a rule's window, the checks look at this much
# The GPU metrics that the checks read, whatever the rule.
GPU_SIGNALS = ("gpu.util", "gpu.power", "gpu.sm_active")
_USE = ("gpu.util", "gpu.sm_active")  # what is not believed of a GPU whose use is a false zero
_LIKE_WORK = 0.75  # of the power at work
_FULL = 0.75  # of the cores that several jobs share


@dataclass(frozen=True)
class Doubt:
    """Some metrics of some parts cannot be believed."""

    reason: str
    metrics: tuple[str, ...]
    parts: Mask
    crossed: str = ""  # the node, where its GPU numbers may be crossed


def doubts_about(run: WholeRun, window: float) -> list[Doubt]:
    """All contradictions in the last `window` seconds of the run."""
    return [doubt for check in _CHECKS for doubt in check(run, window) if doubt.parts.any()]


def checked_span(job: Job, source: SourceRun, window: float) -> tuple[float, float]:
    """The time that the checks look at."""
    length = max(min(window, LONGEST_WINDOW), SILENCE * source.interval)
    return max(source.until - length, job.start), source.until


def _times(since: float, until: float, interval: float) -> Floats:
    """The middle of each interval in that span, and of the last one in any case."""
    return (np.arange(min(since, until - interval) // interval, until // interval) + 0.5) * interval


def _signs_of_work(run: WholeRun, source: SourceRun) -> Iterator[tuple[PartSeries, float, str]]:
    """The GPUs' other signals, each with the level above which it shows work, and that in words."""
    if power := run.series_of("gpu.power"):
        whole = _times(run.since, source.until, source.interval)
        at_work = power.at(whole)[source.metrics["gpu.util"].at(whole) >= BUSY]
        at_work = at_work[at_work == at_work]
        like_work = _LIKE_WORK * float(np.median(at_work)) if len(at_work) else 0
        yield power, max(WORKING_POWER, like_work), "draws as much power as one at work"
    if activity := run.series_of("gpu.sm_active"):
        yield activity, BUSY, "its SM activity shows work"


def _lasting(found: Mask) -> Mask:
    """By time and part: the stretches of at least `SILENCE` intervals in `found`.

    The interval in which work ends can have both readings, so a shorter stretch does not count.
    """
    starts = np.ones((max(len(found) - SILENCE + 1, 0), found.shape[1]), bool)
    for shift in range(SILENCE):
        starts &= found[shift : shift + len(starts)]
    lasting = np.zeros_like(found)
    for shift in range(SILENCE):
        lasting[shift : shift + len(starts)] |= starts
    return lasting


def false_zeros(run: WholeRun, source: SourceRun, times: Floats) -> Mask:
    """By time and GPU: this source reads no use, while another signal shows work."""
    reads_zero = source.metrics["gpu.util"].at(times) < WORKED
    found = np.zeros_like(reads_zero)
    for sign, level, _ in _signs_of_work(run, source):
        found |= _lasting(reads_zero & (sign.at(times) > level))
    return found


def without_false_zeros(run: WholeRun, since: float) -> WholeRun:
    """The run without the use of each GPU that has had false zeros since that time."""
    if not (source := run.source_of("gpu.util")):
        return run
    times = _times(since, source.until, source.interval)
    return run.without(_USE, np.array(false_zeros(run, source, times).any(axis=0)))


def _work_without_use(run: WholeRun, window: float) -> Iterator[Doubt]:
    if source := run.source_of("gpu.util"):
        times = _times(*checked_span(run.job, source, window), source.interval)
        reads_zero = source.metrics["gpu.util"].at(times) < WORKED
        for sign, level, words in _signs_of_work(run, source):
            read = np.where(reads_zero, sign.at(times), np.nan)
            often = np.where(reads_zero.mean(axis=0) >= 0.5, median_of(read), np.nan)
            lately = np.where(reads_zero[-SILENCE:].all(axis=0), median_of(read[-SILENCE:]), np.nan)
            parts = (np.fmax(often, lately) > level) | _lasting(read > level).any(axis=0)
            yield Doubt(f"a GPU reads no use, but {words}", _USE, parts)


def _stuck_activity(run: WholeRun, window: float) -> Iterator[Doubt]:
    source, use = run.source_of("gpu.sm_active"), run.series_of("gpu.util")
    if source and use:
        times = _times(*checked_span(run.job, source, window), source.interval)
        stuck = (source.metrics["gpu.sm_active"].at(times) == 0) & (use.at(times) >= BUSY)
        if power := run.series_of("gpu.power"):
            # A GPU that spins in a wait really has full use, no activity and little power.
            stuck &= ~(power.at(times) <= WORKING_POWER)
        parts = (stuck.mean(axis=0) > 0.5) | stuck[-SILENCE:].all(axis=0)
        reason = "a GPU's SM activity is stuck at 0, while its use shows work"
        yield Doubt(reason, ("gpu.sm_active",), parts)


def _wrong_cards(run: WholeRun, window: float) -> Iterator[Doubt]:
    hosts = np.array([node.name for node in run.job.nodes for _ in node.gpus])
    for source in (source for source in run.sources if source.cards):
        since, until = checked_span(run.job, source, window)
        peaks = peak_of(source.metrics["gpu.util"].between(since, until, "max"))
        metrics = tuple(
            {name for it in run.sources for name in it.metrics if name.startswith("gpu.")}
        )
        for node in run.job.nodes:
            idle = (hosts == node.name) & (peaks < BUSY)
            if not idle.any() or any(gpu.kind != "card" for gpu in node.gpus):
                continue
            cards = NodeCards(run.job, node, run.neighbours, source, max(since, node.since), until)
            if cards.own_that_worked() > len(node.gpus) - idle.sum():
                yield Doubt(
                    "one series of a GPU reads no use, and another shows work", metrics, idle
                )
            suspects = [card for card in cards.free_and_busy() if not cards.was_busy_before(card)]
            if suspects and len(suspects) - cards.unplaced() >= idle.sum():
                reason = (
                    "its GPUs read idle while as many that no job holds are busy on its node, "
                    "so their numbers may be crossed"
                )
                yield Doubt(reason, metrics, idle, node.name)


def _sharers(job: Job, node: Node, neighbours: list[Job]) -> list[tuple[Job, Node]]:
    """The neighbours that were given the same cores as this job on this node."""
    here = [(it, own) for it in neighbours for own in it.nodes if own.name == node.name]
    here = [(it, own) for it, own in here if (it.end or np.inf) > job.start and not it.suspended]
    if node.core_ids and all(own.core_ids for _, own in here):
        cores = set(hostlist.numbers(node.core_ids))
        return [(it, own) for it, own in here if cores.intersection(hostlist.numbers(own.core_ids))]
    # Without the cores' numbers, only more CPUs than the node has show that some are shared.
    changes = sorted(
        change
        for it, own in here
        for change in ((it.start, own.cpus), (it.end or np.inf, -own.cpus))
    )
    most = node.cpus + np.cumsum([0, *(cpus for _, cpus in changes)]).max()
    return here if most > node.host_cpus > 0 else []


def possible_rivals(run: WholeRun, source: SourceRun, window: float) -> list[Job]:
    """The neighbours whose use of the job's cores must be known, to tell whether it had to wait."""
    if not source.has("cpu.cores"):
        return []
    nodes = np.flatnonzero(_nodes_shared(run, source, window))
    return [job for n in nodes for job, _ in _sharers(run.job, run.job.nodes[n], run.neighbours)]


def _shared_cores(run: WholeRun, window: float) -> Iterator[Doubt]:
    if (source := run.source_of("cpu.cores")) and source.sharers_cores:
        reason = "it shares its cores with other jobs, which use what it does not"
        yield Doubt(reason, ("cpu.cores",), _nodes_shared(run, source, window))


def _nodes_shared(run: WholeRun, source: SourceRun, window: float) -> Mask:
    times = _times(*checked_span(run.job, source, window), source.interval)
    own, nodes = source.metrics["cpu.cores"].at(times), enumerate(run.job.nodes)
    return np.array(
        [_had_to_share(run, it, own[:, n], source.sharers_cores, times) for n, it in nodes]
    )


def _had_to_share(
    run: WholeRun, node: Node, own: Floats, use: Mapping[str, PartSeries], times: Floats
) -> bool:
    """Whether, for a good part of the time, the job took its turn on cores that were all busy."""
    if not (others := _sharers(run.job, node, run.neighbours)):
        return False
    by_ids = bool(node.core_ids) and all(theirs.core_ids for _, theirs in others)
    cores = node.cores if by_ids else node.host_cpus * node.cores / node.cpus
    held, used = np.full(len(times), node.cores, float), own.astype(float)
    unmeasured = np.zeros(len(times), bool)
    for job, theirs in others:
        runs = (job.start <= times) & (times < (job.end or np.inf))
        measured = np.full(len(times), np.nan)
        if job.key in use:
            measured = use[job.key].at(times)[:, job.nodes.index(theirs)]
        held += runs * min(theirs.cores, cores)
        used += np.where(runs, np.nan_to_num(measured, nan=0), 0)
        unmeasured |= runs & np.isnan(measured)
    # More use than their cores can give shows that the jobs are not held to those cores.
    holders = (node, *(theirs for _, theirs in others))
    ids = {core for it in holders for core in hostlist.numbers(it.core_ids)} if by_ids else set()
    most = 1.25 * max(len(ids), cores) * node.cpus / node.cores
    fair = node.cores * cores / held
    starved = (
        (held > cores) & (unmeasured | (used >= _FULL * cores)) & (used <= most) & (own >= fair / 2)
    )
    return bool(starved.mean() > 0.25)


_CHECKS: tuple[Callable[[WholeRun, float], Iterator[Doubt]], ...] = (
    _wrong_cards,
    _work_without_use,
    _stuck_activity,
    _shared_cores,
)
