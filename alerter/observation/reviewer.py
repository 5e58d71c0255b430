"""Fetches the runs of the jobs whose steps are due, has them reviewed, and decides again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from alerter.config.metrics import MetricsSection
from alerter.config.site import Config
from alerter.core.condition import WHOLE_JOB
from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.memory.tables import Memory
from alerter.core.metric import CONTEXT, per_of
from alerter.core.notices.decide import decide
from alerter.core.notices.plan import Plan, Situation
from alerter.core.notices.reviews import every_case
from alerter.core.review import doubts, need
from alerter.core.review.cards import BEFORE, NodeCards
from alerter.core.review.need import Relatives
from alerter.core.review.review import Case, Review, fitted_to, review
from alerter.core.review.whole_run import CardSeries, SourceRun, WholeRun
from alerter.core.view import SILENCE, View
from alerter.metrics.runs.cards import fetch_cards
from alerter.metrics.runs.series import fetch_series
from alerter.metrics.stores.query import MetricStore
from alerter.observation.known_jobs import KnownJobs

MOST_CELLS = 250_000  # parts times intervals of one job; a longer run is fetched only so far back
_BATCH_CELLS = 200_000  # of the jobs that are fetched together
_BATCH_JOBS = 100  # more ids and hosts would not fit into a query


@dataclass(frozen=True)
class _Wanted:
    """One job to fetch, for all the rules that find it low."""

    job: Job
    cases: list[Case]
    since: float
    window: float  # the longest of those rules


class Reviewer:
    """For one moment. A source that has failed is not asked a second time."""

    def __init__(
        self,
        config: Config,
        stores: Sequence[MetricStore],
        known: KnownJobs,
        view: View,
        now: float,
    ) -> None:
        self.config, self.view, self.now = config, view, now
        sections = [each.with_cpus_per_node(config.jobs.cpus_per_node) for each in config.metrics]
        self._sources = list(zip(sections, stores, strict=True))
        self._known = known
        self._interval = min((section.interval for section in config.metrics), default=60)
        self.failures = {usage.name: usage.error for usage in view.usage if usage.error}
        self.reviews: dict[str, Review] = {}
        self._relatives: dict[tuple[str, str, str, float], Relatives] = {}

    def decide(
        self,
        memory: Memory,
        every_low_job: bool = False,
        only: Job | None = None,
        hurry: Callable[[], bool] = lambda: False,
    ) -> Plan:
        """The plan, with a review of each job whose step is due, or of every job that is low.

        With `only`, no other job is reviewed. Once `hurry` turns true, the jobs that are left
        wait for the next cycle.
        """
        policy, view, now = self.config.policy, self.view, self.now
        plan = decide(policy, view, memory, now)
        cases = plan.to_review
        if every_low_job:
            cases = list(every_case(Situation(policy, view, memory, now), plan))
        if only:
            cases = [case for case in cases if case.job.key == only.key]
        if not cases:
            return plan
        self.review(cases, memory, hurry)
        return decide(policy, view, memory, now, self.reviews)

    def review(
        self, cases: Iterable[Case], memory: Memory, hurry: Callable[[], bool] = lambda: False
    ) -> None:
        """Adds the answers on these cases to `reviews`."""
        for batch in self._batches(cases, memory):
            for wanted, run in zip(batch, self._fetch(batch), strict=True):
                for case in wanted.cases:
                    self.reviews[case.track] = self._answer(case, run)
            if hurry():
                return

    def _answer(self, case: Case, run: WholeRun) -> Review:
        if failure := self._failure_for(case):
            return Review(failure=failure)
        found, job = review(case, run, self.config.timezone), case.job
        own = found.diagnosis.need if found.diagnosis else None
        if not own or not (job.array or own.mem):
            return found
        if (kind := (job.user, job.name, job.array, job.mem)) not in self._relatives:
            self._relatives[kind] = self._relatives_of(case)
        return fitted_to(found, job, self._relatives[kind])

    def _relatives_of(self, case: Case) -> Relatives:
        """The peaks of all tasks of the job's array, and the memory that like jobs needed."""
        job, now = case.job, self.now
        listed, ended = self._known.like(job, now)
        killed = any(it.out_of_memory and not it.runs_at(now) for it in listed)
        killed = killed or any(it.out_of_memory for it in ended)
        # Names like "wrap" are shared by unlike jobs, which seldom hold the same memory too.
        earlier = max((it.mem_peak for it in ended if it.mem == job.mem), default=0)
        if not job.array:
            return Relatives((), killed, earlier)
        # A task that has only just started has no peak yet, and cannot raise the need.
        slack = max(it.lag + SILENCE * it.interval for it, _ in self._sources)
        tasks = [it for it in listed if it.array == job.array and it.elapsed(now) > slack]
        running = [it for it in tasks if it.runs_at(now)]
        own = [it for it in ended if it.job().array == job.array]
        peaks = list(map(need.peaks_of_ended, own))
        in_history = {it.id for it in ended}
        cells = sum(_parts(it) * (now - it.start) for it in running) / self._interval
        if cells > MOST_CELLS or any(
            not it.runs_at(now) and it.id not in in_history for it in tasks
        ):
            return Relatives([need.Peaks(None, None, None, None)], killed)
        for first in range(0, len(running), _BATCH_JOBS):
            some = running[first : first + _BATCH_JOBS]
            runs = self._fetch([_Wanted(it, [case], it.start, 0) for it in some])
            peaks += map(need.peaks_of_task, runs)
        return Relatives(peaks, killed, earlier)

    def _failure_for(self, case: Case) -> str:
        """The failure of a source that could have spoken for this job."""
        metrics = {measure.metric.collected for measure in case.rule.measures()}
        if any(per_of(metric) == "gpu" for metric in metrics):
            metrics.update(doubts.GPU_SIGNALS)
        needed = (section for section, _ in self._sources if metrics & section.series.keys())
        return next((self.failures[it.name] for it in needed if it.name in self.failures), "")

    def _batches(self, cases: Iterable[Case], memory: Memory) -> Iterator[list[_Wanted]]:
        """Due cancels come first, and jobs that only have an old objection last."""
        by_job: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            by_job[case.job.key].append(case)

        def urgency(wanted: _Wanted) -> tuple[int, float]:
            if all(case.track in memory.objections for case in wanted.cases):
                return 2, min(memory.objections[case.track].at for case in wanted.cases)
            return not any(case.announced for case in wanted.cases), wanted.since

        batch: list[_Wanted] = []
        for wanted in sorted(map(self._wanted, by_job.values()), key=urgency):
            together = [*batch, wanted]
            intervals = (self.now - min(it.since for it in together)) / self._interval
            cells = intervals * sum(_parts(it.job) for it in together)
            if batch and (cells > _BATCH_CELLS or len(batch) == _BATCH_JOBS):
                yield batch
                batch = []
            batch.append(wanted)
        if batch:
            yield batch

    def _wanted(self, cases: list[Case]) -> _Wanted:
        job, now = cases[0].job, self.now
        windows = [measure.window for case in cases for measure in case.rule.measures()]
        if not windows:
            return _Wanted(job, cases, now, 0)  # rules on facts alone need no samples
        slack = max((it.lag + (SILENCE + 1) * it.interval for it, _ in self._sources), default=0)
        warned = min((time for case in cases for time in case.warnings), default=now)
        needed = job.start if WHOLE_JOB in windows else min(now - max(windows), warned) - slack
        affordable = now - MOST_CELLS // _parts(job) * self._interval
        window = max(case.rule.reach for case in cases)
        return _Wanted(job, cases, max(min(needed, affordable), job.start), window)

    def _fetch(self, batch: list[_Wanted]) -> list[WholeRun]:
        measured = [wanted for wanted in batch if wanted.since < self.now]
        runs = {
            it.job.key: WholeRun(it.job, self.now, it.since, [], [], self.view.demands)
            for it in batch
        }
        if measured:
            hosts = {node.name for wanted in measured for node in wanted.job.nodes}
            others = list(
                self._known.on_nodes(hosts, min(map(self._shared_since, measured)), self.now)
            )
            by_host: dict[str, list[Job]] = defaultdict(list)
            for other in others:
                for node in other.nodes:
                    by_host[node.name].append(other)
            for key, run in runs.items():
                near = {it.key: it for node in run.job.nodes for it in by_host[node.name]}
                run.neighbours.extend(other for other in near.values() if other.key != key)
            for section, store in self._sources:
                if section.name not in self.failures:
                    try:
                        self._add_source(section, store, measured, others, runs)
                    except Failure as failure:
                        why = section.without_secrets(str(failure))
                        self.failures[section.name] = f"{section.name}: {why}"
        return list(runs.values())

    def _shared_since(self, wanted: _Wanted) -> float:
        """From when the job's neighbours matter. Finding them reads every run of that time."""
        whole_nodes = all(node.cpus >= node.host_cpus > 0 for node in wanted.job.nodes)
        if not whole_nodes and any(usage.node_wide for usage in self.view.usage):
            return wanted.since
        lag = max(
            (section.lag + SILENCE * section.interval for section, _ in self._sources), default=0
        )
        return max(wanted.since, self.now - wanted.window - lag)

    def _add_source(
        self,
        section: MetricsSection,
        store: MetricStore,
        batch: list[_Wanted],
        others: list[Job],
        runs: dict[str, WholeRun],
    ) -> None:
        now, interval = self.now, section.interval
        lately = now - min(max(it.window for it in batch), doubts.LONGEST_WINDOW)
        lately -= section.lag + (SILENCE + 1) * interval
        spans = [(it.job, it.since) for it in batch]
        series = fetch_series(section, store, _statistics(section, batch), spans, others, now)
        with_gpus = [it.job for it in batch if it.job.gpus]
        cards: dict[str, list[CardSeries]] = defaultdict(list)
        for card in fetch_cards(section, store, with_gpus, lately, now) if with_gpus else ():
            cards[card.host].append(card)
        for wanted in batch:
            job = wanted.job
            source = SourceRun(
                name=section.name,
                interval=interval,
                lag=section.lag,
                end=int((now - section.lag) // interval),
                began=int(job.start // interval),
                metrics=series[job.key],
                cards=[
                    it for node in job.nodes if node.gpus for it in cards[short_name(node.name)]
                ],
            )
            if rivals := doubts.possible_rivals(runs[job.key], source, wanted.window):
                spans, cpu = [(it, lately) for it in rivals], {"cpu.cores": {"mean"}}
                found = fetch_series(section, store, cpu, spans, others, now)
                cores = {key: own["cpu.cores"] for key, own in found.items()}
                source = replace(source, sharers_cores=cores)
            self._add_time_before(section, store, wanted, source, runs[job.key])
            runs[job.key].sources.append(source)

    def _add_time_before(
        self,
        section: MetricsSection,
        store: MetricStore,
        wanted: _Wanted,
        source: SourceRun,
        run: WholeRun,
    ) -> None:
        """Where a card that no job holds is busy, it matters what it did before the job began."""
        job = wanted.job
        since, until = doubts.checked_span(job, source, wanted.window)
        for node in job.nodes if source.cards else ():
            if NodeCards(job, node, run.neighbours, source, since, until).free_and_busy():
                start = node.since or job.start
                before = start - BEFORE * section.interval
                there = msgspec.structs.replace(job, nodes=(node,))
                source.cards.extend(fetch_cards(section, store, [there], before, start))
                have = {job.key, *(other.key for other in run.neighbours)}
                earlier = self._known.on_nodes({node.name}, before, start)
                run.neighbours.extend(other for other in earlier if other.key not in have)


def _parts(job: Job) -> int:
    return max(len(job.nodes), job.gpus, 1)


def _statistics(section: MetricsSection, batch: list[_Wanted]) -> dict[str, set[str]]:
    """What to fetch from this source: the rules' metrics, and all that the review itself reads."""
    stats = {name: {"mean", "max"} for name in (*CONTEXT, *doubts.GPU_SIGNALS)}
    for measure in (it for wanted in batch for case in wanted.cases for it in case.rule.measures()):
        stats.setdefault(measure.metric.collected, {"mean", "max"}).update({measure.stat} & {"min"})
    gpus = any(node.gpus for wanted in batch for node in wanted.job.nodes)
    return {
        name: own
        for name, own in stats.items()
        if name in section.series and (gpus or per_of(name) == "node")
    }
