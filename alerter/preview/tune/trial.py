"""One candidate's own run of `decide`, beside the replay of the site's rules.

In most cycles a decision would change nothing. So a trial decides only when a verdict that
matters to it has changed, or when one of its times has come.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from alerter.config.rules import RuleSection, StepSection
from alerter.config.site import Config
from alerter.core.memory.mail import CancelOutcome, MailKind, NoticeMail
from alerter.core.memory.tables import Memory, Moment
from alerter.core.memory.tracks import Track, Trip
from alerter.core.notices import outbox
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.plan import Plan, Situation
from alerter.core.notices.reviews import REVIEW_AGAIN_AFTER
from alerter.core.policy import OWNER
from alerter.core.roster import Ints, Mask, Roster
from alerter.core.verdict import LOW
from alerter.observation.reviewer import Reviewer
from alerter.preview.replay import Recorder, ReplayedCycle
from alerter.preview.tune.grid import Candidate


def with_rules(config: Config, rules: Mapping[str, RuleSection]) -> Config:
    """The same site with these rules, and with no digest."""
    # A copy would keep the policy that the original has cached.
    settings: dict[str, Any] = {key: getattr(config, key) for key in Config.model_fields}
    settings.update(rules=dict(rules), digests={})
    return Config.model_construct(**settings)


def section_of(config: Config, name: str, candidate: Candidate) -> RuleSection:
    """The rule of that name, with the candidate's condition."""
    return config.rules[name].model_copy(update={"when": list(candidate.when.lines)})


@dataclass(frozen=True)
class Standing:
    """Where all jobs stand in one cycle, under one candidate. The arrays are by slot."""

    low: Mask  # the condition holds, and the job is not exempt
    codes: Ints  # differs whenever one of the job's verdicts does
    shared: tuple[object, ...]  # what else a decision depends on, for all jobs


class Trial:
    """The memory and the outcome of one candidate."""

    def __init__(self, config: Config, name: str, candidate: Candidate, roster: Roster) -> None:
        self.name, self.candidate, self.roster = name, candidate, roster
        rules = dict(_only_judging(config, name)) | {name: section_of(config, name, candidate)}
        self.config = with_rules(config, rules)
        self.rule = self.config.policy.rules[name]
        self.recorder = Recorder(self.config.policy, roster)
        self._followed: list[int] = []  # the slots that matter even while they are not low
        self._seen: object = None
        self._wakes_at = -math.inf

    def is_due(self, standing: Standing, now: float) -> bool:
        """Whether a decision could now change anything."""
        return now >= self._wakes_at or self._seen != self._what_matters(standing)

    def take_over(self, site: Memory, trips: Mapping[str, Trip], last_cycle: float) -> None:
        """Copies what does not depend on the candidate from the replay of the site's rules."""
        memory, rules = self.recorder.memory, self.config.rules
        memory.trips, memory.snoozed = dict(trips), dict(site.snoozed)
        memory.last[Moment.DECIDED] = last_cycle
        own = {key: it for key, it in memory.objections.items() if it.rule == self.name}
        others = rules.keys() - {self.name}
        memory.objections = own | {k: it for k, it in site.objections.items() if it.rule in others}

    def decide(self, reviewer: Reviewer, standing: Standing) -> None:
        """Runs one cycle, and works out when the next one is needed."""
        memory, slots = self.recorder.memory, self.roster.slots
        plan = reviewer.decide(memory)
        self.recorder.carry_out(plan, reviewer.now)
        jobs = {it.job for it in memory.open.values() if it.rule == self.name}
        jobs |= {it.job for it in memory.objections.values() if it.rule == self.name}
        jobs |= self.recorder.watched[self.name]
        self._followed = [slots[key] for key in jobs if key in slots]
        self._seen = self._what_matters(standing)
        situation = Situation(self.config.policy, reviewer.view, memory, reviewer.now)
        self._wakes_at = min(self._times(situation, plan), default=math.inf)

    def note_other_rules(self, cycle: ReplayedCycle) -> None:
        """The other rules' mails count for `at_most_every`, and their cancels end a ladder."""
        memory = self.recorder.memory
        for mail in cycle.plan.send:
            to_owner = isinstance(mail, NoticeMail) and OWNER in mail.to
            if to_owner and any(notice.rule != self.name for notice in mail.notices):
                memory.owner_mailed[mail.user] = cycle.now
        for order in cycle.plan.cancel:
            if order.notice.rule != self.name:
                done = replace(order, outcome=CancelOutcome.CANCELLED)
                memory.cancels.setdefault(order.notice.job.key, done)
                self._wakes_at = cycle.now

    def _what_matters(self, standing: Standing) -> object:
        followed = standing.codes[self._followed].tobytes() if self._followed else b""
        return standing.low.tobytes(), followed, standing.shared

    def _times(self, situation: Situation, plan: Plan) -> Iterator[float]:
        """The times at which something is due, even if no verdict changes."""
        memory, judgement = situation.memory, plan.judgements[self.name]
        if memory.not_helped or any(it.for_waiting for it in memory.cancels.values()):
            yield situation.now  # its own cancels change what the queue asks for
        for objection in memory.objections.values():
            if self.roster.slots.get(objection.job) in judgement.objections:
                yield objection.at + REVIEW_AGAIN_AFTER
        for track in memory.open.values():
            if track.rule == self.name:
                yield from self._times_of(track, situation, plan)

    def _times_of(self, track: Track, situation: Situation, plan: Plan) -> Iterator[float]:
        policy, memory, now = situation.policy, situation.memory, situation.now
        job, why = self.roster[slot := self.roster.slots[track.job]], plan.held.get(track.key)
        if track.paused is not None:
            # A warning can lapse, and the hold after an outage ends by the clock.
            if track.deadline or track.run_from or (why and not plan.tripped):
                yield now
        elif why and why == outbox.why_held(situation, plan, MailKind.NOTICE, job.user, (OWNER,)):
            # A step that does not mail the owner is not held, and may fall due meanwhile.
            yield from (it for it in self._step_times(track, slot, plan) if it > now)
            if situation.in_sending_hours:
                yield memory.owner_mailed[job.user] + policy.at_most_every
        elif not (why and job.key in memory.cancels):
            yield from self._step_times(track, slot, plan)

    def _step_times(self, track: Track, slot: int, plan: Plan) -> Iterator[float]:
        """When the next step and each reminder are due, unless a step's condition holds it up."""
        ladder = Ladder.of(self.rule, self.config.policy, self.roster[slot].leader)
        times = {step: ladder.repeats_at(track, step) for step in track.told if step < track.step}
        ahead = self.rule.steps[track.step :]
        # An action that no warning has announced waits for the next reminder.
        if ahead and not (ahead[0].acts and ladder.announced(track) is None):
            times[track.step] = ladder.next_at(track)
        conditions = plan.judgements[self.name].steps
        for step, time in times.items():
            if step not in conditions or conditions[step].verdict(slot) is LOW:
                yield time


def _only_judging(config: Config, name: str) -> Iterator[tuple[str, RuleSection]]:
    """The rules that this one's `unless` depends on, each with a step that never falls due."""
    never = StepSection.model_construct(after=math.inf, mail=[OWNER])
    for other in config.rules[name].unless:
        yield other, config.rules[other].model_copy(update={"steps": [never]})
        yield from _only_judging(config, other)
