"""Every candidate's verdicts in one cycle. Thresholds that no figure lies between share theirs."""

from collections.abc import Iterator, Sequence

import numpy as np

from alerter.core.condition import OPERATORS, Measure
from alerter.core.policy import Policy
from alerter.core.roster import Roster
from alerter.core.rules.compare import SourceResult, split_is_guessed
from alerter.core.rules.judge import evaluate
from alerter.core.verdict import EXEMPT, LOW, NONE, Verdict
from alerter.preview.replay import ReplayedCycle
from alerter.preview.tune.trial import Standing, Trial


def standings(
    trials: Sequence[Trial], policy: Policy, cycle: ReplayedCycle, breaker_changes: int
) -> Iterator[Standing]:
    """One for each trial, in order. The trials are of one rule, and are sorted by window."""
    now, view, site = cycle.now, cycle.view, cycle.plan.judgements[trials[0].name]
    rule, base = site.rule, len(Verdict)
    # Exemptions, the rule's scope and its steps' conditions are the same for every candidate.
    judged = (site.verdicts != NONE.code) & (site.verdicts != EXEMPT.code)
    common = np.where(judged, LOW.code, site.verdicts).astype(np.int64)
    for step in rule.steps:
        if step.when:
            result = evaluate(step.when, view, rule.coverage, rule.least_elapsed(step), now)
            common = common * base + result.verdicts
    common *= 2 * base
    shared = (view.roster.version, breaker_changes, policy.calendar.is_open(now))

    window: float | None = None
    sources: list[SourceResult] | None = None
    known: dict[bytes, Standing] = {}
    for trial in trials:
        measure = trial.candidate.measure
        if measure.window != window:
            window, sources, known = measure.window, None, {}
        if sources is not None and (same := known.get(_sides(measure, sources))):
            yield same
            continue
        result = evaluate(trial.rule.when, view, rule.coverage, rule.least_elapsed(), now)
        codes = common + 2 * result.verdicts + result.working
        standing = Standing(judged & (result.verdicts == LOW.code), codes, shared)
        if not _is_estimated(measure, result.measured[measure], view.roster):
            sources = result.measured[measure]
            known[_sides(measure, sources)] = standing
        yield standing


def _sides(measure: Measure, sources: list[SourceResult]) -> bytes:
    """On which side of the threshold each figure lies, rounded as `compare_measure` rounds."""
    holds, threshold = OPERATORS[measure.op], np.float32(measure.value)
    return b"".join(
        [(it.known & holds(it.value.astype(np.float32), threshold)).tobytes() for it in sources]
    )


def _is_estimated(measure: Measure, sources: list[SourceResult], roster: Roster) -> bool:
    """Whether some part's figure is an estimate, which counts only under some thresholds."""
    if measure.on is None:
        return False
    if measure.metric.base and roster.column(split_is_guessed).any():
        return True
    return any(it.reading.pooled.any() for it in sources)
