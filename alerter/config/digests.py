"""The `digests:` section."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from alerter.config.fields import (
    Count,
    Filled,
    Flag,
    Many,
    Misplaced,
    Section,
    Share,
    Text,
    choice,
    period,
    reads,
)
from alerter.config.rules import Channels, Command, DefaultsSection, Recipients, SelectorSection
from alerter.core.condition import Condition, ConditionError, Line, parse_line
from alerter.core.digest import By, Digest, DigestStep
from alerter.core.digests.facts import KINDS
from alerter.core.policy import JOB, OWNER, SPONSOR
from alerter.core.schedule import Appointment
from alerter.core.units import DAY, span

LONGEST = 366 * DAY
_SHORTEST_MONTH, _LONGEST_MONTH = 28 * DAY, 31 * DAY


def _parse_over(text: str) -> float | Literal["month"]:
    if re.fullmatch(r"(1 ?)?month", text.lower()):
        return "month"
    if "month" in text.lower():
        raise ValueError(f'"{text}" is not a period: write month, or a duration like 90d')
    return period(text)


def _parse_totals_line(text: str) -> Line:
    if found := re.search(r"\w+\s*\(|\b(over|on|for|during)\b", text, re.IGNORECASE):
        raise ConditionError(
            "a digest judges totals, with no statistic and no window: write one like "
            'gpu.util < 25%, and the period under the key "over"',
            found.start(),
        )
    return parse_line(text, {}, KINDS)


class DigestStepSection(Section):
    """What is done, by the number of periods in a row in which the condition was met."""

    times: Count = 0
    """The number of periods from which this step applies. Default: one more than the step
    before.
    """
    mail: Recipients = []
    """The recipients, as in a rule's step. An account has no `owner`."""
    notify: Channels = []
    """[Channels](../guide/channels.md) to tell."""
    run: Command = ()
    """A [program and its arguments](../guide/actions.md#in-a-digest), started once in each such
    period. An earlier step must mail the owner.
    """

    @model_validator(mode="after")
    def _check_has_an_action(self) -> Self:
        if not (self.mail or self.notify or self.run):
            raise ValueError('a step needs "mail", "notify" or "run"')
        if JOB in self.notify:
            raise Misplaced('a digest is about jobs that have ended, so "job" is gone', "notify")
        if any("{job}" in word for word in self.run):
            raise Misplaced('a digest is about many jobs: only "{user}" is filled in', "run")
        return self


class DigestSection(Section):
    """A regular mail about each user or account whose totals meet a condition."""

    by: Annotated[str, choice(*By)] = By.USER.value
    """Whose jobs are added up."""
    at: Annotated[Many[Annotated[Appointment, reads(Appointment.parse, "schedule")]], Filled]
    """When the digest is due."""
    over: Annotated[float | Literal["month"], reads(_parse_over, "`month` or duration")] = 7 * DAY
    """The period that ends at that time: at most 366 days. `month` is the calendar month before.
    A job counts whole in the period in which it ended.
    """
    when: Annotated[Many[Annotated[Line, reads(_parse_totals_line, "condition")]], Filled]
    """The condition on the totals of a user or an account."""
    top: Count = 0
    """Mail only this many users or accounts: those with the most waste. Default: all."""
    match: Annotated[Many[SelectorSection], Filled] = []
    """The jobs that count. Default: all."""
    exceptions: Many[SelectorSection] = Field([], alias="except")
    """Jobs that do not count, besides those under `defaults`."""
    coverage: Share | None = None
    """The share of the hours that must be measured. Default: from `defaults`."""
    shadow: Flag | None = None
    """As in a rule. Default: from `defaults`."""
    steps: Annotated[Many[DigestStepSection], Filled] = []
    """Who is mailed. Default: the owner, or an account's sponsor."""
    advice: Text = ""
    """Text to add to the mail."""

    @model_validator(mode="after")
    def _check_period_and_steps(self) -> Self:
        if self.over != "month":
            if self.over > LONGEST:
                raise Misplaced(f"a digest covers at most {span(LONGEST)}", "over")
            # No job is counted twice, so the mail after a month shorter than `over` would not go.
            if all(it.dates for it in self.at) and _SHORTEST_MONTH < self.over <= _LONGEST_MONTH:
                message = 'months differ in length, so some would get no mail: write "over: month"'
                raise Misplaced(message, "over")
        for number, step in enumerate(self.steps):
            if self.by == By.ACCOUNT and OWNER in step.mail:
                message = (
                    'an account has no "owner": mail "sponsor", and add a digest "by: user" to '
                    "tell the members of their own jobs"
                )
                raise Misplaced(message, "steps", number, "mail")
            if step.run and not any(OWNER in earlier.mail for earlier in self.steps[:number]):
                message = "a command needs a warning first: add the step {mail: owner} before it"
                raise Misplaced(message, "steps", number, "run")
        before = 0
        for number, times in enumerate(self._times_of_steps()):
            if times <= before or (times > 1 and not number):
                message = '"times" is 1 in the first step, and rises from step to step'
                raise Misplaced(message, "steps", number, "times")
            before = times
        return self

    def _times_of_steps(self) -> list[int]:
        found = [0]
        for step in self.steps:
            found.append(step.times or found[-1] + 1)
        return found[1:]

    def digest(self, name: str, defaults: DefaultsSection) -> Digest:
        """Builds the policy's digest, with `defaults` for the keys that are not set."""
        steps = tuple(
            DigestStep(
                times, tuple(dict.fromkeys(step.mail)), tuple(dict.fromkeys(step.notify)), step.run
            )
            for times, step in zip(self._times_of_steps(), self.steps, strict=True)
        )
        return Digest(
            name=name,
            at=tuple(self.at),
            by=By(self.by),
            over=_LONGEST_MONTH if self.over == "month" else self.over,
            calendar_month=self.over == "month",
            when=Condition(tuple(self.when)),
            top=self.top or math.inf,
            match=tuple(entry.selector() for entry in self.match),
            exceptions=tuple(entry.selector() for entry in defaults.exceptions + self.exceptions),
            coverage=self.coverage or defaults.coverage,
            shadow=defaults.shadow if self.shadow is None else self.shadow,
            steps=steps or (DigestStep(1, (SPONSOR if self.by == By.ACCOUNT else OWNER,)),),
            advice=self.advice,
        )
