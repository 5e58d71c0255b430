"""Every rule's verdict on every job."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alerter.core import units
from alerter.core.condition import Condition, Fact, Measure
from alerter.core.job import Job
from alerter.core.memory.objections import Objection
from alerter.core.policy import Policy, Rule
from alerter.core.queue import Demands
from alerter.core.roster import Floats, Ints, Mask
from alerter.core.rules.compare import (
    SUSPENDED,
    SourceResult,
    compare_fact,
    compare_measure,
    fact_values,
)
from alerter.core.selector import Selector
from alerter.core.sources import believed_verdicts
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG, Verdict, both, either
from alerter.core.view import View

_SNOOZE = re.compile(r"alerter\s*:\s*snooze\s*=\s*([0-9a-z.:-]*(?: (?:hour|min|day)\w*)?)", re.I)


def snooze_claimed(job: Job) -> float:
    """The seconds of snooze that the job's comment asks for, or 0."""
    if not (found := _SNOOZE.search(job.comment)):
        return 0
    try:
        return units.duration(found[1].rstrip("."))
    except ValueError:
        return math.inf  # the owner clearly wants a snooze, and gets the longest


def holds_gpus(job: Job) -> bool:
    """Whether the job holds a GPU, or a share of one."""
    return any(node.gpus for node in job.nodes)


@dataclass(frozen=True)
class ConditionResult:
    """A condition, held against every job."""

    condition: Condition
    verdicts: Ints
    parts: dict[Fact | Measure, Ints]
    measured: dict[Measure, list[SourceResult]]  # one for each source that has the metric
    demands: Demands | None = None  # behind its facts about the queue, with our cancels counted

    def verdict(self, slot: int) -> Verdict:
        """The whole condition's verdict on one job."""
        return Verdict.of(self.verdicts[slot])

    def deciding(self, measure: Measure, slot: int) -> SourceResult | None:
        """The source that gave this comparison its verdict."""
        sources, verdict = self.measured[measure], self.parts[measure][slot]
        agreeing = (each for each in sources if each.verdicts[slot] == verdict)
        return next(agreeing, sources[0] if sources else None)

    def until(self, slot: int) -> float:
        """The end of the oldest window behind a `low`."""
        low = (measure for measure in self.measured if self.parts[measure][slot] == LOW.code)
        used = filter(None, (self.deciding(measure, slot) for measure in low))
        return min((each.usage.until for each in used), default=math.inf)

    @cached_property
    def working(self) -> Mask:
        """By slot: measurements clear the job, and not just a fact such as `time_left`."""
        mask = np.zeros(len(self.verdicts), bool)
        for line in self.condition.lines:
            if any(isinstance(part, Measure) for part in line):
                mask |= either([self.parts[part] for part in line]) == OK.code
        return mask


@dataclass(frozen=True)
class Judgement:
    """One rule's verdict on every job."""

    rule: Rule
    verdicts: Ints
    when: ConditionResult  # what the data says, whatever the exemptions
    exemptions: list[tuple[str, Mask]]
    steps: dict[int, ConditionResult]  # for those with a `when` of their own
    objections: dict[int, str]  # by slot: why the review did not let a `low` stand

    def verdict(self, slot: int) -> Verdict:
        """The rule's verdict on one job."""
        return Verdict.of(self.verdicts[slot])


class Judge:
    """Judges all jobs of one view. `snoozed_at` says when each owner's claim was first seen."""

    def __init__(self, view: View, snoozed_at: Mapping[str, float], now: float) -> None:
        self.view, self.roster, self.now = view, view.roster, now
        self.running = self.roster.running(now)
        self.claimed = self.roster.column(snooze_claimed) * 1.0
        self.claimed[~self.running] = 0
        self.claimed_at: Floats = np.full(len(self.roster), now)
        for slot in np.flatnonzero(self.claimed).tolist():
            self.claimed_at[slot] = snoozed_at.get(self.roster[slot].key, now)
        self._elapsed = fact_values("elapsed", self.roster, now)
        self._has_gpus = self.roster.column(holds_gpus) > 0

    def judge(self, policy: Policy, objections: Iterable[Objection] = ()) -> dict[str, Judgement]:
        """Every rule's judgement, by name. An objection replaces a `low` with its own verdict."""
        by_rule: dict[str, dict[int, Objection]] = defaultdict(dict)
        for objection in objections:
            if slot := self.roster.slots.get(objection.job):
                by_rule[objection.rule][slot] = objection
        judged: dict[str, Judgement] = {}
        for rule in policy.rules.values():
            judged[rule.name] = self._rule(rule, judged, by_rule[rule.name])
        return judged

    def _rule(
        self, rule: Rule, judged: dict[str, Judgement], objections: Mapping[int, Objection]
    ) -> Judgement:
        result = evaluate(rule.when, self.view, rule.coverage, rule.least_elapsed(), self.now)
        objected = {}
        for slot, objection in objections.items():
            if result.verdict(slot) is LOW:
                result.verdicts[slot] = (OK if objection.worked else UNKNOWN).code
                result.working[slot] = objection.worked
                objected[slot] = objection.reason
        exemptions = self._exemptions(rule, judged)
        scope = self.running & self._has_gpus if rule.when.needs_gpu else self.running
        if rule.match:
            scope = scope & np.any([self._selected(entry) for entry in rule.match], axis=0)
        verdicts = result.verdicts.copy()
        for _, mask in exemptions:
            verdicts[mask] = EXEMPT.code
        verdicts[~scope] = NONE.code
        steps = {
            number: evaluate(
                step.when, self.view, rule.coverage, rule.least_elapsed(step), self.now
            )
            for number, step in enumerate(rule.steps)
            if step.when
        }
        return Judgement(rule, verdicts, result, exemptions, steps, objected)

    def _exemptions(self, rule: Rule, judged: dict[str, Judgement]) -> list[tuple[str, Mask]]:
        found = [(f"excepted: {entry}", self._selected(entry)) for entry in rule.exceptions]
        found += [(f"snoozed by an admin: {s}", self._selected(s)) for s in self.view.snoozes]
        found += [
            (f"snoozed by an admin, for this rule only: {snooze}", self._selected(snooze))
            for name, snooze in self.view.rule_snoozes
            if name == rule.name
        ]
        if rule.snooze:
            ends = self.claimed_at + np.minimum(self.claimed, rule.snooze)
            found.append(("snoozed by its owner", (self.claimed > 0) & (self.now < ends)))
        for name in rule.unless:
            other = judged[name]
            if rule.shadow or not other.rule.shadow:
                for verdict in LOW, YOUNG, UNKNOWN:
                    words = f"held back while {name} is {verdict}"
                    found.append((words, other.verdicts == verdict.code))
        return found

    def _selected(self, entry: Selector) -> Mask:
        if self.now >= entry.until:
            return np.zeros(len(self.roster), bool)
        return (self.roster.column(entry.fits) > 0) & (self._elapsed < entry.first)


def evaluate(
    condition: Condition, view: View, coverage: float, least: float, now: float
) -> ConditionResult:
    """Holds a condition against every job. `least` is the run time that `over job` waits for."""
    roster = view.roster
    parts: dict[Fact | Measure, Ints] = {}
    measured: dict[Measure, list[SourceResult]] = {}
    for part in (part for line in condition.lines for part in line):
        if isinstance(part, Fact):
            parts[part] = compare_fact(part, view, now)
        else:
            measured[part] = [
                compare_measure(part, usage, roster, coverage, least, now)
                for usage in view.measuring(part.metric.collected)
            ]
            unmapped = [np.full(len(roster), UNKNOWN.code, np.int8)]
            parts[part] = believed_verdicts([c.verdicts for c in measured[part]] or unmapped)
            for failed in (c.verdicts for c in measured[part] if c.usage.error):
                # The source that failed may be the one that would have seen the work.
                parts[part] = np.where(parts[part] == LOW.code, failed, parts[part])
        if part.needs_gpu:
            parts[part] = np.where(roster.column(holds_gpus) > 0, parts[part], np.int8(OK.code))
    lines = [either([parts[part] for part in line]) for line in condition.lines]
    verdicts = both(lines).copy()
    verdicts[roster.column(SUSPENDED) > 0] = YOUNG.code
    if view.listing_error:
        verdicts[:] = UNKNOWN.code
    return ConditionResult(condition, verdicts, parts, measured, view.demands)
