"""The one decision. The daemon commits its plan, `dry-run` prints it, a replay repeats it."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from alerter.core import units
from alerter.core.digests import due as digest
from alerter.core.digests.scope import OUTAGE
from alerter.core.memory.tables import Cancel, Changes, Event, Mail, Memory, Notice, Track
from alerter.core.notices import cancel, outbox
from alerter.core.notices.ladder import Ladder, told
from alerter.core.notices.watchdog import Oversight
from alerter.core.policy import OWNER, Policy
from alerter.core.review import evidence
from alerter.core.rules.judge import Judge, Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.units import DAY, HOUR
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG
from alerter.core.view import View

_LONGEST_BLIND = 3 * HOUR  # beyond a rule's window; long enough for `run --once` from cron
_LONG_RUN = 30 * DAY
_TRIPPED = "the breaker holds all notices"
_AFTERMATH = "its window still holds the outage that tripped the breaker"


@dataclass
class Plan:
    judgements: dict[str, Judgement]
    changes: Changes = field(default_factory=Changes)  # to be stored before anything is done
    send: list[Mail] = field(default_factory=list)
    cancel: list[Cancel] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)  # by track: why a due step has to wait
    tripped: bool = False
    digests: list[digest.DigestResult] = field(default_factory=list)


def decide(
    policy: Policy, view: View, memory: Memory, now: float, ledger: digest.Ledger | None = None
) -> Plan:
    """Without a ledger, digests are left out."""
    return _Decision(policy, view, memory, now).make(ledger)


class _Decision:
    def __init__(self, policy: Policy, view: View, memory: Memory, now: float) -> None:
        self.policy, self.view, self.memory, self.now = policy, view, memory, now
        self.roster, self.reasons = view.roster, Reasons(view, now)
        self.judge = Judge(view, memory.snoozed, now)
        self.plan = Plan(self.judge.judge(policy))
        self.changes = self.plan.changes
        self.in_hours = policy.calendar.is_open(now)
        self.outages: dict[str, float] = {}
        self.due: list[tuple[Track, Ladder, int, int]] = []

    def make(self, ledger: digest.Ledger | None) -> Plan:
        plan = self.plan
        oversight = Oversight(
            self.policy, self.view, self.memory, plan.judgements, self.changes, self.now
        )
        plan.tripped = oversight.breaker_holds()
        self.outages = oversight.outages()
        oversight.watch_sources()
        oversight.summarise()
        self._note_snoozes()
        self._follow_cancels()
        self._move_tracks()
        self.changes.marks["looked"] = self.now
        waiting = self._review_outbox()
        self._take_steps({mail.user for mail in waiting if _is_warning(mail)})
        if ledger and self.policy.digests:
            digest.enrol(self.policy, self.memory, self.changes, self.now)
            if self.in_hours and not plan.tripped:
                plan.digests = digest.issue(
                    self.policy, self.view, self.memory, ledger, self.changes, self.now
                )
        self._forget()
        stored = self.memory.outbox
        plan.send = [mail for mail in waiting if outbox.is_due(mail, self.now)]
        plan.send += [new for key, new in self.changes.outbox.items() if new and key not in stored]
        return plan

    def _note_snoozes(self) -> None:
        allowed = max((rule.snooze for rule in self.policy.rules.values()), default=0)
        for slot in np.flatnonzero(self.judge.claimed).tolist() if allowed else ():
            if (key := self.roster[slot].key) not in self.memory.snoozed:
                self.changes.snoozed[key] = self.now
                length = units.span(min(self.judge.claimed[slot], allowed))
                self._log(key, "", "snoozed", detail=f"by its owner, for {length}")

    def _follow_cancels(self) -> None:
        """Cancels whose outcome was not seen at once: a slow scheduler, or our own crash."""
        if self.view.listing_error:
            return
        gone = []
        for key, asked in self.memory.cancels.items():
            running = self.judge.running[self.roster.slots.get(key, 0)]
            if not asked.outcome and not running:
                gone.append(asked)
            elif not asked.outcome and self.now - asked.at > cancel.PATIENCE:
                cancel.fail(asked, "it is still running", self.policy, self.changes, self.now)
            elif self.now - asked.at >= HOUR and (asked.outcome == "failed" or not running):
                self.changes.cancels[key] = None
        cancel.confirm(gone, self.policy, self.changes, self.now)

    def _move_tracks(self) -> None:
        slots, judgements = self.roster.slots, self.plan.judgements
        tracked: dict[str, dict[int, Track]] = {name: {} for name in judgements}
        for track in self.memory.open.values():
            if track.rule in judgements and (slot := slots.get(track.job)):
                if track.deadline and self._lapsed(track, judgements[track.rule], slot):
                    self._close(track)
                else:
                    tracked[track.rule][slot] = track
            elif self.view.listing_error and track.rule in judgements:
                self._pause(track)
            else:
                self._close(track)
        for name, judgement in judgements.items():
            tracks, low = tracked[name], np.flatnonzero(judgement.verdicts == LOW).tolist()
            ladders = [Ladder(judgement.rule, armed) for armed in (False, True)]
            for slot in low:
                job = self.roster[slot]
                ladder = ladders[self.policy.arms(judgement.rule, job.leader)]
                self._low(tracks.pop(slot, None), ladder, judgement, slot)
            for slot, track in tracks.items():
                self._not_low(track, judgement, slot)

    def _lapsed(self, track: Track, judgement: Judgement, slot: int) -> bool:
        """Whether a warning is void, as the job may have worked for hours unseen."""
        seen = self.memory.marks.get("looked", self.now)
        if track.paused is not None and judgement.when.verdicts[slot] == UNKNOWN:
            seen = track.paused
        return self.now - seen > judgement.rule.reach + _LONGEST_BLIND

    def _low(self, old: Track | None, ladder: Ladder, judgement: Judgement, slot: int) -> None:
        now, track = self.now, old
        if track is None or track.shape != ladder.shape or track.shadow != ladder.rule.shadow:
            job = self.roster[slot]
            track = ladder.begin(job, self.memory.tracks.get(f"{job.key} {ladder.rule.name}"), now)
        outage = self.outages.get(track.job)
        if self.plan.tripped or (outage is not None and now < outage + ladder.rule.reach):
            self.plan.held[track.key] = _TRIPPED if self.plan.tripped else _AFTERMATH
            track = replace(track, paused=now) if track.paused is None else track
        elif track.paused is not None:
            track = replace(track, clock=track.clock + max(now - track.paused, 0), paused=None)
        if track.paused is None and not track.waiting and ladder.wakes_at(track) <= now:
            track, step = ladder.climb(track, judgement, slot, now)
            if step is not None:
                self.due.append((track, ladder, step, slot))
        if track is not old:
            self.changes.tracks[track.key] = track

    def _not_low(self, track: Track, judgement: Judgement, slot: int) -> None:
        verdict, data = judgement.verdicts[slot], judgement.when.verdicts[slot]
        if verdict == NONE or data in (OK, YOUNG):
            self._close(track)
            if verdict != NONE and track.told and judgement.when.working[slot]:
                self._log(track.job, track.rule, "recovered")
        elif verdict == EXEMPT and track.waiting:
            self._pause(replace(track, waiting=""), changed=True)
        else:
            self._pause(track)

    def _pause(self, track: Track, changed: bool = False) -> None:
        if track.paused is None:
            self.changes.tracks[track.key] = replace(track, paused=self.now)
        elif changed:
            self.changes.tracks[track.key] = track

    def _close(self, track: Track) -> None:
        closed = replace(track, closed=self.now, waiting="", deadline=None, paused=None)
        self.changes.tracks[track.key] = closed if track.told else None

    def _track(self, key: str) -> Track | None:
        return self.changes.tracks.get(key, self.memory.tracks.get(key))

    def _review_outbox(self) -> list[Mail]:
        """Drop what no longer holds. Return the mails that only their back-off keeps waiting."""
        free = []
        for mail in self.memory.outbox.values():
            if _is_warning(mail, to_anyone=True):
                pairs = [(notice, self._track(notice.track)) for notice in mail.notices]
                kept = [(n, track) for n, track in pairs if track and track.waiting == mail.id]
                if any(track.paused is None for _, track in kept):
                    # The mail goes without those that stand still. They fall due again later.
                    for track in (track for _, track in kept if track.paused is not None):
                        self.changes.tracks[track.key] = replace(track, waiting="")
                    kept = [(notice, track) for notice, track in kept if track.paused is None]
                if len(kept) < len(pairs):
                    mail = replace(mail, notices=[notice for notice, _ in kept])
                    self.changes.outbox[mail.id] = mail if kept else None
                if all(track.paused is not None for _, track in kept):
                    continue
            if not self._hold(mail.kind, mail.user, mail.to) or mail.settled is not None:
                free.append(mail)
        return free

    def _hold(self, kind: str, user: str, to: tuple[str, ...]) -> str:
        """Why a mail cannot go now. Word of a cancel, and mail about the service, always can."""
        if OWNER not in to or kind == "cancelled":
            return ""
        if self.plan.tripped:
            return _TRIPPED
        if not self.in_hours:
            return "it is outside the sending hours"
        if kind == "notice" and self.now < outbox.rests_until(user, self.policy, self.memory):
            return f"its owner gets at most one mail in {units.span(self.policy.at_most_every)}"
        return ""

    def _take_steps(self, owed: set[str]) -> None:
        """`owed` are the owners for whom a mail is waiting already."""
        batches: dict[tuple[object, ...], list[tuple[Track, Notice]]] = defaultdict(list)
        room = cancel.room(self.policy, self.memory, self.now)
        self.due.sort(key=lambda due: (self.roster[due[3]].start, due[0].key))
        for track, ladder, number, slot in self.due:
            job, step = self.roster[slot], ladder.rule.steps[number]
            asked = self.changes.cancels.get(job.key, self.memory.cancels.get(job.key))
            if asked and (step.cancel or asked.outcome != "failed") and not track.shadow:
                self.plan.held[track.key] = "its cancel has been asked for"
            elif step.cancel and (track.shadow or not ladder.armed):
                self.changes.tracks[track.key] = replace(track, step=number + 1)
                self._log(job.key, track.rule, "would cancel", number)
            elif step.cancel and len(self.plan.cancel) >= room:
                self.plan.held[track.key] = "the hour's cancels are used up"
            elif step.cancel:
                order = Cancel(self._notice(track, ladder, number, slot), self.now, step.to)
                self.changes.cancels[job.key] = order
                self.plan.cancel.append(order)
            elif track.shadow:
                self._rehearse(track, ladder, number)
            elif why := self._hold("notice", job.user, step.to):
                self.plan.held[track.key] = why
            elif OWNER in step.to and job.user in owed and self.policy.at_most_every:
                self.plan.held[track.key] = "an earlier mail to its owner is still waiting"
            else:
                notice = self._notice(track, ladder, number, slot)
                batches[outbox.envelope(job, step.to, self.policy)].append((track, notice))
        for batch in batches.values():
            self._post(batch)

    def _post(self, batch: list[tuple[Track, Notice]]) -> None:
        doomed = {order.notice.job.key for order in self.plan.cancel}
        if notices := [notice for _, notice in batch if notice.job.key not in doomed]:
            to = self.policy.rules[notices[0].rule].steps[notices[0].step].to
            mail = outbox.new_mail(self.policy, "notice", to, self.now, notices)
            self.changes.outbox[mail.id] = mail
            for track, _ in batch:
                if track.job not in doomed:
                    self.changes.tracks[track.key] = replace(track, waiting=mail.id)

    def _rehearse(self, track: Track, ladder: Ladder, number: int) -> None:
        """A shadow rule's mail counts as accepted at once."""
        to, now = ladder.rule.steps[number].to, self.now
        if OWNER not in to or self.in_hours:
            wait = ladder.wait(track, number, now)
            deadline = None if wait is None else now + wait
            self.changes.tracks[track.key] = told(track, number, now, deadline, OWNER in to)
            self._log(track.job, track.rule, "shadow", number, ", ".join(to))

    def _notice(self, track: Track, ladder: Ladder, number: int, slot: int) -> Notice:
        rule, job, now = ladder.rule, self.roster[slot], self.now
        result = self.plan.judgements[rule.name].when
        used = now - self.memory.snoozed.get(job.key, now)
        again = ladder.again(track, number)
        return Notice(
            job=job,
            rule=rule.name,
            step=number,
            evidence=evidence.gather(result, slot, self.view, self.reasons),
            advice=rule.advice,
            snooze=rule.snooze if used < rule.snooze else 0,
            again=again and max(again, self.policy.at_most_every),
            wait=ladder.wait(track, number, now),
            thread=track.thread,
        )

    def _forget(self) -> None:
        """Once an hour. What was told outlives a job by a day, in case a listing only lost it."""
        marks, now = self.memory.marks, self.now
        if self.view.listing_error or abs(now - marks.get("swept", 0)) < HOUR:
            return
        self.changes.marks["swept"] = now
        slots = self.roster.slots
        for key, track in self.memory.tracks.items():
            if track.closed is not None and track.job not in slots and now - track.closed > DAY:
                self.changes.tracks[key] = None
        # A digest looks back on snoozes and outages, to the start of a long job.
        kept = max((it.over + _LONG_RUN for it in self.policy.digests.values()), default=DAY)
        for key, seen in self.memory.snoozed.items():
            if key not in slots and now - seen > kept:
                self.changes.snoozed[key] = None
        for key, at in marks.items():
            if key.startswith("owner ") and now - at > max(self.policy.at_most_every, DAY):
                self.changes.marks[key] = None
            if key.startswith(OUTAGE) and now - at > kept:
                self.changes.marks[key] = None

    def _log(self, job: str, rule: str, what: str, step: int = 0, detail: str = "") -> None:
        self.changes.events.append(Event(self.now, job, rule, what, step, detail))


def _is_warning(mail: Mail, to_anyone: bool = False) -> bool:
    """A step's mail that has not gone yet."""
    return mail.kind == "notice" and mail.settled is None and (to_anyone or OWNER in mail.to)
