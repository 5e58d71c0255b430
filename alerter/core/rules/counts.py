"""Verdicts, counted: a blind cluster must never look like a healthy one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from alerter.core.roster import Ints, Roster
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.verdict import EXEMPT, LOW, NAMES, NONE, OK, UNKNOWN, YOUNG

# A job under several rules counts by the verdict that an admin most needs to see.
_PRESSING = np.array([NONE, EXEMPT, YOUNG, OK, UNKNOWN, LOW], np.int8)


@dataclass(frozen=True)
class Tally:
    counts: dict[str, int]
    causes: dict[str, dict[str, int]]  # for the verdicts that are no judgement


def tally(judgement: Judgement, reasons: Reasons) -> Tally:
    causes = {}
    for verdict in UNKNOWN, YOUNG, EXEMPT:
        slots = np.flatnonzero(judgement.verdicts == verdict).tolist()
        found = Counter(reasons.cause(judgement, slot) for slot in slots)
        causes[NAMES[verdict]] = dict(found.most_common())
    return Tally(count(judgement.verdicts), causes)


def count(verdicts: Ints) -> dict[str, int]:
    counts = np.bincount(verdicts, minlength=len(NAMES))
    return {NAMES[verdict]: int(counts[verdict]) for verdict in (LOW, OK, YOUNG, EXEMPT, UNKNOWN)}


def overall(judgements: Mapping[str, Judgement], roster: Roster) -> Ints:
    """One verdict for each slot."""
    rank, best = np.argsort(_PRESSING), np.zeros(len(roster), np.intp)
    for judgement in judgements.values():
        best = np.maximum(best, rank[judgement.verdicts])
    return _PRESSING[best]


def count_jobs(judgements: Mapping[str, Judgement], roster: Roster, now: float) -> dict[str, int]:
    counts, running = count(overall(judgements, roster)), int(roster.running(now).sum())
    return {"running": running, **counts, "unmatched": running - sum(counts.values())}
