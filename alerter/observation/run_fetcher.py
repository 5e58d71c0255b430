"""Fetches the whole runs of jobs from the stores, with all that a review needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from alerter.config.metrics import MetricsSection
from alerter.config.site import Config
from alerter.core.condition import WHOLE_JOB
from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.metric import CONTEXT, per_of
from alerter.core.review import doubts
from alerter.core.review.cards import BEFORE, NodeCards
from alerter.core.review.review import Case
from alerter.core.review.whole_run import CardSeries, SourceRun, WholeRun
from alerter.core.view import SILENCE, View
from alerter.metrics.runs.cards import fetch_cards
from alerter.metrics.runs.series import fetch_series
from alerter.metrics.stores.query import MetricStore
from alerter.observation.known_jobs import KnownJobs

MOST_CELLS = 250_000  # parts times intervals of one job; a longer run is fetched only so far back


@dataclass(frozen=True)
class Wanted:
    """One job to fetch, for all the rules that find it low."""

    job: Job
    cases: list[Case]
    since: float
    window: float  # the longest of those rules


class RunFetcher:
    """Fetches runs as they are at `now`. A source that has failed is not asked again."""

    def __init__(
        self,
        config: Config,
        stores: Sequence[MetricStore],
        known: KnownJobs,
        view: View,
        now: float,
    ) -> None:
        self.config, self.known, self.view, self.now = config, known, view, now
        sections = [each.with_cpus_per_node(config.jobs.cpus_per_node) for each in config.metrics]
        self._sources = list(zip(sections, stores, strict=True))
        self._interval = min((section.interval for section in sections), default=60)
        self.failures = {usage.name: usage.error for usage in view.usage if usage.error}

    def cells(self, job: Job, since: float) -> float:
        """How many samples of one metric this job has since that time."""
        return _parts(job) * (self.now - since) / self._interval

    def failure_for(self, case: Case) -> str:
        """The failure of a source that could have spoken for this job."""
        metrics = {measure.metric.collected for measure in case.rule.measures()}
        if any(per_of(metric) == "gpu" for metric in metrics):
            metrics.update(doubts.GPU_SIGNALS)
        needed = (section for section, _ in self._sources if metrics & section.series.keys())
        return next((self.failures[it.name] for it in needed if it.name in self.failures), "")

    def wanted(self, cases: list[Case]) -> Wanted:
        """What to fetch for these cases, which are all about one job."""
        job, now = cases[0].job, self.now
        windows = [measure.window for case in cases for measure in case.rule.measures()]
        if not windows:
            return Wanted(job, cases, now, 0)  # rules on facts alone need no samples
        slack = max((it.lag + (SILENCE + 1) * it.interval for it, _ in self._sources), default=0)
        warned = min((time for case in cases for time in case.warnings), default=now)
        needed = job.start if WHOLE_JOB in windows else min(now - max(windows), warned) - slack
        affordable = now - MOST_CELLS // _parts(job) * self._interval
        window = max(case.rule.reach for case in cases)
        return Wanted(job, cases, max(min(needed, affordable), job.start), window)

    def fetch(self, batch: list[Wanted]) -> list[WholeRun]:
        """The runs, in the same order. A source that fails is left out, and is in `failures`."""
        measured = [wanted for wanted in batch if wanted.since < self.now]
        runs = {
            it.job.key: WholeRun(it.job, self.now, it.since, [], [], self.view.demands)
            for it in batch
        }
        if measured:
            hosts = {node.name for wanted in measured for node in wanted.job.nodes}
            others = list(
                self.known.on_nodes(hosts, min(map(self._shared_since, measured)), self.now)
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

    def _shared_since(self, wanted: Wanted) -> float:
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
        batch: list[Wanted],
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
        wanted: Wanted,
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
                earlier = self.known.on_nodes({node.name}, before, start)
                run.neighbours.extend(other for other in earlier if other.key not in have)


def _parts(job: Job) -> int:
    return max(len(job.nodes), job.gpus, 1)


def _statistics(section: MetricsSection, batch: list[Wanted]) -> dict[str, set[str]]:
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
