"""Are the collector's GPU numbers the scheduler's? If not, one job is judged by another's card."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.text import counted
from alerter.metrics.cache.attribution import gpu_number
from alerter.metrics.stores.query import Tags
from alerter.schedulers.source import JobSource
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import RawSamples, StoreSurvey

_BUSY, _IDLE = 10, 1  # percent
_SAMPLES = 3


class _Reading(NamedTuple):
    """The latest use in one series of one GPU."""

    node: str
    number: int  # the collector's
    job: str  # the id in the series' job label, or "" if it has none
    level: float  # percent
    since: float  # the time of the first sample that `level` covers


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
    running, readings = [job for job in listed if job.end is None], list(_readings(found))
    levels, held = _levels(readings, running), _held(readings, running)
    since = min((each.since for each in readings), default=found.now)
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
        'Compare the UUIDs from "nvidia-smi -L" inside and outside a job there. If the numbers '
        'differ, put gres.conf in the collector\'s order, or name another tag in "gpu_tag". Where '
        "the series name a job, correct the collector's map from the scheduler's numbers to its "
        "own. Keep GPU rules in shadow until then."
    )
    yield fault("gpus", text, fix, grave=bool(idle))


def _readings(found: StoreSurvey) -> Iterator[_Reading]:
    """Yields the latest use in each series that has a GPU number, in the preset's order."""
    oldest = found.now - found.section.lag - _SAMPLES * found.section.interval
    for raw in found.samples_of("gpu.util"):
        if not raw.layout.gpu:
            continue
        series = raw.definition
        use = (raw.values * series.scale + series.offset) * series.factor
        valid = np.flatnonzero((use >= 0) & (use <= series.ceiling) & (raw.times >= oldest))
        for own in np.split(valid, np.flatnonzero(np.diff(raw.series[valid])) + 1):
            if len(last := own[-_SAMPLES:]):
                key = raw.keys[raw.series[last[0]]]
                if (number := gpu_number(key[raw.layout.gpu[0]])) >= 0:
                    level, since = float(use[last].mean()), float(raw.times[last[0]])
                    yield _Reading(found.node(key[0]), number, _job_label(raw, key), level, since)


def _job_label(raw: RawSamples, key: Tags) -> str:
    """Returns the id of the job that a series names, or "" if it names none."""
    if raw.layout.job is None:
        return ""
    if not raw.layout.job_pattern:
        return key[raw.layout.job]
    found = re.search(raw.layout.job_pattern, key[raw.layout.job])
    return found[found.lastindex or 0] if found else ""


def _ids(job: Job) -> set[str]:
    return {job.id, job.label, job.alias} - {""}


def _levels(readings: Sequence[_Reading], running: Sequence[Job]) -> dict[str, dict[int, float]]:
    """Returns each GPU's use, by node and by the collector's number."""
    ids = {"", *(name for job in running for name in _ids(job))}
    levels: dict[str, dict[int, float]] = defaultdict(dict)
    # A series that names an ended job may only repeat its last value, so it is the last choice.
    for each in sorted(readings, key=lambda each: each.job not in ids):
        levels[each.node].setdefault(each.number, each.level)
    return levels


def _held(readings: Sequence[_Reading], running: Sequence[Job]) -> dict[str, set[int]]:
    """Returns by node the numbers of the GPUs that its jobs are judged by.

    These are the GPUs that are labelled with a job, and else those that the scheduler names. A
    node is left out if a number is not known, or if a job holds only a part of a card.
    """
    labelled: dict[tuple[str, str], set[int]] = defaultdict(set)
    for each in readings:
        labelled[each.node, each.job].add(each.number)
    held: dict[str, set[int]] = defaultdict(set)
    unclear = set()
    for job, node in ((it, part) for it in running for part in it.nodes if part.gpus):
        name = short_name(node.name)
        numbers = {number for label in _ids(job) for number in labelled[name, label]}
        if len(numbers) < len(node.gpus):
            numbers |= {gpu.index for gpu in node.gpus if gpu.index is not None}
        if len(numbers) < len(node.gpus) or any(gpu.kind != "card" for gpu in node.gpus):
            unclear.add(name)
        held[name] |= numbers
    return {node: numbers for node, numbers in held.items() if node not in unclear}
