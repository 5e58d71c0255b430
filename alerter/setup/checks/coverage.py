"""What share of the jobs and GPUs has data, when samples are matched to jobs as in the daemon?"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from alerter.config.metrics import POLLED
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.text import counted
from alerter.core.units import span
from alerter.core.view import SILENCE, View
from alerter.observation.observer import Observer
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import MAIN, StoreSurvey

_ENOUGH = 0.8


def shares(
    config: Config, listed: Sequence[Job], surveys: Sequence[StoreSurvey]
) -> Iterator[CheckResult]:
    """Checks that enough of the running jobs have each main metric, and says why others lack it."""
    working = config.model_copy(update={"metrics": [each.section for each in surveys]})
    observer, now = Observer(working.without_rules()), time.time()
    observer.add(listed)
    try:
        observer.measure(now)
    except Failure as failure:
        yield fault("coverage", "the jobs' data cannot be read", f"{failure}.")
        return
    view = observer.view(None, now)
    for why in view.failures.values():
        yield fault("coverage", why, 'See that the store is up, or raise "timeout".')
    for metric in MAIN:
        having = [each for each in surveys if metric in each.by_metric]
        if having and not view.failures:
            yield from _share(view, metric, now, any(_needs_daemon(it, metric) for it in having))


def _needs_daemon(found: StoreSurvey, metric: str) -> bool:
    """Whether the metric is a rate from a source whose earlier readings only the daemon keeps."""
    counts = any(each.definition.counter for each in found.samples_of(metric))
    return counts and found.section.source in POLLED


def _share(view: View, metric: str, now: float, needs_daemon: bool) -> Iterator[CheckResult]:
    roster, sources, per = view.roster, view.measuring(metric), per_of(metric)
    owner = roster.rows[per].slot
    known = np.any([each.read(metric, "last", 0).alive for each in sources], axis=0)
    expected, with_data = (np.bincount(owner, each, len(roster)) for each in (None, known))
    slots = [
        slot
        for slot in np.flatnonzero(roster.running(now) & (expected > 0)).tolist()
        if not roster[slot].suspended
    ]
    wait = min(each.lag + SILENCE * each.interval for each in sources)
    due = [
        slot
        for slot in slots
        if with_data[slot] == expected[slot] or roster.start[slot] + wait < now
    ]
    if slots and not due:
        text = f"no job has run for long enough to have {metric}"
        yield fault("coverage", text, f"Check again in {span(wait)}.", grave=False)
    if not due:
        return
    lacking = [slot for slot in due if with_data[slot] < expected[slot]]
    share = 1 - len(lacking) / len(due)
    text = f"{len(due) - len(lacking):,} of {counted(len(due), 'job')} ({share:.0%})"
    if per == "gpu":
        text += f" and {with_data[due].sum():,.0f} of {counted(expected[due].sum(), 'GPU')}"
    text += f" have {metric}"
    if share >= _ENOUGH:
        yield ok("coverage", text)
        return
    if needs_daemon and not with_data[due].any():
        fix = 'Start "alerter run", and check again: this source keeps no past of its own.'
        yield fault("coverage", text, fix, grave=False)
        return
    obstacles = ((each.obstacle(metric, slot) for each in sources) for slot in lacking)
    causes = Counter(next(filter(None, each), "") for each in obstacles)
    text += "".join(f"; for {n:,}, {why or 'no sample fits'}" for why, n in causes.most_common())
    labels = some(roster[slot].label for slot in lacking)
    fix = (
        "Fix any fault above first. A job that shares a node or a GPU needs a collector that "
        f'names jobs. "alerter explain JOB" shows more, for {labels}.'
    )
    yield fault("coverage", text, fix, grave=not with_data[due].any())
