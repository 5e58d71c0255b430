"""Counts verdicts, so that a cluster without data never looks like a healthy one."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from alerter.core.roster import Ints, Roster
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG, Verdict, strongest

# A job under several rules counts by the verdict that an admin most needs to see, which is last.
BY_URGENCY = (NONE, EXEMPT, YOUNG, OK, UNKNOWN, LOW)
_SAMPLED_JOBS = 20


def count(verdicts: Ints) -> dict[Verdict, int]:
    """How many jobs have each verdict."""
    counts = np.bincount(verdicts, minlength=len(Verdict))
    return {verdict: int(counts[verdict.code]) for verdict in (LOW, OK, YOUNG, EXEMPT, UNKNOWN)}


def unknown_causes(judgements: Mapping[str, Judgement], reasons: Reasons) -> dict[str, str]:
    """For each rule with unknown jobs: the commonest cause, among a few of those jobs."""
    found = {}
    for name, judgement in judgements.items():
        slots = np.flatnonzero(judgement.verdicts == UNKNOWN.code)
        sample = slots[:: len(slots) // _SAMPLED_JOBS + 1].tolist()
        if causes := Counter(reasons.cause(judgement, slot) for slot in sample):
            found[name] = max(causes, key=causes.__getitem__)
    return found


def count_causes(judgement: Judgement, verdict: Verdict, reasons: Reasons) -> dict[str, int]:
    """Why jobs have that verdict under one rule: how many for each cause, the commonest first."""
    slots = np.flatnonzero(judgement.verdicts == verdict.code).tolist()
    return dict(Counter(reasons.cause(judgement, slot) for slot in slots).most_common())


def overall(judgements: Mapping[str, Judgement], roster: Roster) -> Ints:
    """For each slot, its most urgent verdict under any of these rules."""
    no_rule = np.full(len(roster), NONE.code, np.int8)
    return strongest([no_rule, *(each.verdicts for each in judgements.values())], BY_URGENCY)


def count_jobs(judgements: Mapping[str, Judgement], roster: Roster, now: float) -> dict[str, int]:
    """How many jobs run, how many have each overall verdict, and how many are under no rule."""
    counts, running = count(overall(judgements, roster)), int(roster.running(now).sum())
    named = {verdict.value: jobs for verdict, jobs in counts.items()}
    return {"running": running, **named, "unmatched": running - sum(counts.values())}
