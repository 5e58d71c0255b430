"""The second look: before a step is taken, the job's whole run confirms its verdict or objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from itertools import chain
from typing import TypeGuard

import numpy as np
from msgspec import structs

from alerter.core.condition import Comparison, Condition, Measure
from alerter.core.job import Job
from alerter.core.memory.diagnosis import Diagnosis
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.objections import Objection
from alerter.core.memory.tracks import track_key
from alerter.core.policy import Rule, Step
from alerter.core.review.diagnose import diagnose
from alerter.core.review.doubts import doubts_about, without_false_zeros
from alerter.core.review.evidence import gather, leading
from alerter.core.review.need import Relatives, covering
from alerter.core.review.symptoms import Symptoms
from alerter.core.review.whole_run import WholeRun
from alerter.core.roster import Mask
from alerter.core.rules.judge import ConditionResult, evaluate
from alerter.core.rules.reasons import Reasons
from alerter.core.units import MINUTE
from alerter.core.verdict import LOW, OK, Verdict

_WORKED_UNSEEN = "samples that came late show that it has worked"
_INCOMPLETE = "its data was fetched again, and is incomplete"
_WORKS_NOW = "its latest use is above the rule's threshold"
_LATELY = 10 * MINUTE


@dataclass(frozen=True)
class Case:
    """A job that one rule finds low, to be reviewed."""

    job: Job
    rule: Rule
    warnings: tuple[float, ...] = ()  # when its owner was mailed on this climb of the ladder
    announced: float | None = None  # the time of its cancel or command, once that is next
    action: int = -1  # the number of that step

    @property
    def track(self) -> str:
        """The key of the track that it belongs to."""
        return track_key(self.job.key, self.rule.name)


@dataclass(frozen=True)
class Review:
    """What the second look found. It has an objection, or evidence, or a failure."""

    objection: Objection | None = None
    evidence: Evidence | None = None
    failure: str = ""  # why the run could not be fetched
    holds: Mapping[int, str] = field(default_factory=dict)  # by step: why it must wait
    crossed: tuple[str, ...] = ()  # the nodes whose GPU numbers may be crossed

    @property
    def diagnosis(self) -> Diagnosis | None:
        """What happened to the job, if the review confirms that it is low."""
        return self.evidence.diagnosis if self.evidence else None


Reviews = Mapping[str, Review]  # by track


def review(case: Case, run: WholeRun, zone: tzinfo) -> Review:
    """Judges the job again on its whole run, without the readings that other signals contradict."""
    rule = case.rule

    def objects(reason: str, worked: bool = False) -> Objection:
        return Objection(case.job.key, rule.name, run.at, reason, worked)

    if (verdict := _verdict(run, rule)) is not LOW:
        return Review(objects(_WORKED_UNSEEN, True) if verdict is OK else objects(_INCOMPLETE))
    doubts = doubts_about(run, rule.reach)
    crossed = tuple(doubt.crossed for doubt in doubts if doubt.crossed)
    for doubt in doubts:
        run = run.without(doubt.metrics, doubt.parts)
        if _verdict(run, rule) is not LOW:
            return Review(objects(doubt.reason), crossed=crossed)

    holds = {
        number: "a second look does not confirm the step's own condition"
        for number, step in enumerate(rule.steps)
        if step.when and _verdict(run, rule, step) is not LOW
    }
    if _has_begun_to_work(run, rule):
        holds |= {number: _WORKS_NOW for number, step in enumerate(rule.steps) if not step.acts}
    if case.announced is not None:
        action = rule.steps[case.action]
        worked = [time for time in case.warnings if _works_since(run, rule, action, time)]
        long_ago = any(run.at - time > rule.reach + run.lag for time in worked)
        if long_ago and not _works_now(run, rule, action):
            # The work has left the window, so only a new warning can lead to a cancel.
            return Review(objects("it has worked since its warning", True))
        if why := _why_no_action(run, rule, action, case.announced, bool(worked)):
            holds[case.action] = why
    return Review(evidence=_evidence(run, rule, zone, bool(doubts)), holds=holds, crossed=crossed)


def _evidence(run: WholeRun, rule: Rule, zone: tzinfo, contradicted: bool) -> Evidence:
    view, result, diagnosis = run.view(), _evaluate(run, rule), Diagnosis()
    if lead := leading(result, run.slot):
        measure, _ = lead
        diagnosis = diagnose(Symptoms(run, measure, _low(run, result, measure), zone), contradicted)
    evidence = gather(result, run.slot, view, Reasons(view, run.at))
    return structs.replace(evidence, diagnosis=diagnosis)


def fitted_to(found: Review, job: Job, relatives: Relatives) -> Review:
    """The same review, with a request that also fits the job's relatives, or with none."""
    if not (found.evidence and found.diagnosis and found.diagnosis.need):
        return found
    diagnosis = structs.replace(
        found.diagnosis, need=covering(found.diagnosis.need, job, relatives)
    )
    return replace(found, evidence=structs.replace(found.evidence, diagnosis=diagnosis))


def _why_no_action(run: WholeRun, rule: Rule, action: Step, announced: float, worked: bool) -> str:
    if worked:
        return "its use since the warning is above the rule's threshold"
    if _works_now(run, rule, action):
        return _WORKS_NOW
    recent = run.only_measured_since(announced)
    if any(_verdict(recent, rule, step) is not LOW for step in (None, action)):
        return "it has no sample yet from the time that the warning named"
    return ""


def _evaluate(run: WholeRun, rule: Rule, step: Step | None = None) -> ConditionResult:
    condition = step.when if step and step.when else rule.when
    return evaluate(condition, run.view(), rule.coverage, rule.least_elapsed(step), run.at)


def _verdict(run: WholeRun, rule: Rule, step: Step | None = None) -> Verdict:
    return _evaluate(run, rule, step).verdict(run.slot)


def _has_begun_to_work(run: WholeRun, rule: Rule) -> bool:
    """Whether both the latest use and that of the last minutes refute the rule.

    One noisy sample is not enough, or it would put off the notices of jobs near the threshold.
    """
    lines = tuple(line for line in rule.when.lines if any(map(_finds_too_little, line)))
    times = run.at - min(_LATELY, rule.reach), _last_interval(run)
    lately = (_evaluate_since(run, Condition(lines), time) for time in times)
    return bool(lines) and all(result.working[run.slot] for result in lately)


def _finds_too_little(part: Comparison) -> TypeGuard[Measure]:
    return isinstance(part, Measure) and part.finds_too_little


def _last_interval(run: WholeRun) -> float:
    """When the last final interval began."""
    return min((it.until - it.interval for it in run.sources), default=run.at)


def _works_now(run: WholeRun, rule: Rule, action: Step) -> bool:
    """Whether the last final interval, and what has come in since, refutes the rule."""
    return _works_since(run, rule, action, _last_interval(run))


def _evaluate_since(run: WholeRun, when: Condition, time: float) -> ConditionResult:
    """Judges the use since that time. The result's comparisons are in the order of `when`.

    Samples that are not final count too: a collector can miss work, but it does not invent any.
    """
    view = run.view(to_the_present=True)
    until = max((usage.until for usage in view.usage), default=run.at)

    def narrowed(part: Comparison) -> Comparison:
        if _finds_too_little(part):
            stat = "max" if part.stat == "last" else part.stat
            return replace(part, stat=stat, window=max(until - max(time, run.job.start), 1))
        return part

    since = Condition(tuple(tuple(map(narrowed, line)) for line in when.lines))
    return evaluate(since, view, 0, 0, until)


def _works_since(run: WholeRun, rule: Rule, action: Step, time: float) -> bool:
    """Whether the use since that time refutes the rule, or the condition of its action."""
    for step in (None, action) if action.when else (None,):
        when = step.when if step and step.when else rule.when
        lately = _evaluate_since(run, when, time)
        if lately.working[run.slot]:
            return True
        narrowed = dict(zip(chain(*when.lines), chain(*lately.condition.lines), strict=True))
        # A part that has only just paused does not stand in for the low one, if that now works.
        whole, rest = _evaluate(run, rule, step), without_false_zeros(run, time)
        for measure in whole.measured:
            was, still = _low(run, whole, measure), _low(run, lately, narrowed[measure])
            if still.any() and (was & ~still).any():
                rest = rest.without({measure.metric.collected}, was & ~still)
        if whole.verdict(run.slot) is LOW and _verdict(rest, rule, step) is not LOW:
            return True
    return False


def _low(run: WholeRun, result: ConditionResult, measure: Comparison) -> Mask:
    """By part: the comparison holds on it. It holds on none unless it holds for the job."""
    assert isinstance(measure, Measure)
    rows = run.roster.rows_of(run.slot, measure.metric.per)
    source = result.deciding(measure, run.slot)
    if source is None or result.parts[measure][run.slot] != LOW.code:
        return np.zeros(len(rows), bool)
    low: Mask = source.holds[source.group[rows]]
    return low
