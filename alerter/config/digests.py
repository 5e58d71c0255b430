"""The `digests:` section."""

import math
import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from alerter.config.fields import (
    Count,
    Filled,
    Flag,
    Many,
    Misplaced,
    Period,
    Section,
    Share,
    Text,
    reads,
)
from alerter.config.rules import DefaultsSection, Recipients, SelectorSection
from alerter.core.condition import Condition, ConditionError, Line, parse_line
from alerter.core.digests.facts import KINDS
from alerter.core.policy import OWNER, Digest
from alerter.core.schedule import Appointment
from alerter.core.units import DAY, span

LONGEST = 366 * DAY


def _line(text: str) -> Line:
    if found := re.search(r"\w+\s*\(|\b(over|on|for|during)\b", text, re.IGNORECASE):
        raise ConditionError(
            "a digest judges totals, with no statistic and no window: write one like "
            'gpu.util < 25%, and the period under the key "over"',
            found.start(),
        )
    return parse_line(text, {}, KINDS)


class DigestStepSection(Section):
    times: Count = 0
    mail: Recipients


class DigestSection(Section):
    at: Annotated[Many[Annotated[Appointment, reads(Appointment.parse)]], Filled]
    over: Period = 7 * DAY
    when: Annotated[Many[Annotated[Line, reads(_line)]], Filled]
    top: Count = 0
    match: Annotated[Many[SelectorSection], Filled] = []
    exceptions: Many[SelectorSection] = Field([], alias="except")
    coverage: Share | None = None
    shadow: Flag | None = None
    steps: Annotated[Many[DigestStepSection], Filled] = []
    advice: Text = ""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.over > LONGEST:
            raise Misplaced(f"a digest covers at most {span(LONGEST)}", "over")
        before = 0
        for number, times in enumerate(self._times()):
            if times <= before or (times > 1 and not number):
                message = '"times" is 1 in the first step, and rises from step to step'
                raise Misplaced(message, "steps", number, "times")
            before = times
        return self

    def _times(self) -> list[int]:
        found = [0]
        for step in self.steps:
            found.append(step.times or found[-1] + 1)
        return found[1:]

    def digest(self, name: str, defaults: DefaultsSection) -> Digest:
        recipients = (tuple(dict.fromkeys(step.mail)) for step in self.steps)
        return Digest(
            name=name,
            at=tuple(self.at),
            over=self.over,
            when=Condition(tuple(self.when)),
            top=self.top or math.inf,
            match=tuple(entry.selector() for entry in self.match),
            exceptions=tuple(entry.selector() for entry in defaults.exceptions + self.exceptions),
            coverage=self.coverage or defaults.coverage,
            shadow=defaults.shadow if self.shadow is None else self.shadow,
            steps=dict(zip(self._times(), recipients, strict=True)) or {1: (OWNER,)},
            advice=self.advice,
        )
