"""What the rules and the mails need of a source, and the few queries that get it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from alerter.config.metrics import MetricsSection
from alerter.config.series import Series
from alerter.core import hostlist
from alerter.core.condition import WHOLE_JOB
from alerter.core.job import Job
from alerter.core.metric import CONTEXT, Per
from alerter.core.notices import falls
from alerter.core.policy import Policy
from alerter.core.review.evidence import CONTEXT_WINDOW
from alerter.core.units import HOUR
from alerter.core.view import SILENCE
from alerter.metrics.stores.query import Join, Query, Tags

_SHOWN_OF_A_WHOLE_JOB = 6 * HOUR
_LONGEST_FILTER = 8000  # VictoriaMetrics refuses a query above 16 KiB, and escapes double


@dataclass
class Need:
    depths: dict[str, int] = field(default_factory=dict)  # intervals to keep, by mean, max or min
    whole: bool = False  # a rule reads it from the job's start


def kept_as(stat: str) -> str:
    """An interval can hold several samples, and their mean would hide a peak from `max`."""
    return stat if stat in ("max", "min") else "mean"


def intervals(window: float, interval: float) -> int:
    return max(math.ceil(window / interval - 1e-9), 1)


def needs_of(policy: Policy, section: MetricsSection, shown: float = 0) -> dict[str, Need]:
    """`shown` is a time for which the context is wanted whatever the rules say."""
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
    for metric in falls.WATCHED:
        want(metric, "mean", falls.lookback(policy))
    return dict(needs)


@dataclass(frozen=True)
class TagLayout:
    """How a query's tags tie a series to jobs. Each number is a position among the tags."""

    per: Per
    job: int | None
    job_pattern: str
    gpu: tuple[int, ...]
    slices: bool

    @property
    def pooled(self) -> bool:
        return self.per == "gpu" and not self.gpu


@dataclass(frozen=True, eq=False)
class SeriesQuery:
    """One way to get one metric. The host is always the query's first tag."""

    metric: str
    series: Series
    query: Query
    layout: TagLayout


def per_of(metric: str) -> Per:
    return "gpu" if metric.startswith("gpu.") else "node"


def queries_for(
    metrics: list[str], section: MetricsSection, only: Sequence[Job] = ()
) -> list[SeriesQuery]:
    """In order of preference. Series that differ only in their fields share a query."""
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
    gpu = section.gpu_tag if series.gpu_tag is None else series.gpu_tag
    gpu = gpu if per_of(metric) == "gpu" else []
    hosts, join = series.host_tag or section.host_tag, None
    if other := series.job_from:
        match, shared = tuple(other.match.items()), tuple(section.where.items())
        join = Join(series.job_tag, other.field, match, shared)
    for number, host in enumerate(hosts):
        tags: Tags = (host, *filter(None, (series.job_tag, *gpu, *series.parts)))
        where = [*(section.where | series.where).items(), *((tag, "") for tag in hosts[:number])]
        where += [(host, "/./")] if number < len(hosts) - 1 else []
        where += _only(only, host, series, section) if only else []
        layout = TagLayout(
            per_of(metric),
            1 if series.job_tag else None,
            series.job_pattern,
            tuple(map(tags.index, gpu)),
            series.slices,
        )
        query = Query(series.measurement, (), tags, tuple(where), tuple(series.plus), join)
        yield SeriesQuery(metric, series, query, layout)


def _only(
    jobs: Sequence[Job], host: str, series: Series, section: MetricsSection
) -> list[tuple[str, str]]:
    nodes = {hostlist.short_name(node.name) for job in jobs for node in job.nodes}
    nodes |= {
        hostlist.short_name(theirs)
        for theirs, ours in section.hosts.items()
        if hostlist.short_name(ours) in nodes
    }
    names = "|".join(map(re.escape, sorted(nodes)))
    where = [(host, f"/(?i)^({names})([.:].*)?$/")] if len(names) <= _LONGEST_FILTER else []
    if series.job_tag and not series.job_from:
        every = {name for job in jobs for name in (job.id, job.alias, job.label) if name}
        if len(ids := "|".join(map(re.escape, sorted(every)))) <= _LONGEST_FILTER // 4:
            where.append((series.job_tag, f"/(^|[^0-9])({ids})([^0-9]|$)/"))
    return where
