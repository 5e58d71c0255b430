"""What a low job's whole run shows, in the terms that the causes ask about."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np

from alerter.core.condition import Measure
from alerter.core.job import Job
from alerter.core.memory.diagnosis import Part, Resource
from alerter.core.review.activity import Activity
from alerter.core.review.arrays import nth_highest, peak_of
from alerter.core.review.whole_run import WholeRun
from alerter.core.roster import Floats, Mask
from alerter.core.schedule import moment_in_words
from alerter.core.text import listed
from alerter.core.units import GIB, MINUTE
from alerter.core.view import SILENCE

_FULL_USE = 90  # percent
# Of what the job drew, and of its SM activity, at work: below the first it spins, and above the
# second it works.
_SPIN_LEVELS = {"gpu.power": (0.5, 0.75), "gpu.sm_active": (0.25, 0.5)}
_MOST_NAMED = 4


@dataclass(frozen=True)
class Symptoms:
    """One job under one comparison that holds. Masks are by the parts of that comparison."""

    run: WholeRun
    measure: Measure
    low: Mask  # the parts on which it holds
    zone: tzinfo

    @property
    def job(self) -> Job:
        """The job."""
        return self.run.job

    @cached_property
    def about(self) -> Resource:
        """What the rule has found."""
        metric = self.measure.metric
        if metric.per == "gpu":
            return Resource.GPU
        known = {"cpu.cores": Resource.CPU, "mem.used": Resource.MEMORY}
        about = known.get(metric.collected, Resource.NONE)
        return about if self.measure.finds_too_little else Resource.NONE

    @property
    def on_compute(self) -> bool:
        """Whether the rule has found too little work, and not too little of a memory."""
        on_memory = self.about is Resource.MEMORY or self.measure.metric.name.startswith("gpu.mem")
        return self.measure.finds_too_little and not on_memory

    @cached_property
    def gpus(self) -> Activity | None:
        """When its GPUs worked."""
        return Activity.of(self.run, "gpu")

    @cached_property
    def cpus(self) -> Activity | None:
        """When the CPUs of its nodes worked."""
        return Activity.of(self.run, "node")

    @property
    def parts(self) -> Activity | None:
        """The activity of the parts that the rule is about."""
        return self.gpus if self.about is Resource.GPU else self.cpus

    @cached_property
    def window(self) -> float:
        """The time over which the rule has found it."""
        least = SILENCE * max(source.interval for source in self.run.sources)
        return min(self.measure.window or least, self.run.at - self.job.start)

    @property
    def a_while(self) -> float:
        """For how long a part must have done nothing to be called idle, and not just slow."""
        return min(self.window / 2, 30 * MINUTE)

    @cached_property
    def idle(self) -> Mask:
        """The parts that the rule found, and that have done nothing for a while."""
        if self.parts is None or self.about is Resource.NONE:
            return np.zeros(len(self.low), bool)
        idle = self.low & self.parts.quiet_for(self.a_while)
        if self.about is not Resource.GPU:
            # A node whose GPUs may be working is not idle.
            quiet = (
                self.gpus.quiet_for(self.a_while)
                if self.gpus
                else np.zeros(len(self.gpu_node), bool)
            )
            idle &= np.bincount(self.gpu_node, ~quiet, len(idle)) == 0
        return idle

    @cached_property
    def working(self) -> Mask:
        """The parts that have worked lately."""
        return (
            self.parts.worked_within(self.a_while) if self.parts else np.zeros(len(self.low), bool)
        )

    @cached_property
    def gpu_node(self) -> Floats:
        """By GPU: the position of its node."""
        return np.array([n for n, node in enumerate(self.job.nodes) for _ in node.gpus], np.intp)

    @cached_property
    def cores_lately(self) -> float:
        """The cores that it has used lately, on the node that used most. NaN if not measured."""
        return float(peak_of(self.cpus.mean_within(self.a_while))) if self.cpus else np.nan

    @cached_property
    def gpus_quiet(self) -> bool:
        """Whether it has no GPU, or all are known to have done nothing for a while."""
        if not len(self.gpu_node):
            return True
        return self.gpus is not None and bool(self.gpus.quiet_for(self.a_while).all())

    @cached_property
    def all_quiet(self) -> bool:
        """Whether nothing works. A finding on GPUs does not need the CPUs to be measured."""
        if self.cpus is None:
            return self.about is Resource.GPU and self.gpus_quiet
        return self.gpus_quiet and bool(self.cpus.quiet_for(self.a_while).all())

    @cached_property
    def held_gpu_memory(self) -> bool:
        """Whether a program is known to have put something into a GPU's memory."""
        return any(
            (series := self.run.series_of(metric)) and (series.stats["max"] >= least).any()
            for metric, least in (("gpu.mem", GIB), ("gpu.mem_util", 5))
        )

    @cached_property
    def spinning_since(self) -> Floats:
        """By GPU: since when it has had full use at far less power or activity than at work.

        It is infinite for a GPU that does not spin.
        """
        if self.gpus is None:
            return np.full(len(self.gpu_node), np.inf)
        gpus, full = self.gpus, self.gpus.level >= _FULL_USE
        times = gpus.ends - gpus.interval / 2
        spins, works = np.zeros_like(full), np.zeros_like(full)
        for metric, (spin_level, work_level) in _SPIN_LEVELS.items():
            if series := self.run.series_of(metric):
                values = series.at(times)
                at_work = nth_highest(np.where(gpus.worked, values, np.nan), SILENCE)
                spins |= values < spin_level * at_work
                works |= values >= work_level * at_work
        spins &= full & ~works
        ended = np.where(works | (gpus.level < _FULL_USE / 2), gpus.ends[:, None], -np.inf).max(0)
        lately = gpus.ends > gpus.until - self.a_while
        steady = (spins[lately].mean(axis=0) > 0.5) & (ended <= gpus.until - self.a_while)
        return np.where(steady, np.maximum(ended, gpus.seen_since), np.inf)

    @cached_property
    def names(self) -> list[Part]:
        """The parts that the masks stand for."""
        if self.about is not Resource.GPU:
            return [Part(node.name) for node in self.job.nodes]
        return [
            Part(node.name, position if gpu.index is None else gpu.index)
            for node in self.job.nodes
            for position, gpu in enumerate(node.gpus)
        ]

    def chosen(self, parts: Mask) -> list[Part]:
        """The parts in this mask."""
        return [self.names[position] for position in np.flatnonzero(parts)]

    def named(self, parts: Mask) -> str:
        """These parts in words."""
        return parts_in_words(self.chosen(parts), self.job)

    def time(self, moment: float) -> str:
        """A past time in words."""
        return moment_in_words(moment, self.run.at, self.zone)


def parts_in_words(parts: list[Part], job: Job) -> str:
    """As in "GPUs 1, 2 and 3", "GPU 0 on n2", "nodes n2 and n3" or "9 of 16 GPUs"."""
    if parts[0].gpu is None:
        noun, held, names = "node", len(job.nodes), [part.node for part in parts]
    else:
        noun, held, names = "GPU", job.gpus, [str(part.gpu) for part in parts]
    if len(parts) == held:
        return noun if held == 1 else f"both {noun}s" if held == 2 else f"all {held:,} {noun}s"
    # A number that the scheduler did not give would mean nothing to the owner.
    numbered = all(gpu.index is not None for node in job.nodes for gpu in node.gpus)
    on_one_node = len({part.node for part in parts}) == 1
    if len(parts) > _MOST_NAMED or (noun == "GPU" and not (numbered and on_one_node)):
        return f"{len(parts):,} of {held:,} {noun}s"
    where = f" on {parts[0].node}" if noun == "GPU" and len(job.nodes) > 1 else ""
    return f"{noun}{'s' if len(parts) > 1 else ''} {listed(names)}{where}"
