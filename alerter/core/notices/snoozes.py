"""Owners' snoozes: each runs from the cycle that first sees the claim in the job's comment."""

import numpy as np

from alerter.core import units
from alerter.core.memory.events import EventKind
from alerter.core.memory.log import LogEntry
from alerter.core.memory.tables import Changes
from alerter.core.notices.plan import Situation
from alerter.core.roster import Floats


def note_claims(situation: Situation, claimed: Floats, changes: Changes) -> None:
    """Remembers when each claim was first seen. `claimed` has the seconds asked for, by slot."""
    if not (allowed := situation.policy.longest_snooze):
        return
    for slot in np.flatnonzero(claimed).tolist():
        if (key := situation.view.roster[slot].key) not in situation.memory.snoozed:
            changes.snoozed[key] = situation.now
            detail = f"by its owner, for {units.span(min(claimed[slot], allowed))}"
            changes.events.append(situation.event(key, "", EventKind.SNOOZED, detail=detail))
            job = situation.view.roster[slot]
            changes.log.append(
                LogEntry(situation.now, EventKind.SNOOZED, key, job.label, job.user, detail=detail)
            )
