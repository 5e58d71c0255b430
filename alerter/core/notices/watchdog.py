"""What admins hear about the cluster as a whole: a blind or tripped alerter, and summaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alerter.core.digests.scope import OUTAGE
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import breaker
from alerter.core.notices.outbox import new_mail, tell_admins
from alerter.core.policy import ADMINS, Policy
from alerter.core.rules.counts import count_jobs, tally
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.verdict import LOW, OK, UNKNOWN
from alerter.core.view import View

_SUMMARY_ROWS = 50


class Oversight:
    def __init__(
        self,
        policy: Policy,
        view: View,
        memory: Memory,
        judgements: Mapping[str, Judgement],
        changes: Changes,
        now: float,
    ) -> None:
        self.policy, self.view, self.memory = policy, view, memory
        self.judgements, self.changes, self.now = judgements, changes, now

    def breaker_holds(self) -> bool:
        policy, view, now = self.policy, self.view, self.now
        over = max(self.memory.marks.get("breaker over", 0), view.released)
        if trip := self.memory.trips.get("breaker"):
            if policy.breaker and trip.at > view.released:
                if view.listing_error or not breaker.has_recovered(trip, policy.breaker, view, now):
                    return True
                self.changes.marks["breaker over"] = over = trip.at + policy.breaker.within
                self.changes.trips[f"after {trip.at}"] = breaker.aftermath(trip, view, now)
            self.changes.trips["breaker"] = None
            self.changes.marks[f"{OUTAGE}{trip.at}"] = now
        if view.listing_error or not breaker.find_fall(policy, view, over, 1, now):
            return False
        if not (fall := breaker.find_fall(policy, view, over, breaker.SURE, now)):
            return True  # too early to alarm the admins, but a verdict can turn on one sample
        trip = self.changes.trips["breaker"] = fall.trip
        self._tell(
            topic="breaker",
            at=trip.at,
            metric=trip.metric,
            fallen=len(trip.jobs),
            busy=fall.busy,
            users=fall.users,
        )
        return True

    def outages(self) -> dict[str, float]:
        """By job: when an outage that is not its owner's fault was over."""
        settings = self.policy.breaker
        ended: dict[str, float] = {}
        for key, trip in (self.memory.trips | self.changes.trips).items():
            if trip is None or trip.over is None:
                continue
            longest = max((rule.reach for rule in self.policy.rules.values()), default=0)
            over = trip.over + (settings.within if settings else 0)
            if not settings or self.now > over + longest:
                self.changes.trips[key] = None
                continue
            if not trip.sifted and self.now >= over:
                trip = self.changes.trips[key] = breaker.sift(trip, settings, self.view, self.now)
            ended |= dict.fromkeys(trip.jobs, over)
        return ended

    def watch_sources(self) -> None:
        limits, failures = self.policy.watchdog, self.view.failures
        for name in ("jobs", *(usage.name for usage in self.view.usage)):
            if since := self._lasts(f"down {name}", name in failures, limits.down_for):
                self._tell(topic="down", source=name, since=since, why=failures[name])
        if failures:
            return
        for name, judgement in self.judgements.items():
            counts = np.bincount(judgement.verdicts, minlength=LOW + 1)
            unknown, due = int(counts[UNKNOWN]), int(counts[[OK, UNKNOWN, LOW]].sum())
            blind = unknown > limits.unknown * due and not judgement.rule.shadow
            if since := self._lasts(f"unknown {name}", blind, limits.unknown_for):
                causes = tally(judgement, Reasons(self.view, self.now)).causes["unknown"]
                self._tell(
                    topic="unknown", rule=name, since=since, unknown=unknown, of=due, causes=causes
                )

    def _lasts(self, trouble: str, present: bool, patience: float) -> float | None:
        """Since when a trouble has lasted, at the one moment when admins should hear of it.

        It must be gone for as long before they hear of it again, or a flapping one would flood.
        """
        marks, changed, now = self.memory.marks, self.changes.marks, self.now
        began, told = f"began {trouble}", f"told {trouble}"
        if not present:
            if began in marks:
                changed[began] = None
                if told in marks:
                    changed[told] = now
            elif told in marks and now - marks[told] >= patience:
                changed[told] = None
            return None
        if began not in marks:
            changed[began] = now
        since = marks.get(began, now)
        if told in marks or now - since < patience:
            return None
        changed[told] = now
        return since

    def summarise(self) -> None:
        policy, now = self.policy, self.now
        if not policy.summary or self.view.listing_error:
            return
        latest = max(each.latest(now, policy.calendar.zone) for each in policy.summary)
        last = self.memory.marks.get("summary")
        if last is not None and last >= latest:
            return
        self.changes.marks["summary"] = now
        if last is not None:
            mail = new_mail(policy, "summary", (ADMINS,), now, data=self._summary())
            self.changes.outbox[mail.id] = mail

    def _summary(self) -> dict[str, Any]:
        roster, reasons = self.view.roster, Reasons(self.view, self.now)
        low = [
            (roster[slot], judgement, slot)
            for judgement in self.judgements.values()
            for slot in np.flatnonzero(judgement.verdicts == LOW).tolist()
        ]
        low.sort(key=lambda entry: (-entry[0].gpus, -entry[0].cpus, entry[0].key))
        return {
            "counts": count_jobs(self.judgements, roster, self.now),
            "more": max(len(low) - _SUMMARY_ROWS, 0),
            "low": [
                {
                    "job": job.label,
                    "user": job.user,
                    "name": job.name,
                    "cpus": job.cpus,
                    "gpus": job.gpus,
                    "rule": judgement.rule.name + " (shadow)" * judgement.rule.shadow,
                    "reason": reasons.reason(judgement, slot),
                }
                for job, judgement, slot in low[:_SUMMARY_ROWS]
            ],
        }

    def _tell(self, **data: Any) -> None:
        tell_admins(self.policy, self.changes, self.now, **data)
