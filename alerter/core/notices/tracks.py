"""Opens, pauses and closes each job's track by its verdict, and finds the steps that are due."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from alerter.core.memory.events import EventKind
from alerter.core.memory.tables import Moment
from alerter.core.memory.tracks import Track, track_key
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.plan import HOLDS_AFTERWARDS, HOLDS_ALL, Plan, Situation
from alerter.core.policy import Step
from alerter.core.rules.judge import Judgement
from alerter.core.units import HOUR
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG

# How long, beyond a rule's window, a warned job may go unseen. It allows `run --once` from cron.
_LONGEST_UNSEEN = 3 * HOUR
_HOLDS_GROUP = "the breaker holds it, as it fell idle together with many other users' jobs"


@dataclass(frozen=True)
class DueStep:
    """A step whose time has come for one job."""

    track: Track
    ladder: Ladder
    number: int
    slot: int

    @property
    def step(self) -> Step:
        """The step, as the rule states it."""
        return self.ladder.rule.steps[self.number]


def move(situation: Situation, plan: Plan, outages: Mapping[str, float]) -> list[DueStep]:
    """Updates every track in the plan, and returns the steps that are due.

    `outages` says, by job, when an outage that is not its owner's fault was over. That is
    infinity while the breaker holds the job.
    """
    roster, due = situation.view.roster, []
    for name, tracks in _open_tracks(situation, plan).items():
        judgement = plan.judgements[name]
        ladders = [Ladder.of(judgement.rule, situation.policy, leader) for leader in (False, True)]
        for slot in np.flatnonzero(judgement.verdicts == LOW.code).tolist():
            job = roster[slot]
            ladder = ladders[job.leader]
            old = tracks.pop(slot, None)
            if step := _low(situation, plan, old, ladder, slot, outages.get(job.key)):
                due.append(step)
        for slot, track in tracks.items():
            _not_low(situation, plan, track, judgement, slot)
    return due


def _open_tracks(situation: Situation, plan: Plan) -> dict[str, dict[int, Track]]:
    """The open tracks by rule and slot. Those whose job or rule is gone are closed."""
    slots, judgements, now = situation.view.roster.slots, plan.judgements, situation.now
    found: dict[str, dict[int, Track]] = {name: {} for name in judgements}
    for track in situation.memory.open.values():
        if track.rule in judgements and (slot := slots.get(track.job)):
            warned = track.deadline or track.run_from
            if warned and _warning_lapsed(situation, track, judgements[track.rule], slot):
                _close(plan, track, now)
            else:
                found[track.rule][slot] = track
        elif situation.view.listing_error and track.rule in judgements:
            _pause(plan, track, now)
        else:
            _close(plan, track, now)
    return found


def _warning_lapsed(situation: Situation, track: Track, judgement: Judgement, slot: int) -> bool:
    """Whether a warning no longer counts, because the job may have worked for hours unseen."""
    seen = situation.memory.last.get(Moment.DECIDED, situation.now)
    if track.paused is not None and judgement.when.verdict(slot) is UNKNOWN:
        seen = track.paused
    return situation.now - seen > judgement.rule.reach + _LONGEST_UNSEEN


def _low(
    situation: Situation,
    plan: Plan,
    old: Track | None,
    ladder: Ladder,
    slot: int,
    outage_over: float | None,
) -> DueStep | None:
    now, rule, track, number = situation.now, ladder.rule, old, None
    if track is None or track.shape != ladder.shape or track.shadow != rule.shadow:
        job = situation.view.roster[slot]
        track = ladder.begin(job, situation.memory.tracks.get(track_key(job.key, rule.name)), now)
    if plan.tripped or (outage_over is not None and now < outage_over + rule.reach):
        why = _HOLDS_GROUP if outage_over == math.inf else HOLDS_AFTERWARDS
        plan.held[track.key] = HOLDS_ALL if plan.tripped else why
        track = replace(track, paused=now) if track.paused is None else track
    elif track.paused is not None:
        track = replace(track, clock=track.clock + max(now - track.paused, 0), paused=None)
    if track.paused is None and not track.waiting and ladder.wakes_at(track) <= now:
        track, number = ladder.climb(track, plan.judgements[rule.name], slot, now)
    if track is not old:
        plan.changes.tracks[track.key] = track
    return None if number is None else DueStep(track, ladder, number, slot)


def _not_low(
    situation: Situation, plan: Plan, track: Track, judgement: Judgement, slot: int
) -> None:
    verdict = judgement.verdict(slot)
    if verdict is NONE or judgement.when.verdict(slot) in (OK, YOUNG):
        _close(plan, track, situation.now)
        if verdict is not NONE and track.told and judgement.when.working[slot]:
            plan.changes.events.append(situation.event(track.job, track.rule, EventKind.RECOVERED))
        return
    if verdict is EXEMPT and track.waiting:
        track = plan.changes.tracks[track.key] = replace(track, waiting="")
    _pause(plan, track, situation.now)


def _pause(plan: Plan, track: Track, now: float) -> None:
    if track.paused is None:
        plan.changes.tracks[track.key] = replace(track, paused=now)


def _close(plan: Plan, track: Track, now: float) -> None:
    closed = replace(track, closed=now, waiting="", deadline=None, run_from=None, paused=None)
    plan.changes.tracks[track.key] = closed if track.told or track.copies else None
