"""Fetches the use of every GPU on some nodes, whether or not a job holds it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.config.series import Series
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.review.whole_run import CardSeries
from alerter.metrics.cache import samples
from alerter.metrics.cache.attribution import gpu_number, names_slice
from alerter.metrics.cache.needs import SeriesQuery, only_nodes, queries_for
from alerter.metrics.stores.query import MetricStore, Points, Query


def fetch_cards(
    section: MetricsSection, store: MetricStore, jobs: Sequence[Job], since: float, until: float
) -> list[CardSeries]:
    """The series of all cards on these jobs' nodes. Raises Failure."""
    own = section.series.get("gpu.util", [])
    every = [*own, *(_unlabelled(series) for series in own if _hides_free_cards(series))]
    replies: dict[Query, Points] = {}
    found: list[CardSeries] = []
    for way in queries_for(
        ["gpu.util"], section.model_copy(update={"series": {"gpu.util": every}})
    ):
        if way.layout.gpu and since < until:
            hosts = only_nodes(jobs, way.query.tags[0], section)
            query = replace(way.query, where=(*way.query.where, *hosts))
            if query not in replies:
                replies[query] = store.fetch(query, since, until)
            found += _cards(way, replies[query], section)
    return found


def _hides_free_cards(series: Series) -> bool:
    return bool(series.job_from or series.where.get(series.job_tag))


def _unlabelled(series: Series) -> Series:
    """The same measurement, on the cards that name no job."""
    where = series.where if series.job_from else series.where | {series.job_tag: ""}
    return series.model_copy(update={"job_tag": "", "job_from": None, "where": where})


def _cards(way: SeriesQuery, points: Points, section: MetricsSection) -> Iterator[CardSeries]:
    series, layout = way.series, way.layout
    renamed = {short_name(theirs): short_name(ours) for theirs, ours in section.hosts.items()}
    values = (samples.readings(way, points) * series.scale + series.offset) * series.factor
    valid = np.flatnonzero((values >= series.min * series.factor) & (values <= series.ceiling))
    order = valid[np.argsort(points.series[valid], kind="stable")]
    bounds = np.searchsorted(points.series[order], np.arange(len(points.keys) + 1))
    for key, first, last in zip(points.keys, bounds, bounds[1:], strict=False):
        if first < last and not (len(layout.gpu) > 1 and names_slice(key, layout)):
            host, card = short_name(key[0]), key[layout.gpu[0]]
            job = "" if layout.job is None else key[layout.job]
            if layout.job_pattern:
                match = re.search(layout.job_pattern, job)
                job = match[match.lastindex or 0] if match else ""
            yield CardSeries(
                renamed.get(host, host),
                card if gpu_number(card) < 0 else gpu_number(card),
                job if job.strip("0") else "",  # some exporters write 0 for no job
                points.times[order[first:last]],
                values[order[first:last]],
            )
