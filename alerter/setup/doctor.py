"""Every check of a live set-up, in the order in which the data flows."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from alerter.config.metrics import MetricsSection
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.units import DAY
from alerter.schedulers.registry import open_source
from alerter.setup.check_result import CheckResult
from alerter.setup.checks import (
    cards,
    channels,
    clocks,
    coverage,
    hosts,
    listing,
    mail,
    names,
    readings,
    rules,
    state,
    store,
    timing,
)
from alerter.setup.survey import MAIN, StoreSurvey, survey

_REACH = 7 * DAY


def examine(config: Config, test_address: str = "") -> Iterator[CheckResult]:
    """Runs the checks. One that depends on a failed one is left out, so the cause stands alone."""
    source, now = open_source(config.jobs), time.time()
    listed: list[Job] = []
    try:
        listed = source.listing(now)
    except Failure as failure:
        yield listing.unreachable(failure)
    else:
        yield listing.visible(config.jobs, listed)
        yield from names.known(config, listed, now)
    running = [job for job in listed if job.end is None]
    needed = rules.metrics(config)
    surveys: list[StoreSurvey] = []
    for section in config.metrics:
        try:
            found = _survey(section, needed)
        except Failure as failure:
            yield store.unreachable(section, failure)
            continue
        yield (presence := store.presence(found, running))
        if presence.level == "ok":
            surveys.append(found)
            yield from hosts.unique(found)
            yield from readings.in_range(found)
            yield from hosts.match(found, running)
            yield from timing.interval(found)
            yield from timing.lag(found, running, needed)
            yield from cards.numbered(found)
            yield from cards.crossed(found, listed, source)
    if len(surveys) == len(config.metrics):
        yield from rules.have_data(config, surveys, running)
    yield from rules.safe_to_cancel(config)
    if surveys:
        yield from coverage.shares(config, listed, surveys)
    yield from clocks.skew(config, running, surveys)
    yield state.usable(config)
    yield from channels.usable(config)
    yield from mail.deliverable(config, running, test_address)


def _survey(section: MetricsSection, needed: Collection[str]) -> StoreSurvey:
    """Surveys a store. Only needed metrics are searched for in the past, which is costly."""
    recent = survey(section, time.time())
    if not (silent := {*MAIN, *needed} & section.series.keys() - recent.by_metric.keys()):
        return recent
    return replace(
        recent, by_metric=survey(section, recent.now, _REACH, silent).by_metric | recent.by_metric
    )
