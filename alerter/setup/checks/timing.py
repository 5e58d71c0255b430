"""Do samples come as often and as soon as the settings say?"""

import math
import statistics
from collections.abc import Collection, Iterator, Sequence

from alerter.config.metrics import preset
from alerter.core.job import Job
from alerter.core.units import MINUTE, span
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.settings import duration
from alerter.setup.survey import MAIN, STOPPED, StoreSurvey

_FEW = 0.2  # of a large cluster's nodes, some are always down


def interval(found: StoreSurvey) -> Iterator[CheckResult]:
    """Checks that samples come about as often as "interval" says."""
    if (measured := found.interval) is None:
        return
    setting = found.section.interval
    text = f'samples come every {span(measured)}, and "interval" is {span(setting)}'
    if measured > 1.2 * setting:
        fix = f'Set "interval: {duration(measured)}".'
        yield fault("interval", f"{text}, so windows have too few to judge by", fix)
    else:
        yield ok("interval", text)


def lag(
    found: StoreSurvey, running: Sequence[Job], needed: Collection[str]
) -> Iterator[CheckResult]:
    """Checks that the main and the needed metrics are no older than "lag" allows."""
    for metric in found.by_metric:
        if metric in MAIN or metric in needed:
            yield _freshness(found, metric, running)
    # A preset gives its lag in intervals if the collector buffers samples. The survey may have
    # come just after the buffer was sent, and then the samples look fresher than they can be.
    section = found.section
    count, _, unit = str(section.preset and preset(section.preset).get("lag")).partition(" ")
    if unit == "intervals" and section.lag < (full := int(count) * (found.interval or 0)):
        text = f'{section.preset} can hold samples back for {span(full)}, which is more than "lag"'
        fix = f'Set "lag: {duration(full)}", unless it also sends by the clock.'
        yield fault("lag", text, fix, grave=False)


def _freshness(found: StoreSurvey, metric: str, running: Sequence[Job]) -> CheckResult:
    section, last_seen, due = found.section, found.nodes(metric), found.due(metric, running)
    allowed = section.lag + max(section.interval, found.interval or 0) + 1  # times are rounded
    ages = {node: found.now - last_seen[node] for node in due & last_seen.keys()}
    age = statistics.median_low(ages.values()) if ages else found.age(metric)
    newest = f"the newest {metric} is {span(age)} old"
    if age > allowed and not due and found.names_jobs(metric):
        text = f"{newest}: the collector has stopped, unless no job has run for long enough since"
        fix = f"Check again when a job has run for {span(allowed + section.interval)}."
        return fault("lag", text, fix, grave=False)
    if age > section.lag + STOPPED:
        text = f"{newest}: the collector has stopped"
        return fault("lag", text, f"Start it, and see that it can write to {section.name}.")
    if age > allowed:
        enough = duration(math.ceil(1.5 * age / MINUTE) * MINUTE)
        text = f'{newest}, and "lag" is {span(section.lag)}: the collector has stopped, or is late'
        fix = (
            "Check again in a minute. If the age has grown, start the collector. "
            f'If not, set "lag: {enough}", unless the nodes\' clocks are behind.'
        )
        return fault("lag", text, fix)
    # If no node's name matches at all, the check of the host names reports that.
    if ages and (silent := {node for node in due if ages.get(node, math.inf) > allowed}):
        text = (
            f"{len(silent):,} of {len(due):,} busy nodes send no current {metric}: {some(silent)}"
        )
        fix = (
            "Start the collector there if it has stopped. If it runs, check their clocks, "
            'and their names under "hosts".'
        )
        return fault("lag", text, fix, grave=len(silent) > _FEW * len(due))
    return ok("lag", f'{newest}, and "lag" is {span(section.lag)}')
