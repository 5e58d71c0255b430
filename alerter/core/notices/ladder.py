"""One job on one rule's ladder: what its verdict does to its track, and which step is due."""

import math
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.mail import Notice
from alerter.core.memory.tracks import Track
from alerter.core.policy import OWNER, Policy, Rule
from alerter.core.rules.judge import Judgement
from alerter.core.verdict import LOW


@dataclass(frozen=True)
class Ladder:
    """A rule's steps, as they apply to one job."""

    rule: Rule
    armed: bool  # it really ends in a cancel; otherwise that step is only recorded
    runs: bool = False  # its commands really start; otherwise they are only recorded

    @classmethod
    def of(cls, rule: Rule, policy: Policy, leader: bool) -> "Ladder":
        """The ladder for a job that is, or is not, the first component of a heterogeneous one."""
        return cls(rule, policy.arms(rule, leader), rule.runs and policy.allow_run and not leader)

    @property
    def acts(self) -> bool:
        """Whether it can really do something to the job."""
        return self.armed or self.runs

    @cached_property
    def shape(self) -> str:
        """The rule's shape, marked where its cancel or its commands are real."""
        return f"{self.rule.shape}{'!' if self.armed else ''}{'+' if self.runs else ''}"

    @cached_property
    def audiences(self) -> str:
        """A letter for each step: it mails the owner, tells somebody else, or runs a command."""
        return "".join("r" if it.run else "o" if OWNER in it.to else "e" for it in self.rule.steps)

    def begin(self, job: Job, old: Track | None, now: float) -> Track:
        """A track at the first step. Earlier mails still count, unless an action lies ahead."""
        fresh = Track(
            job.key, self.rule.name, self.shape, self.rule.shadow, self.audiences, clock=now
        )
        if old is None or old.shadow != self.rule.shadow:
            return fresh
        # The owner's first mail stays their first when steps are put in or taken out around it.
        # No mail passes to an action, which would then fall due as a reminder in every cycle.
        ranked = enumerate(_ranks(self.audiences))
        steps = {rank: step for step, rank in ranked if not self.rule.steps[step].acts}
        ranks = _ranks(old.audiences)
        moved = {step: steps[rank] for step, rank in enumerate(ranks) if rank in steps}
        kept = {moved[step]: it for step, it in old.told.items() if step in moved}
        copies = {moved[step]: it for step, it in old.copies.items() if step in moved}
        return replace(fresh, thread=old.thread, told={} if self.acts else kept, copies=copies)

    def repeats_at(self, track: Track, step: int) -> float:
        """When this step's mail may be sent again."""
        if step not in track.told:
            return -math.inf
        last, mails = track.told[step]
        return last + self.rule.repeat_after(mails)

    def next_at(self, track: Track) -> float:
        """When the next step's wait is over."""
        if track.step >= len(self.rule.steps):
            return math.inf
        return track.clock + self.rule.steps[track.step].after

    def wakes_at(self, track: Track) -> float:
        """When the next step or the next reminder is due."""
        reminders = (self.repeats_at(track, step) for step in track.told if step < track.step)
        return min((self.next_at(track), *reminders))

    def climb(
        self, track: Track, judgement: Judgement, slot: int, now: float
    ) -> tuple[Track, int | None]:
        """Moves the track of a job that is low. Returns it, and the step that is due, if any."""
        while self.next_at(track) <= now and _holds(judgement, track.step, slot):
            if self.rule.steps[track.step].acts:
                if (announced := self.announced(track)) is None:
                    break
                findings = filter(None, (judgement.when, judgement.steps.get(track.step)))
                if all(each.until(slot) >= announced for each in findings):
                    return track, track.step
                if track.deadline or track.run_from:
                    return track, None  # a reminder would put off an action that waits for data
                break
            if self.repeats_at(track, track.step) <= now:
                return track, track.step
            # A relapse inside `repeat`: the step passes in silence.
            track = replace(track, step=track.step + 1, clock=now)
        for step in sorted(track.told):
            again = step < track.step and self.repeats_at(track, step) <= now
            if again and _holds(judgement, step, slot):
                return track, step
        return track, None

    def announced(self, track: Track) -> float | None:
        """From when the next step, an action, may be taken. None if it lacks its warning."""
        if self.rule.steps[track.step].cancel:
            return track.deadline if self.armed else self.next_at(track)
        if not self.runs or self.leaves_out_command(track):
            return self.next_at(track)
        return track.run_from and max(track.run_from, self.next_at(track))

    def leaves_out_command(self, track: Track) -> bool:
        """Whether the next step is a command for some causes, of which the owner was not warned.

        It must not hold up later steps. As the last step, it waits for a reminder that names it.
        """
        step, *later = self.rule.steps[track.step :]
        return self.runs and track.run_from is None and bool(step.run and step.causes and later)

    def run_wait(self, track: Track, step: int, now: float, cause: str | None) -> float | None:
        """How long after this step's mail a command can start at the earliest."""
        steps = self.rule.steps
        ahead = range(max(step + 1, track.step), len(steps)) if self.runs else ()
        first = next((it for it in ahead if steps[it].run and steps[it].is_for(cause)), None)
        if first is None:
            return None
        if step >= track.step or track.run_from is None:
            return sum(later.after for later in steps[step + 1 : first + 1])
        due = track.clock + sum(later.after for later in steps[track.step : first + 1])
        return max(max(track.run_from, due) - now, 0)

    def wait(self, track: Track, step: int, now: float, cause: str | None) -> float | None:
        """How long after this step's mail a cancel can come at the earliest."""
        steps = self.rule.steps
        if not self.armed or not steps[-1].is_for(cause):
            return None
        if step >= track.step or track.deadline is None:
            return sum(later.after for later in steps[step + 1 :])
        return max(track.deadline - now, 0)

    def again(self, track: Track, step: int, cause: str | None) -> float | None:
        """How long after this step's mail the owner hears from us next."""
        waits = [self.rule.repeat_after(track.told.get(step, (0, 0))[1] + 1)]
        if step >= track.step:
            waited = 0.0
            for later in self.rule.steps[step + 1 :]:
                waited += later.after
                if later.when:
                    break  # nobody knows for how long the ladder waits there
                if OWNER in later.to and not later.cancel and later.is_for(cause):
                    waits.append(waited)
        return min(waits) if min(waits) < math.inf else None


def _ranks(audiences: str) -> list[tuple[str, int]]:
    """For each step: its audience, and how many earlier steps have the same audience."""
    return [(each, audiences.count(each, 0, step)) for step, each in enumerate(audiences)]


def _holds(judgement: Judgement, step: int, slot: int) -> bool:
    return step not in judgement.steps or judgement.steps[step].verdict(slot) is LOW


def told(
    track: Track, step: int, at: float, to_owner: bool, warning: Notice | None = None
) -> Track:
    """The track once a step's mail is out. `warning` is its notice, if a relay accepted that."""
    history = track.told | {step: (at, track.told.get(step, (0, 0))[1] + 1)}
    copies = {other: it for other, it in track.copies.items() if other != step}
    track = replace(track, told=history, waiting="", copies=copies)
    if track.closed is None and step == track.step:
        track = replace(track, step=step + 1, clock=at, paused=track.paused and at)
    if to_owner and track.closed is None:
        cancel, run = (warning.wait, warning.run_wait) if warning else (None, None)
        track = replace(
            track,
            deadline=None if cancel is None else max(at + cancel, track.deadline or 0),
            run_from=None if run is None else max(at + run, track.run_from or 0),
            first_told=track.first_told or at,
        )
    return track
