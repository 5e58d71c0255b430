"""The admins' summary: at set times, a list of the jobs that are low."""

import numpy as np

from alerter.core.memory.mail import LowJob, Summary, SummaryMail
from alerter.core.memory.tables import Moment
from alerter.core.notices.outbox import to_admins
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import ADMINS, titled
from alerter.core.rules.counts import count_jobs
from alerter.core.verdict import LOW

_ROWS = 50


def post_when_due(situation: Situation, plan: Plan) -> None:
    """Posts a summary if one of its times has passed. A new state waits for the next time."""
    policy, now = situation.policy, situation.now
    if not policy.summary or situation.view.listing_error:
        return
    latest = max(each.latest(now, policy.calendar.zone) for each in policy.summary)
    last = situation.memory.last.get(Moment.SUMMARY_SENT)
    if last is not None and last >= latest:
        return
    plan.changes.last[Moment.SUMMARY_SENT] = now
    if last is not None:
        mail = SummaryMail(_summary(situation, plan), to=(ADMINS,), created=now)
        to_admins(mail, policy, plan.changes)


def _summary(situation: Situation, plan: Plan) -> Summary:
    roster = situation.view.roster
    low = [
        (roster[slot], judgement, slot)
        for judgement in plan.judgements.values()
        for slot in np.flatnonzero(judgement.verdicts == LOW.code).tolist()
    ]
    low.sort(key=lambda entry: (-entry[0].gpus, -entry[0].cpus, entry[0].key))
    rows = [
        LowJob(
            job=job.label,
            user=job.user,
            name=job.name,
            cpus=job.cpus,
            gpus=job.gpus,
            rule=titled(judgement.rule.name, judgement.rule.shadow),
            reason=situation.reasons.reason(judgement, slot),
        )
        for job, judgement, slot in low[:_ROWS]
    ]
    return Summary(count_jobs(plan.judgements, roster, situation.now), rows, len(low) - len(rows))
