"""What the rules and the mails need of a source, and the few queries that get it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from alerter.config.metrics import MetricsSection
from alerter.config.series import NODE_SHARE, Series
from alerter.core import hostlist
from alerter.core.condition import WHOLE_JOB
from alerter.core.job import Job
from alerter.core.metric import CONTEXT, Per, per_of
from alerter.core.notices import falls
from alerter.core.policy import Policy
from alerter.core.review.evidence import CONTEXT_WINDOW
from alerter.core.units import HOUR
from alerter.core.view import SILENCE
from alerter.metrics.stores.query import Join, Query, Tags

_SHOWN_OF_A_WHOLE_JOB = 6 * HOUR
_LONGEST_FILTER = 8000  # VictoriaMetrics refuses a query above 16 KiB, and escapes double
# A host tag that names no node. With `-r localhost:5555`, dcgm-exporter calls every node so.
_NO_HOST = r"/^(|localhost|localhost\.localdomain|127\.0\.0\.1)$/"


@dataclass
class Need:
    """How much of one metric the cache must keep."""

    depths: dict[str, int] = field(default_factory=dict)  # intervals to keep, by mean, max or min
    whole: bool = False  # a rule reads it from the job's start


def kept_as(stat: str) -> str:
    """Returns which figure of each interval a statistic is computed from.

    An interval can hold several samples, and their mean would hide a peak from `max`.
    """
    return stat if stat in ("max", "min") else "mean"


def intervals(window: float, interval: float) -> int:
    """Returns how many intervals cover a window, which is at least one."""
    return max(math.ceil(window / interval - 1e-9), 1)


def needs_of(policy: Policy, section: MetricsSection, shown: float = 0) -> dict[str, Need]:
    """Returns what the rules, the mails, the breaker and the history need of a source.

    The metrics that mails show are kept for at least `shown` seconds, whatever the rules say.
    """
    needs: dict[str, Need] = defaultdict(Need)

    def want(metric: str, stat: str, window: float) -> None:
        if metric in section.series:
            depths, stat = needs[metric].depths, kept_as(stat)
            depths[stat] = max(depths.get(stat, SILENCE), intervals(window, section.interval))
            depths.setdefault("mean", SILENCE)

    longest = 0.0
    for measure in policy.measures():
        whole = measure.window == WHOLE_JOB
        window = _SHOWN_OF_A_WHOLE_JOB if whole else measure.window
        want(measure.metric.collected, measure.stat, window)
        longest = max(longest, window)
        if whole and measure.metric.collected in needs:
            needs[measure.metric.collected].whole = True
    for metric, stat in CONTEXT.items():
        want(metric, stat, max(min(longest, CONTEXT_WINDOW), shown))
    # The history needs only its totals. This depth lets a job that is listed late catch up.
    want("gpu.power", "mean", min(longest, CONTEXT_WINDOW))
    for metric in falls.WATCHED:
        want(metric, "mean", falls.lookback(policy))
    return dict(needs)


@dataclass(frozen=True)
class TagLayout:
    """How a query's tags link a series to jobs. Each number is a position among the tags."""

    per: Per
    job: int | None
    job_pattern: str
    gpu: tuple[int, ...]
    slices: bool

    @property
    def pooled(self) -> bool:
        """Whether a series is the sum over all the GPUs of a node."""
        return self.per == "gpu" and not self.gpu


@dataclass(frozen=True, eq=False)
class SeriesQuery:
    """One way to get one metric. The host is always the query's first tag."""

    metric: str
    series: Series
    query: Query
    layout: TagLayout
    cpu_counts: tuple[Query, ...] = ()  # for `cpus_from`; a second tag tells the CPUs apart


def queries_for(
    metrics: list[str], section: MetricsSection, only: Sequence[Job] = ()
) -> list[SeriesQuery]:
    """Returns the ways to get these metrics, in order of preference.

    Series that differ only in their fields share a query. `only` narrows them to some jobs.
    """
    ways = [
        way
        for metric in metrics
        for series in section.series[metric]
        for way in _queries_of(metric, series, section, only)
    ]
    fields: dict[Query, dict[str, None]] = defaultdict(dict)
    for way in ways:
        fields[way.query] |= dict.fromkeys((*way.series.field, *way.series.per))
    return [replace(f, query=replace(f.query, fields=tuple(fields[f.query]))) for f in ways]


def _queries_of(
    metric: str, series: Series, section: MetricsSection, only: Sequence[Job]
) -> Iterator[SeriesQuery]:
    """One for each tag that may name the host. Their queries have no fields yet."""
    gpu = section.gpu_tags(series) if per_of(metric) == "gpu" else []
    hosts, join = series.host_tag or section.host_tag, None
    if other := series.job_from or series.gpu_from:
        match, shared = tuple(other.match.items()), tuple(section.where.items())
        join = Join(series.job_tag if series.job_from else gpu[0], other.field, match, shared)
    for number, host in enumerate(hosts):
        tags: Tags = (host, *filter(None, (series.job_tag, *gpu, *series.parts)))
        nodes = [(tag, _NO_HOST) for tag in hosts[:number]]
        nodes += [(host, "/./")] if number < len(hosts) - 1 else []
        where = [*section.filters(metric, series), *nodes]
        if only:
            where += _only(only, host, series, section)
            nodes += only_nodes(only, host, section)
        counts = tuple(
            Query(
                each.measurement,
                (each.field,),
                (host, each.count) if each.count else (host,),
                (*(section.where | each.where).items(), *nodes),
            )
            for each in series.cpus_from
            if series.unit == NODE_SHARE
        )
        layout = TagLayout(
            per_of(metric),
            1 if series.job_tag else None,
            series.job_pattern,
            tuple(map(tags.index, gpu)),
            series.slices,
        )
        query = Query(series.measurement, (), tags, tuple(where), tuple(series.plus), join)
        yield SeriesQuery(metric, series, query, layout, counts)


def only_nodes(jobs: Sequence[Job], host: str, section: MetricsSection) -> list[tuple[str, str]]:
    """The filter that narrows a query to these jobs' nodes. `host` is the tag that names one."""
    nodes = {hostlist.short_name(node.name) for job in jobs for node in job.nodes}
    nodes |= {
        hostlist.short_name(theirs)
        for theirs, ours in section.hosts.items()
        if hostlist.short_name(ours) in nodes
    }
    names = "|".join(map(re.escape, sorted(nodes)))
    return [(host, f"/(?i)^({names})([.:].*)?$/")] if len(names) <= _LONGEST_FILTER else []


def _only(
    jobs: Sequence[Job], host: str, series: Series, section: MetricsSection
) -> list[tuple[str, str]]:
    where = only_nodes(jobs, host, section)
    if series.job_tag and not series.job_from:
        every = {name for job in jobs for name in (job.id, job.alias, job.label) if name}
        if len(ids := "|".join(map(re.escape, sorted(every)))) <= _LONGEST_FILTER // 4:
            where.append((series.job_tag, f"/(^|[^0-9])({ids})([^0-9]|$)/"))
    return where
