"""A verdict in words. Made on demand: a cycle needs none of this for most jobs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from alerter.core import units
from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.queue import QUEUE_FACTS
from alerter.core.rules.compare import (
    SourceResult,
    fact_values,
    gained_in_window,
    judged_from,
    split_is_guessed,
)
from alerter.core.rules.judge import ConditionResult, Judgement, snooze_claimed
from alerter.core.selector import Selector
from alerter.core.text import counted
from alerter.core.verdict import EXEMPT, UNKNOWN, YOUNG, Verdict
from alerter.core.view import View


@dataclass(frozen=True)
class Detail:
    """One comparison for one job."""

    comparison: str
    verdict: Verdict
    cause: str  # free of the job's own figures, so that jobs can be counted by it
    measured: str = ""
    coverage: float | None = None  # percent

    def __str__(self) -> str:
        return self.words(coverage_below=99.5)

    def words(self, coverage_below: float) -> str:
        """The comparison and what was found. A coverage below that percentage is named."""
        figures = [self.cause] if self.cause else []
        figures += [self.measured] if self.measured else []
        if self.coverage is not None and self.coverage < coverage_below:
            figures.append(f"{self.coverage:.0f}% of samples")
        return f"{self.comparison}: {', '.join(figures)}"


@dataclass(frozen=True)
class Exemption:
    """Why a rule leaves a job alone, and until when."""

    words: str
    covers: str = ""  # whom it is for, and the admin's reason. An owner may not see this
    until: float = math.inf


_EXCEPTION = "the site has made an exception"


class Reasons:
    """Puts the verdicts on one view in words."""

    def __init__(self, view: View, now: float) -> None:
        self.view, self.roster, self.now = view, view.roster, now
        self._facts: dict[str, list[float]] = {}

    def reason(self, judgement: Judgement, slot: int) -> str:
        """Why the job has its verdict under this rule, with its figures."""
        return self._outright(judgement, slot) or "; ".join(
            map(str, self._settling(judgement, slot))
        )

    def cause(self, judgement: Judgement, slot: int) -> str:
        """Why the job was not judged, in words that other jobs can share."""
        return self._outright(judgement, slot) or self._settling(judgement, slot)[0].cause

    def details(self, result: ConditionResult, slot: int) -> list[Detail]:
        """Each comparison of a condition, with what it found for this job."""
        return [self._detail(result, part, slot) for part in result.parts]

    def exemption(
        self, judgement: Judgement, slot: int, snoozed_at: Mapping[str, float]
    ) -> Exemption:
        """Of the exemptions of an exempt job, the one that lasts longest.

        `snoozed_at` says when each owner's snooze was first seen.
        """
        job, rule = self.roster[slot], judgement.rule
        of_this_rule = [snooze for name, snooze in self.view.rule_snoozes if name == rule.name]
        kinds = {
            _EXCEPTION: rule.exceptions,
            "an admin has paused its notices": self.view.snoozes,
            "an admin has paused this rule for it": of_this_rule,
        }
        found = [
            Exemption(words, str(it), min(it.until, self.now + it.first - job.elapsed(self.now)))
            for words, entries in kinds.items()
            for it in self._covering(entries, slot)
        ]
        snooze_ends = snoozed_at.get(job.key, self.now) + min(snooze_claimed(job), rule.snooze)
        if self.now < snooze_ends:
            found.append(Exemption("its owner has paused its notices", until=snooze_ends))
        by_unless = Exemption("another rule comes first for this job")
        return max(found, key=lambda it: it.until, default=by_unless)

    def judged_from(self, judgement: Judgement, slot: int) -> float:
        """When the rule could first find a young job low. It is infinite if that never comes."""
        result, least = judgement.when, judgement.rule.least_elapsed()
        times: dict[Fact | Measure, float] = {
            measure: float(judged_from(measure, source.usage, self.roster, least)[slot])
            for measure in result.measured
            if result.parts[measure][slot] == YOUNG.code
            if (source := result.deciding(measure, slot))
        }
        # A line holds as soon as one of its comparisons does, and all lines must hold.
        return max(
            min((times[part] for part in line if part in times), default=self.now)
            for line in result.condition.lines
        )

    def _covering(self, entries: Iterable[Selector], slot: int) -> list[Selector]:
        job, now = self.roster[slot], self.now
        return [
            it for it in entries if now < it.until and job.elapsed(now) < it.first and it.fits(job)
        ]

    def _outright(self, judgement: Judgement, slot: int) -> str:
        """The reason that overrides the comparisons, if there is one."""
        if judgement.verdict(slot) == EXEMPT:
            if exceptions := self._covering(judgement.rule.exceptions, slot):
                return f"{_EXCEPTION}: {exceptions[0]}"
            return next(words for words, mask in judgement.exemptions if mask[slot])
        if slot in judgement.objections:
            return judgement.objections[slot]
        if self.view.listing_error:
            return "the jobs could not be listed"
        return "the job is suspended" if self.roster[slot].suspended else ""

    def _settling(self, judgement: Judgement, slot: int) -> list[Detail]:
        """The comparisons that have the same verdict as the whole rule."""
        result, verdict = judgement.when, judgement.verdict(slot)
        parts = (part for part, verdicts in result.parts.items() if verdicts[slot] == verdict.code)
        return [self._detail(result, part, slot) for part in parts]

    def _detail(self, result: ConditionResult, part: Fact | Measure, slot: int) -> Detail:
        verdict = Verdict.of(result.parts[part][slot])
        if part.needs_gpu and not self.roster.rows_of(slot, "gpu"):
            return Detail(part.text, verdict, "the job has no GPU")
        if isinstance(part, Fact) and part.name in QUEUE_FACTS:
            return self._of_the_queue(result, part, verdict, slot)
        if isinstance(part, Fact):
            if verdict == UNKNOWN:
                return Detail(part.text, verdict, f"the scheduler does not state {part.name}")
            if part.name not in self._facts:
                self._facts[part.name] = fact_values(part.name, self.roster, self.now).tolist()
            value = units.show(self._facts[part.name][slot], part.kind)
            return Detail(part.text, verdict, "", f"is {value}")
        if (compared := result.deciding(part, slot)) is None:
            return Detail(part.text, verdict, f"no source collects {part.metric.name}")
        if verdict == YOUNG:
            return Detail(part.text, verdict, self._youth(part, slot))
        rows = self.roster.rows_of(slot, part.metric.per)
        reading = compared.reading
        coverage = 100 * reading.samples[rows].sum() / max(reading.expected[rows].sum(), 1)
        if verdict == UNKNOWN:
            cause = self._doubt(part, compared, slot, rows)
            return Detail(part.text, verdict, cause, coverage=float(coverage) or None)
        return Detail(part.text, verdict, "", _figure(part, compared, rows), float(coverage))

    def _of_the_queue(
        self, result: ConditionResult, fact: Fact, verdict: Verdict, slot: int
    ) -> Detail:
        if (demands := result.demands) is None:
            failed = self.view.queue_error or self.view.listing_error
            cause = "the queue could not be read" if failed else "no queue is known for that time"
            return Detail(fact.text, verdict, cause)
        job = self.roster[slot]
        value, whole = (getattr(it.on(job), fact.name) for it in (demands, demands.unadjusted))
        left_out = f", without {whole - value:,} that a cancel was already made for"
        return Detail(fact.text, verdict, "", f"is {value:,}{left_out if value < whole else ''}")

    def _youth(self, measure: Measure, slot: int) -> str:
        if self.roster[slot].suspended:
            return "the job is suspended"
        if not self.roster[slot].resumed:
            return "it has not run long enough yet"
        if measure.window == WHOLE_JOB:
            return "it was suspended for part of its run"
        return "it was suspended, and has not run long enough since"

    def _doubt(self, measure: Measure, compared: SourceResult, slot: int, rows: list[int]) -> str:
        metric, usage, reading = measure.metric, compared.usage, compared.reading
        if usage.error:
            return f"{usage.name} failed"
        if gained_in_window(measure, usage, self.roster.rows[metric.per].since[rows]).any():
            return "it gained a node or a GPU only a short time ago"
        part = "GPU" if metric.per == "gpu" else "node"
        if not reading.alive[rows].all():
            if obstacle := usage.obstacle(metric.collected, slot):
                return obstacle
            if not reading.samples[rows].any():
                return f"no {metric.name} data"
            if measure.window == WHOLE_JOB:
                return f"a {part} is silent, or has no data from the job's start"
            return f"a {part} is silent"
        if np.isnan(compared.value[compared.group[rows]]).any():
            return "the scheduler does not state its memory"
        if reading.pooled[rows].any() and measure.on:
            return "the collector adds up a node's GPUs"
        if measure.on and metric.base and split_is_guessed(self.roster[slot]):
            return "the scheduler does not state its part of each node"
        return "too few samples"


def _figure(measure: Measure, compared: SourceResult, rows: list[int]) -> str:
    groups = np.unique(compared.group[rows])
    values = compared.value[groups[compared.known[groups]]]
    least, most = (
        units.show(float(pick(values)) if len(values) else math.nan, measure.metric.kind)
        for pick in (np.min, np.max)
    )
    figure = f"measured {least}" if least == most else f"measured {least} to {most}"
    if measure.on is None or len(groups) == 1:
        return figure
    everything = counted(len(groups), "GPU" if measure.on.per == "gpu" else "node")
    return f"{figure}, holds on {compared.holds[groups].sum()} of {everything}"
