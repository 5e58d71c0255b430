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
from alerter.setup.survey import StoreSurvey

_BUSY, _IDLE = 10, 1  # percent
_SAMPLES = 3


def numbered(found: StoreSurvey) -> Iterator[CheckResult]:
    """Checks that GPU samples hold a GPU number, if that is the only way to find their job."""
    alternatives = found.samples_of("gpu.util")
    if not alternatives or any(
        it.layout.job is not None or it.layout.pooled for it in alternatives
    ):
        return
    names = {key[it.layout.gpu[0]] for it in alternatives for key in it.newest}
    if all(gpu_number(name) < 0 for name in names):
        tags = some(it.query.tags[it.layout.gpu[0]] for it in alternatives)
        text = f"the tag {tags} holds no GPU number: it is {some(names, 1) or 'missing'}"
        yield fault("gpus", text, 'Set "gpu_tag" to a tag that has the scheduler\'s number.')


def crossed(found: StoreSurvey, listed: Sequence[Job], source: JobSource) -> Iterator[CheckResult]:
    """Checks for busy GPUs that no job holds, which is a sign that the numbers differ."""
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
    if idle:
        text += f" beside held ones that read idle ({some(idle)}): the GPU numbers may be crossed"
    else:
        text += ": perhaps outside the scheduler"
    fix = (
        'Compare "nvidia-smi" inside and outside a job there. If the numbers differ, have the '
        'collector label each GPU with its job, name another tag in "gpu_tag", or put gres.conf '
        "in the collector's order. Keep GPU rules in shadow until then."
    )
    yield fault("gpus", text, fix, grave=bool(idle))


def _levels(found: StoreSurvey) -> tuple[dict[str, dict[int, float]], float]:
    """Returns the latest use of the GPUs whose samples name no job, and when that use began."""
    alternatives = found.samples_of("gpu.util")
    labelled = {
        found.node(key[0]) for it in alternatives if it.layout.job is not None for key in it.newest
    }
    levels: dict[str, dict[int, float]] = defaultdict(dict)
    since, oldest = found.now, found.now - found.section.lag - _SAMPLES * found.section.interval
    for raw in alternatives:
        layout, series = raw.layout, raw.definition
        if layout.job is None and layout.gpu:
            use = (raw.values * series.scale + series.offset) * series.factor
            valid = np.flatnonzero((use >= 0) & (use <= series.ceiling) & (raw.times >= oldest))
            for own in np.split(valid, np.flatnonzero(np.diff(raw.series[valid])) + 1):
                if len(last := own[-_SAMPLES:]):
                    key = raw.keys[raw.series[last[0]]]
                    number = gpu_number(key[layout.gpu[0]])
                    if number >= 0 and (node := found.node(key[0])) not in labelled:
                        levels[node].setdefault(number, float(use[last].mean()))
                        since = min(since, raw.times[last[0]])
    return levels, since


def _held(running: Sequence[Job]) -> dict[str, set[int]]:
    """Returns the held GPUs' numbers by node, where all of them are known and are whole cards."""
    held: dict[str, set[int]] = defaultdict(set)
    unclear = set()
    for node in (node for job in running for node in job.nodes):
        for gpu in node.gpus:
            if gpu.index is None or gpu.kind != "card":
                unclear.add(short_name(node.name))
            else:
                held[short_name(node.name)].add(gpu.index)
    return {node: numbers for node, numbers in held.items() if node not in unclear}
