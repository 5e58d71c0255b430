"""Are the collector's GPU numbers the scheduler's? If not, one job is judged by another's card."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.metrics.cache.attribution import gpu_number
from alerter.schedulers.source import JobSource
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import Survey

_BUSY, _IDLE = 10, 1  # percent
_SAMPLES = 3


def numbered(found: Survey) -> Iterator[CheckResult]:
    """Where no label names the job, only its number ties a GPU to one."""
    heard_all = found.samples_of("gpu.util")
    if not heard_all or any(
        it.series_query.layout.job is not None or it.series_query.layout.pooled for it in heard_all
    ):
        return
    names = {key[it.series_query.layout.gpu[0]] for it in heard_all for key in it.newest}
    if all(gpu_number(name) < 0 for name in names):
        tags = some(it.series_query.query.tags[it.series_query.layout.gpu[0]] for it in heard_all)
        text = f"the tag {tags} holds no GPU number: it is {some(names, 1) or 'missing'}"
        yield fault("gpus", text, 'Set "gpu_tag" to a tag that has the scheduler\'s number.')


def crossed(found: Survey, listed: Sequence[Job], source: JobSource) -> Iterator[CheckResult]:
    levels, since = _levels(found)
    held = _held([job for job in listed if job.end is None])
    # Where jobs hold every card, crossed numbers leave no trace.
    if not (nodes := [node for node in held if levels.get(node, {}).keys() - held[node]]):
        return
    stray = {
        node: busy
        for node in nodes
        if (
            busy := [
                n for n, level in levels[node].items() if level > _BUSY and n not in held[node]
            ]
        )
    }
    if stray:  # the card of a job that has just ended was rightly busy
        recent = list(listed)
        with suppress(Failure):
            recent += source.past(since, found.now)
        ended = (job for job in recent if job.end is not None and job.end > since)
        for name in {short_name(node.name) for job in ended for node in job.nodes if node.gpus}:
            stray.pop(name, None)
    if not stray:
        yield ok(
            "gpus", f"no sign of crossed numbers on {counted(len(nodes), 'node')} with a free GPU"
        )
        return
    cards = some(f"{node} GPU {number}" for node, busy in stray.items() for number in busy)
    idle = [
        f"{node} GPU {number}"
        for node in stray
        for number in held[node]
        if levels[node].get(number, _IDLE) < _IDLE
    ]
    text = f"GPUs that no job holds are busy ({cards})"
    text += f" beside held ones that read idle ({some(idle)})" * bool(idle)
    text += ": the GPU numbers may be crossed" if idle else ": perhaps outside the scheduler"
    fix = (
        'Compare "nvidia-smi" inside and outside a job there. If the numbers differ, have the '
        'collector label each GPU with its job, name another tag in "gpu_tag", or put gres.conf '
        "in the collector's order. Keep GPU rules in shadow until then."
    )
    yield fault("gpus", text, fix, grave=bool(idle))


def _levels(found: Survey) -> tuple[dict[str, dict[int, float]], float]:
    """The latest use of the GPUs that only their number ties to a job, and since when that is."""
    heard_all = found.samples_of("gpu.util")
    labelled = {
        found.node(key[0])
        for it in heard_all
        if it.series_query.layout.job is not None
        for key in it.newest
    }
    levels: dict[str, dict[int, float]] = defaultdict(dict)
    since, oldest = found.now, found.now - found.section.lag - _SAMPLES * found.section.interval
    for heard in heard_all:
        layout, series = heard.series_query.layout, heard.series_query.series
        if layout.job is None and layout.gpu:
            use = (heard.values * series.scale + series.offset) * series.factor
            valid = np.flatnonzero((use >= 0) & (use <= series.ceiling) & (heard.times >= oldest))
            for own in np.split(valid, np.flatnonzero(np.diff(heard.series[valid])) + 1):
                if len(last := own[-_SAMPLES:]):
                    key = heard.keys[heard.series[last[0]]]
                    number = gpu_number(key[layout.gpu[0]])
                    if number >= 0 and (node := found.node(key[0])) not in labelled:
                        levels[node].setdefault(number, float(use[last].mean()))
                        since = min(since, heard.times[last[0]])
    return levels, since


def _held(running: Sequence[Job]) -> dict[str, set[int]]:
    """Without the nodes on which the scheduler's numbers are unknown, or are no cards'."""
    held: dict[str, set[int]] = defaultdict(set)
    unclear = set()
    for node in (node for job in running for node in job.nodes):
        for gpu in node.gpus:
            if gpu.index is None or gpu.kind != "card":
                unclear.add(short_name(node.name))
            else:
                held[short_name(node.name)].add(gpu.index)
    return {node: numbers for node, numbers in held.items() if node not in unclear}
