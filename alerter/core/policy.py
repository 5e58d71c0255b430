"""A site's rules and settings, in the form that `decide` takes."""

import hashlib
import math
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from alerter.core.condition import WHOLE_JOB, Condition, Measure
from alerter.core.digest import Digest
from alerter.core.prices import Prices
from alerter.core.schedule import Appointment, Calendar
from alerter.core.selector import Selector
from alerter.core.units import DAY, span

OWNER, ADMINS, SPONSOR = "owner", "admins", "sponsor"
JOB = "job"  # the channel that every site has: a job's terminal or error output


def titled(name: str, shadow: bool) -> str:
    """The name of a rule or a digest, as a list shows it."""
    return f"{name} (shadow)" if shadow else name


@dataclass(frozen=True)
class Step:
    """One step of a ladder."""

    to: tuple[str, ...] = (OWNER,)  # roles or addresses; for a cancel, who is told afterwards
    after: float = 0
    when: Condition | None = None
    cancel: bool = False
    notify: tuple[str, ...] = ()  # channels
    run: tuple[str, ...] = ()  # a command. Such a step does nothing else
    causes: tuple[str, ...] = ()  # if there are any, it is only for jobs with one of them

    @property
    def acts(self) -> bool:
        """Whether it does something to the job, and so needs a warning first."""
        return self.cancel or bool(self.run)

    def is_for(self, cause: str | None) -> bool:
        """Whether it applies to a job with that cause. No cause fits no list of causes."""
        return not self.causes or cause in self.causes

    def __str__(self) -> str:
        words = [f"after {span(self.after)}"] if self.after else []
        words += ["cancel"] if self.cancel else []
        words += [f"mail {' and '.join(self.to)}"] if self.to else []
        words += [f"notify {' and '.join(self.notify)}"] if self.notify else []
        words += [f"run {shlex.join(self.run)}"] if self.run else []
        words += [f"when {self.when}"] if self.when else []
        words += [f"for {' or '.join(self.causes)}"] if self.causes else []
        return ", ".join(words)


@dataclass(frozen=True, eq=False)
class Rule:
    """One rule, with the site's defaults filled in."""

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
    advice_by_cause: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def cancels(self) -> bool:
        """Whether its last step is a cancel."""
        return self.steps[-1].cancel

    @cached_property
    def runs(self) -> bool:
        """Whether any step starts a command."""
        return any(step.run for step in self.steps)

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
        newer = [(step.run, sorted(map(str, step.causes))) for step in self.steps]
        parts = (lines, steps, newer) if any(map(any, newer)) else (lines, steps)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

    @cached_property
    def text(self) -> str:
        """Its condition, steps and other settings on one line, for the log."""
        repeat = ", ".join("never" if math.isinf(it) else span(it) for it in self.repeat)
        settings = {
            "when": str(self.when),
            "match": "; ".join(map(str, self.match)),
            "except": "; ".join(map(str, self.exceptions)),
            "unless": ", ".join(self.unless),
            "steps": "; ".join(map(str, self.steps)),
            "repeat": repeat,
            "coverage": f"{self.coverage:.0%}",
            "snooze": span(self.snooze) if self.snooze else "",
            "shadow": "true" if self.shadow else "",
        }
        return " | ".join(f"{key}: {value}" for key, value in settings.items() if value)

    @cached_property
    def reach(self) -> float:
        """For how long an idle spell weighs on its verdict. `over job` counts as a day."""
        windows = (measure.window for measure in self.measures())
        return max((DAY if each == WHOLE_JOB else each for each in windows), default=0)

    def measures(self) -> Iterator[Measure]:
        """The comparisons of measurements in its condition and in those of its steps."""
        for when in (self.when, *(step.when for step in self.steps)):
            if when:
                yield from when.measures()

    def least_elapsed(self, step: Step | None = None) -> float:
        """The run time that `over job` waits for in the rule's condition, or in this step's."""
        own = step.when.least_elapsed if step and step.when else None
        return own or self.when.least_elapsed or 0

    def advice_for(self, cause: str | None) -> str:
        """The site's own words for a job with that cause."""
        return self.advice_by_cause.get(cause or "", self.advice)

    def repeat_after(self, mails: int) -> float:
        """How long after a step's mail, of which there have been so many, the next may go."""
        return self.repeat[min(mails, len(self.repeat)) - 1]


@dataclass(frozen=True)
class Breaker:
    """The settings of the breaker."""

    share: float  # 0 to 1
    users: int
    within: float
    idle: float  # percent


@dataclass(frozen=True)
class Watchdog:
    """When admins are told that jobs cannot be judged."""

    unknown: float  # 0 to 1
    unknown_for: float
    down_for: float


@dataclass(frozen=True, eq=False)
class Policy:
    """All that `decide` needs of rules.yaml."""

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
    prices: Prices | None = None
    allow_run: bool = False
    runs_per_hour: int = 0
    channels: frozenset[str] = frozenset()
    admin_channels: tuple[str, ...] = ()  # those that get the admins' alerts and summaries

    def measures(self) -> Iterator[Measure]:
        """The comparisons of measurements in all rules."""
        return (measure for rule in self.rules.values() for measure in rule.measures())

    @property
    def longest_snooze(self) -> float:
        """The most that any rule lets an owner claim."""
        return max((rule.snooze for rule in self.rules.values()), default=0)

    @cached_property
    def reads_queue(self) -> bool:
        """Whether any rule asks about waiting jobs. If none does, the queue is not read."""
        steps = (step.when for rule in self.rules.values() for step in rule.steps)
        return any(it.reads_queue for it in (*(r.when for r in self.rules.values()), *steps) if it)

    def arms(self, rule: Rule, leader: bool) -> bool:
        """Whether a rule may cancel a job. A leader would take its working components with it."""
        return rule.cancels and self.allow_cancel and not leader
