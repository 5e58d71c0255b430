"""A site's rules and settings, in the form that `decide` takes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from alerter.core.condition import WHOLE_JOB, Condition, Measure
from alerter.core.schedule import Appointment, Calendar
from alerter.core.selector import Selector
from alerter.core.units import DAY

OWNER, ADMINS, SPONSOR = "owner", "admins", "sponsor"


def titled(name: str, shadow: bool) -> str:
    """The name of a rule or a digest, as a list shows it."""
    return f"{name} (shadow)" if shadow else name


@dataclass(frozen=True)
class Step:
    to: tuple[str, ...] = (OWNER,)  # roles or addresses; for a cancel, who is told afterwards
    after: float = 0
    when: Condition | None = None
    cancel: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    when: Condition
    steps: tuple[Step, ...]
    repeat: tuple[float, ...]  # the last one goes on for ever
    coverage: float  # 0 to 1
    snooze: float
    match: tuple[Selector, ...]
    exceptions: tuple[Selector, ...]
    unless: tuple[str, ...]
    advice: str
    shadow: bool

    @cached_property
    def cancels(self) -> bool:
        return self.steps[-1].cancel

    @cached_property
    def shape(self) -> str:
        """Identifies what a warning stands for: the conditions and the steps.

        It is stored with each track, and a track whose rule has another shape starts again. So
        the text that is hashed here must stay the same for every rule that a release could read.
        """
        conditions = [self.when, *(step.when or Condition() for step in self.steps)]
        lines = [
            sorted(sorted(part.identity for part in line) for line in when.lines)
            for when in conditions
        ]
        steps = [(float(step.after), step.cancel, OWNER in step.to) for step in self.steps]
        return hashlib.sha256(repr((lines, steps)).encode()).hexdigest()[:12]

    @cached_property
    def reach(self) -> float:
        """For how long an idle spell weighs on its verdict. `over job` counts as a day."""
        windows = (measure.window for measure in self.measures())
        return max((DAY if each == WHOLE_JOB else each for each in windows), default=0)

    def measures(self) -> Iterator[Measure]:
        for when in (self.when, *(step.when for step in self.steps)):
            if when:
                yield from when.measures()

    def least_elapsed(self, step: Step | None = None) -> float:
        """The run time that `over job` waits for in the rule's condition, or in this step's."""
        own = step.when.least_elapsed if step and step.when else None
        return own or self.when.least_elapsed or 0

    def repeat_after(self, mails: int) -> float:
        return self.repeat[min(mails, len(self.repeat)) - 1]


@dataclass(frozen=True, eq=False)
class Digest:
    name: str
    at: tuple[Appointment, ...]
    over: float
    when: Condition
    top: float
    match: tuple[Selector, ...]
    exceptions: tuple[Selector, ...]
    coverage: float
    shadow: bool
    steps: dict[int, tuple[str, ...]]  # the recipients, from so many periods in a row on
    advice: str

    def latest(self, now: float, zone: tzinfo) -> float:
        return max(each.latest(now, zone) for each in self.at)

    def following(self, now: float, zone: tzinfo) -> float:
        found = self.latest(now + 8 * DAY, zone)
        while (earlier := self.latest(found - 1, zone)) > now:
            found = earlier
        return found

    def since(self, until: float, zone: tzinfo) -> float:
        """On the wall clock, so that weeks meet exactly when summer time begins or ends."""
        return (datetime.fromtimestamp(until, zone) - timedelta(seconds=self.over)).timestamp()

    def recipients(self, times: int) -> tuple[str, ...]:
        return self.steps[max(first for first in self.steps if first <= times)]


@dataclass(frozen=True)
class Breaker:
    share: float  # 0 to 1
    users: int
    within: float
    idle: float  # percent


@dataclass(frozen=True)
class Watchdog:
    unknown: float  # 0 to 1
    unknown_for: float
    down_for: float


@dataclass(frozen=True, eq=False)
class Policy:
    cluster: str
    rules: dict[str, Rule]  # a rule comes after those that its `unless` names
    calendar: Calendar
    at_most_every: float
    allow_cancel: bool
    cancels_per_hour: int
    breaker: Breaker | None
    watchdog: Watchdog
    summary: tuple[Appointment, ...]
    has_admins: bool
    job_addresses: bool  # whether a job's own --mail-user decides where its mail goes
    digests: dict[str, Digest] = field(default_factory=dict)

    def measures(self) -> Iterator[Measure]:
        return (measure for rule in self.rules.values() for measure in rule.measures())

    @property
    def longest_snooze(self) -> float:
        """The most that any rule lets an owner claim."""
        return max((rule.snooze for rule in self.rules.values()), default=0)

    def arms(self, rule: Rule, leader: bool) -> bool:
        """Whether a rule may cancel a job. A leader would take its working components with it."""
        return rule.cancels and self.allow_cancel and not leader
